import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxrules import (
    LogProblem,
    OnlineExponentiatedGradient,
    OnlineNewton,
    QuadraticProblem,
    fit_online,
    run_online,
)
from tests import oracles
from tests.oracles import A

every_learner = pytest.mark.parametrize("learner", ["newton", "exponentiated-gradient"])


def sequences(rng):
    """Hard tables, and orders in which the best rule so far misleads."""
    yield from oracles.hard_tables(rng, 200, 4).values()
    yield np.eye(4)[np.arange(200) // 50]
    yield np.eye(4)[np.arange(200) % 2] + 0.1


@every_learner
def test_the_regret_is_the_true_one_and_never_passes_its_bound(learner):
    for table in sequences(np.random.default_rng(0)):
        fit = fit_online(table, learner=learner)
        assert fit.path.min() > 0
        assert_allclose(fit.path.sum(1), 1)
        assert_allclose(fit.losses, -np.log((table * fit.path).sum(1)), atol=1e-12)
        assert oracles.log_gap(table, fit.best.weights) < 1e-9
        least = 200 * oracles.log_loss(table, fit.best.weights)
        assert fit.regret[-1] == pytest.approx(fit.losses.sum() - least, abs=1e-4)
        assert (fit.regret <= fit.bound).all()
        with np.errstate(divide="ignore"):
            against_each_rule = np.cumsum(fit.losses[:, None] + np.log(table), 0)
        assert (against_each_rule <= fit.bound[:, None]).all()


@every_learner
def test_quadratic_regret_is_bounded_and_the_fit_predicts(learner):
    probs, labels = oracles.classifiers(np.random.default_rng(0), 200, 4)
    classes = np.array(list("HDA"))
    fit = fit_online(probs, classes[labels], learner=learner, loss="quadratic", classes=classes)
    least = oracles.least_quadratic_loss(probs, labels)
    assert fit.regret[-1] == pytest.approx(fit.losses.sum() - 200 * least)
    assert 0 < fit.regret[-1] < fit.bound[-1] < 30
    assert_allclose(fit.predict_proba(probs), np.einsum("msk,s->mk", probs, fit.weights))
    assert set(fit.predict(probs)) == set("HDA")
    assert f"its bound is {fit.bound[-1]:.4g}" in fit.summary()


def test_the_bounds_grow_as_the_logarithm_and_as_the_root():
    table = A[np.random.default_rng(0).integers(10, size=10_000)]
    newton = fit_online(table).bound[[99, 999, 9999]]
    gradient = fit_online(table, learner="exponentiated-gradient").bound[[99, 9999]]
    assert newton[2] - newton[1] == pytest.approx(newton[1] - newton[0], rel=0.2)
    assert gradient[1] / gradient[0] == pytest.approx(10, rel=0.2)


def test_no_prediction_sees_its_own_example_and_scale_moves_only_the_losses():
    fit = fit_online(A)
    assert_allclose(fit_online(np.vstack([A[:-1], [0.9, 0.1]])).path, fit.path)
    tiny = fit_online(np.log(A) - 800, log=True)
    assert_allclose(tiny.regret, fit.regret, atol=1e-9)
    assert_allclose(tiny.losses, fit.losses + 800)


def test_the_updates_are_the_textbooks():
    weights, first, metric = np.full(2, 0.5), 0.5, 2 * 3.0
    for row in A:
        weights = weights * np.exp(0.3 * row / (row @ weights))
        weights /= weights.sum()
        # With two rules the Newton step is a parabola in the first weight.
        ratios = row / (row @ [first, 1 - first])
        slope = ratios[1] - ratios[0]
        metric += slope**2 / (1 + 2 * (ratios.max() - 1) / 3)
        first = np.clip(first - slope / metric, 0, 1)
    fixed_rate = fit_online(A, learner=OnlineExponentiatedGradient(0.3), smoothing=0)
    assert_allclose(fixed_rate.weights, weights)
    assert fit_online(A, learner=OnlineNewton(3), smoothing=0).weights[0] == pytest.approx(first)


def test_the_core_runs_under_vmap_in_float32_and_spoils_only_the_bad_lane():
    spoiled = np.where(np.arange(10)[:, None] == 4, np.nan, A)
    batch = jax.jit(jax.vmap(run_online))(LogProblem(np.stack([A, spoiled])))
    assert batch.bound.dtype == np.float32
    assert_allclose(batch.weights[0], fit_online(A).path, atol=1e-4)
    assert np.isnan(batch.bound[1]).tolist() == [False] * 4 + [True] * 6
    assert np.isnan(batch.next_weights[1]).all()


def test_a_rate_that_voids_the_bound_gives_nan():
    def final_bound(rate):
        return run_online(LogProblem(A), OnlineExponentiatedGradient(rate)).bound[-1]

    assert np.isnan(jax.vmap(final_bound)(np.array([1.0, 0, -1]))).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_online(np.eye(2)[[0] * 99 + [1]], smoothing=0), "row 99. Raise smoothing"),
        (lambda: fit_online(A, smoothing=1), "smoothing must lie"),
        (lambda: fit_online(A, learner="hedge"), "learner must be"),
        (lambda: fit_online([[0.5, np.nan]]), "row 0, column 1"),
        (lambda: fit_online(A, learner=OnlineNewton(np.array(-1))), "learner.ridge must be"),
        (lambda: OnlineNewton(0), "ridge must be positive"),
        (lambda: run_online(QuadraticProblem([[[1, 0]]], [0], [1])), "no sample_weight"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("build", [OnlineNewton, OnlineExponentiatedGradient])
def test_derivatives_in_the_data_and_the_setting_match_finite_differences(build):
    table = np.random.default_rng(0).uniform(0.05, 1, (40, 4)) * [[1, 1, 1, 0.3]]

    @jax.jit
    def total_loss(power, setting):
        return run_online(LogProblem(table**power), build(setting)).losses.sum()

    steps = 1e-6 * np.eye(2)
    expected = [(total_loss(*0.8 + step) - total_loss(*0.8 - step)) / 2e-6 for step in steps]
    for derivative in jax.jacfwd, jax.jacrev:
        assert_allclose(derivative(total_loss, (0, 1))(0.8, 0.8), expected, rtol=1e-5)
