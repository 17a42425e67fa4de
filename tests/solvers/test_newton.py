import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxrules import LogProblem, Newton, QuadraticProblem, Status, solve
from scripts import baselines, workloads
from tests import oracles

pytestmark = pytest.mark.usefixtures("x64")


@pytest.mark.parametrize("seed", range(10))
def test_matches_slsqp_with_exact_zeros(seed):
    table = oracles.seen(*oracles.classifiers(np.random.default_rng(seed), 60, 12))
    weights = np.asarray(solve(LogProblem(table)).weights)
    reference = baselines.slsqp(table)
    assert_allclose(weights, reference, atol=1e-5)
    assert (weights == 0).tolist() == (reference < 1e-9).tolist()


@pytest.mark.parametrize("seed", range(10))
def test_column_order_start_and_row_scale_change_nothing(seed):
    rng = np.random.default_rng(seed)
    table, order = workloads.stacking(60, 12, seed), rng.permutation(12)
    scales = 10 ** rng.uniform(-200, 200, 60)
    plain = jax.device_get(solve(LogProblem(table)))
    for init in np.eye(12)[seed], rng.dirichlet([0.05] * 12):
        other = solve(LogProblem(table[:, order] * scales[:, None]), init=init)
        assert_allclose(other.weights, plain.weights[order], atol=1e-7)
        assert other.loss + np.log(scales).mean() == pytest.approx(plain.loss, abs=1e-10)


@pytest.mark.parametrize("shape", [(2, 3), (60, 12), (20, 300), (20_000, 4)], ids=str)
@pytest.mark.compiler
def test_hard_tables_weights_and_starts(shape):
    m, s = shape
    rng = np.random.default_rng(m)
    for shares in np.ones(m), 10 ** rng.uniform(-14, 0, m), np.r_[1.0, rng.poisson(0.5, m - 1)]:
        for name, table in oracles.hard_tables(rng, m, s).items():
            for init in np.ones(s), np.eye(s)[-1]:
                solution = solve(LogProblem(table, shares), init=init)
                counted = shares > 0
                assert solution.converged, name
                assert oracles.log_gap(table[counted], solution.weights, shares[counted]) < 1e-9


def test_sample_weights_that_span_forty_orders_of_magnitude():
    rng = np.random.default_rng(0)
    for _ in range(30):
        table, shares = (
            oracles.hard_tables(rng, 300, 60)["sparse"],
            np.exp(15 * rng.normal(size=300)),
        )
        solution = solve(LogProblem(table, shares))
        assert solution.converged
        assert oracles.log_gap(table, solution.weights, shares) < 1e-9


def test_a_row_of_tiny_weight_does_not_cost_the_exact_zeros():
    table = np.random.default_rng(2).random((5, 100)) ** 30
    assert np.count_nonzero(solve(LogProblem(table, [1, 1, 1, 1, 1e-14])).weights) <= 5


def test_a_tiny_weight_on_a_useless_rule_is_cleared():
    table = np.c_[oracles.A, np.full(10, 0.45)]
    assert solve(LogProblem(table), init=np.array([2 / 3, 1 / 3, 1e-13])).weights[2] == 0


def test_a_warm_start_at_the_optimum_takes_no_step():
    assert solve(LogProblem(oracles.A), init=np.array([2.0, 1.0])).steps == 0


def test_far_more_rules_than_examples_need_no_square_matrix():
    table = np.c_[np.eye(100), np.random.default_rng(0).uniform(0.001, 0.009, (100, 9900))]
    compiled = jax.jit(solve).lower(LogProblem(table)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 4 * table.nbytes
    solution = compiled(LogProblem(table))
    assert_allclose(solution.weights, np.repeat([0.01, 0], [100, 9900]), rtol=1e-8)
    assert solution.loss == pytest.approx(np.log(100))


def test_small_and_large_supports_among_many_rules_in_one_batch():
    dense = np.eye(360) + 0.001 * np.random.default_rng(0).random((360, 360))
    tables = np.stack([dense, workloads.stacking(360, 360), workloads.location_grid(360, 360)])
    batch = jax.device_get(jax.vmap(solve)(LogProblem(tables)))
    assert batch.weights[0].all()
    assert max(map(oracles.log_gap, tables, batch.weights)) < 1e-9


def test_sorted_rows_and_a_few_that_matter_greatly_do_not_fool_the_sampled_hessian():
    table = workloads.stacking(20_000, 4)
    table = table[table[:, 0].argsort()]
    table[:, 3] *= 1e-3
    table[7_000:7_003] = [0, 0, 0, 1]
    solution = solve(LogProblem(table, np.ones(20_000)), init=np.ones(4))
    assert solution.steps < 30
    assert oracles.log_gap(table, solution.weights) < 1e-9


def test_a_rule_that_alone_explains_one_outlier_costs_few_steps():
    # The gap zigzags while the sampled Hessian misses the outlier, and that is no progress.
    table = workloads.stacking(300_000, 5)
    table[:, -1], table[100_000] = 1e-9, [1e-12] * 4 + [1]
    solution = solve(LogProblem(table))
    assert solution.steps < 20
    assert oracles.log_gap(table, solution.weights) < 1e-9


def test_a_loose_tolerance_never_sends_it_uphill_among_collinear_rules():
    # The best single rule is within the tolerance, and yet worse than the uniform start.
    positives = np.array([[0.2, 0.8, 0.502, 0.498], [0.2, 0.8, 0.498, 0.502]] * 2)
    positives[:, :2] -= 0.001
    problem = QuadraticProblem(oracles.binary(positives), [1, 1, 0, 0])
    solution = solve(problem, Newton(5e-4))
    assert solution.converged
    assert solution.steps <= 2


@pytest.mark.compiler
def test_float32_stays_close_where_repeated_rows_round_alike():
    table = np.repeat(np.float32([[0.613, 0.2], [0.2, 0.613]]), [12_288, 8_192], 0)
    weights = np.array(solve(LogProblem(table)).weights, float)
    assert oracles.log_gap(table.astype(float), weights / weights.sum()) < 2e-5


@pytest.mark.compiler
def test_float32_certifies_a_long_table():
    table = workloads.stacking(300_000, 4).astype(np.float32)
    solution = solve(LogProblem(table))
    assert solution.converged
    assert oracles.log_gap(table.astype(float), solution.weights) < 2e-5


@pytest.mark.compiler
def test_an_unreachable_tolerance_stalls_early():
    tables = np.stack([workloads.stacking(60, 12, seed) for seed in range(8)])
    batch = jax.device_get(jax.vmap(solve, (0, None))(LogProblem(tables), Newton(jnp.array(-1.0))))
    assert (batch.status == Status.STALLED).all()
    assert batch.steps.max() < 60
    assert batch.gap.max() < 1e-13


@pytest.mark.parametrize("tol", [-1e-3, np.nan])
def test_bad_tolerances_are_refused(tol):
    with pytest.raises(ValueError, match="tol"):
        Newton(tol)
