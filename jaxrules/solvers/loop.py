"""The one loop that runs every solver."""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, checks
from jaxrules.solvers import implicit
from jaxrules.solvers.base import Solver, State, uniform
from jaxrules.solvers.history import History
from jaxrules.solvers.newton import Newton
from jaxrules.solvers.problems import Problem
from jaxrules.solvers.solution import Solution, Status


class _Run(NamedTuple):
    state: State
    steps: Array
    status: Array


def solve(
    problem: Problem,
    solver: Solver | None = None,
    *,
    init: ArrayLike | None = None,
    max_steps: ArrayLike | None = None,
    history: int | None = None,
) -> Solution:
    """Finds the mixture weights of least loss, in the problem's dtype, under `jit` and `vmap`.

    Bad values never raise: they show in the solution's status. The weights and the loss are
    differentiable in the problem; above a gap of 1e-8, or 1e-4 in float32, derivatives are NaN.

    Args:
      problem: a `LogProblem` or a `QuadraticProblem`.
      solver: by default `Newton()`.
      init: (s,) weights to start from, not negative; they are scaled to sum to 1.
      max_steps: by default, more than the solver should need.
      history: how many steps to record, if any.

    >>> from jaxrules import LogProblem
    >>> solution = solve(LogProblem([[0.8, 0.2], [0.2, 0.8]], sample_weight=[6, 4]))
    >>> print(f"{solution.weights[0]:.3f}", solution.converged)
    0.667 True
    """
    solver = Newton() if solver is None else solver
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a LogProblem or QuadraticProblem; got {type(problem)}.")
    if not isinstance(solver, Solver):
        raise TypeError(f"solver must be a built solver, such as Newton(); got {solver!r}.")
    slots = 0 if history is None else checks.count("history", history, least=0)
    return _solve(problem, solver, arrays.as_leaf(init), max_steps, slots)


@functools.partial(jax.jit, static_argnames="slots")
@jax.default_matmul_precision("highest")  # TF32 products, a GPU's default, would spoil the gap.
def _solve(
    problem: Problem, solver: Solver, init: Array | None, max_steps: ArrayLike | None, slots: int
) -> Solution:
    # Derivatives come from the optimality conditions, never from the steps taken.
    data, settings = problem, (solver, init)
    problem, solver, init = jax.lax.stop_gradient((problem, solver, init))
    problem = problem.prepare()
    if init is not None:
        init = arrays.shares(init, like=uniform(problem))
    objective = solver.objective(problem)
    cap = jnp.asarray(solver.default_max_steps(problem) if max_steps is None else max_steps)
    chex.assert_rank(cap, 0)
    cap = cap.astype(int)  # Saturates, so an infinite cap is the largest integer.

    def judge(state: State, steps: Array) -> _Run:
        verdicts = {
            Status.MAX_STEPS: steps >= cap,
            Status.STALLED: state.stalled,
            Status.CONVERGED: solver.has_converged(state),
            Status.INVALID: ~jnp.isfinite(state.gradient).all(),
        }
        status = jnp.int32(Status.RUNNING.value)
        for verdict, applies in verdicts.items():  # Later verdicts overrule earlier ones.
            status = jnp.where(applies, verdict.value, status)
        return _Run(state, steps, status)

    def advance(run: _Run, until: Array) -> _Run:
        return jax.lax.while_loop(
            lambda run: (run.status == Status.RUNNING.value) & (run.steps < until),
            lambda run: judge(solver.step(objective, run.state), run.steps + 1),
            run,
        )

    # Recording happens between stretches of steps, so that the steps themselves pay nothing.
    def advance_and_record(carry: tuple[_Run, History]) -> tuple[_Run, History]:
        run, record = carry
        run = advance(run, jnp.where(record.valid[0], run.steps + record.stride(), 0))
        loss, gap = solver.certify(problem, run.state.weights)
        slope = solver.slope(run.state)
        entry = History(run.steps, loss, gap, slope, run.state.weights, jnp.array(True))
        return run, record.append(entry)

    run, record = judge(solver.init(objective, init), jnp.zeros((), int)), None
    if slots:
        run, record = jax.lax.while_loop(
            lambda carry: (carry[0].status == Status.RUNNING.value) | ~carry[1].valid[0],
            advance_and_record,
            (run, History.empty(slots, run.state.weights)),
        )
    else:
        run = advance(run, cap)

    # The certificate comes from the data and the returned weights, never from a solver's state.
    weights = solver.output(run.state)
    loss, gap = solver.certify(problem, weights)
    status = jnp.where(jnp.isfinite(loss), run.status, Status.INVALID.value)
    gap = jnp.where(status == Status.INVALID.value, jnp.nan, gap)
    shift = jnp.asarray(solver.shift).astype(loss.dtype)
    solution = Solution(weights, loss, gap, run.steps, status, shift, record)
    return implicit.differentiable(solution, data, settings)
