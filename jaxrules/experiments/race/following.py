"""Follows solvers in the one loop, untimed, and records how they stand at common checkpoints."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrules.runner import Pace
from jaxrules.solvers import History, Problem, Solver, State
from jaxrules.solvers.loop import Loop, Run


class _JudgedState(State):
    inner: Any
    error: Array


class _Judged(Solver[_JudgedState]):
    """Takes another solver's steps, and stops once what that would return has an error of `tol`.

    The error is the gap of the weights. Given the `least_loss`, it is the excess loss of what the
    solver predicts with them.
    """

    solver: Solver
    judged: Problem
    tol: ArrayLike
    least_loss: Array | None

    def objective(self, problem: Problem) -> Problem:
        return self.solver.objective(problem)

    def init(self, problem: Problem, weights: Array | None) -> _JudgedState:
        return self._state(self.solver.init(problem, weights))

    def step(self, problem: Problem, state: _JudgedState) -> _JudgedState:
        return self._state(self.solver.step(problem, state.inner))

    def has_converged(self, state: _JudgedState) -> Array:
        return (state.error <= self.tol) | self.solver.has_converged(state.inner)

    def default_max_steps(self, problem: Problem) -> ArrayLike:
        return self.solver.default_max_steps(problem)

    def passes(self, before: _JudgedState | None, after: _JudgedState) -> ArrayLike:
        return self.solver.passes(before and before.inner, after.inner)

    def slope(self, state: _JudgedState) -> Array:
        return self.solver.slope(state.inner)

    def is_idle(self, state: _JudgedState) -> ArrayLike:
        return self.solver.is_idle(state.inner)

    def certify(self, problem: Problem, weights: Array) -> tuple[Array, Array]:
        if self.least_loss is None:
            loss, gap = self.judged.certify(weights)
        else:
            loss, gap = self.solver.certify(self.judged, weights)
        return loss, jnp.where(jnp.isnan(gap), jnp.inf, gap)

    def _state(self, inner: State) -> _JudgedState:
        weights = self.solver.output(inner)
        loss, gap = self.certify(self.judged, weights)
        error = gap if self.least_loss is None else loss - self.least_loss
        return _JudgedState(weights, inner.gradient, inner.stalled, inner, error)


def follow(
    given: Problem,
    judged: Problem,
    least_loss: np.ndarray | None,
    solver: Solver,
    rates: np.ndarray,
    tol: float,
    max_steps: int,
) -> tuple[History, np.ndarray]:
    """Runs every rate on every problem, until all have ended or one rate has solved them all.

    The solver gets `given`, and the gap is taken on `judged`; or the excess, if there is a
    `least_loss`. A finished run stands still.

    Returns:
      A history with the axes (rate, problem, checkpoint), and each run's status.
    """
    settings = jax.device_put((given, judged, least_loss, solver, rates, tol, max_steps))
    runs, entries = _start(settings), []
    for step, is_checkpoint in stops(max_steps, len(rates) * given.outputs.size):
        runs, entry = _advance(settings, runs, step)
        ended = not np.asarray(runs.running).any()
        if is_checkpoint or ended:
            entries.append(jax.device_get(entry))
            if ended or (np.asarray(runs.state.error) <= tol).all(1).any():
                break
    return jax.tree.map(lambda *leaves: np.stack(leaves, 2), *entries), np.asarray(runs.status)


def stops(max_steps: int, footprint: int) -> Iterator[tuple[int, bool]]:
    """The steps to run to, and whether each is a checkpoint. The others only let Ctrl-C in."""
    step, allowed, slices = 0, 0, Pace(footprint).slices()
    yield 0, True
    for checkpoint in _checkpoints(max_steps)[1:]:
        while step < checkpoint:
            allowed = allowed if step < allowed else step + next(slices)
            step = min(allowed, checkpoint)
            yield step, step == checkpoint


def best_run(errors: np.ndarray, passes: np.ndarray, tol: float) -> int:
    """The rate that solves the most problems; then that of the fewest passes, or least error.

    `errors` and `passes` are those at the end of each run, with the axes (rate, problem).
    """
    passes = np.median(np.where(errors <= tol, passes, np.inf), 1)
    return int(np.lexsort((np.median(errors, 1), passes, (errors > tol).sum(1)))[0])


def _checkpoints(max_steps: int) -> list[int]:
    """Every early step, then eight to each doubling, and the last."""
    spaced = (int(2 ** (eighths / 8)) for eighths in range(8 * max_steps.bit_length()))
    return sorted({0, max_steps, *(step for step in spaced if step < max_steps)})


def _for_each_run(function: Callable[..., Any], settings: tuple[Any, ...], runs: Any) -> Any:
    """`function(loop, run)` over the axes (rate, problem)."""
    given, judged, least_loss, solver, rates, tol, max_steps = settings

    def one(rate: Array, given: Problem, judged: Problem, least: Any, run: Run | None) -> Any:
        method = _Judged(solver.with_rate(rate), judged, tol, least)
        return function(Loop.build(given, method, max_steps=max_steps), run)

    each_problem = jax.vmap(one, (None, 0, 0, 0, 0))
    return jax.vmap(each_problem, (0, None, None, None, 0))(rates, given, judged, least_loss, runs)


@jax.jit
def _start(settings: tuple[Any, ...]) -> Run:
    return _for_each_run(lambda loop, _: loop.start(count_passes=True), settings, None)


@jax.jit
def _advance(settings: tuple[Any, ...], runs: Run, until: Array) -> tuple[Run, History]:
    def advance(loop: Loop, run: Run) -> tuple[Run, History]:
        run = loop.advance(run, until)
        return run, loop.record(run)

    return _for_each_run(advance, settings, runs)
