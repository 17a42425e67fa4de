"""A rule on a finite domain."""

from typing import Any, Self

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, simplex
from jaxrules.rules.base import Rule
from jaxrules.schema import stored


@stored("Table", "table", axes={"table": "n K*"})
class Table(Rule):
    """Lists p(y|x) for the points x = 0..n-1. Any other point gives NaN.

    Args:
      probs: (n, K), one distribution per row. Kept as the leaf `table`.

    >>> Table([[0.75, 0.25], [0.5, 0.5]]).probs([1, 0]).tolist()
    [[0.5, 0.5], [0.75, 0.25]]
    """

    table: Array

    def __init__(self, probs: Any) -> None:
        self._set(table=arrays.as_leaf(probs))

    def probs(self, x: Any) -> Array:
        return _look_up(self.table, arrays.as_leaf(x))

    def log_probs(self, x: Any) -> Array:
        if jnp.size(arrays.as_leaf(x)) < len(self.table):
            return super().log_probs(x)
        return _look_up(arrays.log(arrays.as_float(self.table)), arrays.as_leaf(x))

    def floor(self, num_labels: int) -> Array:
        return arrays.as_float(self.table).min()

    def round_to_cover(self, grid: ArrayLike) -> Self:
        return self.replace(table=simplex.round_to_grid(self.table, grid))

    def project(self) -> Self:
        return self.replace(table=simplex.project(self.table))


@jax.jit
def _look_up(table: Array, x: Array) -> Array:
    chex.assert_rank(table, 2)
    rows = arrays.as_float(table).at[arrays.as_index(x)]
    return rows.get(mode="fill", wrap_negative_indices=False)
