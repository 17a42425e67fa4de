"""Mixtures of experts."""

from collections.abc import Sequence
from typing import Any, Self

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules.rules import underflow
from jaxrules.rules.base import Rule, require_shallow
from jaxrules.rules.mixture import mix
from jaxrules.schema import stored


@stored("Gated", "rules gate")
class Gated(Rule):
    """A mixture whose weights depend on the input: sum_i gate(i|x) * p_i(y|x).

    Training changes the gate alone, unless `trainable=True`. Where a rule's weight is zero, it has
    no effect on the probabilities, even if its outputs are NaN.

    Args:
      rules: s rules of any classes.
      gate: a rule whose s labels are the rules. All of them read the same input.

    >>> from jaxrules import Table
    >>> rules = [Table([[1.0, 0.0]] * 2), Table([[0.0, 1.0]] * 2)]
    >>> Gated(rules, gate=Table([[1.0, 0.0], [0.25, 0.75]])).probs([0, 1]).tolist()
    [[1.0, 0.0], [0.25, 0.75]]
    """

    rules: Sequence[Rule]
    gate: Rule

    def __post_init__(self) -> None:
        self._set(rules=tuple(self.rules))

    def probs(self, x: Any) -> Array:
        require_shallow(self)
        weights, outputs = self.gate.probs(x), [rule.probs(x) for rule in self.rules]
        if weights.shape[-1] != len(outputs):
            raise ValueError(
                f"gate must have a label for each of the {len(outputs)} rules; it has "
                f"{weights.shape[-1]}."
            )
        chex.assert_equal_shape(outputs)
        return mix(jnp.moveaxis(weights, -1, 0)[..., None], outputs)

    def log_probs(self, x: Any) -> Array:
        """The logarithm of `probs`, which underflows only where the parts' own logarithms do."""
        return underflow.log_probs(self.probs(x), lambda: self._in_log_space(x))

    def floor(self, num_labels: int) -> Array:
        least_weight = self.gate.floor(len(self.rules))
        floors = jnp.stack([r.floor(num_labels).astype(least_weight.dtype) for r in self.rules])
        return floors.min() + least_weight * (floors - floors.min()).sum()

    def round_to_cover(self, grid: ArrayLike) -> Self:
        """Rounds the gate. The rules are fixed, so they stay as they are."""
        return self.replace(gate=self.gate.round_to_cover(grid))

    def project(self) -> Self:
        rules = tuple(rule.project() for rule in self.rules)
        return self.replace(rules=rules, gate=self.gate.project())

    def trainable(self) -> Self:
        frozen = jax.tree.map(lambda _: False, self.rules)
        return self.replace(rules=frozen, gate=self.gate.trainable())

    def _in_log_space(self, x: Any) -> Array:
        logs = jnp.stack([rule.log_probs(x) for rule in self.rules], -2)
        terms = self.gate.log_probs(x).astype(logs.dtype)[..., None] + logs
        # NaN is that of a rule of weight zero: any other has made `probs` NaN, which then stands.
        terms = jnp.where(jnp.isnan(terms), -jnp.inf, terms)
        return jnp.add(*underflow.log_sum(terms, jnp.zeros_like(terms)))
