"""Empirical sample complexity: where a quantile of the excess falls to epsilon.

At most f of n trials fail exactly where the (n - f)-th smallest excess is at most epsilon. So the
estimate and both of its limits are crossings of order statistics.
"""

import bisect
import math
from collections.abc import Callable

import numpy as np

from jaxrules import bounds


def curve_epsilons(epsilons: np.ndarray) -> np.ndarray:
    """Where a sweep samples its theorem, to draw it beside a learning curve."""
    return np.geomspace(1, epsilons.min(), 5)


def too_few_seeds(seeds: int, delta: float, confidence: float | None) -> str:
    """A caution if so many trials cannot show a failure rate of delta, even if none fails."""
    confidence = confidence or 0.95
    needed = math.ceil(math.log((1 - confidence) / 2) / math.log1p(-delta))
    if seeds >= needed:
        return ""
    return (
        f"Too few seeds for delta {delta:g}: an upper limit at {100 * confidence:g}% confidence "
        f"takes {needed:,}, and there are {seeds:,}."
    )


def failure_rate(seeds: int, confidence: float | None, upper: bool) -> Callable[[int], float]:
    """From a number of failures to their rate, or to one of its exact limits."""
    if confidence is None:
        return lambda failures: failures / seeds
    return lambda failures: bounds.clopper_pearson(failures, seeds, 1 - confidence)[upper]


def quantiles(excess: np.ndarray, deltas: np.ndarray, rate: Callable[[int], float]) -> np.ndarray:
    """The least epsilon at which `rate` is at most delta. `excess` is (..., delta, size, seed)."""
    seeds = excess.shape[-1]
    ends = np.full((*excess.shape[:-1], 1), np.inf)
    ordered = np.concatenate([-ends, np.sort(excess), ends], -1)
    allowed = (bisect.bisect(range(seeds + 1), delta, key=rate) - 1 for delta in deltas)
    return np.stack([ordered[..., i, :, seeds - most] for i, most in enumerate(allowed)], -2)


def bracket(
    sizes: np.ndarray, quantiles: np.ndarray, epsilons: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where (..., epsilon, delta, size) quantiles last fall to epsilon.

    Returns:
      The largest size that fails, or 0; the next size, or infinity; and the whole number between
      them at which a power law through both reaches epsilon, or NaN if there is no such law.
    """
    order = sizes.argsort()
    sizes = np.r_[0, sizes[order], np.inf]
    edges = [(0, 0)] * (quantiles.ndim - 1) + [(1, 1)]
    ratios = np.pad(quantiles[..., order] / epsilons[:, None, None], edges, constant_values=np.nan)
    last = np.where(ratios > 1, np.arange(len(sizes)), 0).max(-1)
    above, below = (np.take_along_axis(ratios, i[..., None], -1)[..., 0] for i in (last, last + 1))
    low, high = sizes[last], sizes[last + 1]
    with np.errstate(all="ignore"):
        crossing = low * (high / low) ** (np.log(above) / np.log(above / below))
    crossing = np.clip(np.ceil(crossing * (1 - 1e-12)), low + 1, high)
    return low, high, np.where((above < np.inf) & (below > 0), crossing, np.nan)
