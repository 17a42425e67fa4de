"""A record of a run in a fixed number of slots, thinned as the run grows."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules import text
from jaxrules.pytree import Tabulated, holds_numbers
from jaxrules.schema import stored


@stored("History", "step loss gap slope weights valid")
class History(Tabulated):
    """Every step of a run that fits, or else roughly log-spaced steps, from the first to the last.

    Each field has one entry per slot, in order of step. Unused slots come last and hold NaN.

    Attributes:
      step: the number of steps taken; zero in unused slots.
      loss, gap: as in `Solution`.
      slope: the length of the gradient, projected onto the directions that the solver may take.
      weights: (slots, s). These are the iterates: Descent's round-off comes after the last.
      valid: whether the slot is used.
    """

    step: Array
    loss: Array
    gap: Array
    slope: Array
    weights: Array
    valid: Array

    @classmethod
    def empty(cls, slots: int, weights: Array) -> Self:
        blank = jnp.full(slots, jnp.nan, weights.dtype)
        blank_weights = jnp.full((slots, len(weights)), jnp.nan, weights.dtype)
        return cls(
            jnp.zeros(slots, int), blank, blank, blank, blank_weights, jnp.zeros(slots, bool)
        )

    def append(self, entry: Self) -> Self:
        """Adds one step. If no slot is free, drops the step whose neighbours lie closest."""
        slots, used = len(self.step), self.valid.sum()
        positions = jnp.log1p(jnp.append(self.step, entry.step).astype(float))
        spans = jnp.append(jnp.inf, positions[2:] - positions[:-2])
        dropped = jnp.where(used < slots, used, spans.argmin())
        index = jnp.arange(slots)
        kept, end = jnp.where(index < dropped, index, index + 1), jnp.minimum(used, slots - 1)
        return jax.tree.map(lambda old, new: old[kept].at[end].set(new), self, entry)

    def stride(self) -> Array:
        """How many steps to take before the next entry."""
        last = self.step.max().astype(float)
        spaced = (last * jnp.log1p(last) / len(self.step)).astype(int)
        return jnp.where(self.valid.all(), jnp.maximum(spaced, 1), 1)

    def _table(self) -> text.Grid:
        """One run has a row per recorded step."""
        columns = self.valid, self.step, self.loss, self.gap, self.slope
        if not all(holds_numbers(column) and column.ndim == 1 for column in columns):
            return super()._table()
        rows = (
            [f"{step:,}", f"{loss:.6f}", f"{gap:.1e}", f"{slope:.1e}"]
            for valid, step, loss, gap, slope in zip(*map(np.asarray, columns), strict=False)
            if valid
        )
        return text.Grid(["step", "loss", "gap", "slope"], rows)
