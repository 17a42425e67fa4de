"""Exact multinomial draws, at a cost that does not grow with the number of examples.

Under `vmap`, `jax.random.multinomial` makes every lane wait for the unluckiest at each outcome.
Here each lane moves on as soon as its own draw is accepted.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

_Pair = tuple[Array, Array]
_LONGEST_CHAIN = 256
_SMALL = np.arange(1, 33)
_STIRLING_ERRORS = (
    np.vectorize(math.lgamma)(_SMALL)
    - (_SMALL - 0.5) * np.log(_SMALL)
    + _SMALL
    - np.log(2 * np.pi) / 2
)


def draw_counts(key: Array, size: ArrayLike, weights: Array) -> Array:
    """How often each of n outcomes occurs in `size` draws, as (n,) floats of the default type.

    `weights` need not sum to 1. The counts are exact while `size` is: up to 2^53 in float64.
    A negative or NaN input gives NaN.

    >>> int(draw_counts(jax.random.key(0), 1000, jnp.array([0.2, 0.0, 0.8])).sum())
    1000
    """
    size, weights = jnp.floor(jnp.asarray(size, float)), weights.astype(float)
    valid = (weights >= 0).all() & (weights.sum() > 0) & jnp.isfinite(size * weights.sum())
    valid &= size >= 0
    total, shares = jnp.where(valid, size, 0), jnp.where(valid, weights, 0)
    if len(weights) <= _LONGEST_CHAIN:
        counts = _deal(key, total[None], shares[:, None])
    else:
        # Split the sample among about sqrt(n) groups, then within all the groups at once.
        width = math.isqrt(len(weights))
        groups = jnp.pad(shares, (0, -len(weights) % width)).reshape(-1, width)
        among, within = jax.random.split(key)
        counts = _deal(within, _deal(among, total[None], groups.sum(0)[:, None])[:, 0], groups)
    return jnp.where(valid, counts.ravel()[: len(weights)], jnp.nan)


def _deal(key: Array, totals: Array, weights: Array) -> Array:
    """Deals each total out down its column of `weights`, by a chain of binomial draws."""
    length, width = weights.shape
    remaining = jax.lax.cumsum(weights, reverse=True)
    chances = jnp.minimum(weights / jnp.where(remaining == 0, 1, remaining), 1)
    columns = jnp.arange(width, dtype=jnp.uint32)
    turns = jnp.arange(length // 4 + 4, dtype=jnp.uint32)

    def attempt(chain: _Pair, uniforms: Array) -> tuple[_Pair, _Pair]:
        row, left = chain
        chance = chances.at[row, columns].get(mode="clip")
        taken = _try_binomial(uniforms, left, chance)
        accepted = taken >= 0
        chain = row + accepted.astype(row.dtype), jnp.where(accepted, left - taken, left)
        return chain, (jnp.where(accepted, row, length), taken)

    def play_round(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        row, left, counts, key = carry
        key, used = jax.random.split(key)
        uniforms = jax.random.uniform(used, (len(turns), 2, width), float)
        chain, draws = jax.lax.scan(attempt, (row, left), uniforms)
        rows, taken = draws
        return *chain, counts.at[rows, columns[None]].set(taken, mode="drop"), key

    start: tuple[Array, ...] = jnp.zeros(width, jnp.int32), totals, jnp.zeros_like(weights), key
    return jax.lax.while_loop(lambda c: ((c[0] < length) & (c[1] > 0)).any(), play_round, start)[2]


def _try_binomial(uniforms: Array, n: Array, chance: Array) -> Array:
    """One attempt of Stadlober's ratio-of-uniforms method: a draw, or -1 if it is rejected."""
    p = jnp.minimum(chance, 1 - chance)
    u, v = 1 - uniforms[0], 2 * uniforms[1] - 1
    k = jnp.floor(n * p + 0.5 + _half_width(n, p) * v / u)
    accepted = (k >= 0) & (k <= n) & (2 * jnp.log(u) <= _log_mass_over_mode(k, n, p))
    certain = n * p == 0
    k = jnp.where(certain, 0, k)
    return jnp.where(accepted | certain, jnp.where(chance > 0.5, n - k, k), -1)


def _half_width(n: Array, p: Array) -> Array:
    """At least |x - np - 1/2| sqrt(P(floor x) / P(mode)), for every x."""
    return jnp.sqrt((n * p * (1 - p) + 0.5) * (2 / math.e)) + (1.5 - math.sqrt(3 / math.e))


def _log_mass_over_mode(k: Array, n: Array, p: Array) -> Array:
    """Stirling's formula, arranged so that no large terms cancel."""
    hits = jnp.floor((n + 1) * p) + 1  # One more than the mode's successes, and its failures.
    misses, step = n + 2 - hits, k + 1 - hits
    errors = _stirling_error(hits) + _stirling_error(misses)
    errors -= _stirling_error(k + 1) + _stirling_error(n - k + 1)
    tilt = jnp.log(p * misses / ((1 - p) * hits))
    up, down = jnp.log1p(step / hits), jnp.log1p(-step / misses)
    return step * tilt - (k + 0.5) * up - (n - k + 0.5) * down + errors


def _stirling_error(z: Array) -> Array:
    """ln Gamma(z) less Stirling's formula, for whole z >= 1."""
    series = (1 / 12 - (1 / 360 - 1 / 1260 / z**2) / z**2) / z
    table = jnp.asarray(_STIRLING_ERRORS, z.dtype)
    small = table.at[jnp.minimum(z, len(table)).astype(jnp.int32) - 1].get(mode="clip")
    return jnp.where(z <= len(table), small, series)
