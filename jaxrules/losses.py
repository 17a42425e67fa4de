"""Mean log loss, quadratic loss and 0-1 loss. No hidden epsilon enters any."""

import functools
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays
from jaxrules.rules import Rule
from jaxrules.rules.bayes import decide

LOSSES = ("log", "quadratic")  # Those that solvers minimise.
ALL_LOSSES = (*LOSSES, "zero-one")


@jax.jit
def log_loss(rule: Rule, x: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Array:
    """The weighted mean of -ln p(y|x).

    Args:
      rule: the rule p.
      x: m inputs.
      y: (m,) labels in 0..K-1. Any other gives NaN.
      sample_weight: (m,), not negative. An example of weight zero does not count.

    Returns:
      A scalar, infinite if an example that counts is impossible.

    >>> from jaxrules import Table
    >>> round(float(log_loss(Table([[0.5, 0.5]]), [0, 0], [0, 1])), 4)
    0.6931
    """
    log_probs = rule.log_probs(x)
    chex.assert_shape(jnp.asarray(y), log_probs.shape[:-1])
    return arrays.average(-arrays.pick(log_probs, y), sample_weight)


@jax.jit
def quadratic_loss(
    rule: Rule, x: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> Array:
    """The weighted mean of 1 - 2 p(y|x) + sum_k p(k|x)^2, which lies in [0, 2].

    The arguments are those of `log_loss`. For two labels this is twice the usual Brier score.

    >>> from jaxrules import Table
    >>> float(quadratic_loss(Table([[1.0, 0.0]]), [0], [1]))
    2.0
    """
    return arrays.average(squared_errors(rule.probs(x), y), sample_weight)


@jax.jit
def zero_one_loss(
    rule: Rule, x: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> Array:
    """The weighted share of examples whose label is not the rule's most probable one.

    The arguments are those of `log_loss`. In a tie the rule predicts the first label.

    >>> from jaxrules import Table
    >>> float(zero_one_loss(Table([[0.4, 0.6]]), [0, 0, 0, 0], [1, 1, 1, 0]))
    0.25
    """
    return arrays.average(example_losses(rule.probs(x), y, "zero-one"), sample_weight)


@functools.partial(jax.jit, static_argnames="loss")
def example_losses(probs: Array, labels: ArrayLike, loss: str) -> Array:
    """Each example's loss, (m,), from its (m, K) probabilities. `loss` is in `ALL_LOSSES`."""
    chex.assert_shape(jnp.asarray(labels), probs.shape[:-1])
    if loss == "quadratic":
        return squared_errors(probs, labels)
    if loss == "log":
        return -arrays.log(arrays.pick(probs, labels))
    return 1 - arrays.pick(decide(probs), labels)


def squared_errors(probs: Array, labels: ArrayLike) -> Array:
    """Each example's quadratic loss, (m,), from its (m, K) probabilities."""
    labels = arrays.as_index(labels)
    chex.assert_shape(labels, probs.shape[:-1])
    num_labels = probs.shape[-1]
    errors = arrays.square(probs - jax.nn.one_hot(labels, num_labels, dtype=probs.dtype)).sum(-1)
    return jnp.where((labels >= 0) & (labels < num_labels), errors, jnp.nan)
