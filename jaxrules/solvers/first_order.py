"""What the methods that use only gradients share: their state and when they stop."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrules.solvers.base import ExactSolver, State, uniform
from jaxrules.solvers.constraints import revive
from jaxrules.solvers.problems import Problem

_IDLE_STEPS = 100


class FirstOrderState(State):
    loss: Array
    gap: Array
    idle_steps: Array  # How many steps in a row have moved no weight by more than its rounding.
    memory: Any  # What the method carries beside the weights.


class FirstOrderSolver(ExactSolver[FirstOrderState]):
    """A method that steps along gradients until the gap is at most `tol`."""

    def has_converged(self, state: FirstOrderState) -> Array:
        return state.gap <= self.tolerance(state.gap.dtype)

    def is_idle(self, state: FirstOrderState) -> Array:
        return state.idle_steps >= _IDLE_STEPS

    def default_max_steps(self, problem: Problem) -> int:
        return 100_000


def positive_start(problem: Problem, weights: Array | None) -> Array:
    """First weights for a method that multiplies them, and so could never raise a zero."""
    return uniform(problem) if weights is None else revive(weights)


def evaluate(
    problem: Problem, weights: Array, previous: FirstOrderState | None = None, memory: Any = None
) -> FirstOrderState:
    """The state at `weights`, from one pass over the data."""
    predictions = problem.predict(weights)
    gradient = problem.gradient(predictions)
    idle_steps = jnp.int32(0)
    if previous is not None:
        rounding = 4 * jnp.finfo(weights.dtype).eps * weights
        idle = (jnp.abs(weights - previous.weights) <= rounding).all()
        idle_steps = jnp.where(idle, previous.idle_steps + 1, 0)
    return FirstOrderState(
        weights=weights,
        gradient=gradient,
        stalled=idle_steps >= _IDLE_STEPS,
        loss=problem.score(predictions),
        gap=problem.gap(weights, gradient),
        idle_steps=idle_steps,
        memory=memory,
    )
