"""Exact ceilings and inverses of formulas.

Float64 cannot tell which whole number comes next above a value near 10^15, or above one that is
nearly whole. So a formula takes its functions from an `Arithmetic`: it runs once on whole arrays of
floats, and again in long decimals at the entries that remain in doubt.
"""

import decimal
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from jaxrules.bounds.arguments import plain

_DOUBT = 1e-13  # Above the relative error of every formula here in float64.
_DIGITS = 60


class Arithmetic(NamedTuple):
    """The functions that a formula may call. Its own constants must be integers."""

    log: Callable[[Any], Any]
    log1p: Callable[[Any], Any]
    ceil: Callable[[Any], Any]
    log_factorial: Callable[[int], Any]


Formula = Callable[..., Any]  # Of an `Arithmetic`, and then the numbers.


def ceiling(formula: Formula, *arguments: np.ndarray) -> Any:
    """The least positive integer that is at least the formula: exact below 2^53, never too low.

    The arguments have one shape, and count as the decimals that they print as.

    Returns:
      An int, or an array: int64, or float64 if an entry is beyond that type.
    """
    with np.errstate(all="ignore"):
        estimate = formula(FLOATS, *arguments)
        low, high = np.ceil(estimate * (1 - _DOUBT)), np.array(np.ceil(estimate * (1 + _DOUBT)))
    if not np.isfinite(high).all():
        raise ValueError("epsilon or shift is so small that the result overflows float64.")
    with decimal.localcontext(decimal.Context(prec=_DIGITS)):
        for index in np.flatnonzero((low < high) & (low < 2**53)):
            decimals = (Decimal(repr(values.item(index))) for values in arguments)
            whole = math.ceil(formula(DECIMALS, *decimals))
            high.flat[index] = whole if whole <= 2**53 else high.flat[index]
    return _as_integers(np.maximum(high, 1))


def _as_integers(whole: np.ndarray) -> Any:
    if whole.ndim == 0:
        return int(whole)
    return whole.astype(np.int64) if (whole < 2.0**63).all() else whole


def at_most(estimate: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """Whether the formula whose float64 value is `estimate` is surely at most `limit`."""
    return estimate * (1 + _DOUBT) <= limit


def least(holds: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]) -> Any:
    """The least float in (0, 1] at which a monotone test holds; infinity if it fails at 1."""
    # Positive floats are ordered as their bits are, so bisecting those takes 62 steps at any scale.
    low, high = np.zeros(shape, np.int64), np.ones(shape).view(np.int64)
    with np.errstate(all="ignore"):
        possible = holds(np.ones(shape))
        while (high - low > 1).any():
            middle = np.asarray(high - (high - low) // 2)
            passes = holds(middle.view(np.float64))
            low, high = np.where(passes, low, middle), np.where(passes, middle, high)
    return plain(np.where(possible, high.view(np.float64), np.inf))


def log_rising(xp: Arithmetic, n: Any, r: int) -> Any:
    """ln((n + r)! / n!) for n of at least 16, by Stirling's series, with no cancellation."""

    def correction(x: Any) -> Any:
        inverse, total = 1 / x, 0
        for divisor in 1188, -1680, 1260, -360, 12:  # Horner's rule.
            total = total * inverse * inverse + inverse / divisor
        return total

    leading = (2 * n + 1) * xp.log1p(r / n) / 2 + r * (xp.log(n + r) - 1)
    return leading + correction(n + r) - correction(n)


def _decimal_log_factorial(n: int) -> Decimal:
    head = min(n, 100)
    return Decimal(math.factorial(head)).ln() + log_rising(DECIMALS, Decimal(100), n - head)


FLOATS = Arithmetic(
    log=lambda x: np.log(np.asarray(x, float)),
    log1p=np.log1p,
    # The factor keeps a whole number whole when decimal inputs round it up by a last digit.
    ceil=lambda x: np.ceil(x * (1 - 1e-15)),
    log_factorial=lambda n: math.lgamma(n + 1),
)
DECIMALS = Arithmetic(
    log=lambda x: Decimal(x).ln(),
    log1p=lambda x: (1 + x).ln(),
    ceil=lambda x: Decimal(math.ceil(x)),
    log_factorial=_decimal_log_factorial,
)
