"""The Hessian of a problem, summed over blocks of rows that fit in the cache."""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules.solvers.problems import Problem

BLOCK_ROWS = 1024


def count_blocks(rows: int) -> int:
    return math.ceil(rows / BLOCK_ROWS)


def hessian(problem: Problem, predictions: Array, blocks: ArrayLike | None = None) -> Array:
    """The (s, s) Hessian along the simplex, or its estimate from the first `blocks` blocks.

    Block b of B holds the rows b, b + B, b + 2B, ..., so each is a fair sample of sorted data.
    """
    rows = len(predictions)
    total = count_blocks(rows)
    if total == 1:
        return _gram(problem.curvature_factor(predictions))

    def add_block(block: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        index = block + total * jnp.arange(math.ceil(rows / total), dtype=block.dtype)
        part, predicted = jax.tree.map(lambda leaf: leaf[index], (problem, predictions))
        shares = jnp.where(index < rows, part.sample_weight, 0)
        factor = part.replace(sample_weight=shares).curvature_factor(predicted)
        return sums[0] + _gram(factor), sums[1] + shares.sum()

    used = jnp.minimum(jnp.asarray(total if blocks is None else blocks), total)
    zeros = jnp.zeros((problem.num_rules,) * 2, predictions.dtype)
    summed, share = jax.lax.fori_loop(jnp.zeros_like(used), used, add_block, (zeros, zeros[0, 0]))
    return summed / jnp.where(share > 0, share, 1)


def _gram(factor: Array) -> Array:
    # Without the barrier XLA folds the transpose into the product, which then runs at half speed.
    transposed = jax.lax.optimization_barrier(factor.T)
    return transposed @ transposed.T
