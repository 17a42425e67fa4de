"""Scores every literal as an addition to a condition, in one compiled program."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules import arrays
from jaxrules.learners.decision_list.leaves import Leaves
from jaxrules.learners.decision_list.literals import Literals
from jaxrules.learners.decision_list.sample import TableSample
from jaxrules.pytree import Pytree, static

_MOST_ROWS = 2**14  # Of a larger set of rows, a weighted sample of this size is scored.
_CHUNK = 64


class GainScorer(Pytree):
    """The binned sample on the device. Every axis is padded, so similar tables share a program.

    Attributes:
      cells: (n, columns), each value's bin, numbered across all columns.
      ranges: (ranges, 2), in the same numbering.
      labels, weights, importance, priority: as in `TableSample`. The last row is padding.
      scale: turns weights into integers, whose sums are the same on any device.
      first_bins: the number of bins of the first column.
    """

    cells: Array
    ranges: Array
    labels: Array
    weights: Array
    importance: Array
    priority: Array
    scale: Array
    first_bins: Array
    leaves: Leaves
    num_bins: int = static()

    @classmethod
    def build(cls, sample: TableSample, literals: Literals, leaves: Leaves) -> Self:
        sizes = [bins.size for bins in literals.bins.values()]
        offsets = np.cumsum([0, *sizes])
        num_bins = max(arrays.bucket(int(offsets[-1]) + 1), 128)

        # Padding columns fall into the last bin, which no range reaches.
        columns = max(arrays.bucket(len(sizes)), 4)
        # A small table gets room for its synthetic rows too, so that distilling compiles nothing.
        rows = max(arrays.bucket(sample.rows + 1), min(_MOST_ROWS, 2**19 // columns), _CHUNK)
        rows = -(-rows // _CHUNK) * _CHUNK
        cells = np.full((columns, rows), num_bins - 1, np.min_scalar_type(max(num_bins, 256)))
        for i, (column, bins) in enumerate(literals.bins.items()):
            cells[i, : sample.rows] = offsets[i] + bins.assign(sample.values[column])
        starts = offsets[np.searchsorted(list(literals.bins), literals.columns)]
        ranges = literals.ranges + starts[:, None]
        num_ranges = max(arrays.bucket(len(ranges)), num_bins)

        per_row = ("labels", "weights", "importance", "priority")
        fields: dict[str, Any] = {
            "cells": cells.T,
            "ranges": np.pad(ranges, ((0, num_ranges - len(ranges)), (0, 0))),
            "first_bins": sizes[0],
            "scale": 2.0**48 / sample.weights.sum(),
            **{name: np.pad(getattr(sample, name), (0, rows - sample.rows)) for name in per_row},
        }
        return jax.device_put(cls(**fields, leaves=leaves, num_bins=num_bins))

    def pad(self, losses: np.ndarray) -> np.ndarray:
        """Each row's present loss, as `score` takes it."""
        padded = np.zeros(len(self.labels))
        padded[: len(losses)] = losses
        return padded

    def score(self, rows: np.ndarray, losses: np.ndarray) -> Array:
        """Starts to compute, for each literal, a new leaf for those of `rows` that meet it.

        Returns:
          (3, at least the number of literals): what the leaf saves of its rows' `losses`, their
          total, and the rows' weight. The saving is minus infinity unless the rows are split.
        """
        padding = len(self.labels) - 1
        padded = np.full(min(padding + 1, _MOST_ROWS) + 1, padding, np.int32)
        padded[: len(rows)] = rows[: len(padded)]
        return _score(self, padded, losses)

    def work(self, num_rows: int) -> int:
        """The time that `score` takes, roughly, in updates of the histogram."""
        leaves = 2 * len(self.ranges) * len(self.leaves.prior)
        return min(num_rows, _MOST_ROWS) * self.cells.shape[1] + 5 * leaves + 50_000


@jax.jit
def _score(scorer: GainScorer, rows: Array, losses: Array) -> Array:
    num_labels, padding = len(scorer.leaves.prior), len(scorer.labels) - 1
    # A sampled row stands for others too, by as much as the first row left out says.
    rows, threshold = rows[:-1], scorer.priority[rows[-1]]

    def add_chunk(i: Array, histogram: Array) -> Array:
        chunk = jax.lax.dynamic_slice_in_dim(rows, i * _CHUNK, _CHUNK)
        importance = jnp.where(chunk == padding, 1, scorer.importance[chunk])
        weights = scorer.weights[chunk] * jnp.maximum(threshold / importance, 1) * scorer.scale
        sums = jnp.stack([weights, weights * losses[chunk]], -1).astype(jnp.int64)
        cells = scorer.cells[chunk].astype(jnp.int64) * num_labels + scorer.labels[chunk][:, None]
        return histogram.at[cells].add(sums[:, None], mode="promise_in_bounds")

    chunks = -(-(rows < padding).sum() // _CHUNK)
    empty = jnp.zeros((scorer.num_bins * num_labels, 2), jnp.int64)
    histogram = jax.lax.fori_loop(0, chunks, add_chunk, empty).reshape(-1, num_labels, 2)
    histogram = jnp.concatenate([histogram[..., 0], histogram[..., 1].sum(1, keepdims=True)], 1)

    # The sums before each bin. On a CPU this loop is several times as fast as `cumsum`.
    _, running = jax.lax.scan(lambda sums, row: (sums + row, sums), 0 * histogram[0], histogram)
    inside = running[scorer.ranges[:, 1]] - running[scorer.ranges[:, 0]]
    # Each column holds every row once. Over many columns `running` wraps, which differences undo.
    total = running[scorer.first_bins][None]
    sums = jnp.stack([inside, total - inside], 1).astype(jnp.float64) / scorer.scale
    counts, present = sums[..., :-1], sums[..., -1]
    sizes = counts.sum(-1)
    splits = (sizes > 0).all(1, keepdims=True)
    savings = jnp.where(splits, present - scorer.leaves.cost(counts), -jnp.inf)
    return jnp.stack([savings.ravel(), present.ravel(), sizes.ravel()])
