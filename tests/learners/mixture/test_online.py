import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxrules import (
    LogProblem,
    OnlineExponentiatedGradient,
    OnlineNewton,
    OnlineTracking,
    QuadraticProblem,
    certify,
    fit_online,
    load,
    run_online,
    save,
)
from tests import oracles
from tests.oracles import A
from tests.saving.examples import FIXTURES, describe, linear

every_learner = pytest.mark.parametrize("learner", ["newton", "exponentiated-gradient", "tracking"])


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
        (lambda: fit_online(A, A), "soft labels need fit_mixture"),
        (lambda: fit_online(A).update(A, [1] * 10), "likelihoods, without labels"),
        (lambda: fit_online(A).update([[1, 2, 3]]), "has 3 rules"),
        (lambda: fit_online([[np.nan] * 2], missing="share"), "no forecast at all in row 0"),
        (lambda: OnlineNewton(0), "ridge must be positive"),
        (lambda: run_online(QuadraticProblem([[[1, 0]]], [0], [1])), "no sample_weight"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize(
    "build", [OnlineNewton, OnlineExponentiatedGradient, lambda x: OnlineTracking(OnlineNewton(x))]
)
def test_derivatives_in_the_data_and_the_setting_match_finite_differences(build):
    table = np.random.default_rng(0).uniform(0.05, 1, (40, 4)) * [[1, 1, 1, 0.3]]

    @jax.jit
    def total_loss(power, setting):
        return run_online(LogProblem(table**power), build(setting)).losses.sum()

    steps = 1e-6 * np.eye(2)
    expected = [(total_loss(*0.8 + step) - total_loss(*0.8 - step)) / 2e-6 for step in steps]
    for derivative in jax.jacfwd, jax.jacrev:
        assert_allclose(derivative(total_loss, (0, 1))(0.8, 0.8), expected, rtol=1e-5)


def drifting(rng, rows, period):
    """Four experts, each in turn the best guess of a coin's side."""
    leader = np.repeat(rng.integers(4, size=rows // period), period)
    right = rng.random((rows, 4)) < np.where(leader[:, None] == np.arange(4), 0.85, 0.45)
    return np.where(right, 0.85, 0.15)


def fixed_share(table, rates):
    weights, total = np.full((len(rates), 4), 1 / 4), 0
    for row in table:
        total -= np.log(mixed := weights @ row)
        weights = (1 - rates[:, None]) * weights * row / mixed[:, None] + rates[:, None] / 4
    return total


def least_switching_losses(losses, most):
    """The least summed loss of a sequence of rules with at most 0, 1, ..., `most` switches."""
    least = np.zeros((most + 1, losses.shape[1]))
    for row in losses:
        least[1:] = np.minimum(least[1:], least[:-1].min(1, keepdims=True))
        least += row
    return least.min(1)


@pytest.mark.parametrize("period", [20, 400])
def test_tracking_matches_the_best_fixed_share_within_its_switching_bound(period):
    table = drifting(np.random.default_rng(period), 2000, period)
    fit = fit_online(table, learner="tracking")
    assert fit.losses.sum() < 1.02 * fixed_share(table, np.geomspace(1e-5, 1, 100)).min()
    regrets = fit.losses.sum() - least_switching_losses(-np.log(table), 100)
    bounds = np.array(list(map(fit.switching_bound, range(101))))
    assert (regrets <= bounds).all()
    assert regrets[4] > bounds[4] / 2 or period == 20
    assert f"at most {bounds[1]:.4g}" in fit.summary()
    assert fit_online(table).switching_bound(1) == np.inf


def test_the_switching_bound_holds_under_quadratic_loss():
    table = drifting(np.random.default_rng(0), 1000, 200)
    fit = fit_online(table, [1] * 1000, learner="tracking", loss="quadratic")
    regrets = fit.losses.sum() - least_switching_losses(2 * (1 - table) ** 2, 4)
    assert 0 < regrets[4] <= fit.switching_bound(4)
    assert fit.regret[-1] < 0


@every_learner
def test_updates_give_the_batch_run_and_compile_nothing(learner, compilations, tmp_path):
    logs = np.log(drifting(np.random.default_rng(0), 1300, 100)) - 900
    frame = pd.DataFrame(logs, columns=list("abcd"))
    first = fit_online(frame[:1020], learner=learner, log=True)
    save(first, tmp_path / "fit")
    compilations.clear()
    fit = load(tmp_path / "fit")
    assert describe(fit) == describe(first)
    for i in range(1020, 1030):
        fit = fit.update(
            [logs[i], logs[i : i + 1], frame.iloc[i, ::-1], dict(frame.iloc[i])][i % 4]
        )
    fit = pickle.loads(pickle.dumps(fit)).update(frame[list("dcba")][1030:])
    assert not compilations
    assert fit.segments[0].path.shape == (1024, 4)
    assert len(first.losses) == 1020
    batch = fit_online(frame, learner=learner, log=True)
    for field in "weights", "path", "losses", "bound", "regret":
        assert_array_equal(getattr(fit, field), getattr(batch, field))
    assert fit.loss == pytest.approx(batch.losses.mean())


def test_without_history_the_fit_does_not_grow():
    labels = ["no", "yes"] * 5
    fit = fit_online(A, labels, classes=["no", "yes"], history=False).update(A[0], "yes")
    whole = fit_online([*A.tolist(), A[0].tolist()], [*labels, "yes"], classes=["no", "yes"])
    assert (fit.best, fit.regret, fit.examples) == (None, None, 11)
    assert_array_equal(fit.path, whole.path[-1:])
    assert f"at most {whole.bound[-1]:.4g}" in fit.summary()


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_those_present_share_an_absent_forecasts_weight(loss):
    rng = np.random.default_rng(0)
    probs, labels = oracles.classifiers(rng, 200, 4)
    probs[:, 1:][rng.random((200, 3)) < 0.4] = np.nan
    fit = fit_online(probs, labels, loss=loss, missing="share", names=list("abcd"))
    shares = fit.path * ~np.isnan(probs[..., 0])
    mixed = np.einsum("ms,msk->mk", shares / shares.sum(1, keepdims=True), np.nan_to_num(probs))
    errors = ((mixed - np.eye(3)[labels]) ** 2).sum(1)
    assert_allclose(
        fit.losses, errors if loss == "quadratic" else -np.log(mixed[range(200), labels])
    )
    assert (fit.regret <= fit.bound).all()
    assert_allclose(fit.predict_proba({"a": probs[:, 0]}), probs[:, 0])
    # One forecaster alone teaches nothing about the weights.
    assert_allclose(fit.update({"a": probs[0, 0]}, labels[0]).weights, fit.weights, atol=1e-6)
    with pytest.raises(ValueError, match="must be finite"):
        fit_online(probs, labels, loss=loss)


def test_a_fit_from_0_2_0_keeps_its_record_and_says_why_it_cannot_go_on():
    old = load(FIXTURES / "model-v1.npz", linear)["models"]["OnlineFit"]
    assert (old.regret <= old.bound).all()
    assert old.path.shape == (old.examples, len(old.best.weights))
    with pytest.raises(ValueError, match="kept no state"):
        old.update(A)


def test_a_certificate_refuses_the_rows_of_all_the_updates():
    probs, labels = oracles.classifiers(np.random.default_rng(0), 200, 4)
    fit = fit_online(probs[:150], labels[:150]).update(probs[150:], labels[150:])
    with pytest.raises(ValueError, match="trained on"):
        certify(fit, probs[::-1], labels[::-1], loss="zero-one")
