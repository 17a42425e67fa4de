"""What Section 5 proves of `Descent`. Here epsilon is the solver's own, and nothing is random."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.bounds import exact
from jaxrules.bounds.arguments import plain, read


def descent_step_bound(epsilon: ArrayLike, rules: int, labels: int) -> Any:
    """Lemma 5.4: Descent stops within 330 s K^2 / epsilon^3 steps, which is its default cap.

    That holds for s rules and K labels, for any likelihoods in [0, 1], and for either step.

    >>> descent_step_bound(0.2, rules=3, labels=2)
    495000
    """
    scale = _steps_at_one(rules, labels)
    return exact.ceiling(lambda _, epsilon: scale / epsilon**3, *read(epsilon=epsilon))


def descent_epsilon(steps: ArrayLike, rules: int, labels: int) -> Any:
    """The least epsilon whose `descent_step_bound` is at most `steps`; infinity if none up to 1.

    >>> round(descent_epsilon(495000, rules=3, labels=2), 9)
    0.2
    """
    scale, (steps,) = _steps_at_one(rules, labels), read(steps=steps)
    return exact.least(lambda epsilon: exact.at_most(scale / epsilon**3, steps), steps.shape)


def descent_excess_bound(epsilon: ArrayLike, round_off: bool = True) -> Any:
    """How far Descent's empirical loss can exceed that of the best unshifted mixture.

    The stop test, the slack, the shift and the round-off, if there is one, cost in turn

        epsilon - ln(1 - epsilon/8) - ln(1 - epsilon/4) - ln(1 - epsilon/2).

    >>> round(descent_excess_bound(0.05), 4)
    0.0942
    """
    (epsilon,) = read(epsilon=epsilon)
    divisors = (8, 4, 2) if round_off else (8, 4)
    return plain(epsilon - sum(np.log1p(-epsilon / divisor) for divisor in divisors))


def _steps_at_one(rules: int, labels: int) -> int:
    return 330 * checks.count("rules", rules) * checks.count("labels", labels, least=2) ** 2
