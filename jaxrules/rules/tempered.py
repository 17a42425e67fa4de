"""A mixture of sharpened and flattened copies of some models."""

from typing import Self

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, simplex
from jaxrules.rules.base import shift_probs
from jaxrules.rules.column import OutputReader, all_columns
from jaxrules.schema import stored


@stored(
    "TemperedMixture",
    "weights powers epsilon",
    axes={"weights": "s T", "powers": "T", "epsilon": ""},
)
class TemperedMixture(OutputReader):
    """The rule sum_it weights[i, t] softmax(powers[t] ln p_i), where p_i is model i, shifted.

    Like `Column`, it reads an input that holds the outputs of all s models.

    Attributes:
      weights: (s, T), which sum to 1.
      powers: (T,), the inverse temperatures.
      epsilon: the shift of each model, in (0, 1].

    >>> rule = TemperedMixture([[1.0]], powers=[2.0], epsilon=1e-6)
    >>> print(f"{rule.probs([[0.75]])[0, 1]:.3f}")
    0.900
    """

    weights: Array
    powers: Array
    epsilon: ArrayLike

    def __init__(self, weights: ArrayLike, powers: ArrayLike, epsilon: ArrayLike) -> None:
        self._set(weights=arrays.as_leaf(weights), powers=arrays.as_leaf(powers), epsilon=epsilon)

    def copies(self, x: ArrayLike) -> Array:
        """The tempered copies.

        Args:
          x: (m, s, K), or (m, s) holding P(label 1).

        Returns:
          Their probabilities, (m, s, T, K).
        """
        probs = all_columns(x)
        chex.assert_shape(self.weights, (probs.shape[1], len(self.powers)))
        powers, epsilon = (jnp.asarray(v).astype(probs.dtype) for v in (self.powers, self.epsilon))
        logs = jnp.log(shift_probs(probs, epsilon, probs.shape[2]))
        return jax.nn.softmax(jnp.einsum("t,msk->mstk", powers, logs, precision="highest"))

    def probs(self, x: ArrayLike) -> Array:
        copies = self.copies(x)
        weights = jnp.asarray(self.weights).astype(copies.dtype)
        return jnp.minimum((weights[None, :, :, None] * copies).sum((1, 2)), 1)

    def project(self) -> Self:
        weights = simplex.project(jnp.ravel(self.weights))
        return self.replace(weights=weights.reshape(self.weights.shape))

    def trainable(self) -> Self:
        return self.replace(weights=True, powers=False, epsilon=False)
