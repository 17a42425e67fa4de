import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxrules import (
    EM,
    Curve,
    Descent,
    LogProblem,
    Newton,
    Optax,
    QuadraticProblem,
    Status,
    compare,
    solve,
)
from tests import oracles
from tests.oracles import A_LOSS, A

RATES = [0.01, 1.0, 1e308]
SOLVERS = {"em": EM(0.1), "sgd": Optax(optax.sgd, constraint="softmax"), "lbfgs": optax.lbfgs}


@pytest.fixture(scope="module")
def report():
    return compare(LogProblem(A), SOLVERS, learning_rates=RATES)


def test_every_solver_is_judged_by_the_true_gap_and_stops_at_the_races_tolerance(report):
    for curve in report.curves.values():
        gaps = [oracles.log_gap(A, weights) for weights in curve.weights]
        losses = [oracles.log_loss(A, weights) for weights in curve.weights]
        assert_allclose(curve.gap, gaps, atol=1e-14)
        assert_allclose(curve.excess, np.array(losses) - A_LOSS, atol=1e-14)
        assert curve.reached
        assert curve.gap[-1] <= 1e-6 < curve.gap[:-1].min()
        assert curve.step[0] == 0 < np.diff(curve.step).min()
        assert (np.diff(curve.seconds) >= 0).all()
        assert curve.compile_seconds > 0 < curve.seconds[0]
    assert not jax.config.jax_enable_x64


@pytest.mark.usefixtures("x64")
def test_tuning_finds_the_best_rate_beside_one_that_diverges(report):
    curve = report.curves["sgd"]
    solver = Optax(optax.sgd, constraint="softmax", learning_rate=1.0, tol=1e-6)
    assert (curve.learning_rate, curve.step[-1]) == (1.0, solve(LogProblem(A), solver).steps)
    assert report.curves["lbfgs"].learning_rate is None


def test_a_line_search_pays_for_its_passes(report):
    assert_array_equal(report.curves["em"].passes, report.curves["em"].step + 1)
    assert (report.curves["lbfgs"].passes >= 2 * report.curves["lbfgs"].step + 1).all()


def test_the_table_has_a_row_per_solver(report):
    frame = report.to_dataframe()
    assert frame.solver.tolist() == list(SOLVERS)
    assert frame.steps.tolist() == [curve.step[-1] for curve in report.runs]
    assert [line.split()[0] for line in repr(report).splitlines()[2:]] == ["solver", *SOLVERS]


def test_a_tiny_scale_gives_the_same_curves(report):
    solvers = {name: SOLVERS[name] for name in ("em", "sgd")}
    for tiny in compare(LogProblem(A * 1e-60), solvers, learning_rates=RATES).runs:
        assert_array_equal(tiny.step, report.curves[tiny.name].step)
        assert_allclose(tiny.gap, report.curves[tiny.name].gap, atol=1e-14)


def test_descent_is_judged_on_the_unshifted_rules_above_its_floor():
    table = np.array([[0.9, 0.7, 0.1]])
    report = compare(LogProblem(table), [Descent(0.2, 2, step="adaptive", round_off=False)])
    curve, lowest = report.curves["Descent"], 0.75 * 0.2 / 24
    best_allowed = oracles.log_gap(table, [1 - 2 * lowest, lowest, lowest])
    assert curve.floor == pytest.approx(best_allowed)
    assert curve.gap[-1] == pytest.approx(oracles.log_gap(table, curve.weights[-1]))
    assert curve.gap.min() >= curve.floor - 1e-12
    assert (np.diff(curve.passes) >= 1).all()
    assert "0/1" in report.summary()
    assert f"lower epsilon); floor {best_allowed:.1e}" in report.summary()


def test_descent_wins_a_race_to_the_excess_that_it_promises():
    table = np.array([[0.9, 0.7, 0.1]])
    report = compare(LogProblem(table), ["descent-adaptive", "em"], tol=0.02, measure="excess")
    for curve, shift in zip(report.runs, [0.7 * 0.02 / 4, 0], strict=True):
        shifted = (1 - shift) * table + shift / 2
        losses = [oracles.log_loss(shifted, weights) for weights in curve.weights]
        assert_allclose(curve.excess, losses + np.log(0.9), atol=1e-12)
        assert curve.reached
        assert curve.excess[-1] <= 0.02 < curve.excess[-2]
    assert report.summary().startswith("Race to an excess of 0.02.")


def test_descent_races_by_name():
    problem = LogProblem([[0.9, 0.7, 0.1]])
    solvers = {"named": "descent-adaptive", "built": Descent(0.1, 2, step="adaptive")}
    named, built = compare(problem, solvers).runs
    assert_array_equal(named.weights, built.weights)
    assert named.compile_seconds == built.compile_seconds  # One program serves both.


@pytest.mark.parametrize("points", [4, 300])
def test_the_median_ends_with_the_median_run_and_no_run_ends_before_it_starts(points):
    costs = np.outer([10, 15, 40], np.arange(1, points + 1))
    gaps = np.tile(np.geomspace(1, 1e-6, points), (3, 1))
    curve = Curve("a", costs, costs, costs, gaps, gaps / 2, *[np.ones(3, int)] * 4, 0.0, None)
    band = curve.band("passes")
    assert band.x[band.median <= 1e-6][0] == 15 * points
    assert (band.x[0], band.lower[0], len(band.x) < 210) == (10, 1, True)
    assert_array_equal(curve.band("passes", "excess").median, band.median / 2)
    assert repr(curve) == f"Curve(name='a', reached=3/3, steps={15 * points}, gap=1.0e-06)"
    assert curve.summary().splitlines()[3].split() == ["15", "15", "15,000", "1.0e+00", "5.0e-01"]


def test_a_batch_gives_medians_and_bands():
    rng = np.random.default_rng(0)
    probs = np.stack([oracles.classifiers(rng, 30, 4)[0] for _ in range(5)])
    labels = rng.integers(3, size=30)
    solvers = {"exact": "find-nearest", "slow": optax.sgd(1e-3)}
    report = compare(QuadraticProblem(probs, labels), solvers, max_steps=20)
    exact, slow = report.runs
    assert exact.reached.all()
    assert (slow.status == Status.MAX_STEPS).all()
    gaps = [
        oracles.quadratic_gap(p, labels, w[-1]) for p, w in zip(probs, slow.weights, strict=True)
    ]
    band = slow.band("passes")
    assert band.x[[0, -1]].tolist() == [1, 21]
    assert_allclose([band.lower[-1], band.median[-1], band.upper[-1]], np.sort(gaps)[1:4])
    assert exact.band("seconds").upper[-1] <= 1e-6
    assert report.to_dataframe().gap[1] == pytest.approx(np.median(gaps))
    assert "Medians of 5 problems" in report.summary()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"problem": A}, "problem must be"),
        ({"problem": []}, "problem must be"),
        ({"problem": [LogProblem(A), LogProblem(A[:5])]}, "one kind and shape"),
        ({"problem": LogProblem(np.stack([A, -A]))}, "problem 1: likelihoods.*row 0"),
        ({"problem": LogProblem(np.stack([A, A]), np.ones((3, 10)))}, "holds 2 tables"),
        ({"problem": LogProblem(2 * A), "solvers": Descent(0.1, 2)}, "at most 1 for Descent"),
        ({"solvers": {}}, "solvers is empty"),
        ({"solvers": [Newton(), Newton()]}, "must be distinct"),
        ({"solvers": {"n": Newton}}, r"solvers\['n'\] must be"),
        ({"solvers": ["simplex"]}, "must be one of .*'descent'"),
        ({"solvers": ["find-nearest"]}, "quadratic loss only"),
        ({"learning_rates": [0.1, 0]}, "learning_rates must be positive"),
        ({"tol": -1}, "tol must be"),
        ({"measure": "loss"}, "measure must be"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"problem": LogProblem(A), **changes})


def test_a_solver_reports_its_own_passes():
    class TenfoldEM(EM):
        def step(self, problem, state):
            return jax.lax.fori_loop(0, 10, lambda _, state: EM.step(self, problem, state), state)

        def passes(self, before, after):
            return 1 if before is None else 10

    (curve,) = compare(LogProblem(A), [TenfoldEM()]).runs
    assert_array_equal(curve.passes, 10 * curve.step + 1)
