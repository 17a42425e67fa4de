"""Traceable array helpers. Zero times infinity is zero here, in values and in derivatives."""

from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike


def as_leaf(values: Any) -> Any:
    """Makes one leaf of a list or data frame. Arrays, numbers and None pass unchanged."""
    if values is None or type(values) is np.ndarray or isinstance(values, jax.Array | int | float):
        return values
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values)):
        return jnp.asarray(values)
    return (
        np.ma.filled(values.astype(float), np.nan)
        if np.ma.is_masked(values)
        else np.asarray(values)
    )


def fresh(tree: Any) -> Any:
    """The tree with a new view of each NumPy array, for a float64 call on users' own arrays.

    jax 0.10 would pass on the float32 copy that it made when a user's `jit` closed over one.
    """
    return jax.tree.map(lambda leaf: leaf.view() if isinstance(leaf, np.ndarray) else leaf, tree)


def as_float(values: ArrayLike) -> Array:
    """A JAX array of at least single precision. Integers take the default float type."""
    values = jnp.asarray(values)
    if not jnp.issubdtype(values.dtype, jnp.floating):
        return values.astype(float)
    return values.astype(jnp.float32 if values.dtype.itemsize < 4 else values.dtype)


def as_index(values: ArrayLike) -> Array:
    """Integer indices. A fraction or NaN becomes -1, which no lookup here accepts."""
    values = jnp.asarray(values)
    if jnp.issubdtype(values.dtype, jnp.floating):
        values = jnp.where(values == jnp.round(values), values, -1)
    return values.astype(int)


def bucket(size: int, per_doubling: int = 2) -> int:
    """The length to pad an axis to, so that few shapes compile.

    >>> [bucket(size) for size in (1, 5, 100, 128, 129)]
    [1, 6, 128, 128, 192]
    """
    step = max((1 << (size - 1).bit_length()) // (2 * per_doubling), 1)
    return -(-size // step) * step


def pick(values: Array, labels: ArrayLike) -> Array:
    """The entries of `values` at `labels` along the last axis; NaN for a label out of range."""
    index = as_index(labels)
    index = index.reshape(index.shape + (1,) * (values.ndim - index.ndim))
    return jnp.take_along_axis(values, index, -1, mode="fill", wrap_negative_indices=False)[..., 0]


def times(weights: Array, values: Array) -> Array:
    """`weights * values` for weights >= 0, where a zero weight silences infinity and NaN."""
    finite = jnp.isfinite(values)
    product = weights * jnp.where(finite, values, 0)
    return product + jnp.where(finite | (weights == 0), 0, values)


def log(probs: Array) -> Array:
    """The logarithm, minus infinity at zero, where its derivative is zero in place of NaN."""
    positive = probs > 0
    edge = jnp.log(jax.lax.stop_gradient(probs))
    return jnp.where(positive, jnp.log(jnp.where(positive, probs, 1)), edge)


def square(values: Array) -> Array:
    """The square, whose derivative at NaN is zero, so that a zero weight can silence it."""
    finite = jnp.isfinite(values)
    return jnp.where(finite, jnp.where(finite, values, 0) ** 2, jax.lax.stop_gradient(values) ** 2)


def shares(weights: ArrayLike | None, like: Array) -> Array:
    """Weights scaled to sum to 1, in the shape and dtype of `like`. A negative one gives NaN."""
    if weights is None:
        return jnp.full(like.shape, 1 / max(like.size, 1), like.dtype)
    weights = jnp.asarray(weights).astype(like.dtype)
    chex.assert_shape(weights, like.shape)
    return weights / jnp.where(weights < 0, jnp.nan, weights).sum()


def average(values: Array, weights: ArrayLike | None) -> Array:
    """The weighted mean. Entries of weight zero do not count, whatever they hold."""
    if weights is None:
        return values.mean()
    return times(shares(weights, values), values).sum()
