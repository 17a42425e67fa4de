import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrules
from jaxrules import Descent, FindNearest, LogProblem, Newton, QuadraticProblem, Status, solve
from tests import oracles
from tests.oracles import A_WEIGHTS, A

pytestmark = pytest.mark.usefixtures("x64")


def test_a_short_run_is_recorded_whole():
    solution = jax.device_get(solve(LogProblem(A), history=20))
    history, used = solution.history, solution.steps + 1
    assert history.step[history.valid].tolist() == list(range(used))
    assert np.isnan(history.loss[used:]).all()
    assert_allclose(history.weights[[0, used - 1]], [[0.5, 0.5], solution.weights])
    for weights, loss, gap in zip(history.weights[:used], history.loss, history.gap, strict=False):
        assert loss == pytest.approx(oracles.log_loss(A, weights))
        assert gap == pytest.approx(oracles.log_gap(A, weights), abs=1e-14)
    assert history.slope[0] == pytest.approx(0.12 * np.sqrt(2))  # The ratios are 1.12 and 0.88.


def test_a_million_steps_are_thinned_evenly_on_a_log_scale():
    problem, solver = LogProblem([[0.9, 0.7, 0.1]]), Descent(0.05, 2, round_off=False)
    solution = jax.device_get(solve(problem, solver, history=200))
    steps = solution.history.step
    assert solution.steps > 1_000_000
    assert solution.history.valid.all()
    assert (steps[0], steps[-1]) == (0, solution.steps)
    assert (np.diff(steps) > 0).all()
    assert (steps[1:] <= 1.2 * steps[:-1] + 1).all()
    assert_allclose(solution.history.weights[-1], solution.weights)
    assert solve(problem, solver).steps == solution.steps


@pytest.mark.parametrize("slots", [1, 2])
def test_the_smallest_histories_keep_the_last_step(slots):
    solution = solve(LogProblem(A), Descent(0.2, 2), max_steps=50, history=slots)
    assert solution.history.step.tolist() == [0, 50][-slots:]


def test_vmap_over_hyperparameters_gives_each_lane_its_own_history():
    def run(epsilon):
        return solve(LogProblem(A), Descent(epsilon, 2), history=16)

    batch = jax.device_get(jax.vmap(run)(jnp.array([0.5, 0.2, 0.1, -1.0])))
    assert batch.status.tolist() == [Status.CONVERGED] * 3 + [Status.INVALID]
    assert batch.steps[0] == 0 < batch.steps[1] < batch.steps[2]
    assert batch.history.step.max(1).tolist() == batch.steps.tolist()
    assert batch.history.step[1].tolist() == run(0.2).history.step.tolist()


def test_new_hyperparameters_do_not_recompile(compilations):
    def run(value, max_steps):
        solve(LogProblem(A), Newton(value), max_steps=max_steps)
        solve(LogProblem(A), Descent(value, 2), max_steps=max_steps)

    run(0.5, 10)
    compilations.clear()
    run(np.float64(0.25), 20)
    assert not compilations


@pytest.mark.parametrize(
    "problem",
    [
        LogProblem([[0.8, 0.2], [0.0, 0.0]], [1, 1]),
        LogProblem([[0.8, 0.2], [np.inf, 1.0]], [1, 1]),
        LogProblem([[-0.8, -0.2], [-0.3, -0.9]], [1, 1]),
        LogProblem([[0.8, 0.2], [0.2, 0.8]], [2, -1]),
        LogProblem([[0.8, 0.2], [0.2, 0.8]], [0, 0]),
        QuadraticProblem(oracles.binary(A), [0] * 9 + [-1]),
        QuadraticProblem(oracles.binary(A), [0] * 9 + [2]),
    ],
)
def test_bad_values_end_in_a_status(problem):
    assert solve(problem).status == Status.INVALID.value


def test_a_solver_refuses_a_loss_that_it_cannot_do():
    with pytest.raises(ValueError, match="quadratic loss only"):
        solve(LogProblem(A), FindNearest())
    with pytest.raises(ValueError, match="log loss only"):
        solve(QuadraticProblem(oracles.binary(A), [0] * 10), Descent(0.1, 2))


def test_vmap_over_sample_weights_alone():
    counts = np.array([[6.0, 4], [4, 6]])
    for kind, data in (
        (LogProblem, [A[[0, -1]]]),
        (QuadraticProblem, [oracles.binary(A[[0, -1]]), [1, 1]]),
    ):
        batch = jax.vmap(solve, (kind(*[None] * len(data), 0),))(kind(*data, counts))
        assert_allclose(batch.weights, [A_WEIGHTS, A_WEIGHTS[::-1]], atol=1e-9)


def test_arguments_of_the_wrong_type_are_named():
    with pytest.raises(TypeError, match="problem must be"):
        solve(A)
    with pytest.raises(TypeError, match="solver must be"):
        solve(LogProblem(A), "newton")


@pytest.mark.compiler
def test_large_batches_do_not_hang_lapack():
    tables = np.random.default_rng(0).random((256, 64, 32))
    assert jax.vmap(solve)(LogProblem(tables)).converged.all()


def test_a_users_solver_runs_in_the_loop():
    class EM(jaxrules.Solver):
        def init(self, problem, weights):
            weights = jnp.full(2, 0.5) if weights is None else weights
            gradient = problem.gradient(problem.predict(weights))
            return jaxrules.State(weights, gradient, stalled=jnp.array(False))

        def step(self, problem, state):
            return self.init(problem, -state.weights * state.gradient)

        def has_converged(self, state):
            return -state.gradient.min() < 1 + 1e-9

        def default_max_steps(self, problem):
            return 1000

    solution = solve(LogProblem(A), EM())
    assert solution.converged
    assert_allclose(solution.weights, A_WEIGHTS, atol=1e-7)
