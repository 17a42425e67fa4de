"""Probabilistic acceptors, the rules of the paper's Theorem 4.2."""

from collections.abc import Set
from typing import Any, Self

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, simplex
from jaxrules.pytree import static
from jaxrules.rules import underflow
from jaxrules.rules.base import Rule, shift_probs
from jaxrules.schema import stored

PAD = -1
# Up to here, one matrix product for all letters beats fetching a matrix for each string.
FEW_LETTERS = 16


@stored(
    "Acceptor",
    "transitions outputs refuses_empty",
    axes={"transitions": "S A S*", "outputs": "S K*"},
)
class Acceptor(Rule):
    """An automaton that starts in state 0, moves at random on each letter, and draws a label.

    Its input is an (m, n) array of the letters 0..A-1, padded with -1. Any other letter gives NaN.

    Args:
      transitions: (S, A, S), for each state and letter a distribution over the next states.
      outputs: (S, K), for each state a distribution over the labels; or (S,), its probability of
        label 1, "accept". Zeros and ones give the paper's accepting sets.

    >>> even_zeros = Acceptor.from_dfa([[1, 0], [0, 1]], {0})
    >>> even_zeros.probs([[-1, -1, -1], [0, -1, -1], [0, 1, 0]])[:, 1].tolist()
    [1.0, 0.0, 1.0]
    """

    transitions: Any
    outputs: Any
    refuses_empty: bool = static(default=False)

    def __init__(self, transitions: Any, outputs: Any) -> None:
        transitions, outputs = _float_leaf(transitions), _float_leaf(outputs)
        if outputs.ndim == 1:
            outputs = outputs.__array_namespace__().stack([1 - outputs, outputs], axis=-1)
        self._set(transitions=transitions, outputs=outputs, refuses_empty=False)

    @classmethod
    def from_dfa(cls, table: Any, outputs: Any) -> Self:
        """The acceptor that goes from state q to `table[q][a]` on the letter a.

        `outputs` is as for the constructor, or the `set` of accepting states. A target that is no
        state gives NaN.
        """
        table = arrays.as_leaf(table)
        chex.assert_rank(table, 2)
        states = np.arange(len(table), dtype=table.dtype)
        if isinstance(outputs, Set):
            outputs = np.isin(states, list(outputs))
        moves = _float_leaf(table[..., None] == states[None, None])
        valid = moves.any(-1, keepdims=True)
        return cls(moves.__array_namespace__().where(valid, moves, np.nan), outputs)

    @property
    def num_states(self) -> int:
        return self.transitions.shape[-1]

    @property
    def num_letters(self) -> int:
        return self.transitions.shape[-2]

    def probs(self, x: Any) -> Array:
        transitions, outputs = self._leaves()
        x = self._strings(x)

        def read(states: Array, letters: Array) -> tuple[Array, None]:
            moved = _move(states, transitions, letters)
            return jnp.where(letters[:, None] == PAD, states, moved), None

        with jax.default_matmul_precision("highest"):
            states, _ = jax.lax.scan(read, self._start(x, outputs.dtype), x.T)
            probs = states @ outputs
        known = ((x >= PAD) & (x < self.num_letters)).all(1)
        if self.refuses_empty:
            known &= (x != PAD).any(1)
        return jnp.where(known[:, None], probs, jnp.nan)

    def log_probs(self, x: Any) -> Array:
        """The logarithm of `probs`, which does not underflow however long the strings are."""
        return underflow.log_probs(self.probs(x), lambda: self._in_log_space(x))

    def shift_transitions(self, epsilon: ArrayLike, length: ArrayLike) -> Self:
        """The proper shift, for strings of 1 to `length` letters: an acceptor, unlike `shift`'s.

        Each transition is shifted by epsilon / length. With an accepting set, no probability is
        then below epsilon / (length S). That fails for the empty string, and if no state gives
        some label, so both give NaN.
        """
        transitions, outputs = self._leaves()
        rate = (arrays.as_float(epsilon) / arrays.as_float(length)).astype(outputs.dtype)
        shifted = shift_probs(transitions, rate, self.num_states)
        outputs = jnp.where((outputs > 0).any(0).all(), outputs, jnp.nan)
        return self.replace(transitions=shifted, outputs=outputs, refuses_empty=True)

    def floor(self, num_labels: int) -> Array:
        transitions, outputs = self._leaves()
        last_step = jnp.matmul(transitions, outputs[None], precision="highest").min(initial=1)
        return last_step if self.refuses_empty else jnp.minimum(last_step, outputs[0].min())

    def round_to_cover(self, grid: ArrayLike) -> Self:
        return jax.tree.map(lambda leaf: simplex.round_to_grid(leaf, grid), self)

    def project(self) -> Self:
        return jax.tree.map(simplex.project, self)

    def _leaves(self) -> tuple[Array, Array]:
        transitions = arrays.as_float(self.transitions)
        outputs = jnp.asarray(self.outputs).astype(transitions.dtype)
        chex.assert_shape(transitions, (self.num_states, None, self.num_states))
        chex.assert_shape(outputs, (self.num_states, None))
        return transitions, outputs

    def _strings(self, x: Any) -> Array:
        x = jnp.asarray(x)
        chex.assert_rank(x, 2)
        # Counted from the padding, so that a fraction becomes no letter rather than padding.
        return arrays.as_index(x - PAD) + PAD if x.dtype.kind == "f" else x.astype(int)

    def _start(self, x: Array, dtype: Any) -> Array:
        return jnp.zeros((len(x), self.num_states), dtype).at[:, 0].set(1)

    def _in_log_space(self, x: Any) -> Array:
        transitions, outputs = map(arrays.log, self._leaves())
        by_letter = transitions.swapaxes(0, 1)
        x = self._strings(x)

        @jax.checkpoint  # Or the derivative would store a matrix for every letter.
        def read(logs: tuple[Array, Array], letters: Array) -> tuple[Any, None]:
            whole, rest = logs
            moves = by_letter.at[letters].get(mode="clip")
            moved = underflow.log_sum(rest[..., None] + moves, whole[..., None])
            padding = letters[:, None] == PAD
            return jax.tree.map(lambda old, new: jnp.where(padding, old, new), logs, moved), None

        start = self._start(x, outputs.dtype)
        (whole, rest), _ = jax.lax.scan(read, (jnp.zeros_like(start), jnp.log(start)), x.T)
        return jnp.add(*underflow.log_sum(rest[..., None] + outputs[None], whole[..., None]))


def _float_leaf(values: Any) -> Any:
    leaf = arrays.as_leaf(values)
    return leaf if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf.astype(float)


def _move(states: Array, transitions: Array, letters: Array) -> Array:
    """Each string's distribution over the states, (m, S), after its next letter."""
    num_letters = transitions.shape[1]
    if num_letters > FEW_LETTERS:
        moves = transitions.swapaxes(0, 1).at[letters].get(mode="clip")
        return (states[..., None] * moves).sum(1)
    chosen = jax.nn.one_hot(letters, num_letters, dtype=states.dtype)
    return jnp.tensordot(states[..., None] * chosen[:, None], transitions, 2)
