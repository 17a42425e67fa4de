import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from jaxrules import Descent, LogProblem, run_online, solve, solve_batch
from tests.oracles import A_LOSS, A_WEIGHTS, A

OFFSETS = np.linspace(-900, 300, len(A))  # Beyond the range of float32 at both ends.
LOGS = np.log(A) + OFFSETS[:, None]


def test_the_weights_the_loss_and_its_derivative_survive_float32():
    def least_loss(logs):
        solution = solve(LogProblem.from_logs(logs))
        return solution.loss, solution.weights

    (loss, weights), slope = jax.value_and_grad(least_loss, has_aux=True)(jnp.asarray(LOGS))
    assert_allclose(weights, A_WEIGHTS, atol=1e-3)
    assert_allclose(loss, A_LOSS - OFFSETS.mean(), rtol=1e-6)
    assert_allclose(slope, -special.softmax(np.log(A * A_WEIGHTS), 1) / len(A), atol=1e-4)


@pytest.mark.usefixtures("x64")
def test_the_loss_is_that_of_the_likelihoods_with_any_weights_and_prior():
    logs = np.log(A) + OFFSETS[:, None] / 100
    logs[0], logs[1, 0] = -np.inf, -np.inf
    options = {"sample_weight": np.arange(10), "counts": np.full(10, 2), "prior": [1, 3]}
    ours, plain = LogProblem.from_logs(logs, **options), LogProblem(np.exp(logs), **options)
    assert_allclose(ours.loss([0.3, 0.7]), plain.loss([0.3, 0.7]))


def test_batches_and_online_learning_take_it_and_descent_refuses():
    batch = solve_batch(LogProblem.from_logs(np.stack([LOGS, LOGS - 1e4])))
    assert_allclose(batch.loss, A_LOSS - OFFSETS.mean() + np.array([0, 1e4]))
    ours, plain = run_online(LogProblem.from_logs(LOGS)), run_online(LogProblem(A))
    assert_allclose(ours.losses, np.asarray(plain.losses) - OFFSETS, atol=1e-3)
    with pytest.raises(ValueError, match="cannot be shifted"):
        solve(LogProblem.from_logs(LOGS), Descent(0.1, 2))
