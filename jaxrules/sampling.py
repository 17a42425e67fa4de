"""Exact multinomial draws, at a cost that does not grow with the number of examples.

`jax.random.multinomial` takes one step for each outcome, and cancels digits in large samples.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from scipy.special import gammaln

_LEAST_MEAN_FOR_REJECTION = 10
_SMALL = np.arange(1, 33)
_STIRLING_ERRORS = (
    gammaln(_SMALL) - (_SMALL - 0.5) * np.log(_SMALL) + _SMALL - np.log(2 * np.pi) / 2
)


def draw_counts(key: Array, size: ArrayLike, weights: Array) -> Array:
    """How often each of n outcomes occurs in `size` draws, as (n,) floats of the default type.

    `weights` need not sum to 1. The counts are exact while `size` is: up to 2^53 in float64.

    >>> int(draw_counts(jax.random.key(0), 1000, jnp.array([0.2, 0.0, 0.8])).sum())
    1000
    """
    # Split the sample among about sqrt(n) groups, then within all the groups at once.
    width = math.isqrt(len(weights) - 1) + 1
    groups = jnp.pad(weights.astype(float), (0, -len(weights) % width)).reshape(width, -1)
    among, within = jax.random.split(key)
    totals = _split(among, jnp.asarray(size).astype(float), groups.sum(0))
    return _split(within, totals, groups).ravel()[: len(weights)]


def _split(key: Array, totals: Array, weights: Array) -> Array:
    """Deals `totals` out along the first axis of `weights`."""

    def deal(left: Array, turn: tuple[Array, Array]) -> tuple[Array, Array]:
        taken = _binomial(turn[0], left, turn[1])
        return left - taken, taken

    remaining = jax.lax.cumsum(weights, reverse=True)
    chances = jnp.minimum(weights / jnp.where(remaining == 0, 1, remaining), 1)
    return jax.lax.scan(deal, totals, (jax.random.split(key, len(weights)), chances))[1]


def _binomial(key: Array, n: Array, chance: Array) -> Array:
    p = jnp.minimum(chance, 1 - chance)
    valid = jnp.isfinite(n * p) & (n >= 0) & (p >= 0)
    large = valid & (n * p >= _LEAST_MEAN_FOR_REJECTION)
    draws, spare = _reject(key, n, p, pending=large)
    draws = jnp.where(large, draws, _invert(spare, jnp.where(large | ~valid, 0, n), p))
    return jnp.where(valid, jnp.where(chance > 0.5, n - draws, draws), jnp.nan)


def _invert(uniform: Array, n: Array, p: Array) -> Array:
    """Walks up the distribution function, which is quick for a small mean."""

    def below(carry: tuple[Array, Array, Array]) -> Array:
        k, mass, left = carry
        return (left > mass) & (k < n) & (mass > 0)

    def climb(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        k, mass, left = carry
        mass_above = jnp.where(below(carry), mass * (n - k) / (k + 1) * odds, 0)
        return jnp.where(below(carry), k + 1, k), mass_above, left - mass

    odds = p / (1 - p)
    start = jnp.zeros_like(n), jnp.exp(n * jnp.log1p(-p)), uniform
    return jax.lax.while_loop(lambda carry: below(carry).any(), climb, start)[0]


def _reject(key: Array, n: Array, p: Array, pending: Array) -> tuple[Array, Array]:
    """Hörmann's transformed rejection (BTRS) where `pending`, and a uniform draw elsewhere."""
    deviation = jnp.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * p
    height = (2.83 + 5.1 / b) * deviation
    # One more than the mode's successes, and than its failures: the arguments of its gammas.
    hits = jnp.floor((n + 1) * p) + 1
    misses = n + 2 - hits
    tilt = jnp.log1p((p * (n + 2) - hits) / ((1 - p) * hits))
    mode_errors = _stirling_error(hits) + _stirling_error(misses)

    def log_mass_over_mode(k: Array) -> Array:
        step = k + 1 - hits
        errors = mode_errors - _stirling_error(k + 1) - _stirling_error(n - k + 1)
        up, down = jnp.log1p(step / hits), jnp.log1p(-step / misses)
        return step * tilt - (k + 0.5) * up - (n - k + 0.5) * down + errors

    def attempt(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        number, pending, draws, spare = carry
        u, v = jax.random.uniform(jax.random.fold_in(key, number), (2, *n.shape), n.dtype)
        edge = 0.5 - jnp.abs(u - 0.5)
        k = jnp.floor((2 * a / edge + b) * (u - 0.5) + n * p + 0.5)
        under = jnp.log(v * height / (a / edge**2 + b)) <= log_mass_over_mode(k)
        accepted = (k >= 0) & (k <= n) & under
        spare = jnp.where(number == 0, u, spare)
        return number + 1, pending & ~accepted, jnp.where(pending, k, draws), spare

    start: tuple[Array, ...] = jnp.uint32(0), pending, jnp.zeros_like(n), jnp.zeros_like(n)
    _, _, draws, spare = jax.lax.while_loop(lambda c: c[1].any() | (c[0] == 0), attempt, start)
    return draws, spare


def _stirling_error(z: Array) -> Array:
    """ln Gamma(z) less Stirling's formula, for whole z >= 1."""
    series = (1 / 12 - (1 / 360 - 1 / 1260 / z**2) / z**2) / z
    table = jnp.asarray(_STIRLING_ERRORS, z.dtype)
    small = table.at[jnp.minimum(z, len(table)).astype(jnp.int32) - 1].get(mode="clip")
    return jnp.where(z <= len(table), small, series)
