"""What Section 5 proves of `Descent`. Here epsilon is the solver's own, and nothing is random."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.bounds import exact
from jaxrules.bounds.arguments import broadcasts_counts, non_negative, plain, read


@broadcasts_counts
def descent_step_bound(epsilon: ArrayLike, rules: ArrayLike, labels: ArrayLike) -> Any:
    """Lemma 5.4: Descent stops within 330 s K^2 / epsilon^3 steps, which is its default cap.

    That holds for s rules and K labels, for any likelihoods in [0, 1], and for either step.

    Args:
      epsilon: Descent's own, in (0, 1].
      rules, labels: their numbers, s and K.

    Returns:
      The number of steps: an int, or an array if an argument is one.

    >>> descent_step_bound(0.2, rules=3, labels=2)
    495000
    """
    scale = _steps_at_one(rules, labels)
    return exact.ceiling(lambda _, epsilon: scale / epsilon**3, *read(epsilon=epsilon))


@broadcasts_counts
def descent_epsilon(steps: ArrayLike, rules: ArrayLike, labels: ArrayLike) -> Any:
    """The least epsilon whose `descent_step_bound` is at most `steps`; infinity if none up to 1.

    Args:
      steps: how many can be afforded.
      rules, labels: their numbers, s and K.

    Returns:
      The least such epsilon: a float, or an array if an argument is one.

    >>> round(descent_epsilon(495000, rules=3, labels=2), 9)
    0.2
    """
    scale, (steps,) = _steps_at_one(rules, labels), read(steps=steps)
    return exact.least(lambda epsilon: exact.at_most(scale / epsilon**3, steps), steps.shape)


def descent_excess_bound(epsilon: ArrayLike, round_off: bool = True) -> Any:
    """How far Descent's empirical loss can exceed that of the best unshifted mixture.

    The stop test, the slack, the shift and the round-off, if there is one, cost in turn

        epsilon - ln(1 - epsilon/8) - ln(1 - epsilon/4) - ln(1 - epsilon/2).

    Args:
      epsilon: Descent's own, in (0, 1].
      round_off: as in `Descent`.

    Returns:
      The bound: a float, or an array if an argument is one.

    >>> round(descent_excess_bound(0.05), 4)
    0.0942
    """
    (epsilon,) = read(epsilon=epsilon)
    divisors = (8, 4, 2) if round_off else (8, 4)
    return plain(epsilon - sum(np.log1p(-epsilon / divisor) for divisor in divisors))


@broadcasts_counts
def descent_progress_bound(
    steps: ArrayLike, epsilon: ArrayLike, rules: ArrayLike, labels: ArrayLike
) -> Any:
    """Lemma 5.3: the most that Descent's loss exceeds the best unshifted mixture's after `steps`.

    What exceeds the cost of the slack and the shift, G, starts below ln(4K / epsilon) and falls by
    c G^2 a step, with c = 7 epsilon^2 / (1024 s K^2). The loss is that of the shifted iterate.

    Args:
      steps: how many have been taken.
      epsilon: Descent's own, in (0, 1].
      rules, labels: their numbers, s and K.

    Returns:
      The bound: a float, or an array if an argument is one.

    >>> descent_progress_bound([0, 495000], 0.2, rules=3, labels=2).round(3).tolist()
    [3.765, 0.163]
    """
    steps, epsilon = read({"steps": non_negative}, steps=steps, epsilon=epsilon)
    gain = 7 * epsilon**2 / (1024 * _size(rules, labels))
    lasting = descent_excess_bound(epsilon, round_off=False) - epsilon
    return plain(lasting + 1 / (gain * steps + 1 / np.log(4 * np.asarray(labels) / epsilon)))


def _steps_at_one(rules: ArrayLike, labels: ArrayLike) -> int:
    return 330 * _size(rules, labels)


def _size(rules: ArrayLike, labels: ArrayLike) -> int:
    return checks.count("rules", rules) * checks.count("labels", labels, least=2) ** 2
