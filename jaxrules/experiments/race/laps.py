"""Follows solvers step by step, untimed, and notes how they stand at common checkpoints."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules.solvers import Descent, FindNearest, Newton, Optax, Problem, Solver
from jaxrules.solvers.constraints import line_search_steps


class Lap(NamedTuple):
    """How a run stands. `weights` are those that the solver would return."""

    step: Any
    passes: Any
    loss: Any
    gap: Any
    weights: Any


def checkpoints(max_steps: int) -> np.ndarray:
    """Every early step, then eight to each doubling, and the last."""
    spaced = 2 ** (np.arange(8 * max_steps.bit_length()) / 8)
    return np.unique(np.concatenate([[0, max_steps], spaced[spaced < max_steps].astype(int)]))


def lacks_rate(solver: Solver) -> bool:
    return isinstance(solver, Optax) and bool(solver.missing)


def with_rate(solver: Solver, rate: Any) -> Solver:
    """Gives `rate` to an optimizer's constructor, as the first argument that it lacks, if any."""
    if not (isinstance(solver, Optax) and solver.missing):
        return solver
    return solver.replace(hyperparameters={**solver.hyperparameters, solver.missing[0]: rate})


@jax.jit
def follow(
    given: Problem, judged: Problem, solver: Solver, rates: Array, tol: Array, stops: Array
) -> Lap:
    """Runs every rate on every problem. Each field has the axes (rate, problem, checkpoint).

    The solver gets `given`, and the gap is taken on `judged`. A finished run stands still, and all
    rates stop once one has reached `tol` on every problem.
    """

    def at_rate(rate: Array) -> Lap:
        one = functools.partial(_follow_one, solver=with_rate(solver, rate), tol=tol, stops=stops)
        return jax.vmap(one, axis_name="problem")(given, judged)

    return jax.vmap(at_rate, axis_name="rate")(rates if lacks_rate(solver) else rates[:1])


def _follow_one(given: Problem, judged: Problem, solver: Solver, tol: Array, stops: Array) -> Lap:
    objective = solver.objective(given.prepare())

    def standing(state: Any, step: Array, passes: Array) -> tuple[Any, Lap]:
        weights = solver.output(state)
        loss, gap = judged.certify(weights)
        return state, Lap(step, passes, loss, jnp.where(jnp.isnan(gap), jnp.inf, gap), weights)

    def advance(carry: tuple[Any, Lap]) -> tuple[Any, Lap]:
        state, lap = carry
        moved = solver.step(objective, state)
        return standing(moved, lap.step + 1, lap.passes + _passes(solver, state, moved))

    def run_to(carry: tuple[Any, Lap], stop: Array) -> tuple[tuple[Any, Lap], Lap]:
        reached = (carry[1].gap <= tol).astype(int)
        won = jax.lax.pmax(jax.lax.pmin(reached, "problem"), "rate") == 1

        def running(carry: tuple[Any, Lap]) -> Array:
            state, lap = carry
            ended = (
                solver.has_converged(state) | state.stalled | ~jnp.isfinite(state.gradient).all()
            )
            return (lap.gap > tol) & (lap.step < stop) & ~ended & ~won

        carry = jax.lax.while_loop(running, advance, carry)
        return carry, carry[1]

    first_passes = 2 if isinstance(solver, FindNearest) else 1
    start = standing(
        solver.init(objective, None), jnp.zeros((), int), jnp.full((), first_passes, int)
    )
    return jax.lax.scan(run_to, start, stops)[1]


def _passes(solver: Solver, before: Any, after: Any) -> Any:
    """How often a step went through the data: for a loss and its gradient, or for a Hessian."""
    match solver:
        case Newton():
            return 2
        case FindNearest():
            return 0
        case Descent(adaptive=True):  # It doubles its last length, then halves it for each retry.
            return jnp.ceil(jnp.log2(4 * before.length / after.length) - 1e-6).astype(int)
        case Optax() if (searched := line_search_steps(after.memory[1])) is not None:
            return 1 + searched.astype(int)
    return 1
