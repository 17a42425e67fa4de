"""Linear algebra in the forms that XLA runs accurately and quickly, one or thousands at a time."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_factor, cho_solve

from jaxrules import platforms

_SMALL = 24
_SHORT = 1024
_BLOCK_ROWS = range(4096, 511, -1)


def combine_rows(vector: Array, matrix: Array) -> Array:
    """`vector @ matrix`, for any number of rows.

    XLA adds a product up row by row, which in float32 keeps only three or four digits of a million
    rows. It adds a sum up as a tree.
    """
    if len(vector) <= _SHORT:
        return jnp.matmul(vector, matrix, precision="highest")

    def by_sum(vector: Array, matrix: Array) -> Array:
        return (vector[:, None] * matrix).sum(0)

    def by_blocks(vector: Array, matrix: Array) -> Array:
        blocks = matrix.reshape(-1, size, matrix.shape[1])
        return jnp.matmul(vector.reshape(-1, 1, size), blocks, precision="highest").sum((0, 1))

    size = next((size for size in _BLOCK_ROWS if len(vector) % size == 0), 0)
    # On jax 0.10 a batch of short products is up to twice as fast as the sum. Later it is slower.
    # In float32 even these lose too much where rows repeat.
    if size and matrix.dtype == jnp.float64 and jax.__version_info__ < (0, 11):
        return platforms.choose(vector, matrix, cpu=by_blocks, default=by_sum)
    return by_sum(vector, matrix)


def solve_positive(matrix: Array, vector: Array) -> Array:
    """The x with `matrix @ x = vector`; NaN if the matrix is not positive definite."""
    if len(vector) <= _SMALL:
        return _eliminate(matrix, vector)
    if jax.__version_info__ < (0, 11, 1):
        # Batched LAPACK waits on the thread pool that it runs on, so two calls at once can hang.
        in_turn = jax.custom_batching.sequential_vmap(_by_cholesky)
        return platforms.choose(matrix, vector, cpu=in_turn, default=_by_cholesky)
    return _by_cholesky(matrix, vector)


def _by_cholesky(matrix: Array, vector: Array) -> Array:
    return cho_solve(cho_factor(matrix, lower=True), vector)


def _eliminate(matrix: Array, vector: Array) -> Array:
    """Gauss-Jordan elimination, which at this size compiles and batches better than LAPACK."""

    def clear_column(k: Array, system: Array) -> Array:
        row = system[k] / jnp.where(system[k, k] > 0, system[k, k], jnp.nan)
        is_pivot = jnp.arange(len(vector)) == k
        return jnp.where(is_pivot[:, None], row[None], system - system[:, k, None] * row[None])

    return jax.lax.fori_loop(0, len(vector), clear_column, jnp.column_stack([matrix, vector]))[
        :, -1
    ]
