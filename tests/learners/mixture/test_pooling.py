"""Priors, real targets, soft labels, posteriors, absent forecasts and ties between optima."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import jaxrules
from jaxrules import SquaredProblem, fit_mixture
from tests import oracles
from tests.oracles import STRAINS, A
from tests.saving.examples import describe

WITH_ZEROS = pd.DataFrame({"a": A[:, 0], "b": A[:, 1], "null": 0.0})
RNG = np.random.default_rng(0)
TARGETS = RNG.normal(size=60)
PREDICTIONS = TARGETS[:, None] * [1, 0.7, 1.2, -1] + RNG.normal(size=(60, 4)) * [0.5, 0.4, 0.7, 1]


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (range(10), {"prior": [0, 0, 9]}),
        (range(10), {"prior": {"null": 9}, "sample_weight": [1e-5] * 10}),
        ([0, 9], {"prior": pd.Series({"null": 9, "a": 0}), "counts": [6, 4]}),
    ],
)
def test_a_prior_counts_as_examples_and_the_loss_stays_the_datas(rows, options):
    fit = fit_mixture(WITH_ZEROS.iloc[rows], **options)
    assert_allclose(fit.weights, [20 / 57, 10 / 57, 9 / 19])
    assert fit.loss == pytest.approx(oracles.log_loss(WITH_ZEROS.to_numpy(), fit.weights))
    assert fit.own_losses[0] == pytest.approx(-np.log(A[:, 0]).mean())
    assert fit.gap < 1e-9
    assert "under the prior" in fit.summary()


def test_a_prior_tells_copies_apart_and_matches_em():
    table = A[:, [0, 0, 1]]
    assert_allclose(fit_mixture(table, prior=[2, 0, 0]).weights[1], 0)
    weights, prior = np.full(3, 1 / 3), np.array([3, 1, 0.5])
    for _ in range(500):
        weights = (weights * (table / (table @ weights)[:, None]).sum(0) + prior) / 14.5
    fit = fit_mixture(table, prior=prior)
    assert_allclose(fit.weights, weights, atol=1e-8)
    assert fit.unique


def test_the_super_learner_matches_non_negative_least_squares_in_any_units():
    errors = np.vstack([PREDICTIONS - TARGETS[:, None], np.ones(4)])
    expected = optimize.nnls(errors, np.eye(61)[-1])[0]  # Its solution has the right proportions.
    expected /= expected.sum()
    least = ((PREDICTIONS @ expected - TARGETS) ** 2).mean()
    for scale, offset in (1, 0), (1e-9, 0), (1e7, 1e12):
        predictions, targets = scale * PREDICTIONS + offset, scale * TARGETS + offset
        fit = fit_mixture(predictions, targets, loss="squared")
        assert_allclose(fit.weights, expected, atol=1e-9)
        assert fit.loss == pytest.approx(scale**2 * least, rel=1e-9, abs=0)
        assert fit.gap < 1e-9 * fit.loss
        assert_allclose(fit.predict(predictions), predictions @ expected)
        assert "adding it raises the loss" in fit.summary()
    early = fit_mixture(10 * PREDICTIONS, 10 * TARGETS, loss="squared", solver="adam", tol=1)
    assert 0 < early.loss - 100 * least <= early.gap <= 1
    with jax.enable_x64(True):
        core = jaxrules.solve(SquaredProblem(PREDICTIONS, TARGETS), jaxrules.FindNearest())
    assert_allclose(core.weights, expected, atol=1e-9)


@pytest.mark.usefixtures("x64")
def test_the_squared_problem_is_differentiable_in_its_targets():
    def weight(target):
        return jaxrules.solve(SquaredProblem([[1.0, 5.0]], target[None])).weights[1]

    assert jax.grad(weight)(np.float64(2)) == pytest.approx(1 / 4)


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_soft_labels_are_rows_repeated_in_proportion(loss):
    rng = np.random.default_rng(1)
    probs, _ = oracles.classifiers(rng, 20, 4)
    soft = rng.dirichlet([0.5] * 3, 20)
    frame = pd.DataFrame(soft, columns=list("abc"))[list("cab")]
    fit = fit_mixture(probs, frame, loss=loss, classes=list("abc"))
    hard = fit_mixture(probs.repeat(3, 0), [0, 1, 2] * 20, loss=loss, sample_weight=soft.ravel())
    for field in "weights", "loss", "own_losses", "average_loss":
        assert_allclose(getattr(fit, field), getattr(hard, field), atol=1e-8)
    labels = soft.argmax(1)
    errors = (fit_mixture(probs, y, loss=loss).gain_errors for y in (labels, np.eye(3)[labels]))
    assert_allclose(*errors)


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_standard_errors_take_counts_as_repeats(loss):
    fit = fit_mixture(A[[0, 9]], [1, 1], counts=[6, 4], loss=loss)
    assert_allclose(
        fit.gain_errors, fit_mixture(oracles.binary(A), [1] * 10, loss=loss).gain_errors
    )
    if loss == "quadratic":
        gains = 2 * (1 - A[:, 0]) ** 2 - 2 * (1 - A @ fit.weights) ** 2
        assert fit.gain_errors[0] == pytest.approx(stats.sem(gains))


def test_the_reported_quadratic_losses_hold_for_many_labels():
    rng = np.random.default_rng(0)
    probs, labels = rng.dirichlet([1] * 12, (60, 4)), rng.integers(12, size=60)
    fit = fit_mixture(probs, labels, loss="quadratic")
    own, plain = (
        ((p - np.eye(12)[labels]) ** 2).sum(1) for p in (fit.weights @ probs, probs.mean(1))
    )
    found = fit.loss, fit.average_loss, fit.gain_errors[1]
    assert found == pytest.approx((own.mean(), plain.mean(), stats.sem(plain - own)))


def test_responsibilities_and_densities_follow_bayes_rule_at_any_scale():
    fit, new = fit_mixture(WITH_ZEROS), pd.DataFrame({"b": [0.3, 0.0], "a": [0.6, 2.0]})
    assert_allclose(fit.responsibilities(new), [[0.8, 0.2, 0], [1, 0, 0]])
    assert_allclose(fit.log_density(new), np.log([0.5, 4 / 3]))
    logs = np.log(new[:1]) - 5000
    assert_allclose(fit.responsibilities(logs, log=True), [[0.8, 0.2, 0]])
    assert_allclose(
        fit_mixture(np.log(A), log=True).log_density(logs[["a", "b"]]), np.log(0.5) - 5000
    )
    assert fit.log_density([[0, 0, 1]]).tolist() == [-np.inf]
    assert_allclose(fit_mixture(A, [1] * 10).log_density([[0.6, 0.0]], [0]), np.log(0.6))


def test_an_absent_forecast_shares_its_weight():
    table = pd.DataFrame(np.eye(4)[:3] * 0.8 + 0.1, columns=list("abcd"))
    fit = fit_mixture(table, [1] * 3, counts=[5, 3, 2])
    a, b, c, d = fit.weights
    new = [[0.9, np.nan, 0.2, 0.5], [np.nan, np.nan, np.nan, 0.3], [0.1, 0.2, 0.3, np.nan]]
    expected = [(0.9 * a + 0.2 * c) / (a + c), 0.3, 0.1 * a + 0.2 * b + 0.3 * c]
    assert d == 0
    assert_allclose(fit.predict_proba(new, missing="share")[:, 1], expected)
    assert_allclose(fit.predict_proba({"c": [0.2], "a": [0.9]}, missing="share")[0, 1], expected[0])
    means = fit_mixture([[1.0, 5.0]], [2.0], loss="squared")
    assert_allclose(means.predict([[np.nan, 8], [4, 8]], missing="share"), [8, 5])


def test_weights_that_the_data_cannot_identify_are_reported():
    fit = fit_mixture(STRAINS, counts=[2500] * 4)
    assert fit.unique is False
    assert_allclose(fit.weight_ranges, [[0, 0.5]] * 4, atol=1e-9)
    assert "not unique" in fit.summary()
    assert "unique=False" in repr(fit)
    # A site that never varies pins the weights to an edge of the simplex.
    assert fit_mixture(STRAINS, counts=[2500, 0, 2500, 2500]).unique
    assert fit_mixture(A).unique
    halfway = fit_mixture(np.c_[A, A.mean(1)].astype("f4"))
    assert_allclose(halfway.weight_ranges, [[1 / 3, 2 / 3], [0, 1 / 3], [0, 2 / 3]], atol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_mixture(A, prior=-1), "prior must lie"),
        (lambda: fit_mixture(A, prior=[1, 2, 3]), "prior must be one number"),
        (lambda: fit_mixture(WITH_ZEROS, prior={"nul": 1}), "prior has a weight for 'nul'"),
        (lambda: fit_mixture(A, [1] * 10, loss="quadratic", prior=1), "prior needs loss='log'"),
        (lambda: fit_mixture(A, [np.nan] * 10, loss="squared"), "targets must be finite"),
        (lambda: fit_mixture(1e200 * A, [0] * 10, loss="squared"), "overflow"),
        (lambda: fit_mixture(A, [0.0] * 10, loss="squared").predict_proba(A), "Use predict"),
        (lambda: fit_mixture(A, A[:, 0]), "real targets need fit_mixture with loss='squared'"),
        (lambda: fit_mixture(WITH_ZEROS.reset_index(), A[:, 0], loss="squared"), "'index'"),
        (
            lambda: fit_mixture(pd.DataFrame(A, columns=["n", "y"]), A, classes=["n", "y"]),
            "one model",
        ),
        (lambda: fit_mixture(A, np.ones((10, 2))), "labels must sum to 1"),
        (lambda: fit_mixture(A, np.eye(10)), r"\(10, 2\) if soft"),
        (lambda: fit_mixture(WITH_ZEROS).responsibilities([[0, 0, 1]]), "row 0 probability zero"),
        (lambda: fit_mixture(np.log(A), log=True).log_density(A), "log=True or log=False"),
        (lambda: fit_mixture(A).log_density(np.log(A)), "without log=True"),
        (lambda: fit_mixture(A, [1] * 10).log_density(A), "needs labels"),
        (lambda: fit_mixture(A, [1] * 10).predict([[np.nan] * 2], missing="share"), "at all"),
        (
            lambda: fit_mixture(WITH_ZEROS, [1] * 10).predict(
                {"a": [1], "B": [1]}, missing="share"
            ),
            "lacks the rule 'b'",
        ),
        (
            lambda: fit_mixture(WITH_ZEROS, pd.Series(A[:, 0])[::-1], loss="squared"),
            "indexes of predictions and targets",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_new_kinds_of_fit_are_saved_whole(tmp_path):
    fits = [fit_mixture(STRAINS), fit_mixture(A, prior=1), fit_mixture(A, A[:, 0], loss="squared")]
    jaxrules.save(fits, tmp_path / "fits")
    assert describe(jaxrules.load(tmp_path / "fits")) == describe(fits)
