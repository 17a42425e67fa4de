"""Uniform convergence over a finite class (Lemma 2.1), and what it gives for the least error."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.bounds import exact
from jaxrules.bounds.arguments import plain, positive, read
from jaxrules.bounds.exact import FLOATS, Arithmetic


def hoeffding_sample_size(
    epsilon: ArrayLike, delta: ArrayLike, log_size: ArrayLike = 0.0, loss_range: ArrayLike = 1.0
) -> Any:
    """Lemma 2.1: how many examples make every hypothesis's average loss close to its mean.

    Fix N hypotheses whose losses lie in [0, M], and draw this many i.i.d. examples:

        M^2 ln(2N/delta) / (2 epsilon^2)

    Then with probability at least 1 - delta, no average is off by more than epsilon. Two tails.

    Args:
      epsilon: in (0, M].
      delta: in (0, 1).
      log_size: ln N.
      loss_range: M.

    Returns:
      An int, or an array: int64, or float64 if a size is beyond that type. Sizes are exact below
      2^53 and rounded upward beyond.

    >>> hoeffding_sample_size(0.05, 0.05, log_size=[0, 2000 * np.log(2)]).tolist()
    [738, 277997]
    """
    return exact.ceiling(uniform_size, *_read(epsilon, delta, log_size, loss_range))


def hoeffding_epsilon(
    m: ArrayLike, delta: ArrayLike, log_size: ArrayLike = 0.0, loss_range: ArrayLike = 1.0
) -> Any:
    """The epsilon that m examples buy in `hoeffding_sample_size`: M sqrt(ln(2N/delta) / (2m)).

    Two tails. A result of M or more promises nothing.

    Args:
      m: the number of examples.
      delta, log_size, loss_range: as in `hoeffding_sample_size`.

    Returns:
      The deviation: a float, or an array if an argument is one.

    >>> round(hoeffding_epsilon(738, 0.05), 4)
    0.05
    """
    m, delta, log_size, loss_range = read(
        m=m, delta=delta, log_size=log_size, loss_range=loss_range
    )
    # The factor rounds upward, so that m examples do suffice for the result.
    return plain(loss_range * deviation(m, _confidence(FLOATS, delta, log_size)) * (1 + 1e-15))


def erm_sample_size(
    epsilon: ArrayLike, delta: ArrayLike, log_size: ArrayLike = 0.0, loss_range: ArrayLike = 1.0
) -> Any:
    """How many examples suffice to learn a finite class by least empirical loss.

    If every average is within e of its mean, the hypothesis of least average has a mean within 2e
    of the best. So this is `hoeffding_sample_size` at epsilon/2, with its assumptions and two
    tails: the excess is at most epsilon, with probability at least 1 - delta.

    Args:
      epsilon, delta, log_size, loss_range: as in `hoeffding_sample_size`.

    Returns:
      The sample size: an int or an array, as from `hoeffding_sample_size`.

    >>> erm_sample_size(0.1, 0.05, log_size=np.log(1000))
    2120
    """
    formula = functools.partial(uniform_size, deviations=2)
    return exact.ceiling(formula, *_read(epsilon, delta, log_size, loss_range))


def erm_epsilon(
    m: ArrayLike, delta: ArrayLike, log_size: ArrayLike = 0.0, loss_range: ArrayLike = 1.0
) -> Any:
    """The excess that m examples buy in `erm_sample_size`: twice `hoeffding_epsilon`. Two tails.

    Args:
      m: the number of examples.
      delta, log_size, loss_range: as in `hoeffding_sample_size`.

    Returns:
      The excess: a float, or an array if an argument is one.

    >>> round(erm_epsilon(2120, 0.05, log_size=np.log(1000)), 4)
    0.1
    """
    return 2 * hoeffding_epsilon(m, delta, log_size, loss_range)


def uniform_size(
    xp: Arithmetic, epsilon: Any, delta: Any, log_size: Any, loss_range: Any, deviations: int = 1
) -> Any:
    """Lemma 2.1's size before rounding, where so many `deviations` must fit in epsilon."""
    return (deviations * loss_range / epsilon) ** 2 * _confidence(xp, delta, log_size) / 2


def deviation(m: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The epsilon at which Hoeffding's tail is exp(-confidence)."""
    return np.sqrt(confidence / m / 2)


def _confidence(xp: Arithmetic, delta: Any, log_size: Any) -> Any:
    return xp.log(2) + log_size - xp.log(delta)


def _read(epsilon: Any, delta: Any, log_size: Any, loss_range: Any) -> tuple[np.ndarray, ...]:
    epsilon, delta, log_size, loss_range = read(
        {"epsilon": positive},
        epsilon=epsilon,
        delta=delta,
        log_size=log_size,
        loss_range=loss_range,
    )
    checks.require("epsilon", epsilon, epsilon <= loss_range, "must lie in (0, loss_range]")
    return epsilon, delta, log_size, loss_range
