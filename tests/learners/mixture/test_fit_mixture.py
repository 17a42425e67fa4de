"""What `fit_mixture` answers."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxrules import ConvergenceWarning, Descent, FindNearest, Newton, Status, builds, fit_mixture
from scripts import workloads
from tests import oracles
from tests.oracles import A_LOSS, A_WEIGHTS, A

ONES = np.ones(10, int)


def assert_is_a(fit, loss=A_LOSS):
    assert_allclose(fit.weights, A_WEIGHTS, atol=1e-9)
    assert fit.loss == pytest.approx(loss, abs=1e-10)
    assert fit.converged
    assert fit.gap <= 1e-8


def test_the_three_input_forms_agree():
    for fit in (
        fit_mixture(A),
        fit_mixture(np.log(A), log=True),
        fit_mixture(A, ONES),
        fit_mixture(1 - A, 0 * ONES),
        fit_mixture(oracles.binary(A), ONES),
    ):
        assert_is_a(fit)
        assert type(fit.weights) is np.ndarray
        assert_allclose(fit.own_losses, -np.log(A).mean(0))
        assert fit.average_loss == pytest.approx(np.log(2))


@pytest.mark.parametrize("offsets", [np.full(10, -800), np.full(10, 800), -800 * np.eye(10)[3]])
def test_log_likelihoods_of_any_size(offsets):
    fit = fit_mixture(np.log(A) + offsets[:, None], log=True)
    assert_is_a(fit, A_LOSS - offsets.mean())
    assert fit.average_loss == pytest.approx(np.log(2) - offsets.mean())


def test_own_losses_survive_underflow():
    fit = fit_mixture(np.c_[np.log(A), np.full(10, -2000), np.full(10, -np.inf)], log=True)
    assert fit.own_losses[2:].tolist() == [pytest.approx(2000), np.inf]
    assert fit.weights[2:].tolist() == [0, 0]


@pytest.mark.parametrize("scale", [1e-60, 1e-310, 1.7e308])
def test_likelihoods_of_any_size_with_float64_off(scale):
    fit = fit_mixture(A * scale)
    assert_is_a(fit, A_LOSS - np.log(scale))
    assert_allclose(fit.own_losses, -np.log(A * scale).mean(0))
    assert not jax.config.jax_enable_x64


def test_warm_starts():
    assert_is_a(fit_mixture(A, init=[0, 1]))
    assert_allclose(fit_mixture(np.eye(2), init=[0, 1]).weights, 0.5)
    earlier = fit_mixture(A, names=["a", "b"])
    assert fit_mixture(A, init=earlier).steps == 0
    for init in earlier, {"a": 2, "b": 1}:
        assert fit_mixture(A[:, ::-1], names=["b", "a"], init=init).steps == 0


def test_a_nearly_flat_loss_still_gives_the_weights():
    fit = fit_mixture([[0.51, 0.49]] * 507 + [[0.49, 0.51]] * 493)
    assert_allclose(fit.weights, [0.85, 0.15], atol=1e-7)


@pytest.mark.parametrize("level", [0, 0.45])
def test_a_useless_rule_gets_exactly_zero(level):
    fit = fit_mixture(np.insert(A, 1, level, axis=1))
    assert_allclose(fit.weights, [2 / 3, 0, 1 / 3], rtol=1e-9)


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_exact_copies_share_equally(loss):
    table = A[:, [0, 0, 1]]
    assert_allclose(fit_mixture(table, ONES, loss=loss, init=[1, 0, 0]).weights, 1 / 3)
    noisy = table + 1e-12 * np.random.default_rng(0).random(table.shape)
    assert fit_mixture(noisy, ONES, loss=loss).weights[:2].sum() == pytest.approx(2 / 3)


def test_copies_are_judged_on_every_row_that_counts():
    table = np.tile(A[:, [0, 0, 1]], (10, 1))
    table[-1, 1] = 0.1
    assert fit_mixture(table).weights[1] == 0
    weights = fit_mixture(table, sample_weight=np.arange(100) < 90).weights
    assert_allclose(weights, 1 / 3)


def test_one_rule():
    fit = fit_mixture(A[:, :1])
    assert (fit.weights.tolist(), fit.gap, fit.converged) == ([1], 0, True)


@pytest.mark.parametrize("log", [False, True])
def test_an_impossible_row_is_named_unless_its_weight_is_zero(log):
    table = np.r_[np.log(A), [[-np.inf] * 2]] if log else np.r_[A, [[0, 0]]]
    with pytest.raises(ValueError, match="row 10"):
        fit_mixture(table, log=log)
    fit = fit_mixture(table, log=log, sample_weight=[1] * 10 + [0])
    assert_is_a(fit)
    assert_allclose(fit.own_losses, -np.log(A).mean(0))


@pytest.mark.parametrize("weights", [(6, 4), (0.6, 0.4), (1.5e308, 1e308), (6e-310, 4e-310)])
def test_sample_weights_act_as_counts(weights):
    assert_is_a(fit_mixture(A[[0, -1]], sample_weight=weights))


def test_running_out_of_steps_warns_and_stays_on_the_simplex():
    table = workloads.stacking(100_000, 20)
    with pytest.warns(ConvergenceWarning, match="Raise max_steps"):
        fit = fit_mixture(table, max_steps=1)
    assert (fit.converged, fit.status, fit.steps) == (False, Status.MAX_STEPS, 1)
    assert fit.weights.min() >= 0
    assert fit.weights.sum() == pytest.approx(1)
    assert fit.gap == pytest.approx(oracles.log_gap(table, fit.weights))
    assert "Not converged" in fit.summary()


@pytest.mark.parametrize("solver", [None, "find-nearest", FindNearest()])
def test_quadratic_closed_forms(solver):
    options = {"loss": "quadratic", "solver": solver}
    fit = fit_mixture([[0.1, 0.5], [0, 0.5]] * 2, [1, 0, 1, 0], **options)
    assert fit.weights[0] == pytest.approx(5 / 41, abs=1e-12)
    fit = fit_mixture([[0.3, 0.6]] * 4, [0] * 4, **options)
    assert (fit.weights.tolist(), fit.loss) == ([1, 0], pytest.approx(0.18))
    assert_allclose(fit.own_losses, [0.18, 0.72])


def test_descent_gets_unscaled_likelihoods_and_reports_its_shift():
    solver = Descent(0.05, 2, step="adaptive")
    for fit in fit_mixture(A, solver=solver), fit_mixture(np.log(A), log=True, solver=solver):
        assert fit.shift == 0.0125
        assert fit.loss == pytest.approx(oracles.log_loss(0.9875 * A + 0.00625, fit.weights))
        assert 0 < fit.loss - A_LOSS <= fit.gap
    named = fit_mixture(A, ONES, solver="descent-adaptive", tol=1e-3)
    assert 0 < named.loss - A_LOSS <= 1e-3


def test_tol_overrides_that_of_a_built_solver():
    assert fit_mixture(A, solver=Newton(), tol=1).steps == 0


def test_tables_of_similar_length_share_a_compilation_and_ignore_the_padding(compilations):
    table = np.random.default_rng(0).random((190, 7))
    for rows in range(130, 190, 7):
        fit = fit_mixture(table[:rows])
        assert oracles.log_gap(table[:rows], fit.weights) < 1e-9
        assert_allclose(fit.own_losses, -np.log(table[:rows]).mean(0))
    assert len(compilations) <= 1


def test_a_fault_deep_in_a_long_table_is_named():
    probs = np.full((300_000, 2, 2), 0.5)
    probs[250_001, 1, 0] = np.nan
    with pytest.raises(ValueError, match="row 250001, column 1, label 0"):
        fit_mixture(probs, np.zeros(300_000, int))
    with pytest.raises(ValueError, match="row 250001, column 1"):
        fit_mixture(probs[..., 0])


def test_fits_of_one_shape_compile_once_and_leave_nothing_behind(compilations):
    rng = np.random.default_rng(0)
    builds._lower.cache_clear()  # Another test may have had the same padded shape.
    fit_mixture(rng.random((37, 3)))
    assert compilations
    compilations.clear()
    arrays = len(jax.live_arrays())
    for _ in range(200):
        table, counts = rng.random((37, 3)), rng.poisson(1, 37)
        fit_mixture(table, sample_weight=counts, tol=10 ** rng.uniform(-10, -3))
    assert not compilations
    assert len(jax.live_arrays()) <= arrays


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_similar_numbers_of_rules_share_a_program(compilations, loss):
    probs, labels = oracles.classifiers(np.random.default_rng(0), 120, 12)
    fit_mixture(probs, labels, loss=loss)
    compilations.clear()
    for rules in 9, 10, 11:
        fit, part = fit_mixture(probs[:, :rules], labels, loss=loss), probs[:, :rules]
        if loss == "log":
            assert oracles.log_gap(oracles.seen(part, labels), fit.weights) < 1e-9
        else:
            assert oracles.quadratic_gap(part, labels, fit.weights) < 1e-9
    assert not compilations
