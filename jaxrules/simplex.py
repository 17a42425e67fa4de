"""Projections and rounding on the probability simplex."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules.arrays import as_float

__all__ = ["project", "project_direction", "round_to_grid", "round_to_powers"]


def project(values: ArrayLike, floor: ArrayLike = 0.0) -> Array:
    """The nearest point, along the last axis, that sums to 1 and has no entry below `floor`.

    Args:
      values: (..., d). Minus infinity masks an entry; a NaN spoils its row.
      floor: at most 1/d.

    Returns:
      The projections, (..., d).

    >>> project(jnp.array([1.0, 0.5, -1.0])).tolist()
    [0.75, 0.25, 0.0]
    """
    values = as_float(values)
    # Near zero the leading entries keep their digits, however large the input.
    values = values - jax.lax.stop_gradient(values.max(-1, keepdims=True))
    mass = 1 - values.shape[-1] * floor
    return _level_off(values, mass, bounded=jnp.ones(values.shape, bool)) + floor


def project_direction(direction: Array, at_boundary: Array) -> Array:
    """The nearest direction that sums to 0 and lowers no entry marked `at_boundary`.

    Args:
      direction: (..., d).
      at_boundary: (..., d), Booleans.

    Returns:
      The projection onto that tangent cone, (..., d).

    >>> project_direction(jnp.array([1.0, 0.0, -4.0]), jnp.array([False, False, True])).tolist()
    [0.5, -0.5, 0.0]
    """
    return _level_off(direction, 0.0, bounded=at_boundary)


def round_to_powers(weights: Array, base: ArrayLike) -> Array:
    """Rounds each weight to the nearest power of `base` in (0, 1), then renormalises.

    Nearest is meant on the log scale, so no weight shrinks by more than the factor `base`.

    Args:
      weights: (..., d), distributions.
      base: a number in (0, 1).

    Returns:
      Distributions of the same shape.

    >>> round_to_powers(jnp.array([0.55, 0.22, 0.23]), 0.5).tolist()
    [0.5, 0.25, 0.25]
    """
    rounded = base ** jnp.round(jnp.log(weights) / jnp.log(base))
    return rounded / rounded.sum(-1, keepdims=True)


def round_to_grid(values: ArrayLike, grid: ArrayLike) -> Array:
    """Rounds distributions of d entries to multiples of 1/grid, by largest remainders.

    That moves each by at most d / (4 grid) in total variation.

    Args:
      values: (..., d), distributions.
      grid: a whole number.

    Returns:
      Distributions of the same shape.

    >>> round_to_grid(jnp.array([0.45, 0.35, 0.2]), 4).tolist()
    [0.5, 0.25, 0.25]
    """
    values = as_float(values)
    grid = jnp.asarray(grid).astype(values.dtype)
    scaled = grid * values / values.sum(-1, keepdims=True)
    whole = jnp.floor(scaled)
    rank = jnp.argsort(whole - scaled).argsort().astype(values.dtype)
    return (whole + (rank < grid - whole.sum(-1, keepdims=True)).astype(values.dtype)) / grid


def _level_off(values: Array, total: ArrayLike, bounded: Array) -> Array:
    """`values - level`, held at zero where `bounded`, at the level that makes the sum `total`."""

    def above_level(values: Array, kept: Array) -> Array:
        count = kept.sum(-1, keepdims=True, dtype=values.dtype)
        return values - (jnp.where(kept, values, 0).sum(-1, keepdims=True) - total) / count

    # Michelot's method: each pass raises the level and drops what falls below it.
    fixed = jax.lax.stop_gradient(values)

    def drop(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        kept, _ = carry
        dropped = kept & droppable & (above_level(fixed, kept) < 0)
        return kept & ~dropped, dropped.any()

    # Rounding can lift the level over every entry, so the largest always stays.
    droppable = bounded & (fixed < fixed.max(-1, keepdims=True))
    kept, _ = jax.lax.while_loop(lambda carry: carry[1], drop, (fixed != -jnp.inf, jnp.array(True)))
    return jnp.where(kept, above_level(values, kept), 0)
