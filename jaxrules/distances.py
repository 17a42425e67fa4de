"""Distances from a target rule c to a rule h, and the error of h, averaged over inputs.

Each is jitted and differentiable.
"""

from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, platforms
from jaxrules.rules import Rule
from jaxrules.rules.bayes import decide


@jax.jit
@platforms.on_any_mesh
def kl_divergence(target: Rule, rule: Rule, x: Any, weights: ArrayLike | None = None) -> Array:
    """The mean of sum_y c ln(c / h): the expected log loss of h less that of c.

    Args:
      target: the true rule c.
      rule: the rule h.
      x: m inputs.
      weights: (m,), the inputs' probabilities, which need not sum to 1. By default they are equal.

    Returns:
      A scalar, infinite if h rules out a label that c allows.

    >>> from jaxrules import Table
    >>> round(float(kl_divergence(Table([[1.0, 0.0]]), Table([[0.5, 0.5]]), [0])), 4)
    0.6931
    """
    c, _ = _both_probs(target, rule, x)
    return arrays.average(arrays.times(c, target.log_probs(x) - rule.log_probs(x)).sum(-1), weights)


@jax.jit
@platforms.on_any_mesh
def quadratic_distance(target: Rule, rule: Rule, x: Any, weights: ArrayLike | None = None) -> Array:
    """The mean of sum_y (c - h)^2: the expected quadratic loss of h less that of c.

    Args:
      target, rule, x, weights: as in `kl_divergence`.

    Returns:
      A scalar in [0, 2].

    >>> from jaxrules import Table
    >>> round(float(quadratic_distance(Table([[1.0, 0.0]]), Table([[0.25, 0.75]]), [0])), 4)
    1.125
    """
    c, h = _both_probs(target, rule, x)
    return arrays.average(arrays.square(c - h).sum(-1), weights)


@jax.jit
@platforms.on_any_mesh
def hellinger_distance(target: Rule, rule: Rule, x: Any, weights: ArrayLike | None = None) -> Array:
    """The mean of sum_y (sqrt c - sqrt h)^2. No root is taken of the result.

    Args:
      target, rule, x, weights: as in `kl_divergence`.

    Returns:
      A scalar in [0, 2].

    >>> from jaxrules import Table
    >>> round(float(hellinger_distance(Table([[1.0, 0.0]]), Table([[0.25, 0.75]]), [0])), 4)
    1.0
    """
    c, h = _both_probs(target, rule, x)
    # The root is infinitely steep at zero. The smallest float leaves it steep, but finite.
    inside, tiny = c + h > 0, jnp.finfo(h.dtype).tiny
    roots = jnp.sqrt(jnp.where(inside, c + tiny, 1)) - jnp.sqrt(jnp.where(inside, h + tiny, 1))
    return arrays.average(jnp.where(inside, roots**2, c + h).sum(-1), weights)


@jax.jit
@platforms.on_any_mesh
def variation_distance(target: Rule, rule: Rule, x: Any, weights: ArrayLike | None = None) -> Array:
    """The mean of sum_y |c - h|: twice the total variation.

    Args:
      target, rule, x, weights: as in `kl_divergence`.

    Returns:
      A scalar in [0, 2].

    >>> from jaxrules import Table
    >>> round(float(variation_distance(Table([[1.0, 0.0]]), Table([[0.25, 0.75]]), [0])), 4)
    1.5
    """
    c, h = _both_probs(target, rule, x)
    return arrays.average(jnp.abs(c - h).sum(-1), weights)


@jax.jit
@platforms.on_any_mesh
def zero_one_error(target: Rule, rule: Rule, x: Any, weights: ArrayLike | None = None) -> Array:
    """The chance that h's most probable label is not the one that c draws: its expected 0-1 loss.

    Args:
      target, rule, x, weights: as in `kl_divergence`.

    Returns:
      A scalar in [0, 1].

    >>> from jaxrules import Table
    >>> float(zero_one_error(Table([[0.75, 0.25]]), Table([[0.4, 0.6]]), [0]))
    0.75
    """
    c, h = _both_probs(target, rule, x)
    return arrays.average(arrays.times(c, 1 - decide(h)).sum(-1), weights)


def bayes_error(target: Rule, x: Any, weights: ArrayLike | None = None) -> Array:
    """The least `zero_one_error` of any rule, which `BayesRule(target)` attains.

    Args:
      target, x, weights: as in `kl_divergence`.

    Returns:
      A scalar, at most 1 - 1/K.

    >>> from jaxrules import Table
    >>> float(bayes_error(Table([[0.75, 0.25]]), [0]))
    0.25
    """
    return zero_one_error(target, target, x, weights)


def _both_probs(target: Rule, rule: Rule, x: Any) -> tuple[Array, Array]:
    c, h = target.probs(x), rule.probs(x)
    chex.assert_equal_shape([c, h])
    return c, h
