"""An active-set method for a convex quadratic on the simplex: FindNearest and Newton share it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules.solvers.linear import solve_positive


class Model(NamedTuple):
    """The quadratic that is zero at `centre` and has this gradient and Hessian there."""

    centre: Array
    gradient: Array
    hessian: Array

    def at(self, point: Array) -> tuple[Array, Array]:
        """The value and the gradient at `point`."""
        move = point - self.centre
        gradient = self.gradient + self.hessian @ move
        return move @ (self.gradient + gradient) / 2, gradient

    def best_vertex(self) -> Array:
        """The corner of the simplex with the least value."""
        values = self.at(jnp.zeros_like(self.centre))[1] + self.hessian.diagonal() / 2
        return jax.nn.one_hot(values.argmin(), len(values), dtype=values.dtype)


class Face(NamedTuple):
    """A feasible point, and the coordinates that the next pivot may move."""

    point: Array
    value: Array
    gradient: Array
    free: Array
    damping: Array
    least_value: Array
    least_spread: Array
    stuck: Array


def spread(point: Array, gradient: Array) -> Array:
    """The most that moving weight between two rules gains per unit: zero exactly at an optimum.

    It is at least the gap, and unlike the gap it notices a tiny weight on a useless rule.
    """
    return jnp.where(point > 0, gradient, -jnp.inf).max() - gradient.min()


def max_pivots(size: int) -> int:
    return 100 + 20 * size


def start(model: Model, point: Array) -> Face:
    value, gradient = model.at(point)
    never = jnp.full((), jnp.inf, point.dtype)
    damping = jnp.full_like(never, (8 + len(point)) * jnp.finfo(point.dtype).eps)
    return Face(
        point, value, gradient, _release(point, gradient), damping, never, never, jnp.array(False)
    )


def pivot(model: Model, face: Face) -> Face:
    """Moves towards the least point of the face, then pins or releases constraints."""
    direction = _direction(model.hessian, face)
    room = jnp.where(direction < 0, face.point / -direction, jnp.inf)
    length = jnp.minimum(room.min(), 1)
    blocked = room <= length
    arrived = ~blocked.any()

    # Stopping at the first constraint always helps, but pins one at a time. Clipping the full
    # step pins many at once, and is taken where it is better.
    stopped = jnp.where(blocked, 0, face.point + length * direction)
    candidates = jnp.stack([stopped, face.point + direction])
    # Where a multiplier is exactly zero, rounding leaves a residue that barely moves any gradient.
    negligible = jnp.finfo(length.dtype).eps ** 0.8 / (1 + model.hessian.diagonal())
    negligible /= face.free.sum(dtype=negligible.dtype)  # Their sum must be negligible too.
    candidates = jnp.where(candidates > jnp.where(arrived, negligible, 0)[None], candidates, 0)
    candidates /= candidates.sum(1, keepdims=True)
    values, gradients = jax.vmap(model.at)(candidates)
    clipped = values[1] < values[0]
    point, value, gradient = (
        jnp.where(clipped, x[1], x[0]) for x in (candidates, values, gradients)
    )

    # Released coordinates that have not moved yet get in each other's way: keep only the best.
    waiting = face.free & ~blocked & ~clipped & (point == 0)
    best_waiting = waiting & (gradient <= jnp.where(waiting, gradient, jnp.inf).min())
    free = jnp.where(arrived, _release(point, gradient), (point > 0) | best_waiting)

    # Each arrival is lower than the last, until rounding takes over.
    level = jnp.where(arrived, value, jnp.inf)
    width = jnp.where(arrived, spread(point, gradient), jnp.inf)
    stuck = arrived & ~((level < face.least_value) | (width < face.least_spread))
    least = jnp.minimum(level, face.least_value), jnp.minimum(width, face.least_spread)
    moved = Face(point, value, gradient, free, face.damping, *least, stuck)

    # Rounding can leave a singular Hessian more indefinite than the damping covers.
    retry = face._replace(damping=16 * face.damping, stuck=face.damping > 1)
    return jax.tree.map(lambda a, b: jnp.where(jnp.isfinite(direction).all(), a, b), moved, retry)


def minimise(model: Model, point: Array, tol: ArrayLike) -> Array:
    """Pivots from `point` until the spread is at most `tol`, at a value of at most zero."""

    def unfinished(carry: tuple[Face, Array]) -> Array:
        face, pivots = carry
        inexact = (spread(face.point, face.gradient) > tol) | (face.value > 0)
        return inexact & ~face.stuck & (pivots < max_pivots(len(point)))

    face, _ = jax.lax.while_loop(
        unfinished,
        lambda carry: (pivot(model, carry[0]), carry[1] + 1),
        (start(model, point), jnp.array(0)),
    )
    return face.point


def _release(point: Array, gradient: Array) -> Array:
    """The coordinates in use, and the pinned ones whose multipliers are negative."""
    return (point > 0) | (gradient < point @ gradient)


def _direction(hessian: Array, face: Face) -> Array:
    """Newton's direction on the face. The largest coordinate absorbs what the others move."""
    anchor = jnp.where(face.free, face.point, 0).argmax()
    is_anchor = jnp.arange(len(face.point)) == anchor
    moving = face.free & ~is_anchor
    cross = hessian[anchor] - hessian[anchor, anchor] / 2
    reduced = hessian - cross[:, None] - cross[None, :]
    # A ridge at the level of rounding makes singular faces solvable. It damps the direction
    # only: the gradient stays the true one, so the next pivot removes the bias.
    eps = jnp.finfo(hessian.dtype).eps
    ridge = face.damping * (hessian.diagonal() + hessian[anchor, anchor] + eps)
    matrix = jnp.where(moving[:, None] & moving[None, :], reduced, 0)
    matrix += jnp.diag(jnp.where(moving, ridge, 1))
    descent = jnp.where(moving, face.gradient[anchor] - face.gradient, 0)
    direction = solve_positive(matrix, descent)
    return jnp.where(is_anchor, -direction.sum(), direction)
