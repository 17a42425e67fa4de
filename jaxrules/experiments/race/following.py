"""Follows solvers in the one loop, untimed, and records how they stand at common checkpoints."""

from collections.abc import Callable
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
    gap: Array


class _Judged(Solver[_JudgedState]):
    """Takes another solver's steps, and stops once what that would return has a gap of `tol`."""

    solver: Solver
    judged: Problem
    tol: ArrayLike

    def objective(self, problem: Problem) -> Problem:
        return self.solver.objective(problem)

    def init(self, problem: Problem, weights: Array | None) -> _JudgedState:
        return self._state(self.solver.init(problem, weights))

    def step(self, problem: Problem, state: _JudgedState) -> _JudgedState:
        return self._state(self.solver.step(problem, state.inner))

    def has_converged(self, state: _JudgedState) -> Array:
        return (state.gap <= self.tol) | self.solver.has_converged(state.inner)

    def default_max_steps(self, problem: Problem) -> ArrayLike:
        return self.solver.default_max_steps(problem)

    def passes(self, before: _JudgedState | None, after: _JudgedState) -> ArrayLike:
        return self.solver.passes(before and before.inner, after.inner)

    def slope(self, state: _JudgedState) -> Array:
        return self.solver.slope(state.inner)

    def is_idle(self, state: _JudgedState) -> ArrayLike:
        return self.solver.is_idle(state.inner)

    def certify(self, problem: Problem, weights: Array) -> tuple[Array, Array]:
        loss, gap = self.judged.certify(weights)
        return loss, jnp.where(jnp.isnan(gap), jnp.inf, gap)

    def _state(self, inner: State) -> _JudgedState:
        weights = self.solver.output(inner)
        _, gap = self.judged.certify(weights)
        return _JudgedState(weights, inner.gradient, inner.stalled, inner, gap)


def follow(
    given: Problem, judged: Problem, solver: Solver, rates: np.ndarray, tol: float, max_steps: int
) -> tuple[History, np.ndarray]:
    """Runs every rate on every problem, until all have ended or one rate has solved them all.

    The solver gets `given`, and the gap is taken on `judged`. A finished run stands still.

    Returns:
      A history with the axes (rate, problem, checkpoint), and each run's status.
    """
    settings = jax.device_put((given, judged, solver, rates, tol, max_steps))
    runs, slices = _start(settings), Pace(len(rates) * given.outputs.size).slices()
    entries, step = [], 0
    for checkpoint in _checkpoints(max_steps):
        while True:
            step = min(step + next(slices), checkpoint)
            runs, entry = _advance(settings, runs, step)
            entry, ended = jax.device_get(entry), not np.asarray(runs.running).any()
            if step == checkpoint or ended:
                break
        entries.append(entry)
        if ended or (entry.gap <= tol).all(1).any():
            break
    return jax.tree.map(lambda *leaves: np.stack(leaves, 2), *entries), np.asarray(runs.status)


def _checkpoints(max_steps: int) -> list[int]:
    """Every early step, then eight to each doubling, and the last."""
    spaced = (int(2 ** (eighths / 8)) for eighths in range(8 * max_steps.bit_length()))
    return sorted({0, max_steps, *(step for step in spaced if step < max_steps)})


def _for_each_run(function: Callable[..., Any], settings: tuple[Any, ...], runs: Any) -> Any:
    """`function(loop, run)` over the axes (rate, problem)."""
    given, judged, solver, rates, tol, max_steps = settings

    def one(rate: Array, given: Problem, judged: Problem, run: Run | None) -> Any:
        method = _Judged(solver.with_rate(rate), judged, tol)
        return function(Loop.build(given, method, max_steps=max_steps), run)

    each_problem = jax.vmap(one, (None, 0, 0, 0))
    return jax.vmap(each_problem, (0, None, None, 0))(rates, given, judged, runs)


@jax.jit
def _start(settings: tuple[Any, ...]) -> Run:
    return _for_each_run(lambda loop, _: loop.start(count_passes=True), settings, None)


@jax.jit
def _advance(settings: tuple[Any, ...], runs: Run, until: Array) -> tuple[Run, History]:
    def advance(loop: Loop, run: Run) -> tuple[Run, History]:
        run = loop.advance(run, until)
        return run, loop.record(run)

    return _for_each_run(advance, settings, runs)
