"""Newton's method on the simplex: sequential quadratic programming."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxrules.solvers import active_set, curvature
from jaxrules.solvers.base import ExactSolver, State, uniform
from jaxrules.solvers.problems import Problem

_SAMPLED_ROWS_PER_RULE = 2048
_IDLE_STEPS = 8


class NewtonState(State):
    predictions: Array
    loss: Array
    gap: Array
    previous_gap: Array
    goal: Array  # The last subproblem's solution, where the next one starts; zero at first.
    blocks: Array  # How many blocks of rows the Hessian is estimated from.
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

    def init(self, problem: Problem, weights: Array | None) -> NewtonState:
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
            goal=jnp.zeros_like(weights),
            blocks=jnp.int32(curvature.count_blocks(_SAMPLED_ROWS_PER_RULE * problem.num_rules)),
            least_loss=loss,
            least_gap=gap,
            idle_steps=jnp.int32(0),
        )

    def step(self, problem: Problem, state: NewtonState) -> NewtonState:
        tol = jnp.minimum(self.tolerance(state.gap.dtype) / 8, state.gap / 8)
        goal = _minimise_model(problem, state, tol)
        weights, predictions, loss = _search_line(problem, state, goal)
        gradient = problem.gradient(predictions)
        gap = problem.gap(weights, gradient)

        progressed = (loss < state.least_loss) | (gap < state.least_gap)
        # Rows of tiny weight move the gap but not the loss, so a large gap is no sign of rounding.
        idle = (gap < jnp.finfo(gap.dtype).eps ** 0.5) | (weights == state.weights).all()
        idle_steps = jnp.where(progressed, 0, state.idle_steps + idle.astype(jnp.int32))
        # A sample of rows gives a good Hessian unless a few rows matter greatly. Slow progress
        # after the first step shows that, and the sample grows.
        slow = (gap > state.gap / 3) & state.goal.any()
        blocks = jnp.where(slow, 4 * state.blocks, state.blocks)
        return NewtonState(
            weights=weights,
            gradient=gradient,
            stalled=idle_steps >= _IDLE_STEPS,
            predictions=predictions,
            loss=loss,
            gap=gap,
            previous_gap=state.gap,
            goal=goal,
            blocks=jnp.minimum(blocks, curvature.count_blocks(len(predictions))),
            least_loss=jnp.minimum(loss, state.least_loss),
            least_gap=jnp.minimum(gap, state.least_gap),
            idle_steps=idle_steps,
        )

    def has_converged(self, state: NewtonState) -> Array:
        tol = self.tolerance(state.gap.dtype)
        # A small gap can hide a tiny weight on a useless rule. One more full step clears it.
        clean = active_set.spread(state.weights, state.gradient) <= tol
        polished = (state.previous_gap <= tol) & (state.weights == state.goal).all()
        return (state.gap <= tol) & (clean | polished | state.stalled)

    def default_max_steps(self, problem: Problem) -> int:
        return 200


def _minimise_model(problem: Problem, state: NewtonState, tol: Array) -> Array:
    """The point of the simplex where the quadratic model of the loss is least."""
    gradient = state.gradient - state.weights @ state.gradient
    # Some optimum uses no more rules than there are predictions, plus one (Caratheodory).
    support = max(state.predictions.size + 1, 32)
    if problem.num_rules <= 2 * support:
        hessian = curvature.hessian(problem, state.predictions, state.blocks)
        model = active_set.Model(state.weights, gradient, hessian)
        start = jnp.where(state.goal.any(), state.goal, model.best_vertex())
        return active_set.minimise(model, start, tol)

    # With more rules, model only the heaviest and the most promising.
    heaviest, index = jax.lax.top_k(state.weights, support)
    promise = (-gradient).at[index].add(jnp.where(heaviest > 0, jnp.inf, 0))
    _, chosen = jax.lax.top_k(promise, 2 * support)
    narrow = problem.replace(outputs=problem.outputs[..., chosen])
    hessian = curvature.hessian(narrow, state.predictions, state.blocks)
    # While other rules hold weight, the present mixture competes as one more rule. The model is
    # centred on it, so its entries are zero. Once they hold none, a poor gradient bars it.
    complete = ~state.weights.at[chosen].set(0).any()
    centre = jnp.where(
        complete, jnp.append(state.weights[chosen], 0), jnp.append(jnp.zeros_like(hessian[0]), 1)
    )
    gradient = jnp.append(gradient[chosen], complete.astype(gradient.dtype))
    model = active_set.Model(centre, gradient, jnp.pad(hessian, (0, 1)))
    point = active_set.minimise(model, centre, tol)
    return (point[-1] * state.weights).at[chosen].add(point[:-1])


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
