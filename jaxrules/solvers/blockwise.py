"""Log loss as a sum over blocks of rows, in memory that does not grow with their number."""

import abc
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules.solvers import curvature
from jaxrules.solvers.problems import LogProblem


class SummedProblem(LogProblem):
    """Its rows lie elsewhere. Its own one is the identity, so its predictions are the weights."""

    def __init__(self, num_rules: int) -> None:
        self._set(outputs=np.eye(num_rules)[None], sample_weight=np.ones(1))

    @abc.abstractmethod
    def hessian(self, weights: Array) -> Array:
        """Along the simplex, of all the rules."""

    def prepare(self) -> Self:
        return jax.tree.map(jnp.asarray, self)

    def curvature_factor(self, predictions: Array) -> Array:
        values, axes = jnp.linalg.eigh(self.hessian(predictions[0]))
        factor = jnp.sqrt(values.clip(0))[:, None] * axes.T
        return factor @ self.outputs[0]  # The columns that `select` kept.


class BlockwiseProblem(SummedProblem):
    """Reads a table of any float type where it lies, and computes in float64.

    Args:
      table: (m, s) likelihoods.
      shares: (m,), summing to 1; or None if they are equal.
    """

    table: Any
    shares: Any

    def __init__(self, table: np.ndarray, shares: np.ndarray | None) -> None:
        super().__init__(table.shape[1])
        self._set(table=table, shares=shares)

    @property
    def size(self) -> int:
        return self.table.size

    def score(self, predictions: Array) -> Array:
        return self._reduce(LogProblem.score, *predictions)

    def gradient(self, predictions: Array) -> Array:
        return self._reduce(LogProblem.gradient, *predictions)

    def hessian(self, weights: Array) -> Array:
        return self._reduce(curvature.hessian, weights)

    def safe_length(self, predictions: Array, goal: Array) -> Array:
        return self._reduce(LogProblem.safe_length, *predictions, *goal, join=jnp.minimum, start=1)

    def _reduce(
        self, measure: Callable[..., Array], *mixtures: Array, join: Any = jnp.add, start: int = 0
    ) -> Array:
        """Joins `measure(block, *the mixtures' predictions on it)` over the blocks."""
        rows = len(self.table)
        sample = curvature.stretches(rows, curvature.count_blocks(rows))

        def of_block(turn: Array) -> Array:
            take, new = sample.block(turn)
            shares = jnp.where(new, 1 / rows if self.shares is None else take(self.shares), 0)
            block = LogProblem(take(self.table).astype(float), shares)
            return measure(block, *map(block.predict, mixtures))

        first = jnp.full_like(jax.eval_shape(of_block, 0), start)
        return jax.lax.fori_loop(0, sample.blocks, lambda i, total: join(total, of_block(i)), first)
