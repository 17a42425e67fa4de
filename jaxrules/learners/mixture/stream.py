"""Feeds rows to an online learner through one compiled program, and keeps their record."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules.learners.mixture.tables import Inputs
from jaxrules.schema import stored
from jaxrules.solvers import Problem
from jaxrules.solvers.online import OnlineMethod, OnlineState

_BLOCK_ENTRIES, _MOST_ROWS = 2**14, 256
_SEGMENT_ROWS = 1024


@stored("OnlineSegment", "path losses bound table labels")
class Segment(NamedTuple):
    """The record of some consecutive examples.

    Attributes:
      path, losses, bound: as in `OnlineFit`.
      table, labels: what the best fixed mixture is fitted to: (m, s) log likelihoods and None, or
        (m, s, K) probabilities and (m,) labels.
    """

    path: np.ndarray
    losses: np.ndarray
    bound: np.ndarray
    table: np.ndarray | None = None
    labels: np.ndarray | None = None


def join(*segments: Segment) -> Segment:
    """One segment of all their rows."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *segments)


def append(segments: tuple[Segment, ...], new: Segment) -> tuple[Segment, ...]:
    """The longer record. It shares all but a short last segment with the old one."""
    if segments and len(segments[-1].losses) < _SEGMENT_ROWS:
        return (*segments[:-1], join(segments[-1], new))
    return (*segments, new)


def run(
    method: OnlineMethod, state: OnlineState | None, data: Inputs
) -> tuple[OnlineState, np.ndarray, Segment]:
    """The state after these rows, the next weights, and the rows' record, all in NumPy."""
    problem = data.problem.replace(sample_weight=None)
    if data.absent is not None:
        absent = np.expand_dims(data.absent, tuple(range(1, problem.ndim - 1)))
        problem = problem.replace(outputs=np.where(absent, np.nan, problem.outputs))
    rows = len(problem.outputs)
    size = int(np.clip(_BLOCK_ENTRIES // problem.outputs[0].size, 1, _MOST_ROWS))
    records = []
    with jax.enable_x64(True):
        for start in range(0, rows, size):
            # A short block repeats its last row, so that one shape serves every length.
            index = np.arange(start, start + size).clip(max=rows - 1)
            block = jax.tree.map(lambda leaf: leaf[index], problem)  # noqa: B023
            state = _start(method, block) if state is None else state
            state, weights, record = _advance(method, state, block, min(size, rows - start))
            records.append(jax.tree.map(np.asarray, record))
    path, losses, bound, outputs = (
        np.concatenate(parts)[:rows].copy() for parts in zip(*records, strict=True)
    )
    if (failed := np.flatnonzero(np.isnan(bound))).size:
        raise ValueError(
            f"The learner had ruled out every rule that allows row {failed[0]}. Raise smoothing."
        )
    state, weights = jax.tree.map(np.array, (state, weights))
    if outputs.ndim == 3:
        return state, weights, Segment(path, losses, bound, outputs.swapaxes(1, 2), data.labels)
    scales = np.zeros(rows) if data.log_scales is None else data.log_scales
    with np.errstate(divide="ignore"):
        logs = np.log(outputs) + scales[:, None]
    return state, weights, Segment(path, losses - scales, bound, logs)


@jax.jit
def _start(method: OnlineMethod, block: Problem) -> OnlineState:
    return jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), method.init(block))


@jax.jit
def _advance(
    method: OnlineMethod, state: OnlineState, block: Problem, rows: Array
) -> tuple[OnlineState, Array, tuple[Array, ...]]:
    def one_row(i: Array, carry: tuple[OnlineState, tuple[Array, ...]]) -> tuple:
        state, entries = method.step(carry[0], jax.tree.map(lambda leaf: leaf[i], block))
        return state, jax.tree.map(lambda column, entry: column.at[i].set(entry), carry[1], entries)

    size = len(block.outputs)
    shapes = (size, block.num_rules), (size,), (size,), block.outputs.shape
    state, record = jax.lax.fori_loop(0, rows, one_row, (state, tuple(map(jnp.zeros, shapes))))
    return state, method.weights(state), record
