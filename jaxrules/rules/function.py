"""A user's own model as a rule."""

from collections.abc import Callable
from typing import Any

from jax import Array

from jaxrules import arrays
from jaxrules.pytree import static
from jaxrules.rules.base import Rule
from jaxrules.schema import stored


@stored("FunctionRule", "apply params")
class FunctionRule(Rule):
    """The rule `apply(params, x)`, which must be traceable and return (m, K) probabilities.

    `params` is any pytree, and is unconstrained. Define `apply` once: a new function recompiles.

    >>> import jax, jax.numpy as jnp
    >>> rule = FunctionRule(lambda w, x: jax.nn.softmax(x @ w), jnp.zeros((3, 2)))
    >>> rule.probs(jnp.ones((1, 3))).tolist()
    [[0.5, 0.5]]
    """

    apply: Callable[[Any, Any], Array] = static()
    params: Any = None

    def probs(self, x: Any) -> Array:
        return arrays.as_float(self.apply(self.params, x))
