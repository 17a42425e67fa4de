"""The Bayes-optimal decision rule."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrules.rules.base import Rule
from jaxrules.schema import stored


def decide(probs: Array) -> Array:
    """Puts all of each row's probability on its first most probable label. NaN spoils its row."""
    certain = jax.nn.one_hot(probs.argmax(-1), probs.shape[-1], dtype=probs.dtype)
    return jnp.where(jnp.isnan(probs).any(-1, keepdims=True), jnp.nan, certain)


@stored("BayesRule", "target")
class BayesRule(Rule):
    """Always gives the label that `target` finds most probable; the first of them in a tie.

    No rule makes fewer mistakes on labels that `target` draws.

    >>> from jaxrules import Table
    >>> BayesRule(Table([[0.4, 0.6], [0.5, 0.5]])).probs([0, 1]).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """

    target: Rule

    def probs(self, x: Any) -> Array:
        return decide(self.target.probs(x))

    def project(self) -> Self:
        return self.replace(target=self.target.project())

    def trainable(self) -> Self:
        return jax.tree.map(lambda _: False, self)  # A decision has no gradient.
