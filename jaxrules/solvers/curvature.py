"""The Hessian of a problem. A CPU sums it over blocks of rows that fit in its cache."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrules import platforms
from jaxrules.solvers.problems import Problem

BLOCK_ROWS = 2048
_WIDE = 64


def count_blocks(rows: int) -> int:
    return math.ceil(rows / BLOCK_ROWS)


def hessian(
    problem: Problem,
    predictions: Array,
    blocks: Array | None = None,
    rules: Array | None = None,
    importance: Array | None = None,
) -> Array:
    """The Hessian along the simplex, or its estimate from a number of `blocks` of rows.

    Rows are sampled by their `importance`, if it is given, and otherwise in stretches. `rules`
    picks columns. An accelerator or a mesh takes all rows in one product.
    """

    def gram(part: Problem, predicted: Array) -> Array:
        return _gram((part if rules is None else part.select(rules)).curvature_factor(predicted))

    total = count_blocks(len(predictions))
    if total == 1:
        return gram(problem, predictions)

    def in_blocks() -> Array:
        wanted = total if blocks is None else jnp.minimum(blocks, total)
        sample = (
            stretches(len(predictions), wanted)
            if importance is None
            else _draws(importance, wanted)
        )

        def add_block(turn: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
            take, factors = sample.block(turn)
            part, predicted = jax.tree.map(take, (problem, predictions))
            shares = factors.astype(predicted.dtype) * part.sample_weight
            summed = sums[0] + gram(part.replace(sample_weight=shares), predicted)
            return summed, sums[1] + shares.sum()

        width = problem.num_rules if rules is None else len(rules)
        zeros = jnp.zeros((width, width), predictions.dtype)
        summed, share = jax.lax.fori_loop(0, sample.blocks, add_block, (zeros, zeros[0, 0]))
        return summed / jnp.where(share > 0, share, 1)

    return platforms.choose(cpu=in_blocks, default=lambda: gram(problem, predictions))


def update(hessian: Array, move: Array, change: Array) -> Array:
    """The BFGS correction, after which the Hessian explains this `change` in the gradient."""
    expected = hessian @ move
    seen, modelled = move @ change, move @ expected
    # A large disagreement is rounding, or calls for a fresh Hessian.
    credible = (seen > modelled / 4) & (seen < modelled * 4)
    correction = jnp.outer(change, change / seen) - jnp.outer(expected, expected / modelled)
    return hessian + jnp.where(credible, correction, 0)


class RowSample(NamedTuple):
    """Each `block` is a function that takes its rows from an array, and their weights' factors."""

    blocks: Array | int
    block: Callable[[Array], tuple[Callable[[Array], Array], Array]]


def stretches(rows: int, blocks: Array | int) -> RowSample:
    """Spread evenly, so that they sample sorted data fairly."""
    total, size = count_blocks(rows), math.ceil(rows / count_blocks(rows))

    def block(turn: Array) -> tuple[Callable[[Array], Array], Array]:
        first = size * (turn * (total // blocks) + jnp.minimum(turn, total % blocks))
        start = jnp.minimum(first, rows - size)  # The last block overlaps the one before.
        new = jnp.arange(size, dtype=start.dtype) >= first - start
        return lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, start, size), new

    return RowSample(blocks, block)


def _draws(importance: Array, blocks: Array | int) -> RowSample:
    """Poisson sampling, with the golden-ratio sequence in place of random numbers."""
    rows, dtype = len(importance), importance.dtype
    total, size = count_blocks(rows), math.ceil(rows / count_blocks(rows))
    # A little short of the blocks, so that the draws seldom spill into one more.
    chances = 0.98 * size * jnp.asarray(blocks, dtype) * importance / importance.sum()
    chances = jnp.where((chances < 1) & (blocks < total), chances, 1)
    numbers = jnp.arange(rows, dtype=jnp.uint32)
    drawn = (numbers * jnp.uint32(2654435769)).astype(dtype) / 2.0**32 * 0.999 < chances
    places = drawn.cumsum(dtype=jnp.int32)
    order = jnp.zeros(total * size, numbers.dtype)
    order = order.at[jnp.where(drawn, places - 1, len(order))].set(numbers, mode="drop")

    def block(turn: Array) -> tuple[Callable[[Array], Array], Array]:
        index = jax.lax.dynamic_slice_in_dim(order, turn * size, size)
        real = turn * size + jnp.arange(size, dtype=turn.dtype) < places[-1]
        return lambda leaf: leaf.take(index, 0, mode="clip"), jnp.where(real, 1 / chances[index], 0)

    return RowSample(-(-places[-1] // size), block)


def _gram(factor: Array) -> Array:
    if factor.shape[1] < _WIDE:
        return factor.T @ factor
    # Without the barrier XLA folds the transpose into the product, which then runs at half speed.
    transposed = jax.lax.optimization_barrier(factor.T)
    return transposed @ transposed.T
