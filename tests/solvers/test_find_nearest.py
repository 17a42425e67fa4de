"""Quadratic loss, where FindNearest and Newton must both be exact."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxrules import FindNearest, Newton, QuadraticProblem, solve
from tests import oracles

pytestmark = [
    pytest.mark.usefixtures("x64"),
    pytest.mark.parametrize("solver", [FindNearest(), Newton()], ids=["find-nearest", "newton"]),
]


@pytest.mark.parametrize(
    ("table", "weights", "loss"),
    [
        pytest.param([[0.5, 1, 0], [0.5, 0.5, 0.2]], [0, 1, 0], 0.25, id="must release"),
        pytest.param([[0.9, 0.5]], [1, 0], 0.02, id="last halfspace"),
        pytest.param([[1, 0.5, 0], [0, 1, 0]], [0.2, 0.8, 0], 0.2, id="whitening"),
    ],
)
def test_counterexamples_to_the_printed_algorithm(solver, table, weights, loss):
    problem = QuadraticProblem(oracles.binary(table), np.ones(len(table), int))
    for init in np.ones(len(weights)), *np.eye(len(weights)):
        solution = solve(problem, solver, init=init)
        assert solution.converged
        assert_allclose(solution.weights, weights, rtol=1e-12)
        assert solution.loss == pytest.approx(loss, abs=1e-14)


@pytest.mark.parametrize("m", [2, 40])
def test_matches_brute_force_on_regular_and_singular_problems(solver, m):
    rng = np.random.default_rng(m)
    for _ in range(15):
        probs, labels = oracles.classifiers(rng, m, 6)
        blends = np.einsum("mbk,sb->msk", probs[:, :3], rng.dirichlet([0.5] * 3, 6))
        hard = np.eye(3)[probs.argmax(2)]
        for case in probs, probs[:, [0, 1, 0, 2, 1, 0]], blends, hard, probs[:, [0] * 6]:
            solution = solve(QuadraticProblem(case, labels), solver)
            least = oracles.least_quadratic_loss(case, labels)
            assert solution.converged
            assert solution.loss == pytest.approx(least, abs=1e-12)
            assert solution.weights.min() >= 0


@pytest.mark.parametrize(("m", "s"), [(200, 30), (400, 80), (8, 200), (100, 300)])
def test_many_correlated_or_constant_rules(solver, m, s):
    rng = np.random.default_rng(s)
    for _ in range(8):
        probs, labels = oracles.classifiers(rng, m, s)
        # Repeated rows make the rounding in a singular Hessian add up.
        for case in probs, np.repeat(rng.dirichlet([1] * 3, (1, s)), m, 0):
            solution = solve(QuadraticProblem(case, labels), solver)
            assert solution.converged
            assert oracles.quadratic_gap(case, labels, solution.weights) < 1e-9
