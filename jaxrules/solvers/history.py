"""A record of a run in a fixed number of slots, thinned as the run grows."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrules import text
from jaxrules.pytree import Tabulated, holds_numbers
from jaxrules.schema import stored


@stored("History", "step loss gap slope weights valid", added="passes")
class History(Tabulated):
    """Every step of a run that fits, or else roughly log-spaced steps, from the first to the last.

    Each field has one entry per slot, in order of step. Unused slots come last and hold NaN.

    Attributes:
      step: the number of steps taken; zero in unused slots.
      loss, gap: as in `Solution`.
      slope: the length of the gradient, projected onto the directions that the solver may take.
      weights: (slots, s). These are the iterates: Descent's round-off comes after the last.
      valid: whether the slot is used.
      passes: how often the solver had gone through the data, by its own count.
    """

    step: Array
    loss: Array
    gap: Array
    slope: Array
    weights: Array
    valid: Array
    passes: Any = None

    @classmethod
    def empty(cls, slots: int, weights: Array, unused: ArrayLike | None) -> Self:
        """A history of weights like these, with `unused` in every slot."""
        blanks = jnp.broadcast_to(jnp.asarray(unused).astype(weights.dtype), (slots, len(weights)))
        step, blank, valid = jnp.zeros(slots, int), blanks[:, 0], jnp.zeros(slots, bool)
        return cls(step, blank, blank, blank, blanks, valid, blank.astype(float))

    def append(self, entry: Self) -> Self:
        """Adds one step. If no slot is free, drops the step whose neighbours lie closest."""
        slots, used = len(self.step), self.valid.sum()
        positions = jnp.log1p(jnp.append(self.step, entry.step).astype(float))
        spans = jnp.append(jnp.inf, positions[2:] - positions[:-2])
        dropped = jnp.where(used < slots, used, spans.argmin())
        index = jnp.arange(slots)
        kept, end = jnp.where(index < dropped, index, index + 1), jnp.minimum(used, slots - 1)
        return jax.tree.map(lambda old, new: old[kept].at[end].set(new), self, entry)

    def next_step(self) -> Array:
        """The step at which the next entry is due."""
        last = self.step.max()
        spaced = (last.astype(float) * jnp.log1p(last.astype(float)) / len(self.step)).astype(int)
        stride = jnp.where(self.valid.all(), jnp.maximum(spaced, 1), 1)
        return jnp.where(self.valid[0], last + stride, 0)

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
