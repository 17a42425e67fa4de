"""Newton's method on the simplex: sequential quadratic programming."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxrules.solvers import active_set, subproblem
from jaxrules.solvers.base import NAMED, ExactSolver, State, uniform
from jaxrules.solvers.problems import Problem

_IDLE_STEPS = 8


class NewtonState(State):
    predictions: Array
    loss: Array
    gap: Array
    previous_gap: Array
    memory: subproblem.Memory
    least_loss: Array
    least_gap: Array
    idle_steps: Array


class Newton(ExactSolver[NewtonState]):
    """The default solver, for both losses. Unused rules get a weight of exactly zero.

    Each step minimises a quadratic model of the loss over the simplex, by FindNearest's pivots,
    and searches the line to that point. The gradient and the gap always use all of the data.

    Args:
      tol: the gap at which to stop; by default 1e-10 in float64 and 1e-5 in float32.

    >>> from jaxrules import LogProblem, solve
    >>> solve(LogProblem([[0.9, 0.7, 0.1]]), Newton()).weights.tolist()
    [1.0, 0.0, 0.0]
    """

    takes_few_steps = True

    def init(self, problem: Problem, weights: Array | None) -> NewtonState:
        cold = weights is None
        if weights is None:
            weights = uniform(problem)
        else:
            # A start that nearly rules out some example would cost a step per doubling of its
            # likelihood. Halfway to uniform, the gap of log loss is at most ln 2s.
            _, gap = problem.certify(weights)
            usable = gap <= jnp.log(2.0 * problem.num_rules).astype(gap.dtype)
            weights = jnp.where(usable, weights, (weights + uniform(problem)) / 2)
        predictions = problem.predict(weights)
        loss, gradient = problem.score(predictions), problem.gradient(predictions)
        gap = problem.gap(weights, gradient)
        return NewtonState(
            weights=weights,
            gradient=gradient,
            stalled=~jnp.isfinite(loss),
            predictions=predictions,
            loss=loss,
            gap=gap,
            previous_gap=jnp.full_like(gap, jnp.inf),
            memory=subproblem.Memory.blank(problem, predictions, cold),
            least_loss=loss,
            least_gap=gap,
            idle_steps=jnp.int32(0),
        )

    def step(self, problem: Problem, state: NewtonState) -> NewtonState:
        tol = jnp.minimum(self.tolerance(state.gap.dtype) / 8, state.gap / 8)
        point = subproblem.Point(state.weights, state.predictions, state.gradient)
        memory = subproblem.minimise(problem, point, state.memory, tol)
        weights, predictions, loss = _search_line(problem, state, memory.goal)
        gradient = problem.gradient(predictions)
        gap = problem.gap(weights, gradient)

        progressed = (loss < state.least_loss) | (gap < state.least_gap)
        # Rows of tiny weight move the gap but not the loss, so a large gap is no sign of rounding.
        idle = (gap < jnp.finfo(gap.dtype).eps ** 0.5) | (weights == state.weights).all()
        idle_steps = jnp.where(progressed, 0, state.idle_steps + idle.astype(jnp.int32))
        return NewtonState(
            weights=weights,
            gradient=gradient,
            stalled=idle_steps >= _IDLE_STEPS,
            predictions=predictions,
            loss=loss,
            gap=gap,
            previous_gap=state.gap,
            memory=memory.learn(
                point, subproblem.Point(weights, predictions, gradient), gap / state.least_gap
            ),
            least_loss=jnp.minimum(loss, state.least_loss),
            least_gap=jnp.minimum(gap, state.least_gap),
            idle_steps=idle_steps,
        )

    def has_converged(self, state: NewtonState) -> Array:
        tol = self.tolerance(state.gap.dtype)
        # A small gap can hide a tiny weight on a useless rule. One more full step clears it.
        clean = active_set.spread(state.weights, state.gradient) <= tol
        polished = (state.previous_gap <= tol) & (state.weights == state.memory.goal).all()
        return (state.gap <= tol) & (clean | polished | state.stalled)

    def default_max_steps(self, problem: Problem) -> int:
        return 200

    def passes(self, before: NewtonState | None, after: NewtonState) -> int:
        return 1 if before is None else 2  # Even where the Hessian is sampled or reused.


def _search_line(problem: Problem, state: NewtonState, goal: Array) -> tuple[Array, Array, Array]:
    """Backtracks from `goal` until the loss falls. Returns the weights, predictions and loss."""
    goal_predictions = problem.predict(goal)
    slope = state.gradient @ (goal - state.weights)
    eps = jnp.finfo(goal.dtype).eps
    # Close to the optimum the gain is below the loss's rounding, and the step must still be taken.
    noise = 16 * eps * (1 + jnp.abs(state.loss))

    def blend(here: Array, there: Array, length: Array) -> Array:
        return (1 - length) * here + length * there

    def too_long(carry: tuple[Array, Array]) -> Array:
        length, loss = carry
        return ~(loss <= state.loss + 0.01 * length * slope + noise) & (length > eps)

    def halve(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        length = carry[0] / 2
        return length, problem.score(blend(state.predictions, goal_predictions, length))

    longest = problem.safe_length(state.predictions, goal_predictions)
    untried = (2 * longest, jnp.full_like(state.loss, jnp.inf))
    length, loss = jax.lax.while_loop(too_long, halve, untried)
    predictions = blend(state.predictions, goal_predictions, length)
    return blend(state.weights, goal, length), predictions, loss


NAMED["newton"] = Newton()
