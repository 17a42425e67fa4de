"""The one loop that runs every solver."""

import functools
from typing import Any, NamedTuple, Self

import chex
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, checks, platforms
from jaxrules.pytree import Pytree, static
from jaxrules.solvers import implicit
from jaxrules.solvers.base import Solver, State, uniform
from jaxrules.solvers.history import History
from jaxrules.solvers.newton import Newton
from jaxrules.solvers.problems import Problem
from jaxrules.solvers.solution import Solution, Status

_MOST_SLOTS = 10**7
# TF32 products, a GPU's default, would spoil the gap.
_full_precision = functools.partial(jax.default_matmul_precision, "highest")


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
      problem: a `LogProblem` or a `QuadraticProblem`. Its rows may be sharded over a mesh.
      solver: by default `Newton()`.
      init: (s,) weights to start from, not negative; they are scaled to sum to 1.
      max_steps: by default, more than the solver should need.
      history: how many steps to record, if any.

    Returns:
      The weights, with their loss, their gap and a status.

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
    slots = 0 if history is None else checks.count("history", history, 0, _MOST_SLOTS)
    if isinstance(max_steps, int) and max_steps >= 2**31:  # JAX would refuse it as an int32.
        max_steps = float(checks.count("max_steps", max_steps, most=checks.MOST_STEPS))
    unused = platforms.placeholder() if slots else None
    return _solve(problem, solver, arrays.as_leaf(init), max_steps, unused, slots=slots)


@functools.partial(jax.jit, static_argnames="slots")
@platforms.on_any_mesh
def _solve(
    problem: Problem,
    solver: Solver,
    init: Array | None,
    max_steps: ArrayLike | None,
    unused: float | None,
    *,
    slots: int,
) -> Solution:
    # Derivatives come from the optimality conditions, never from the steps taken.
    fixed = jax.lax.stop_gradient((problem, solver, init))
    loop = Loop.build(*fixed, max_steps, slots, unused)
    solution = loop.finish(loop.advance(loop.start()))
    with _full_precision():
        return implicit.differentiable(solution, problem, (solver, init))


class Run(NamedTuple):
    """Where a loop stands. Passes are counted only for a history."""

    state: Any
    steps: Array
    status: Array
    passes: Array | None = None
    history: History | None = None

    @property
    def running(self) -> Array:
        return self.status == Status.RUNNING.value


class Loop(Pytree):
    """A solver on a problem. `solve` runs it whole; entry points and races, some steps at a time.

    It alone counts steps, sets the status and keeps the history.
    """

    problem: Problem
    objective: Problem
    solver: Solver
    init: Array | None
    cap: Array
    slots: int = static()
    unused: ArrayLike | None

    @classmethod
    def build(
        cls,
        problem: Problem,
        solver: Solver,
        init: ArrayLike | None = None,
        max_steps: ArrayLike | None = None,
        history: int | None = None,
        unused: ArrayLike | None = None,
    ) -> Self:
        """The loop for `solve`'s arguments. `unused` fills the history's spare slots."""
        problem = problem.prepare()
        start = None if init is None else arrays.shares(init, like=uniform(problem))
        objective = solver.objective(problem)
        cap = jnp.asarray(solver.default_max_steps(problem) if max_steps is None else max_steps)
        chex.assert_rank(cap, 0)
        cap = cap.astype(int)  # Saturates, so an infinite cap is the largest integer.
        unused = platforms.placeholder() if unused is None else unused
        return cls(problem, objective, solver, start, cap, history or 0, unused)

    @_full_precision()
    def start(self, *, count_passes: bool = False) -> Run:
        """The run before its first step."""
        state, steps = self.solver.init(self.objective, self.init), jnp.zeros((), int)
        run = Run(state, steps, self._status(state, steps))
        if self.slots or count_passes:
            run = run._replace(passes=self._passes(None, state))
        if self.slots:
            run = run._replace(history=History.empty(self.slots, state.weights, self.unused))
        return run

    @_full_precision()
    def advance(self, run: Run, until: Array | None = None) -> Run:
        """Steps until the run ends, or has taken `until` steps in all."""
        limit = self.cap if until is None else until
        if run.history is None:
            return self._step_until(run, limit)

        # Recording happens between stretches of steps, so that the steps themselves pay nothing.
        def step_and_record(run: Any) -> Run:
            history, due = run.history, run.history.next_step()
            run = self._step_until(run._replace(history=None), jnp.minimum(due, limit))
            longer = history.append(self.record(run))
            if until is not None:  # Where a run pauses must not show in its history.
                longer = optax.tree.where(run.running & (run.steps < due), history, longer)
            return run._replace(history=longer)

        def unfinished(run: Any) -> Array:
            return run.running & (run.steps < limit) | ~run.history.valid[0]

        return jax.lax.while_loop(unfinished, step_and_record, run)

    @_full_precision()
    def record(self, run: Run) -> History:
        """The present step as one entry of a history."""
        weights = run.state.weights
        loss, gap = self.solver.certify(self.problem, weights)
        slope = self.solver.slope(run.state)
        return History(run.steps, loss, gap, slope, weights, jnp.array(True), run.passes)

    @_full_precision()
    def finish(self, run: Run) -> Solution:
        """The solution. Its gap comes from the data and the weights, never from a state."""
        weights = self.solver.output(run.state)
        loss, gap = self.solver.certify(self.problem, weights)
        status = jnp.where(jnp.isfinite(loss), run.status, Status.INVALID.value)
        gap = jnp.where(status == Status.INVALID.value, jnp.nan, gap)
        shift = jnp.asarray(self.solver.shift).astype(loss.dtype)
        return Solution(weights, loss, gap, run.steps, status, shift, run.history)

    def _step_until(self, run: Run, until: Array) -> Run:
        def step(run: Run) -> Run:
            state, steps = self.solver.step(self.objective, run.state), run.steps + 1
            passes = None if run.passes is None else run.passes + self._passes(run.state, state)
            return Run(state, steps, self._status(state, steps), passes)

        return jax.lax.while_loop(lambda run: run.running & (run.steps < until), step, run)

    def _passes(self, before: State | None, after: State) -> Array:
        return jnp.asarray(self.solver.passes(before, after)).astype(float)

    def _status(self, state: State, steps: Array) -> Array:
        capped = steps >= self.cap
        verdicts = {
            Status.MAX_STEPS: capped,
            Status.STALLED: state.stalled | capped & self.solver.is_idle(state),
            Status.CONVERGED: self.solver.has_converged(state),
            Status.INVALID: ~jnp.isfinite(state.gradient).all(),
        }
        status = jnp.int32(Status.RUNNING.value)
        for verdict, applies in verdicts.items():  # Later verdicts overrule earlier ones.
            status = jnp.where(applies, verdict.value, status)
        return status
