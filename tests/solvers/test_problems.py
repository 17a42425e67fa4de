import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrules
from jaxrules import LogProblem, Mixture, QuadraticProblem, Table
from jaxrules.solvers import curvature
from tests import oracles


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("rows", [20, 4200, 2 * curvature.BLOCK_ROWS + 3])
@pytest.mark.parametrize("loss", ["log", "quadratic"])
@pytest.mark.compiler
def test_closed_forms_match_autodiff(loss, rows):
    rng = np.random.default_rng(0)
    probs, labels = oracles.classifiers(rng, rows, 4)
    counts, weights = rng.poisson(1, rows), rng.dirichlet([1] * 4)
    problem = QuadraticProblem(probs, labels, counts).prepare()
    if loss == "log":
        problem = LogProblem(oracles.seen(probs, labels) * (counts > 0)[:, None], counts).prepare()

    @jax.jit
    def both_ways(problem):
        predictions = problem.predict(weights)
        return (
            (problem.gradient(predictions), jax.grad(problem.loss)(weights)),
            (problem.own_losses(), jax.vmap(problem.loss)(np.eye(4))),
            (curvature.hessian(problem, predictions), jax.hessian(problem.loss)(weights)),
        )

    gradients, own_losses, hessians = jax.device_get(both_ways(problem))
    assert_allclose(*gradients, rtol=1e-12, equal_nan=False)
    assert_allclose(*own_losses, rtol=1e-12, equal_nan=False)
    centring = np.eye(4) - 1 / 4
    assert_allclose(*(centring @ h @ centring for h in hessians), atol=1e-12, equal_nan=False)


@pytest.mark.parametrize(
    ("kind", "loss"), [(LogProblem, jaxrules.log_loss), (QuadraticProblem, jaxrules.quadratic_loss)]
)
def test_from_rules_gives_the_mixtures_loss(kind, loss):
    rng = np.random.default_rng(1)
    rules = [Table(rng.dirichlet([1] * 3, 5)) for _ in range(2)]
    data = rng.integers(5, size=9), rng.integers(3, size=9), rng.random(9)
    expected = float(loss(Mixture(rules, [0.3, 0.7]), *data))
    assert kind.from_rules(rules, *data).loss([0.3, 0.7]) == pytest.approx(expected, rel=1e-5)


def test_constructors_keep_numpy_leaves():
    probs = oracles.binary(oracles.A)
    assert LogProblem(oracles.A).likelihoods is oracles.A
    kept = QuadraticProblem(probs, [0] * 10).probs
    assert np.shares_memory(kept, probs)
    assert (kept == probs).all()


@pytest.mark.usefixtures("x64")
def test_a_prior_counts_as_examples_that_one_rule_alone_explains():
    table, expected = np.pad(oracles.A, [(0, 0), (0, 1)]), [20 / 57, 10 / 57, 9 / 19]
    problems = [
        LogProblem(table, prior=[0, 0, 9]),
        LogProblem(table, sample_weight=np.full(10, 1e-3), prior=[0, 0, 9]),
        LogProblem(table, counts=[6, 0, 0, 0, 0, 0, 4, 0, 0, 0], prior=[0, 0, 9]),
    ]
    for problem in problems:
        assert_allclose(jaxrules.solve(problem).weights, expected, atol=1e-9)

    def third(count):
        return jaxrules.solve(LogProblem(table, prior=count * np.eye(3)[2])).weights[2]

    assert jax.grad(third)(9.0) == pytest.approx(10 / 19**2)
    batch = LogProblem(np.stack([table] * 2), prior=[[0, 0, 9], [0, 0, -1]])
    solutions = jaxrules.solve_batch(batch)
    assert_allclose(solutions.weights[0], expected, atol=1e-9)
    assert solutions.status[1] == jaxrules.Status.INVALID


def test_rows_drawn_by_importance_estimate_the_hessian_that_stretches_miss(x64):
    table = np.random.default_rng(0).uniform(0.2, 1, (20_000, 3))
    table[12_345] = 1e-3, 1e-3, 1
    problem, weights = LogProblem(table).prepare(), np.array([0.5, 0.4999, 0.0001])
    predictions = problem.predict(weights)
    importance = problem.importance(predictions, problem.outputs.mean(1))
    exact = curvature.hessian(problem, predictions)
    with jax.default_device("cpu"):
        estimate = jax.jit(lambda *how: curvature.hessian(problem, predictions, *how))
        assert_allclose(estimate(2, None, importance), exact, rtol=0.1, atol=0.005)
        assert_allclose(estimate(10, None, importance), exact, rtol=1e-10)
        assert estimate(2)[2, 2] < exact[2, 2] / 10
