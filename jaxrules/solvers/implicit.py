"""The derivative of a solution in its data, from the optimality conditions.

At an optimum the rules in use share one value of the gradient g, and the others have no weight.
A change in the data that moves g by dg therefore moves the weights by -P dg, where P inverts the
Hessian along the directions that sum to zero and move only rules in use.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrules.solvers import active_set, curvature
from jaxrules.solvers.problems import Problem
from jaxrules.solvers.solution import Solution


def max_gap(dtype: Any) -> float:
    """The gap above which derivatives are NaN."""
    return 1e-8 if dtype == jnp.float64 else 1e-4


def differentiable(solution: Solution, problem: Problem, settings: Any) -> Solution:
    """Makes the weights and the loss of `solution` functions of `problem`.

    `settings` is whatever else the solver was given. An optimum does not depend on it.
    """
    optimal = (solution.gap <= max_gap(solution.gap.dtype)) & (solution.shift == 0)
    weights, loss = optimum(problem.prepare(), settings, solution.weights, solution.loss, optimal)
    return solution.replace(weights=weights, loss=loss)


@jax.custom_jvp
def optimum(
    problem: Problem, settings: Any, weights: Array, loss: Array, optimal: Array
) -> tuple[Array, Array]:
    """Returns `weights` and `loss`, with the derivatives of the optimum if `optimal`, else NaN."""
    return weights, loss


@optimum.defjvp
@jax.default_matmul_precision("highest")
def _(primals: Any, tangents: Any) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    problem, *_, optimal = primals
    weights, loss = optimum(*primals)  # So that higher derivatives see the weights move.

    def loss_and_gradient(problem: Problem) -> tuple[tuple[Array, Array], Array]:
        predictions = problem.predict(weights)
        return (problem.score(predictions), problem.gradient(predictions)), predictions

    (_, gradient), (loss_change, gradient_change), predictions = jax.jvp(
        loss_and_gradient, (problem,), (tangents[0],), has_aux=True
    )
    multipliers = gradient - weights @ gradient
    index, inverse, complete = _invert_hessian(problem, predictions, weights, multipliers)
    weight_change = jnp.zeros_like(weights).at[index].add(-inverse @ gradient_change[index])

    # Where the loss is nearly flat, a small gap can leave the weights far from their optimum.
    distance = jnp.abs(inverse @ multipliers[index]).max()
    located = optimal & complete & (distance <= max_gap(weights.dtype) ** 0.5)
    # Away from an optimum the settings do matter, so their derivatives must be NaN too.
    floats = [leaf for leaf in jax.tree.leaves(tangents[1]) if leaf.dtype != jax.dtypes.float0]
    nothing = sum(0 * leaf.sum().astype(weights.dtype) for leaf in floats)
    return (weights, loss), (
        (weight_change + nothing) * jnp.where(located, 1, jnp.nan),
        (loss_change + nothing) * jnp.where(optimal, 1, jnp.nan),
    )


@jax.custom_jvp
def least_point(model: active_set.Model, tol: Array) -> Array:
    """Where on the simplex a strictly convex model is least, differentiable in the model."""
    return active_set.minimise(model, model.centre, tol)


@least_point.defjvp
@jax.default_matmul_precision("highest")
def _(primals: Any, tangents: Any) -> tuple[Array, Array]:
    point = least_point(*primals)
    _, gradient_change = jax.jvp(lambda model: model.at(point)[1], primals[:1], tangents[:1])
    return point, -_invert_on_face(primals[0].hessian, point > 0) @ gradient_change


def _invert_hessian(
    problem: Problem, predictions: Array, weights: Array, multipliers: Array
) -> tuple[Array, Array, Array]:
    """The numbers of some rules, P among them, and whether they include every rule in use."""
    # At an optimum, one of a rule's weight and multiplier is zero. Only Newton makes it exactly so.
    used = weights > jnp.maximum(multipliers, 0)
    # Some optimum uses no more rules than there are predictions, plus one (Caratheodory).
    most = min(len(weights), max(2 * predictions.size + 2, 512))
    _, index = jax.lax.top_k(jax.lax.stop_gradient(jnp.where(used, weights, 0)), most)

    def among_heaviest(size: int) -> Array:
        if size < len(weights):
            hessian = curvature.hessian(problem, predictions, rules=index[:size])
        else:  # Reordering the Hessian is cheaper than reordering the table.
            hessian = curvature.hessian(problem, predictions)[jnp.ix_(index, index)]
        return jnp.pad(_invert_on_face(hessian, used[index[:size]]), (0, most - size))

    # Few rules are usually in use, and the cost grows with the square of the number taken.
    sizes = [size for size in (16, 32, 64, 128, 512) if 2 * size <= most] + [most]
    choice = jnp.searchsorted(jnp.array(sizes), _largest_in_batch(used.sum()), method="compare_all")
    inverse = jax.lax.switch(choice, [functools.partial(among_heaviest, size) for size in sizes])
    return index, inverse, used.sum() <= most


def _invert_on_face(hessian: Array, used: Array) -> Array:
    """The pseudo-inverse along the directions that sum to zero and move only `used` rules.

    It ignores directions in which the loss is flat to rounding, such as between copies of a rule.
    """
    eps = jnp.finfo(hessian.dtype).eps
    # A unit diagonal keeps the steep curvature of a tiny weight from hiding that of the others.
    scale = jnp.where(used, jax.lax.rsqrt(hessian.diagonal() + eps**0.5), 0)
    scale = jax.lax.stop_gradient(scale)
    scaling = jnp.outer(scale, scale)
    normal = scaling / scaling.trace()
    tangent = jnp.diag(used.astype(hessian.dtype)) - normal
    # The normal's eigenvalue of 1 tells the pseudo-inverse what is small, even if all else is.
    matrix = tangent @ (scaling * hessian) @ tangent + normal
    return scaling * (tangent @ jnp.linalg.pinv(matrix, rtol=32 * eps, hermitian=True) @ tangent)


@jax.custom_batching.custom_vmap
def _largest_in_batch(count: Array) -> Array:
    """Under vmap, one value for all lanes: a `switch` on it then runs one branch, not all."""
    return count


@_largest_in_batch.def_vmap
def _(axis_size: int, is_batched: Any, count: Array) -> tuple[Array, bool]:
    return _largest_in_batch(count.max()), False
