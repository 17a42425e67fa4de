"""Newton's subproblem: the least point of a quadratic model that costs as little as will do.

The model may come from a sample of rows, cover only some rules, or be the last one corrected.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxrules.solvers import active_set, curvature
from jaxrules.solvers.base import uniform
from jaxrules.solvers.problems import Problem

_ROWS_PER_RULE = 2048
_ROUGH_STEPS = 3
_NARROWEST = 24
_MANY_RULES = 64
_PATIENCE = 6

T = TypeVar("T")


class Point(NamedTuple):
    weights: Array
    predictions: Array
    gradient: Array


class Memory(NamedTuple):
    """What one step tells the next."""

    goal: Array  # The last solution, where the next search starts; zero at first.
    steps: Array
    width: Array  # The fewest rules that a model must cover.
    blocks: Array  # How many blocks of rows the Hessian is estimated from.
    halvings: Array  # Of that number: far from the optimum, a rough Hessian will do.
    hessian: Array | None  # Of all the rules, where it is costly enough to keep.
    trusted: Array
    baseline: Array | None  # The predictions of equal weights, where rows are drawn by importance.

    @classmethod
    def blank(cls, problem: Problem, predictions: Array, cold: bool) -> Self:
        rules, dtype = problem.num_rules, predictions.dtype
        costly = curvature.count_blocks(len(predictions)) > 1
        complete = _widths(rules, predictions.size)[-1] == rules
        # An exact model of quadratic loss ends the search in one step.
        exact = problem.is_quadratic
        # Drawing rows by importance takes far fewer, which among many rules repays the drawing.
        drawn = costly and not exact and rules >= _MANY_RULES
        sampled = len(predictions) if exact else _ROWS_PER_RULE * (2 if drawn else rules)
        return cls(
            goal=jnp.zeros(rules, dtype),
            steps=jnp.int32(0),
            width=jnp.int32(0),
            blocks=jnp.int32(curvature.count_blocks(sampled)),
            halvings=jnp.int32(_ROUGH_STEPS if cold and not exact else 0),
            hessian=jnp.zeros((rules, rules), dtype) if costly and complete else None,
            trusted=jnp.array(False),
            baseline=problem.predict(uniform(problem)) if drawn else None,
        )

    def estimate(self, problem: Problem, point: Point, rules: Array | None = None) -> Array:
        """The Hessian at `point`, of all the rules or of these."""
        if self.baseline is not None:
            blocks = jnp.maximum(self.blocks, (self.goal > 0).sum(dtype=jnp.int32) // 2)
            blocks = jnp.maximum(blocks >> self.halvings, 1)
            importance = problem.importance(point.predictions, self.baseline)
            return curvature.hessian(problem, point.predictions, blocks, rules, importance)
        columns = problem.num_rules if rules is None else len(rules)
        fewest = curvature.count_blocks(_ROWS_PER_RULE * columns >> _ROUGH_STEPS)
        blocks = jnp.maximum(self.blocks >> self.halvings, fewest)
        return curvature.hessian(problem, point.predictions, blocks, rules)

    def learn(self, before: Point, after: Point, shrinkage: Array) -> Self:
        """Takes in a step whose gap is `shrinkage` times the least before it."""
        # A sample of rows gives a good Hessian unless a few rows matter greatly. Slow progress
        # by full steps shows that, and the sample grows.
        full_step = (after.weights == self.goal).all()
        slow = (shrinkage > 1 / 3) & ((self.steps > 1) & full_step | (self.steps > _PATIENCE))
        if self.baseline is not None:  # Those rows are drawn, so early steps are slow by nature.
            near = active_set.spread(after.weights, after.gradient) < 0.01
            slow &= near | (self.steps > 3 * _PATIENCE)
        blocks = jnp.where(slow & ~self.trusted, 4 * self.blocks, self.blocks)
        blocks = jnp.minimum(blocks, curvature.count_blocks(len(after.predictions)))
        halvings = jnp.maximum(self.halvings - 1, 0)
        memory = self._replace(steps=self.steps + 1, blocks=blocks, halvings=halvings)
        if self.hessian is None:
            return memory
        move, change = after.weights - before.weights, after.gradient - before.gradient
        hessian = curvature.update(self.hessian, move, change - after.weights @ change)
        trusted = (self.width == len(move)) & full_step & (shrinkage < 1 / 5)
        return memory._replace(hessian=hessian, trusted=trusted)


def minimise(problem: Problem, point: Point, memory: Memory, tol: Array) -> Memory:
    """Sets the memory's `goal` to the point of the simplex where the model is least."""
    point = point._replace(gradient=point.gradient - point.weights @ point.gradient)
    widths = _widths(problem.num_rules, point.predictions.size)

    def attempt(width: int, memory: Memory) -> Memory:
        if width == problem.num_rules:
            return _over_all(problem, point, memory, tol)._replace(width=jnp.int32(width))
        goal, crowded = _over_some(problem, point, memory, tol, width)
        crowded &= width != widths[-1]
        goal = jnp.where(crowded, memory.goal, goal)
        return memory._replace(goal=goal, width=width + crowded.astype(jnp.int32))

    if len(widths) == 1:
        return attempt(widths[0], memory)
    for narrower, width in zip([-1, *widths], widths, strict=False):
        applies = (narrower < memory.width) & (memory.width <= width)
        memory = _if(applies, functools.partial(attempt, width), memory)
    return memory


def _widths(rules: int, predictions: int) -> list[int]:
    """How many rules the models cover, from the first tried to the last."""
    # Some optimum uses no more rules than there are predictions, plus one (Caratheodory).
    widths = [min(rules, 2 * max(predictions + 1, 32))]
    # Each width is compiled apart, so only a costly model earns a narrower one.
    while widths[0] // 4 >= _NARROWEST and widths[0] ** 2 * (predictions + 30 * widths[0]) > 1.2e9:
        widths.insert(0, widths[0] // 4)
    return widths


def _over_all(problem: Problem, point: Point, memory: Memory, tol: Array) -> Memory:
    if memory.hessian is None:
        hessian = memory.estimate(problem, point)
    else:
        hessian = _if(~memory.trusted, lambda _: memory.estimate(problem, point), memory.hessian)
        memory = memory._replace(hessian=hessian)
    model = active_set.Model(point.weights, point.gradient, hessian)
    start = jnp.where(memory.width == len(hessian), memory.goal, model.best_vertex())
    return memory._replace(goal=active_set.minimise(model, start, tol))


def _over_some(
    problem: Problem, point: Point, memory: Memory, tol: Array, width: int
) -> tuple[Array, Array]:
    """The goal among the heaviest and the most promising rules, and whether they are too few."""
    room = 3 * width // 4
    heaviest, index = jax.lax.top_k(memory.goal, room)
    promise = (-point.gradient).at[index].add(jnp.where(heaviest > 0, jnp.inf, 0))
    _, chosen = jax.lax.top_k(promise, width)
    hessian = memory.estimate(problem, point, chosen)
    # While other rules hold weight, the present mixture competes as one more rule. The model is
    # centred on it, so its entries are zero. Once they hold none, a poor gradient bars it.
    complete = ~point.weights.at[chosen].set(0).any()
    present = jnp.append(jnp.zeros_like(hessian[0]), 1)
    centre = jnp.where(complete, jnp.append(point.weights[chosen], 0), present)
    gradient = jnp.append(point.gradient[chosen], complete.astype(hessian.dtype))
    model = active_set.Model(centre, gradient, jnp.pad(hessian, (0, 1)))
    least = active_set.minimise(model, centre, tol)
    lingering = (least[-1] > 0) & (memory.steps >= _PATIENCE)
    crowded = ((least > 0).sum() > room) | lingering
    return (least[-1] * point.weights).at[chosen].add(least[:-1]), crowded


def _if(condition: Array, change: Callable[[T], T], value: T) -> T:
    """A `cond` that under `vmap` still skips the work, if no lane needs it."""
    return jax.lax.while_loop(
        lambda carry: carry[0],
        lambda carry: (jnp.array(False), change(carry[1])),
        (condition, value),
    )[1]
