"""Theorem 4.3 with explicit constants, and its fast rate. docs/theory.md has the derivations."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.bounds import exact
from jaxrules.bounds.arguments import broadcasts_counts, read
from jaxrules.bounds.covers import RATES, Cover, RuleClass, allowed_gap, read_with_shift


@broadcasts_counts
def mixture_sample_size(
    epsilon: ArrayLike,
    delta: ArrayLike,
    rules: ArrayLike,
    labels: ArrayLike,
    loss: str = "log",
    rate: str = "fast",
    shift: ArrayLike | None = None,
) -> Any:
    """Theorem 4.3: how many examples suffice to learn a mixture of fixed rules.

    Take this many i.i.d. examples of any target, shift the rules by `shift`, and find weights whose
    gap is at most `mixture_allowed_gap` (with the default shift, epsilon/10 will do). Then with
    probability at least 1 - delta, the KL or quadratic distance of the shifted mixture exceeds that
    of the best unshifted one by at most epsilon. With N the size of a cover and M the loss's range:

        rate="paper":  8 M^2 ln(2N/delta) / epsilon^2
        rate="fast":   (14 + 12 M) ln(N/delta) / epsilon, or 44 ln(N/delta) / epsilon if quadratic

    The first bounds two tails, and the second one.

    Args:
      epsilon: in (0, 1]. It broadcasts with `delta`, the counts and `shift`.
      delta: in (0, 1).
      rules: the number of rules.
      labels: the number of labels.
      loss: "log" or "quadratic".
      rate: "fast" (Bernstein's inequality) or "paper" (Hoeffding's).
      shift: by default epsilon/8 for log loss. Quadratic loss takes none.

    Returns:
      An int, or an array: int64, or float64 if a size is beyond that type. Sizes are exact below
      2^53 and rounded upward beyond.

    >>> mixture_sample_size(0.1, 0.05, rules=3, labels=2)
    15462
    """
    return _mixtures(rules, labels, loss, rate).sample_size(epsilon, delta, shift)


def mixture_sample_estimate(epsilon: ArrayLike, delta: ArrayLike, rules: ArrayLike) -> Any:
    """How many examples will probably do for a mixture. This is an estimate, and no guarantee.

    By Wilks' theorem, 2m times the excess log loss tends to chi-squared with s - 1 degrees of
    freedom, if the target is a mixture that uses every rule. This is that law's 1 - delta quantile
    over 2 epsilon. Quadratic loss, similar rules and zero weights usually need fewer examples; a
    target outside the class may need more. `jaxrules.certify_excess` proves a bound afterwards.

    Args:
      epsilon: in (0, 1]. It broadcasts with `delta` and `rules`.
      delta: in (0, 1).
      rules: the number of rules.

    Returns:
      An int or an array, as from `mixture_sample_size`.

    >>> mixture_sample_estimate(0.01, 0.1, rules=[2, 8, 32]).tolist()
    [136, 601, 2072]
    """
    epsilon, delta, rules = read(epsilon=epsilon, delta=delta, rules=rules)
    quantile = np.where(rules > 1, scipy.special.chdtri(rules - 1, delta), 0)
    return exact.ceiling(lambda _, quantile, epsilon: quantile / (2 * epsilon), quantile, epsilon)


@broadcasts_counts
def mixture_epsilon(
    m: ArrayLike,
    delta: ArrayLike,
    rules: ArrayLike,
    labels: ArrayLike,
    loss: str = "log",
    rate: str = "fast",
    shift: ArrayLike | None = None,
    gap: ArrayLike = 0.0,
) -> Any:
    """The least epsilon that m examples buy in `mixture_sample_size`; infinity if none up to 1.

    The statement, assumptions and tails are that function's. A given `shift` must be chosen before
    the sample is seen. The result leaves the learner room for at least `gap`.

    Args:
      m: the number of examples.
      delta, rules, labels, loss, rate, shift: as in `mixture_sample_size`.
      gap: the learner's, on the shifted rules.

    Returns:
      The least such epsilon: a float, or an array if an argument is one.

    >>> round(mixture_epsilon(15462, 0.05, rules=3, labels=2), 4)
    0.1
    """
    return _mixtures(rules, labels, loss, rate).epsilon(m, delta, shift, gap)


@broadcasts_counts
def mixture_cover(
    epsilon: ArrayLike,
    rules: ArrayLike,
    labels: ArrayLike,
    loss: str = "log",
    shift: ArrayLike | None = None,
) -> Cover:
    """The cover behind `mixture_sample_size`: the weights that are multiples of 1 / grid.

    Args:
      epsilon, rules, labels, loss, shift: as in `mixture_sample_size`.

    Returns:
      The cover's grid and size, and what rounding to it costs.

    >>> cover = mixture_cover(0.1, rules=3, labels=2)
    >>> cover.grid, round(cover.log_size, 4)
    (9600, 17.6462)
    """
    return _mixtures(rules, labels, loss, "paper").cover(epsilon, shift)


def mixture_allowed_gap(
    epsilon: ArrayLike, loss: str = "log", rate: str = "fast", shift: ArrayLike | None = None
) -> Any:
    """The largest gap, on the shifted rules, for which `mixture_sample_size` is a theorem.

    Args:
      epsilon, loss, rate, shift: as in `mixture_sample_size`.

    Returns:
      The gap, which is not positive if the shift is too large.

    >>> round(float(mixture_allowed_gap(0.1)), 4)
    0.0104
    """
    checks.choice("rate", rate, RATES)
    epsilon, shift = read_with_shift(loss, shift, epsilon=epsilon)
    return allowed_gap(epsilon, shift, loss, rate)


def _mixtures(rules: ArrayLike, labels: ArrayLike, loss: str, rate: str) -> RuleClass:
    rules, labels = checks.count("rules", rules), checks.count("labels", labels, least=2)
    return RuleClass(
        distributions=((1, rules),),
        slots=0,
        choices=1,
        sensitivity=rules,  # Mixing contracts total variation.
        spread=labels,
        loss=loss,
        rate=rate,
    )
