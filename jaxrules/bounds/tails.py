"""Bounds on the chance of a large deviation. Each is for one tail of one fixed quantity."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxrules.bounds.arguments import non_negative, plain, read
from jaxrules.bounds.information import coin_divergence


def markov_tail(mean: ArrayLike, threshold: ArrayLike) -> Any:
    """Markov's inequality: P[X >= threshold] <= mean / threshold, for any X >= 0. One tail.

    Args:
      mean: that of X.
      threshold: any number.

    Returns:
      The bound on the chance: a float, or an array if an argument is one.

    >>> markov_tail(1.0, 4.0)
    0.25
    """
    mean, threshold = read({"mean": non_negative}, mean=mean, threshold=threshold)
    return plain(np.divide(mean, threshold, out=np.ones(mean.shape), where=threshold > mean))


def hoeffding_tail(epsilon: ArrayLike, m: ArrayLike, loss_range: ArrayLike = 1.0) -> Any:
    """Hoeffding's inequality: exp(-2 m (epsilon / loss_range)^2). One tail; double it for both.

    It bounds the chance that the average of m independent values in [0, loss_range] lies at least
    epsilon above their mean, and also the chance that it lies that far below.

    Args:
      epsilon: the deviation, not negative.
      m: the number of values.
      loss_range: the width of their range.

    Returns:
      The bound on the chance: a float, or an array if an argument is one.

    >>> round(hoeffding_tail(0.1, 100), 5)
    0.13534
    """
    epsilon, m, loss_range = read(
        {"epsilon": non_negative}, epsilon=epsilon, m=m, loss_range=loss_range
    )
    return plain(np.exp(-2 * m * (epsilon / loss_range) ** 2))


def chernoff_upper_tail(mean: ArrayLike, threshold: ArrayLike, m: ArrayLike) -> Any:
    """The Chernoff bound P[average >= threshold] <= exp(-m RE(threshold || mean)). One tail.

    The average is of m i.i.d. values in [0, 1] with the true mean `mean`. The bound is 1 for a
    threshold of at most `mean`, and 0 for one above 1. It is never above Hoeffding's.

    Args:
      mean: the true mean, in [0, 1].
      threshold: any number.
      m: the number of values.

    Returns:
      The bound on the chance: a float, or an array if an argument is one.

    >>> round(chernoff_upper_tail(0.1, 0.2, 100), 5)
    0.01179
    """
    mean, threshold, m = read(mean=mean, threshold=threshold, m=m)
    return _chernoff_tail(mean, np.maximum(threshold, mean), m)


def chernoff_lower_tail(mean: ArrayLike, threshold: ArrayLike, m: ArrayLike) -> Any:
    """The Chernoff bound P[average <= threshold] <= exp(-m RE(threshold || mean)). One tail.

    The average is of m i.i.d. values in [0, 1] with the true mean `mean`. The bound is 1 for a
    threshold of at least `mean`, and 0 for one below 0.

    Args:
      mean, threshold, m: as in `chernoff_upper_tail`.

    Returns:
      The bound on the chance: a float, or an array if an argument is one.

    >>> round(chernoff_lower_tail(0.9, 0.8, 100), 5)
    0.01179
    """
    mean, threshold, m = read(mean=mean, threshold=threshold, m=m)
    return _chernoff_tail(mean, np.minimum(threshold, mean), m)


def _chernoff_tail(mean: np.ndarray, threshold: np.ndarray, m: np.ndarray) -> Any:
    reachable = threshold.clip(0, 1)
    return plain(np.where(reachable == threshold, np.exp(-m * coin_divergence(reachable, mean)), 0))
