import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxrules import EM, Descent, LogProblem, Newton, QuadraticProblem, solve
from tests import oracles
from tests.oracles import A

pytestmark = pytest.mark.usefixtures("x64")
A_INFLUENCE = np.array([1 / 15] * 6 + [-1 / 10] * 4)
EXACT = Newton(1e-14)


def answer(problem, solver=EXACT):
    solution = solve(problem, solver)
    return jnp.append(solution.weights, solution.loss)


@jax.jit
def both_modes(point, labels, direction, cotangent):
    def function(data, weights):
        if labels is None:
            return answer(LogProblem(data, weights))
        return answer(QuadraticProblem(data, labels, weights))

    value, push_forward = jax.linearize(function, *point)
    return value, push_forward(*direction), jax.linear_transpose(push_forward, *point)(cotangent)


def log_problem(rng, m, s, spike):
    table = rng.random((m, s)) * np.linspace(0.7, 1, s) + spike * np.eye(s)[np.arange(m) % s]
    return table, None


@pytest.mark.parametrize(
    ("make", "sizes", "used"),
    [
        (log_problem, (30, 6, 4.0), range(6, 7)),
        (log_problem, (30, 6, 0.0), range(2, 6)),
        (oracles.classifiers, (40, 6), range(2, 6)),
        (log_problem, (60, 70, 0.0), range(2, 16)),
        (log_problem, (60, 70, 99.0), range(33, 70)),
    ],
    ids=["interior", "boundary", "quadratic", "few of many", "many of many"],
)
def test_both_modes_match_finite_differences(make, sizes, used):
    rng = np.random.default_rng(1)
    data, labels = make(rng, *sizes)
    point = data, rng.uniform(0.5, 2, len(data))
    direction = tuple(leaf * rng.normal(size=leaf.shape) for leaf in point)
    cotangent = rng.normal(size=sizes[1] + 1)

    def moved(step):
        point_there = (x + step * d for x, d in zip(point, direction, strict=True))
        return jax.device_get(both_modes(tuple(point_there), labels, direction, cotangent))

    value, forward, reverse = moved(0.0)
    expected = (moved(1e-6)[0] - moved(-1e-6)[0]) / 2e-6
    assert np.count_nonzero(value[:-1]) in used
    assert_allclose(forward, expected, atol=1e-7)
    assert sum(map(np.vdot, reverse, direction)) == pytest.approx(cotangent @ expected, abs=1e-6)


def weight_of_first_rules(sample_weight, table, solver=None):
    return solve(LogProblem(table, sample_weight), solver).weights[:2].sum()


@pytest.mark.parametrize(
    ("solver", "dtype"), [(Newton(), np.float32), (Newton(), float), (EM(), float)]
)
def test_copies_and_zero_columns_keep_derivatives_finite_and_spoil_no_other_lane(solver, dtype):
    tables = [A[:, [0, 0, 1]], np.insert(A, 1, 0, axis=1), np.insert(A, 1, 0.45, axis=1)]
    tables += [A[:, [0, 0, 1]] * [1, 1 + 1e-13, 1], A[:, [0, 0, 0]], A[:, [0, 0, 1]] * np.nan]
    gradient = jax.vmap(jax.grad(weight_of_first_rules, (0, 1)), (None, 0, None))
    in_weights, in_table = gradient(np.ones(10, dtype), np.array(tables, dtype), solver)
    assert in_table.dtype == dtype
    assert_allclose(in_weights[:5], [A_INFLUENCE] * 4 + [np.zeros(10)], atol=1e-4)
    assert np.abs(in_table[:5]).max() < 1
    assert np.isnan(in_weights[5]).all()


def test_a_tiny_weight_hides_no_other_derivative():
    counts = jnp.array([3.0, 1.0, 1e-12])
    jacobian = jax.jacfwd(lambda counts: answer(LogProblem(np.eye(3), counts), EM())[:-1])(counts)
    expected = (np.eye(3) - counts[:, None] / counts.sum()) / counts.sum()
    assert_allclose(jacobian, expected, atol=1e-9)


def test_second_derivatives_see_the_weights_move():
    def heads_and_entropy(heads):
        return answer(LogProblem(np.eye(2), jnp.stack([heads, 1 - heads]) ** 2), EM())[::2]

    def closed_form(heads):
        p = heads**2 / (heads**2 + (1 - heads) ** 2)
        return jnp.stack([p, -p * jnp.log(p) - (1 - p) * jnp.log(1 - p)])

    found = jax.jit(jax.jacrev(jax.jacrev(heads_and_entropy)))(0.3)
    assert_allclose(found, jax.jit(jax.hessian(closed_form))(0.3), rtol=1e-8)


def test_a_large_gap_gives_nan_and_a_start_at_the_optimum_does_not():
    def first_weight(counts, init):
        return solve(LogProblem(A, counts), EM(), init=init, max_steps=0).weights[0]

    gradient = jax.jit(jax.grad(first_weight, (0, 1)))
    in_counts, in_init = gradient(np.ones(10), np.array([2.0, 1.0]))
    assert_allclose(in_counts, A_INFLUENCE)
    assert not in_init.any()
    assert all(np.isnan(part).all() for part in gradient(np.ones(10), np.array([2.0001, 1.0])))


def test_a_small_gap_far_from_a_flat_optimum_gives_nan():
    problem = LogProblem([[0.50001, 0.49999], [0.49999, 0.50001]], [0.500007, 0.499993])
    solution, change = jax.jvp(lambda p: solve(p, EM(1e-8)), (problem,), (problem,))
    assert solution.gap < 1e-8
    assert abs(solution.weights[0] - 0.85) > 0.1
    assert np.isnan(change.weights).all()


def test_descent_has_no_derivative():
    def loss(epsilon):
        return solve(LogProblem([[0.1, 0.1]]), Descent(epsilon, 2)).loss

    assert np.isnan(jax.grad(loss)(0.5))


def test_large_batches_of_gradients_do_not_hang_lapack():
    tables = np.random.default_rng(0).random((256, 64, 32))
    gradients = jax.vmap(jax.grad(lambda table: solve(LogProblem(table)).weights.max()))(tables)
    assert np.isfinite(gradients).all()


def test_the_backward_pass_asks_for_full_precision():
    lowered = jax.jit(jax.grad(weight_of_first_rules, 1)).lower(np.ones(10), A[:, [0, 0, 1]], EM())
    products = [line for line in lowered.as_text().splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
