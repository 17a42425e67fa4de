"""The epsilon-Bayesian shift, equation (4) of the paper."""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules.rules.base import Rule


def shift_probs(probs: Any, epsilon: Any, num_labels: int) -> Any:
    """(1 - epsilon) p + epsilon / K, for NumPy or JAX arrays."""
    return (1 - epsilon) * probs + epsilon / num_labels


class Shifted(Rule):
    """Mixes `rule` with the uniform rule, which bounds its log loss by ln(K / epsilon).

    The shift adds at most -ln(1 - epsilon + epsilon / K) to the log loss of any example.

    >>> from jaxrules import Table
    >>> Table([[1.0, 0.0]]).shift(0.5).probs([0]).tolist()
    [[0.75, 0.25]]
    """

    rule: Rule
    epsilon: ArrayLike

    def probs(self, x: Any) -> Array:
        probs = self.rule.probs(x)
        return shift_probs(probs, jnp.asarray(self.epsilon).astype(probs.dtype), probs.shape[-1])

    def floor(self, num_labels: int) -> Array:
        floor = self.rule.floor(num_labels)
        return shift_probs(floor, jnp.asarray(self.epsilon).astype(floor.dtype), num_labels)

    def round_to_cover(self, grid: ArrayLike) -> Self:
        return self.replace(rule=self.rule.round_to_cover(grid))

    def project(self) -> Self:
        return self.replace(rule=self.rule.project(), epsilon=jnp.clip(self.epsilon, 0, 1))

    def trainable(self) -> Self:
        return self.replace(rule=self.rule.trainable(), epsilon=False)
