import jax
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

import jaxrules
from jaxrules import FunctionRule, Optax, Status, Table, compare_optimizers

_rng = np.random.default_rng(0)
X, TEST_X = _rng.normal(size=(2, 30, 2))
Y, TEST_Y = ((x[:, 0] + _rng.normal(size=30) > 0).astype(int) for x in (X, TEST_X))
RATES = [0.001, 1.0, 1e300]


def linear(weights, x):
    return x @ weights


START = FunctionRule(linear, np.zeros((2, 2)), logits=True)


def mean_loss(weights, x=X, y=Y):
    return -special.log_softmax(x @ weights.reshape(2, 2), 1)[np.arange(len(y)), y].mean()


@pytest.fixture(scope="module")
def report():
    optimizers = {"sgd": optax.sgd, "lbfgs": optax.lbfgs(), "slow": optax.sgd(1e-3)}
    held_out = pd.DataFrame(TEST_X, columns=["a", "b"])[["b", "a"]], np.array(["n", "y"])[TEST_Y]
    examples = pd.DataFrame(X, columns=["a", "b"]), np.array(["n", "y"])[Y]
    options = {"held_out": held_out, "classes": ["n", "y"], "max_steps": 60}
    return compare_optimizers(START, *examples, optimizers, learning_rates=RATES, **options)


def test_the_tuned_curve_is_that_of_plain_gradient_descent(report):
    curve, path = report.curves["sgd"], [np.zeros((2, 2))]
    for _ in range(60):
        path.append(path[-1] - X.T @ (special.softmax(X @ path[-1], 1) - np.eye(2)[Y]) / 30)
    assert (curve.learning_rate, curve.reached) == (1.0, True)
    assert_allclose(curve.loss, [mean_loss(path[step]) for step in curve.step])
    assert_allclose(curve.held_out, [mean_loss(path[step], TEST_X, TEST_Y) for step in curve.step])
    assert_array_equal(curve.passes, curve.step)
    assert curve.excess[-1] <= 1e-4 < curve.excess[-2]
    assert curve.seconds[-1] >= curve.seconds[0] > 0


def test_the_race_is_to_the_least_loss_and_says_who_missed_it(report, tmp_path):
    assert report.least_loss == pytest.approx(optimize.minimize(mean_loss, np.zeros(4)).fun)
    lbfgs, slow = report.curves["lbfgs"], report.curves["slow"]
    assert (lbfgs.learning_rate, lbfgs.passes[-1] >= 2 * lbfgs.step[-1]) == (None, True)
    assert (slow.status, slow.step[-1]) == (Status.MAX_STEPS, 60)
    assert report.summary().splitlines()[-1].endswith(f"{slow.held_out[-1]:.4f}  out of steps")
    assert report.to_dataframe().reached.tolist() == [1, 1, 0]
    jaxrules.save(report, tmp_path / "race.npz")
    assert jaxrules.load(tmp_path / "race.npz").summary() == report.summary()


def test_mini_batches_are_those_of_fit_rule():
    options = {"batch_size": 7, "seed": 3, "max_steps": 23, "penalty": 0.01}
    optimizer = optax.sgd(0.1)
    (curve,) = compare_optimizers(START, X, Y, optimizer, tol=0, **options).runs
    fit = jaxrules.fit_rule(START, X, Y, optimizer, **options)
    shared, ours, theirs = np.intersect1d(curve.step, fit.loss_steps, return_indices=True)
    assert {0, 5, 10, 23} <= set(shared)
    assert_allclose(curve.loss[ours], fit.losses[theirs])
    assert_allclose(curve.passes, curve.step * 7 / 30)
    assert not jax.config.jax_enable_x64


def test_a_rate_that_kills_the_gradient_does_not_win():
    def clipped(weights, x):
        return jax.numpy.clip(x @ weights, -5, 5)

    rule, x, y = START.replace(apply=clipped), np.ones((4, 2)), [0, 0, 0, 1]
    optimizers = {"tuned": optax.sgd, "dead": optax.sgd(1e3)}
    tuned, dead = compare_optimizers(rule, x, y, optimizers, learning_rates=[0.3, 1e3]).runs
    assert (tuned.learning_rate, dead.gap[-1], dead.status) == (0.3, 0, Status.STALLED)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rule": linear}, "rule must be a Rule"),
        ({"optimizers": ["newton"]}, "race it with compare"),
        ({"optimizers": {}}, "optimizers is empty"),
        ({"optimizers": Optax(lambda rate, decay: optax.sgd(rate))}, "needs decay="),
        ({"held_out": X}, "held_out must be a pair"),
        ({"held_out": (X, Y + 1)}, "held_out: y"),
        ({"held_out": (X * np.nan, Y)}, "held_out: x.* NaN at row 0"),
        ({"batch_size": 0}, "batch_size"),
        ({"constraint": "clip"}, "constraint"),
        ({"tol": np.nan}, "tol"),
        (
            {"rule": jaxrules.Mixture([Table([[1.0, 0]])] * 2, [0.5, 0.5]), "x": [0] * 30},
            "probability zero",
        ),
    ],
)
def test_bad_input_is_named(changes, message):
    arguments = {"rule": START, "x": X, "y": Y, "optimizers": optax.sgd, "max_steps": 2}
    with pytest.raises(ValueError, match=message):
        compare_optimizers(**arguments | changes)
