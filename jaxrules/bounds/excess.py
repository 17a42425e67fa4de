"""From a mixture's regret on a sample to its true excess loss. docs/theory.md has the proof.

The regret is the summed loss of weights that were chosen without these examples, less the least
summed loss of any mixture on them. For any rate fixed in advance, with probability 1 - delta,

    sum of gain * true excess  <=  rate * regret + ln(1/delta)      at every sample size.
"""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np


class _Curvature(NamedTuple):
    """exp(-concavity * loss) is concave in the prediction. `skew` says if the range matters."""

    concavity: float
    skew: float


_CURVATURES = {"log": _Curvature(1.0, 1.0), "quadratic": _Curvature(0.25, 0.0)}
_RATES = 2 ** -np.arange(0.25, 16, 0.25)  # As shares of the concavity.
_SPARE = 0.1  # The share of delta for the rates that suit an unexpected regret.


def gain(loss: str, rate: Any, loss_range: Any, xp: ModuleType = np) -> Any:
    """For weights that lose at most `loss_range` more than any others, on any example."""
    concavity, skew = _CURVATURES[loss]
    reach = xp.maximum(skew * loss_range, 1e-3)  # A larger one is valid, and avoids 0 / 0.
    part, whole = (xp.expm1(-x) + x for x in (rate / concavity * reach, reach))
    return rate - concavity * part / whole


def best_rate(loss: str, loss_range: float, delta: float, regret: float) -> float:
    """The rate that gives the least bound, should the regret turn out to be this."""
    rates = _CURVATURES[loss].concavity * _RATES
    return float(rates[_summed_excess(loss, rates, loss_range, delta, regret).argmin()])


def upper(loss: str, regret: float, m: int, delta: float, loss_range: float, rules: int) -> float:
    """The bound on the true excess of fixed weights, by a union over the rates.

    Most of delta goes to the best rate for a regret of `rules`, which is usual for a good fit.
    """
    rates = _CURVATURES[loss].concavity * _RATES
    favoured = rates == best_rate(loss, loss_range, delta, rules)
    deltas = delta * np.where(favoured, 1 - _SPARE, _SPARE / (len(rates) - 1))
    return min(float(_summed_excess(loss, rates, loss_range, deltas, regret).min()) / m, loss_range)


def _summed_excess(
    loss: str, rates: np.ndarray, loss_range: float, delta: Any, regret: float
) -> np.ndarray:
    return (rates * regret - np.log(delta)) / gain(loss, rates, loss_range)
