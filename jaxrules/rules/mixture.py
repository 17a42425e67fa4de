"""Convex combinations of rules."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, simplex
from jaxrules.rules import underflow
from jaxrules.rules.base import MOST_TRACED_LEVELS, Rule, require_shallow
from jaxrules.rules.column import Column, every_label
from jaxrules.schema import stored

_FEW_RULES = 16


def stack_probs(rules: Sequence[Rule], x: Any) -> Array:
    """Every rule's probabilities side by side, (m, s, K)."""
    outputs = [rule.probs(x) for rule in rules]
    chex.assert_equal_shape(outputs)
    return jnp.stack(outputs, -2)


@stored("Mixture", "rules weights", axes={"rules": "s", "weights": "s*"})
class Mixture(Rule):
    """The rule sum_i weights[i] * rules[i], for rules of any classes, mixtures included.

    A rule of weight zero has no effect, even where its outputs are NaN. Where they are finite,
    the derivative in its weight is the true one, so training can bring the rule back.

    >>> from jaxrules import Table
    >>> Mixture([Table([[1.0, 0.0]]), Table([[0.0, 1.0]])], [0.25, 0.75]).probs([0]).tolist()
    [[0.25, 0.75]]
    """

    rules: Sequence[Rule]
    weights: Any

    def __post_init__(self) -> None:
        self._set(rules=tuple(self.rules), weights=arrays.as_leaf(self.weights))

    def probs(self, x: Any) -> Array:
        if (table := self._as_table(x)) is not None:
            return _mix_table(jnp.asarray(self.weights), table)
        outputs = [rule.probs(x) for rule in self._insulated(x)]
        chex.assert_equal_shape(outputs)
        return mix(jnp.asarray(self.weights), outputs)

    def log_probs(self, x: Any) -> Array:
        """The logarithm of `probs`, which underflows only where the rules' own logarithms do."""
        return underflow.log_probs(self.probs(x), lambda: self._in_log_space(x))

    def floor(self, num_labels: int) -> Array:
        weights = arrays.as_float(self.weights)
        floors = [rule.floor(num_labels).astype(weights.dtype) for rule in self.rules]
        return arrays.times(weights, jnp.stack(floors)).sum()

    def round_to_cover(self, grid: ArrayLike) -> Self:
        """Rounds the weights. The rules are fixed, so they stay as they are."""
        return self.replace(weights=simplex.round_to_grid(self.weights, grid))

    def project(self) -> Self:
        rules = tuple(rule.project() for rule in self.rules)
        return self.replace(rules=rules, weights=simplex.project(self.weights))

    def trainable(self) -> Self:
        return self.replace(rules=jax.tree.map(lambda _: False, self.rules), weights=True)

    def _as_table(self, x: Any) -> Array | None:
        """The rules' (m, s, K) outputs, if they are many and just read the columns of `x` in turn.

        A program with a term for each would take seconds to compile.
        """
        count = len(self.rules)
        in_turn = (type(rule) is Column and rule.index == i for i, rule in enumerate(self.rules))
        if count <= _FEW_RULES or not all(in_turn):
            return None
        x = arrays.as_leaf(x)
        chex.assert_shape(jnp.asarray(self.weights), (count,))
        chex.assert_rank(x, {2, 3})
        chex.assert_axis_dimension_gteq(x, 1, count)
        return every_label(arrays.as_float(x[:, :count]), x.ndim == 3)

    def _insulated(self, x: Any) -> list[Rule]:
        require_shallow(self)
        if _may_vary(self.weights):
            require_shallow(self, MOST_TRACED_LEVELS)
        weights = jnp.asarray(self.weights)
        chex.assert_shape(weights, (len(self.rules),))
        return [_insulate(rule, weights[i] == 0, x) for i, rule in enumerate(self.rules)]

    def _in_log_space(self, x: Any) -> Array:
        if (table := self._as_table(x)) is not None:
            logs = arrays.log(table)
        else:
            logs = jnp.stack([rule.log_probs(x) for rule in self._insulated(x)], -2)
        weights = jnp.asarray(self.weights).astype(logs.dtype)
        return underflow.log_mix(jnp.broadcast_to(weights[:, None], logs.shape), logs)


@jax.jit
def mix(weights: Array, outputs: list[Array]) -> Array:
    """Term by term, which XLA fuses into one pass. It would write out a stack of them."""
    weights = weights.astype(jnp.result_type(*outputs))
    mixed = functools.reduce(jnp.add, map(arrays.times, weights, outputs))
    return _at_most_one(mixed, len(outputs))


@jax.jit
def _mix_table(weights: Array, table: Array) -> Array:
    mixed = arrays.times(weights.astype(table.dtype)[None, :, None], table).sum(1)
    return _at_most_one(mixed, len(weights))


def _at_most_one(mixed: Array, terms: int) -> Array:
    """Rounding alone may carry a sum past 1. That is taken off, but not from the derivative."""
    excess = jax.lax.stop_gradient(mixed - 1)
    is_rounding = (excess > 0) & (excess <= terms * jnp.finfo(mixed.dtype).eps)
    return mixed - jnp.where(is_rounding, excess, 0)


def _insulate(rule: Rule, unused: Array, x: Any) -> Rule:
    """Keeps the NaN of an unused rule out of the gradient in that rule's own leaves."""
    if not any(map(_may_vary, jax.tree.leaves(rule))):
        return rule
    broken = unused & ~jnp.isfinite(rule.probs(x)).all()

    def guard(leaf: Any) -> Any:
        return jnp.where(broken, jax.lax.stop_gradient(leaf), leaf) if _may_vary(leaf) else leaf

    return jax.tree.map(guard, rule)


def _may_vary(leaf: Any) -> bool:
    return isinstance(leaf, jax.core.Tracer) and jnp.issubdtype(leaf.dtype, jnp.floating)
