import numpy as np
import pytest

from jaxrules import LogProblem, QuadraticProblem, Status, solve_batch
from tests import oracles


def test_each_problem_gets_its_own_certified_answer_in_float64():
    tables = np.random.default_rng(0).random((301, 20, 4))
    tables[7], tables[8, 0, 0], tables[9, 0, 0] = np.nan, -0.01, 5
    batch = solve_batch(LogProblem(np.ma.masked_equal(tables, 5)), "newton")
    assert np.flatnonzero(~batch.converged).tolist() == [7, 8, 9]
    assert batch.status[7] == Status.INVALID
    ratios = (tables / (tables @ batch.weights[..., None])).mean(1)
    assert ratios[batch.converged].max() < 1 + 1e-9


def test_wide_batches_on_several_threads_do_not_hang():
    rng = np.random.default_rng(0)
    probs, labels = rng.dirichlet([1, 1], (800, 16, 32)), rng.integers(2, size=(800, 16))
    probs[0] *= 100
    batch = solve_batch(QuadraticProblem(probs, labels))
    assert np.flatnonzero(~batch.converged).tolist() == [0]
    assert batch.loss[-1] == pytest.approx(
        oracles.quadratic_loss(probs[-1], labels[-1], batch.weights[-1])
    )


@pytest.mark.parametrize(
    "problems", [LogProblem(np.ones((3, 2))), LogProblem(np.ones((3, 4, 2)), np.ones(4))]
)
def test_a_missing_batch_axis_is_named(problems):
    with pytest.raises(ValueError, match=r"axes \(problem, example"):
        solve_batch(problems)
