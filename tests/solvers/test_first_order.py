"""EM, the exponentiated gradient and optax, as solvers and as transformations."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

from jaxrules import (
    EM,
    Descent,
    ExponentiatedGradient,
    LogProblem,
    MixtureTask,
    Optax,
    QuadraticProblem,
    Status,
    Table,
    descent_update,
    exponentiated_gradient_update,
    fit_mixture,
    fit_rule,
    solve,
    sweep,
)
from tests import oracles
from tests.oracles import A_WEIGHTS, A

pytestmark = pytest.mark.usefixtures("x64")
TABLES = oracles.hard_tables(np.random.default_rng(0), 40, 5)
TABLE = TABLES["uniform"]


def ratios(table, weights):
    return (table / (table @ weights)[:, None]).mean(0)


@pytest.mark.parametrize(
    ("solver", "factor"),
    [(EM(), lambda r: r), (ExponentiatedGradient(0.7), lambda r: np.exp(0.7 * r))],
    ids=["em", "exponentiated-gradient"],
)
def test_the_steps_are_the_textbooks(solver, factor):
    weights = np.full(5, 0.2)
    for _ in range(7):
        weights = weights * factor(ratios(TABLE, weights))
        weights /= weights.sum()
    assert_allclose(solve(LogProblem(TABLE), solver, max_steps=7).weights, weights, rtol=1e-12)


def test_the_adaptive_rate_never_raises_the_loss():
    history = solve(LogProblem(TABLES["sparse"]), ExponentiatedGradient(), history=60).history
    assert np.diff(np.asarray(history.loss)[history.valid]).max() <= 1e-15


@pytest.mark.parametrize(
    "solver",
    [
        EM(1e-7),
        ExponentiatedGradient(tol=1e-7),
        Optax(optax.lbfgs, tol=1e-7, memory_size=5),
    ],
    ids=["em", "exponentiated-gradient", "lbfgs"],
)
def test_hard_tables_are_solved_from_a_vertex(solver):
    tables = np.stack(list(TABLES.values()))
    batch = jax.vmap(lambda table: solve(LogProblem(table), solver, init=np.eye(5)[1]))(tables)
    assert batch.converged.all()
    assert max(map(oracles.log_gap, tables, batch.weights)) <= 1.001e-7


@pytest.mark.parametrize(
    "solver",
    [
        Optax(optax.adam, learning_rate=optax.warmup_cosine_decay_schedule(0, 0.05, 10, 5000)),
        Optax(optax.chain(optax.clip(1.0), optax.trace(0.9), optax.scale(-0.1))),
    ],
    ids=["schedule", "chain"],
)
def test_schedules_and_chains_reach_the_optimum(solver):
    assert oracles.log_gap(TABLE, solve(LogProblem(TABLE), solver).weights) <= 1.001e-10


@pytest.mark.parametrize("constraint", ["project", "softmax"])
def test_vmap_ranges_over_learning_rates_and_a_wild_one_harms_no_other(constraint):
    def run(rate):
        solver = Optax(optax.adam, learning_rate=rate, constraint=constraint)
        return solve(LogProblem(A), solver, max_steps=2000)

    batch = jax.vmap(run)(jnp.array([0.01, 0.05, jnp.inf]))
    assert batch.converged.tolist() == [True, True, False]
    assert_allclose(batch.weights[:2], [A_WEIGHTS] * 2, atol=1e-9)


def test_projected_adam_recovers_from_making_an_example_impossible():
    problem = LogProblem(np.eye(2), sample_weight=[99, 1])
    solution = solve(problem, Optax(optax.adam, learning_rate=0.05), history=30)
    assert solution.converged
    assert solution.history.weights[:, 1].min() < 1e-3
    assert_allclose(solution.weights, [0.99, 0.01], atol=1e-9)


def test_new_hyperparameters_do_not_recompile(compilations):
    solve(LogProblem(A), Optax(optax.sgd, learning_rate=0.5, momentum=0.5))
    compilations.clear()
    assert solve(LogProblem(A), Optax(optax.sgd, learning_rate=1, momentum=0.1)).converged
    assert not compilations


WRAPPERS = {
    "accumulation": optax.MultiSteps(optax.adam(0.01), 150),
    "lookahead": optax.lookahead(optax.adam(0.05), 5, 0.5),
    "sam": optax.contrib.sam(optax.sgd(0.3), optax.sgd(0.05)),
    "opaque sam": optax.contrib.sam(optax.sgd(0.3), optax.sgd(0.05), opaque_mode=True),
    "late start": optax.sgd(lambda step: jnp.where(step < 200, 0.0, 0.5)),
}


@pytest.mark.parametrize("optimizer", WRAPPERS.values(), ids=WRAPPERS)
def test_wrapped_optimizers_reach_the_optimum(optimizer):
    assert_allclose(fit_mixture(A, solver=optimizer, tol=1e-7).weights, A_WEIGHTS, atol=1e-6)


@pytest.mark.parametrize("name", ["lookahead", "opaque sam"])
def test_wrapped_optimizers_train_a_rule(name):
    fit = fit_rule(Table([[0.5, 0.5]]), [0] * 4, [0, 0, 0, 1], WRAPPERS[name])
    assert_allclose(fit.rule.table, [[0.75, 0.25]], atol=1e-4)


def test_a_rate_that_stays_zero_is_blamed():
    solution = solve(LogProblem(A), Optax(WRAPPERS["late start"]), max_steps=150)
    assert "learning rate, it is zero" in Status(int(solution.status)).message


def test_an_optimizer_that_stands_still_stalls():
    assert solve(LogProblem(A), Optax(optax.set_to_zero())).status == Status.STALLED.value


@pytest.mark.parametrize("name", ["em", "exponentiated-gradient", "adam", "lbfgs"])
def test_names_work_in_fit_mixture(name):
    fit = fit_mixture(A * 1e-60, solver=name, tol=1e-9, init=[0, 1])
    assert_allclose(fit.weights, A_WEIGHTS, atol=1e-8)


def test_a_tolerance_for_a_built_solver_keeps_its_other_settings():
    fit = fit_mixture(A, solver=Optax(optax.adam, learning_rate=0.01), tol=1e-3)
    assert 1e-9 < fit.gap <= 1e-3


@pytest.mark.parametrize("solver", ["em", "adam", optax.adam, optax.sgd(0.5)])
def test_names_keep_the_promise_of_a_sweep(solver):
    task = MixtureTask([1.0], [[0.3, 0.7]], [[[0.9, 0.1], [0.1, 0.9]]])
    trials = sweep(task, [0.2, 0.1], [0.05], seeds=4, solver=solver)
    assert trials.guaranteed
    assert not trials.failure_rate().any()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: solve(QuadraticProblem(oracles.binary(A), [0] * 10), EM()), "log loss only"),
        (lambda: solve(LogProblem(A), Optax(optax.adam)), "needs learning_rate="),
        (lambda: Optax(optax.adam, lr=0.1), "unexpected keyword argument 'lr'"),
        (lambda: Optax(optax.adam(0.1), learning_rate=0.1), "a built optimizer"),
        (lambda: Optax(optax.adam, learning_rate=-1), "learning_rate must be positive"),
        (lambda: Optax(optax.adam, constraint="clip"), "constraint must be"),
        (lambda: Optax("adam"), "optimizer must be"),
        (lambda: ExponentiatedGradient(0), "learning_rate must be positive"),
        (lambda: EM().with_tolerance(-1), "tol must be"),
        (lambda: descent_update(0.1, 2).update(jnp.ones(2), ()), "pass them to update"),
    ],
)
def test_bad_settings_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def follow(transformation, loss, params, steps):
    def step(carry, _):
        params, state = carry
        updates, state = transformation.update(jax.grad(loss)(params), state, params)
        return (optax.apply_updates(params, updates), state), None

    return jax.lax.scan(step, (params, transformation.init(params)), length=steps)[0][0]


def test_the_descent_update_retraces_descent_along_the_boundary():
    problem = LogProblem([[0.9, 0.7, 0.1]])
    solution = solve(problem, Descent(0.2, 2, round_off=False))
    start, shifted = jnp.full(3, 1 / 3), problem.shift(0.05, 2)
    weights = follow(descent_update(0.2, 2), shifted.loss, start, int(solution.steps))
    assert_allclose(weights, solution.weights, atol=1e-10)


def test_the_exponentiated_update_keeps_every_row_of_every_leaf_a_distribution():
    targets = {"rows": np.array([[0.9, 0.1], [0.3, 0.7]]), "one": np.array([0.2, 0.3, 0.5])}

    def loss(params):
        return -sum((targets[name] * jnp.log(params[name])).sum() for name in targets)

    start = jax.tree.map(lambda leaf: jnp.full(leaf.shape, 1 / leaf.shape[-1]), targets)
    update = exponentiated_gradient_update(optax.constant_schedule(0.3))
    jax.tree.map(assert_allclose, follow(update, loss, start, 200), targets)
