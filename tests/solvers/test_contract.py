"""What every solver owes: the same certified answer eagerly, under jit and under vmap."""

import re

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

from jaxrules import (
    EM,
    Descent,
    ExponentiatedGradient,
    FindNearest,
    LogProblem,
    Newton,
    Optax,
    QuadraticProblem,
    Status,
    solve,
)
from tests import oracles

CASES = {
    "newton-log": (Newton(), "log"),
    "newton-quadratic": (Newton(), "quadratic"),
    "find-nearest": (FindNearest(), "quadratic"),
    "descent": (Descent(0.3, 3), "log"),
    "descent-adaptive": (Descent(0.02, 3, step="adaptive"), "log"),
    "em": (EM(), "log"),
    "exponentiated-gradient": (ExponentiatedGradient(), "quadratic"),
    "adam": (Optax(optax.adam, learning_rate=0.01), "log"),
    "lbfgs-softmax": (Optax(optax.lbfgs, constraint="softmax"), "quadratic"),
}
every_solver = pytest.mark.parametrize(("solver", "loss"), CASES.values(), ids=CASES)


def make(loss, seed, dtype):
    probs, labels = oracles.classifiers(np.random.default_rng(seed), 30, 4)
    probs = probs.astype(dtype)
    if loss == "log":
        return LogProblem(oracles.seen(probs, labels))
    return QuadraticProblem(probs, labels)


def true_and_least_loss(problem, weights, shift):
    if isinstance(problem, LogProblem):
        table = problem.likelihoods.astype(float)
        shifted = (1 - shift) * table + shift / 3
        return oracles.log_loss(shifted, weights), oracles.least_log_loss(table)
    data = problem.probs.astype(float), problem.labels
    return oracles.quadratic_loss(*data, weights), oracles.least_quadratic_loss(*data)


@every_solver
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_eager_jit_and_vmap_agree_and_are_certified(solver, loss, dtype):
    rounding = 1e-5 if dtype == np.float32 else 1e-9
    problems = [make(loss, seed, dtype) for seed in range(3)]
    spoiled = problems[0].replace(outputs=np.full_like(problems[0].outputs, np.nan))
    with jax.enable_x64(dtype == np.float64):
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *problems, spoiled)
        batch = jax.device_get(jax.vmap(solve, (0, None))(stacked, solver))
        eager = [jax.device_get(solve(problem, solver)) for problem in problems]
        jitted = jax.device_get(jax.jit(lambda: solve(problems[0], solver))())

    assert batch.status.tolist() == [Status.CONVERGED] * 3 + [Status.INVALID]
    assert np.isnan(batch.gap[3])
    assert_allclose(jitted.weights, eager[0].weights, atol=100 * rounding)
    for lane, (problem, solution) in enumerate(zip(problems, eager, strict=True)):
        assert solution.converged
        assert solution.weights.dtype == solution.loss.dtype == solution.gap.dtype == dtype
        assert solution.weights.min() >= 0
        assert solution.weights.sum() == pytest.approx(1, abs=rounding)
        assert_allclose(batch.weights[lane], solution.weights, atol=100 * rounding)
        value, least = true_and_least_loss(problem, solution.weights, float(solution.shift))
        assert solution.loss == pytest.approx(value, abs=rounding)
        assert value - least <= solution.gap + rounding
        assert value - least <= (2 * solver.epsilon if isinstance(solver, Descent) else rounding)


@every_solver
@pytest.mark.usefixtures("x64")
def test_a_run_cut_short_is_flagged_and_still_certified(solver, loss):
    problem = make(loss, 0, np.float64)
    solution = jax.device_get(solve(problem, solver, init=np.array([0, 0, 1, 2.0]), max_steps=0))
    value, least = true_and_least_loss(problem, solution.weights, solution.shift)
    assert (solution.status, solution.steps) == (Status.MAX_STEPS, 0)
    assert 0.01 < value - least <= solution.gap


@every_solver
@pytest.mark.usefixtures("x64")
def test_float32_stays_float32_and_products_ask_for_full_precision(solver, loss):
    lowered = jax.jit(lambda *args: solve(*args, history=3)).lower(
        make(loss, 0, np.float32), solver
    )
    products = [line for line in lowered.as_text().splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
    if isinstance(solver, Optax):  # Optax's line search keeps a few numbers of its own in float64.
        products = [line for line in products if re.search(r"<(30|90)x", line)]
    assert not any("f64" in line for line in products)
    assert lowered.out_info.weights.dtype == np.float32
