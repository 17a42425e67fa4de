"""What the epsilon-Bayesian shift costs, and how it turns quadratic distance into KL divergence."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.bounds.arguments import plain, read


class Reduction(NamedTuple):
    """Come within quadratic distance `accuracy` of the target, then shift by `shift`."""

    accuracy: Any
    shift: Any


def shift_cost(shift: ArrayLike, labels: int) -> Any:
    """Equation (6): the most that a shift adds to any log loss, -ln(1 - shift + shift / K).

    Args:
      shift: in [0, 1].
      labels: K, the number of labels.

    Returns:
      The cost: a float, or an array if `shift` is one.

    >>> round(shift_cost(0.25, labels=100), 3)
    0.284
    """
    labels, (shift,) = checks.count("labels", labels, least=2), read(shift=shift)
    return plain(-np.log1p(shift / labels - shift))


def shifted_kl_bound(quadratic_distance: ArrayLike, shift: ArrayLike, labels: int) -> Any:
    """A bound on the KL divergence from any target to a shifted rule.

    If the rule before its shift g is at quadratic distance Q from the target, the bound is

        (sqrt(K Q / g) + sqrt(g / (1 - g)))^2.

    Args:
      quadratic_distance: Q.
      shift: g, in (0, 1).
      labels: K, the number of labels.

    Returns:
      The bound: a float, or an array if an argument is one.

    >>> round(shifted_kl_bound(2.5e-4, 0.02, labels=2), 4)
    0.0906
    """
    labels = checks.count("labels", labels, least=2)
    distance, shift = read(quadratic_distance=quadratic_distance, shift=shift)
    checks.fractions("shift", shift, allow_one=False)
    return plain((np.sqrt(labels * distance / shift) + np.sqrt(shift / (1 - shift))) ** 2)


def reduction_settings(epsilon: ArrayLike, labels: int, constants: str = "tight") -> Reduction:
    """Theorem 3.1: a quadratic distance and a shift that give KL divergence at most epsilon.

    The distance is from the target itself, and not an excess over the best rule of a class. So a
    learner can promise it only if the target is in its class. Nothing here is random.

    Args:
      epsilon: in (0, 1].
      labels: K, the number of labels.
      constants: "tight" for the distance epsilon^2 / (20K) and the shift epsilon/5, which follow
        from `shifted_kl_bound`; "paper" for (epsilon / (4K))^6 and epsilon/8.

    Returns:
      The `accuracy` to ask of the learner, and the `shift` of its result.

    >>> [round(value, 6) for value in reduction_settings(0.1, labels=2)]
    [0.00025, 0.02]
    """
    checks.choice("constants", constants, ("tight", "paper"))
    labels, (epsilon,) = checks.count("labels", labels, least=2), read(epsilon=epsilon)
    if constants == "paper":
        return Reduction(plain((epsilon / (4 * labels)) ** 6), plain(epsilon / 8))
    return Reduction(plain(epsilon**2 / (20 * labels)), plain(epsilon / 5))
