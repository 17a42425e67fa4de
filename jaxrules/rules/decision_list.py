"""Probabilistic decision lists, the class of the paper's Theorem 4.1."""

from collections.abc import Sequence
from typing import Any, Self

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, checks, simplex
from jaxrules.rules.base import Rule
from jaxrules.schema import stored

_ALWAYS = (0, -np.inf, np.inf, True)


def within(values: Any, low: Any, high: Any, missing: Any) -> Any:
    """Whether low < value <= high, and `missing` at NaN, for NumPy or JAX arrays."""
    above = (values > low) | (low == -np.inf)
    return (above & (values <= high)) | ((values != values) & missing)


@stored("DecisionList", "conditions leaves", axes={"conditions": "s t 4", "leaves": "s+ K*"})
class DecisionList(Rule):
    """Answers with the leaf of the first condition that holds, or else with the last leaf.

    The input is (m, n), of Booleans or numbers. A column out of range gives NaN.

    Args:
      conditions: s conditions, each a literal or a list of literals that must all hold. A literal
        is `(column, True)` or `(column, False)`, which compare with 1/2, or `(column, low, high)`
        for low < x <= high. NaN fails them all, but passes `(column, low, high, True)`.
        Kept as the frozen leaf `conditions`, (s, literals, 4), in that last form.
      leaves: (s + 1, K), a distribution for each condition and then the default.

    >>> rule = DecisionList([(0, True), [(1, False), (2, 18, 65)]], [[1, 0], [0, 1], [0.5, 0.5]])
    >>> rule.probs([[1, 0, 30], [0, 0, 30], [0, 0, 70]]).tolist()
    [[1.0, 0.0], [0.0, 1.0], [0.5, 0.5]]
    """

    conditions: Any
    leaves: Any

    def __post_init__(self) -> None:
        conditions = self.conditions
        if getattr(conditions, "ndim", 0) < 3:
            conditions = _pack(conditions.tolist() if hasattr(conditions, "ndim") else conditions)
        self._set(conditions=conditions, leaves=arrays.as_leaf(self.leaves))

    def fired(self, x: Any) -> Array:
        """Finds the leaf that answers for each input.

        Args:
          x: (m, n), Booleans or numbers.

        Returns:
          (m,), the leaves' numbers from 0; -1 if a column is out of range.
        """
        return _fired(arrays.as_float(self.conditions), arrays.as_float(arrays.as_leaf(x)))

    def probs(self, x: Any) -> Array:
        leaves = arrays.as_float(self.leaves)
        chex.assert_shape(leaves, (len(self.conditions) + 1, None))
        return leaves.at[self.fired(x)].get(mode="fill", wrap_negative_indices=False)

    def floor(self, num_labels: int) -> Array:
        return arrays.as_float(self.leaves).min()

    def round_to_cover(self, grid: ArrayLike) -> Self:
        return self.replace(leaves=simplex.round_to_grid(self.leaves, grid))

    def project(self) -> Self:
        return self.replace(leaves=simplex.project(self.leaves))

    def trainable(self) -> Self:
        return self.replace(conditions=False, leaves=True)


@jax.jit
def _fired(conditions: Array, x: Array) -> Array:
    chex.assert_rank(x, 2)
    chex.assert_shape(conditions, (None, None, 4))
    dtype = x.dtype if x.dtype.itemsize > conditions.dtype.itemsize else conditions.dtype
    column, low, high, missing = jnp.moveaxis(conditions.astype(dtype), -1, 0)
    column = arrays.as_index(column)
    values = x.astype(dtype)[:, column]
    holds = within(values, low[None], high[None], missing[None] != 0).all(-1)
    first = jnp.pad(holds, ((0, 0), (0, 1)), constant_values=True).argmax(-1)
    return jnp.where(((column >= 0) & (column < x.shape[1])).all(), first, -1)


def _pack(conditions: Sequence[Any]) -> np.ndarray:
    """Floats throughout, so that `grad` and optax take the whole rule."""
    lists = [c if _is_conjunction(c) else [c] for c in conditions]
    packed = np.full((len(lists), max([1, *map(len, lists)]), 4), _ALWAYS)
    for i, literals in enumerate(lists):
        for j, literal in enumerate(literals):
            packed[i, j] = _spell_out(f"conditions[{i}]", literal)
    return packed


def _is_conjunction(condition: Any) -> bool:
    nested = list | tuple
    return isinstance(condition, nested) and all(isinstance(part, nested) for part in condition)


def _spell_out(name: str, literal: Any) -> tuple[Any, ...]:
    match literal:
        case (column, value) if value in (False, True):
            test = (0.5, np.inf, False) if value else (-np.inf, 0.5, False)
        case (column, low, high):
            test = (low, high, False)
        case (column, low, high, missing):
            test = (low, high, missing)
        case _:
            raise ValueError(
                f"A literal is (column, True), (column, False) or (column, low, high); "
                f"got {literal!r} in {name}."
            )
    return checks.count(f"A column in {name}", column, least=0), *test
