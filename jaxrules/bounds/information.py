"""Entropy and relative entropy, in nats. Zero times the logarithm of anything is zero."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.bounds.arguments import plain, read


def entropy(p: ArrayLike) -> Any:
    """The sum of p ln(1 / p) over the last axis, which holds distributions.

    Over ln 2, it is the mean length in bits of the best code for messages drawn from p.

    Args:
      p: (..., K).

    Returns:
      The entropy in nats, without the last axis.

    >>> round(entropy([0.5, 0.25, 0.25]) / float(np.log(2)), 9)
    1.5
    """
    (p,) = read({"p": _distributions}, p=p)
    return plain(scipy.special.entr(p).sum(-1))


def relative_entropy(p: ArrayLike, q: ArrayLike) -> Any:
    """RE(p || q), the sum of p ln(p / q) over the last axis: the cost of coding p as if it were q.

    It is zero only if p equals q, and infinite if q rules out what p allows.

    Args:
      p, q: (..., K), distributions that broadcast together.

    Returns:
      The relative entropy in nats, without the last axis.

    >>> round(relative_entropy([0.5, 0.5], [0.6, 0.4]), 4)
    0.0204
    """
    if np.shape(p)[-1:] != np.shape(q)[-1:]:
        raise ValueError(f"p and q must share their outcomes; got {np.shape(p)} and {np.shape(q)}.")
    p, q = read({"p": _distributions, "q": _distributions}, p=p, q=q)
    return plain(np.maximum(scipy.special.rel_entr(p, q).sum(-1), 0))


def binary_relative_entropy(p: ArrayLike, q: ArrayLike) -> Any:
    """RE(p || q) between two coins, whose chances of heads are p and q.

    Args:
      p, q: in [0, 1].

    Returns:
      The relative entropy in nats: a float, or an array if an argument is one.

    >>> round(binary_relative_entropy(0.5, 0.6), 4)
    0.0204
    """
    return plain(coin_divergence(*read(p=p, q=q)))


def coin_divergence(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """`binary_relative_entropy` of checked arrays."""
    with np.errstate(all="ignore"):
        # 1 - p forgets a small p, but is exact for a large one.
        tails = np.where(
            p < 0.75,
            scipy.special.xlog1py(1 - p, (q - p) / (1 - q)),
            scipy.special.rel_entr(1 - p, 1 - q),
        )
    return np.maximum(scipy.special.rel_entr(p, q) + tails, 0)


def _distributions(name: str, values: Any) -> np.ndarray:
    probs = checks.floats(name, values)
    if probs.ndim == 0:
        raise ValueError(f"{name} must be a distribution, such as [p, 1 - p]; got {values!r}.")
    checks.distributions(name, probs)
    return probs / probs.sum(-1, keepdims=True)
