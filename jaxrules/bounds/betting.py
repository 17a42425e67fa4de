"""Confidence bounds from testing by betting. docs/theory.md has the proofs.

Against a candidate mean p, a bet t in [0, 1) turns a wealth of 1 into the product of
(1 - t z) / (1 - t p) over the values z. A wealth of 1/delta rules p out.
"""

import math

import numpy as np
import scipy
from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.bounds.arguments import read

_BINS = 4096
_LARGEST_BET = 1 - 1e-12
# The bets of the confidence sequence, under a Cauchy prior on their logits.
_LOGITS = np.arange(-14, 8, 0.5)
_BETS = 1 / (1 + np.exp(-_LOGITS))
_PRIOR = 1 / (1 + ((_LOGITS + 1) / 3) ** 2)
_LOG_PRIOR = np.log(_PRIOR / _PRIOR.sum())


def betting_upper(values: ArrayLike, delta: float, *, anytime: bool = False) -> float:
    """An upper confidence bound on the mean of i.i.d. values in [0, 1]. One tail.

    It is the largest mean of any distribution Q on [0, 1] with KL(sample || Q) <= ln(1/delta) / m,
    known as the KL-inf bound. It adapts to the variance, is never above `chernoff_upper`, and does
    not depend on the order of the values.

    Args:
      values: (m,), in [0, 1].
      delta: the chance that the bound may be wrong, in (0, 1).
      anytime: give a confidence sequence: a wider bound, which holds at every m at once.

    Returns:
      The bound.

    >>> round(betting_upper([0.09, 0.11] * 50, 0.05), 4)
    0.1266
    """
    (values,) = read(values=values)
    if values.ndim != 1 or values.size == 0:
        raise ValueError(f"values must be a list of at least one number; got shape {values.shape}.")
    level = -math.log(checks.number("delta", *read(delta=delta)))
    return (_mixed_bets if anytime else _best_bet)(*_histogram(np.sort(values)), level)


def _best_bet(points: np.ndarray, counts: np.ndarray, level: float) -> float:
    """The least mean that some bet rules out. An inexact search only widens the bound."""
    shares, budget = counts / counts.sum(), level / counts.sum()

    def slope(bet: float) -> float:
        odds = bet * points / (1 - bet * points)
        return shares @ np.log1p(-bet * points) + np.log1p(shares @ odds) - budget

    bet = _LARGEST_BET
    if slope(bet) > 0:
        bet = scipy.optimize.brentq(slope, 0, bet, xtol=1e-15)
    return min(-math.expm1(shares @ np.log1p(-bet * points) - budget) / bet, 1.0)


def _mixed_bets(points: np.ndarray, counts: np.ndarray, level: float) -> float:
    """The least mean that the average wealth of all the bets rules out."""
    stakes, size = _LOG_PRIOR + np.log1p(-np.outer(_BETS, points)) @ counts, counts.sum()

    def surplus(mean: float) -> float:
        return np.logaddexp.reduce(stakes - size * np.log1p(-_BETS * mean)) - level

    return scipy.optimize.brentq(surplus, 0, 1, xtol=1e-15) if surplus(1) > 0 else 1.0


def _histogram(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points and counts that stand in for sorted values, at a cost that no longer grows with m.

    Each bin's values are spread to its least and greatest, keeping their mean. The logarithm is
    concave, so that lowers every bet's wealth.
    """
    starts = np.unique(ordered.searchsorted(np.linspace(ordered[0], ordered[-1], _BINS)))
    sizes = np.diff(starts, append=len(ordered))
    least, greatest = ordered[starts], ordered[starts + sizes - 1]
    above = np.add.reduceat(ordered, starts) - sizes * least
    at_greatest = (above / np.where(greatest > least, greatest - least, np.inf)).clip(0, sizes)
    return np.r_[least, greatest], np.r_[sizes - at_greatest, at_greatest]
