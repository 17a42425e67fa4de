"""A user's own model as a rule."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array

from jaxrules import arrays
from jaxrules.pytree import static
from jaxrules.rules.base import Rule
from jaxrules.schema import stored


@stored("FunctionRule", "apply params", added="logits")
class FunctionRule(Rule):
    """The rule `apply(params, x)`, which must be traceable and return (m, K) probabilities.

    Args:
      apply: define it once, since a new function recompiles.
      params: any pytree. It is unconstrained.
      logits: whether `apply` returns (m, K) logits instead. The log loss and its gradient then
        stay finite where a probability underflows to zero.

    >>> import jax.numpy as jnp
    >>> rule = FunctionRule(lambda w, x: x @ w, jnp.array([[0.0, 200.0]]), logits=True)
    >>> rule.probs(jnp.ones((1, 1))).tolist(), rule.log_probs(jnp.ones((1, 1))).tolist()
    ([[0.0, 1.0]], [[-200.0, 0.0]])
    """

    apply: Callable[[Any, Any], Array] = static()
    params: Any = None
    logits: bool = static(default=False, kw_only=True)

    def probs(self, x: Any) -> Array:
        return jax.nn.softmax(self._outputs(x)) if self.logits else self._outputs(x)

    def log_probs(self, x: Any) -> Array:
        return jax.nn.log_softmax(self._outputs(x)) if self.logits else super().log_probs(x)

    def _outputs(self, x: Any) -> Array:
        outputs = arrays.as_float(self.apply(self.params, x))
        if self.logits and (outputs.ndim < 2 or outputs.shape[-1] < 2):
            raise ValueError(
                f"apply must return a logit for each label, (m, K); got {outputs.shape}. For the "
                "log odds z of label 1, return jnp.stack([jnp.zeros_like(z), z], -1)."
            )
        return outputs
