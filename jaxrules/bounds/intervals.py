"""Confidence bounds: the tail bounds, inverted.

All but Markov's are for the true mean of m i.i.d. values in [0, 1], from their average `mean`. The
quantity must be fixed before the sample is seen: a fit's loss on its own training data is not.
"""

from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.bounds import exact
from jaxrules.bounds.arguments import non_negative, plain, read
from jaxrules.bounds.finite import deviation
from jaxrules.bounds.information import coin_divergence


def markov_upper(mean: ArrayLike, delta: ArrayLike) -> Any:
    """mean / delta, which any X >= 0 of that mean exceeds with chance at most delta. One tail.

    Args:
      mean: the true mean, not negative.
      delta: the chance that the bound may be wrong, in (0, 1).

    Returns:
      The bound: a float, or an array if an argument is one.

    >>> markov_upper(1.0, 0.25)
    4.0
    """
    mean, delta = read({"mean": non_negative}, mean=mean, delta=delta)
    return plain(mean / delta)


def hoeffding_upper(mean: ArrayLike, m: ArrayLike, delta: ArrayLike) -> Any:
    """mean + sqrt(ln(1/delta) / (2m)), capped at 1. One tail.

    The true mean of the m i.i.d. values in [0, 1] is at most this, with probability 1 - delta.

    Args:
      mean: the observed average, in [0, 1].
      m: the number of values.
      delta: the chance that the bound may be wrong, in (0, 1).

    Returns:
      The upper bound: a float, or an array if an argument is one.

    >>> round(hoeffding_upper(0.1, 100, 0.05), 6)
    0.222387
    """
    mean, m, delta = read(mean=mean, m=m, delta=delta)
    return plain(np.minimum(mean + deviation(m, -np.log(delta)), 1))


def hoeffding_lower(mean: ArrayLike, m: ArrayLike, delta: ArrayLike) -> Any:
    """mean - sqrt(ln(1/delta) / (2m)), and at least 0: `hoeffding_upper` for the other one tail.

    Args:
      mean, m, delta: as in `hoeffding_upper`.

    Returns:
      The lower bound: a float, or an array if an argument is one.

    >>> round(hoeffding_lower(0.9, 100, 0.05), 6)
    0.777613
    """
    mean, m, delta = read(mean=mean, m=m, delta=delta)
    return plain(np.maximum(mean - deviation(m, -np.log(delta)), 0))


def chernoff_upper(mean: ArrayLike, m: ArrayLike, delta: ArrayLike) -> Any:
    """The kl inverse: the largest p with RE(mean || p) <= ln(1/delta) / m. One tail.

    The true mean of the m i.i.d. values in [0, 1] is at most this, with probability 1 - delta.
    It is never above `hoeffding_upper`, and far below it for a mean near 0.

    Args:
      mean, m, delta: as in `hoeffding_upper`.

    Returns:
      The upper bound: a float, or an array if an argument is one.

    >>> chernoff_upper([0.0, 0.1], 100, 0.05).round(6).tolist()
    [0.029513, 0.188829]
    """
    mean, m, delta = read(mean=mean, m=m, delta=delta)
    budget = -np.log(delta) / m
    return exact.least(
        lambda p: (p == 1) | ((p > mean) & (coin_divergence(mean, p) >= budget)), mean.shape
    )


def chernoff_lower(mean: ArrayLike, m: ArrayLike, delta: ArrayLike) -> Any:
    """The least p with RE(mean || p) <= ln(1/delta) / m: `chernoff_upper` for the other one tail.

    Args:
      mean, m, delta: as in `hoeffding_upper`.

    Returns:
      The lower bound: a float, or an array if an argument is one.

    >>> round(chernoff_lower(0.9, 100, 0.05), 6)
    0.811171
    """
    mean, m, delta = read(mean=mean, m=m, delta=delta)
    budget = -np.log(delta) / m
    inside = exact.least(lambda p: (p >= mean) | (coin_divergence(mean, p) < budget), mean.shape)
    return plain(np.nextafter(inside, 0))


def bernstein_upper(mean: ArrayLike, variance: ArrayLike, m: ArrayLike, delta: ArrayLike) -> Any:
    """The empirical Bernstein bound of Maurer and Pontil (2009), capped at 1. One tail.

    The true mean of m i.i.d. values in [0, 1], whose unbiased sample variance is `variance`, is
    with probability 1 - delta at most

        mean + sqrt(2 variance ln(2/delta) / m) + 7 ln(2/delta) / (3 (m - 1)).

    Args:
      mean: the observed average, in [0, 1].
      variance: the unbiased sample variance.
      m: the number of values.
      delta: the chance that the bound may be wrong, in (0, 1).

    Returns:
      The upper bound: a float, or an array if an argument is one.

    >>> round(bernstein_upper(0.5, 0.001, 10_000, 0.05), 4)
    0.5017
    """
    mean, variance, m, delta = read(mean=mean, variance=variance, m=m, delta=delta)
    confidence = np.log(2) - np.log(delta)
    with np.errstate(divide="ignore"):  # One value says nothing of the variance.
        margin = np.sqrt(2 * variance * confidence / m) + 7 * confidence / (3 * (m - 1))
    return plain(np.minimum(mean + margin, 1))


def binomial_upper(events: ArrayLike, m: ArrayLike, delta: ArrayLike) -> Any:
    """The exact binomial bound on a coin's chance of heads: `clopper_pearson` for one tail.

    Args:
      events: the number of heads.
      m: the number of flips.
      delta: the chance that the bound may be wrong, in (0, 1).

    Returns:
      The bound: a float, or an array if an argument is one.

    >>> round(binomial_upper(10, 100, 0.05), 4)
    0.1637
    """
    events, m, delta = read(events=events, m=m, delta=delta)
    checks.require("events", events, events <= m, "must be at most m")
    # The inverse is NaN with no tails, and where it fails at an extreme delta.
    return plain(np.fmin(scipy.special.betainccinv(events + 1, m - events, delta), 1))


def clopper_pearson(events: ArrayLike, m: ArrayLike, delta: ArrayLike) -> tuple[Any, Any]:
    """The exact binomial interval, (lower, upper), for a coin with `events` heads in m flips.

    It holds the coin's true bias with probability at least 1 - delta. Two tails, of delta/2 each.

    Args:
      events, m, delta: as in `binomial_upper`.

    Returns:
      The two ends: floats, or arrays if an argument is one.

    >>> [round(end, 4) for end in clopper_pearson(10, 100, 0.05)]
    [0.049, 0.1762]
    """
    events, m, delta = read(events=events, m=m, delta=delta)
    upper = binomial_upper(events, m, delta / 2)
    return plain(np.fmax(scipy.special.betaincinv(events, m - events + 1, delta / 2), 0)), upper
