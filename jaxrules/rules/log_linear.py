"""Log-linear opinion pools, which unlike mixtures can be surer than any of their members."""

from collections.abc import Sequence
from typing import Any, Self

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays
from jaxrules.rules.base import Rule, shift_probs
from jaxrules.rules.column import OutputReader, all_columns
from jaxrules.schema import stored

_SHIFT = 0.03  # Below about this, models' probabilities say little more than "unlikely".


@stored(
    "LogLinearPool",
    "base coefficients confusion epsilon",
    axes={"coefficients": "K J", "confusion": "K K", "epsilon": ""},
)
class LogLinearPool(OutputReader):
    """A softmax over linear functions of s models' probabilities, and of those of a `base` rule.

    Like `Column`, it reads an input that holds the outputs of all the models. Label k scores

        coefficients[k] @ features[k] + confusion[k] @ context.

    Its features are each model's ln p_k, then each one's -ln(1 - p_k), as in beta calibration,
    then each one's p_k, then the base's ln q_k, all centred over the labels, and last 1. The
    context is the base's centred ln q for every label. But for the base's own feature, ln is taken
    after a shift: of 0.03, or `epsilon` in ln(1 - p).

    Attributes:
      base: a rule on the same input, whose probabilities are positive.
      coefficients: (K, 3 s + 2).
      confusion: (K, K).
      epsilon: in (0, 1].
    """

    base: Rule
    coefficients: ArrayLike
    confusion: ArrayLike
    epsilon: ArrayLike

    def features(self, x: ArrayLike) -> tuple[Array, Array]:
        """What the scores are linear in.

        Args:
          x: (m, s, K), or (m, s) holding P(label 1).

        Returns:
          The features, (K, 3 s + 2, m), and the context, (K, m).
        """
        probs = all_columns(x).T
        base, size = self.base.probs(x).T.astype(probs.dtype), len(probs)
        epsilon = jnp.asarray(self.epsilon).astype(probs.dtype)
        parts = [
            jnp.log(shift_probs(probs, _SHIFT, size)),
            -jnp.log((1 - epsilon) * jnp.maximum(1 - probs, 0) + epsilon * (1 - 1 / size)),
            probs,
            jnp.log(base)[:, None],
        ]
        features = jnp.concatenate([*map(_centre, parts), jnp.ones_like(parts[-1])], 1)
        return features, _centre(jnp.log(shift_probs(base, _SHIFT, size)))

    def log_probs(self, x: ArrayLike) -> Array:
        features, context = self.features(x)
        chex.assert_shape(self.coefficients, features.shape[:2])
        coefficients, confusion = (
            jnp.asarray(v).astype(context.dtype) for v in (self.coefficients, self.confusion)
        )
        own = (coefficients[..., None] * features).sum(1)
        return jax.nn.log_softmax((own + jnp.matmul(confusion, context, precision="highest")).T)

    def probs(self, x: ArrayLike) -> Array:
        return jnp.exp(self.log_probs(x))

    def trainable(self) -> Self:
        frozen = jax.tree.map(lambda _: False, self)
        return frozen.replace(coefficients=True, confusion=True)


@stored("GeometricMean", "rules weights", axes={"rules": "s", "weights": "s"})
class GeometricMean(Rule):
    """The rule in proportion to prod_i rules[i] ** weights[i], for rules that are positive.

    >>> from jaxrules import Table
    >>> rule = GeometricMean([Table([[0.1, 0.9]]), Table([[0.5, 0.5]])], [0.5, 0.5])
    >>> print(f"{rule.probs([0])[0, 1]:.2f}")
    0.75
    """

    rules: Sequence[Rule]
    weights: Any

    def __post_init__(self) -> None:
        self._set(rules=tuple(self.rules), weights=arrays.as_leaf(self.weights))

    def log_probs(self, x: Any) -> Array:
        logs = jnp.stack([rule.log_probs(x) for rule in self.rules])
        chex.assert_shape(self.weights, logs.shape[:1])
        weights = jnp.asarray(self.weights).astype(logs.dtype)
        return jax.nn.log_softmax(arrays.times(weights[:, None, None], logs).sum(0))

    def probs(self, x: Any) -> Array:
        return jnp.exp(self.log_probs(x))

    def project(self) -> Self:
        rules = tuple(rule.project() for rule in self.rules)
        return self.replace(rules=rules, weights=jnp.maximum(self.weights, 0))

    def trainable(self) -> Self:
        return self.replace(rules=tuple(rule.trainable() for rule in self.rules), weights=True)


def _centre(values: Array) -> Array:
    return values - values.mean(0, keepdims=True)
