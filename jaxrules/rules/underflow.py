"""Logarithms of probabilities that may be too small for their float type."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxrules import arrays


def log_probs(probs: Array, in_log_space: Callable[[], Array]) -> Array:
    """The logarithm of `probs`, but `in_log_space()` wherever underflow may have cost digits.

    Sums of probabilities are quicker than sums in log space, and keep the true derivative in a
    parameter that is zero. So log space runs only when some entry needs it.
    """
    small = (probs >= 0) & (probs < jnp.finfo(probs.dtype).tiny ** 0.5)
    logs = arrays.log(jnp.where(small, 1, probs))
    return jax.lax.cond(small.any(), lambda: jnp.where(small, in_log_space(), logs), lambda: logs)


def log_sum(terms: Array, whole: Array) -> tuple[Array, Array]:
    """ln sum exp(whole + terms) over the last axis but one, as a whole number and a remainder.

    Whole numbers add exactly, so a long chain of such sums loses no more digits than a product
    would. Terms of minus infinity have a derivative of zero.
    """
    top = jnp.round(jax.lax.stop_gradient(whole + terms).max(-2, keepdims=True))
    top = jnp.where(jnp.isfinite(top), top, 0)
    return top[..., 0, :], arrays.log(jnp.exp(terms + (whole - top)).sum(-2))


def log_mix(weights: Array, logs: Array) -> Array:
    """ln sum weights exp(logs) over the last axis but one, leaving out logs that are NaN.

    The derivative in a weight of zero is the true one, up to a cap that keeps it finite.
    """
    logs = jnp.where(jnp.isnan(logs), -jnp.inf, logs)
    top = jax.lax.stop_gradient(jnp.where(weights == 0, -jnp.inf, logs)).max(-2, keepdims=True)
    top = jnp.where(jnp.isfinite(top), top, 0)
    ratios = jnp.exp(jnp.minimum(logs - top, math.log(jnp.finfo(logs.dtype).max) * 0.75))
    return top[..., 0, :] + arrays.log((weights * ratios).sum(-2))
