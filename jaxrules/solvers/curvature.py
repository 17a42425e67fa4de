"""The Hessian of a problem. A CPU sums it over blocks of rows that fit in its cache."""

import math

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
    problem: Problem, predictions: Array, blocks: Array | None = None, rules: Array | None = None
) -> Array:
    """The Hessian along the simplex, or its estimate from a number of `blocks` of rows.

    The blocks are spread evenly, so that they sample sorted data fairly. `rules` picks columns.
    An accelerator or a mesh takes all rows in one product.
    """

    def gram(part: Problem, predicted: Array) -> Array:
        return _gram((part if rules is None else part.select(rules)).curvature_factor(predicted))

    rows = len(predictions)
    total = count_blocks(rows)
    if total == 1:
        return gram(problem, predictions)
    size, used = math.ceil(rows / total), total if blocks is None else jnp.minimum(blocks, total)

    def add_block(turn: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        first = size * (turn * (total // used) + jnp.minimum(turn, total % used))
        start = jnp.minimum(first, rows - size)  # The last block overlaps the one before.
        part, predicted = jax.tree.map(
            lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, start, size), (problem, predictions)
        )
        shares = jnp.where(
            jnp.arange(size, dtype=start.dtype) < first - start, 0, part.sample_weight
        )
        return sums[0] + gram(part.replace(sample_weight=shares), predicted), sums[1] + shares.sum()

    def in_blocks() -> Array:
        width = problem.num_rules if rules is None else len(rules)
        zeros = jnp.zeros((width, width), predictions.dtype)
        summed, share = jax.lax.fori_loop(0, used, add_block, (zeros, zeros[0, 0]))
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


def _gram(factor: Array) -> Array:
    if factor.shape[1] < _WIDE:
        return factor.T @ factor
    # Without the barrier XLA folds the transpose into the product, which then runs at half speed.
    transposed = jax.lax.optimization_barrier(factor.T)
    return transposed @ transposed.T
