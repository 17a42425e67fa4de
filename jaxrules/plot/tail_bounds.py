"""Concentration inequalities beside the truth."""

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from jaxrules import bounds, checks
from jaxrules.plot import style

_SMALLEST_CHANCE = 1e-12
_MOST_POINTS = 200


def tails(mean: float, m: int, *, ax: Axes | None = None) -> Axes:
    """Markov's, Hoeffding's and Chernoff's bounds on a coin's upper tail, and the exact tail.

    The thresholds run from the mean until the exact chance falls below 1e-12.

    Args:
      mean: the chance of heads, in (0, 1).
      m: the number of tosses.
      ax: where to draw.

    Returns:
      The axes.

    >>> tails(0.1, 100).get_title()
    '100 tosses of a coin with P(heads) = 0.1'
    """
    mean = float(checks.fractions("mean", checks.number("mean", mean), allow_one=False))
    m = checks.count("m", m)
    heads = stats.binom(m, mean)
    most = min(heads.isf(_SMALLEST_CHANCE) + 1, m)
    counts = np.unique(np.linspace(np.floor(m * mean), most, _MOST_POINTS).round())
    thresholds = counts / m
    chances = {
        "Markov": bounds.markov_tail(mean, thresholds),
        "Hoeffding": bounds.hoeffding_tail(np.maximum(thresholds - mean, 0), m),
        "Chernoff": bounds.chernoff_upper_tail(mean, thresholds, m),
        "exact": heads.sf(counts - 1),
    }

    ax = style.axes(ax)
    for name, chance in chances.items():
        spacing = max(len(counts) // 8, 1)
        ax.plot(thresholds, chance, label=name, markevery=spacing, **style.next_series(ax))
    ax.set_yscale("log")
    space = "\n" if style.is_narrow(ax) else " "
    ax.set_title(f"{m:,} tosses of a coin{space}with P(heads) = {mean:g}", fontsize="medium")
    return style.finish(ax, "threshold q", "P(share of heads ≥ q)")
