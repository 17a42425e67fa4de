"""Stochastic deterministic automata: rules for the next letter of a string, or its end."""

from typing import Self

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, simplex
from jaxrules.rules.acceptor import PAD
from jaxrules.rules.base import Rule
from jaxrules.schema import stored


@stored("NextLetter", "table outputs", axes={"table": "S A", "outputs": "S A+*"})
class NextLetter(Rule):
    """A DFA, which starts in state 0, with a distribution over what follows each state.

    Its input is an (m, n) array of the letters 0..A-1, padded with -1. Any other letter gives NaN.
    Its labels are the letters, and A for the end.

    Args:
      table: (S, A) integers, the next state for each state and letter. Training leaves it alone.
      outputs: (S, A + 1), each state's distribution over the labels.

    >>> ones_then_stop = NextLetter([[1], [1]], [[1.0, 0.0], [0.5, 0.5]])
    >>> ones_then_stop.probs([[-1, -1], [0, 0]]).tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """

    table: Array
    outputs: Array

    def __init__(self, table: ArrayLike, outputs: ArrayLike) -> None:
        self._set(table=arrays.as_leaf(table), outputs=arrays.as_leaf(outputs))

    def probs(self, x: ArrayLike) -> Array:
        """What follows each prefix.

        Args:
          x: (m, n), padded prefixes.

        Returns:
          The (m, A + 1) probabilities of each letter and of the end.
        """
        return self._outputs_at(self._paths(arrays.as_leaf(x))[:, -1], slice(None))

    def log_probability(self, x: ArrayLike) -> Array:
        """The logarithm of the probability of each whole string, its end included.

        Args:
          x: (m, n), padded strings.

        Returns:
          The (m,) logarithms.
        """
        x = jnp.asarray(x)
        states = self._paths(x)
        steps = jnp.where(x == PAD, 1, self._outputs_at(states[:, :-1], x.clip(min=0)))
        return arrays.log(steps).sum(1) + arrays.log(self._outputs_at(states[:, -1], -1))

    def floor(self, num_labels: int) -> Array:
        return arrays.as_float(self.outputs).min()

    def project(self) -> Self:
        return self.replace(outputs=simplex.project(self.outputs))

    def trainable(self) -> Self:
        return self.replace(table=False, outputs=True)

    def _outputs_at(self, states: Array, labels: Array | slice | int) -> Array:
        return arrays.as_float(self.outputs).at[states, labels].get(mode="fill")

    def _paths(self, x: Array) -> Array:
        """The (m, n + 1) states visited. A foreign letter leads for good to S, which is none."""
        table = jnp.asarray(self.table)
        chex.assert_rank([table, x], 2)
        chex.assert_shape(self.outputs, (len(table), table.shape[1] + 1))
        table = jnp.pad(table, [(0, 1), (0, 1)], constant_values=len(table))

        def read(states: Array, letters: Array) -> tuple[Array, Array]:
            moved = table.at[states, jnp.where(letters < 0, -1, letters)].get(mode="clip")
            return jnp.where(letters == PAD, states, moved), states

        last, earlier = jax.lax.scan(read, jnp.zeros(len(x), table.dtype), x.T)
        return jnp.column_stack([earlier.T, last])
