"""Theorem 4.1 with explicit constants. docs/theory.md has the derivation."""

from typing import Any

from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.bounds.arguments import broadcasts_counts
from jaxrules.bounds.covers import Cover, RuleClass


@broadcasts_counts
def decision_list_sample_size(
    epsilon: ArrayLike,
    delta: ArrayLike,
    rules: ArrayLike,
    variables: ArrayLike,
    labels: ArrayLike,
    loss: str = "log",
) -> Any:
    """Theorem 4.1: how many examples suffice to learn a probabilistic decision list.

    Take 8 M^2 ln(2N/delta) / epsilon^2 i.i.d. examples of any target, with M and N those of
    `decision_list_cover`. Find a list within epsilon/10 of the least empirical loss, among lists
    shifted by epsilon/8 for log loss. Then with probability at least 1 - delta, its KL or quadratic
    distance exceeds that of the best unshifted list by at most epsilon. Two tails.

    A greedy search is not known to come that close: `jaxrules.certify` its result instead.

    Args:
      epsilon: in (0, 1]. It broadcasts with `delta`.
      delta: in (0, 1).
      rules: the most rules in a list, not counting its default.
      variables: the number of Boolean variables. A rule tests one, or its negation. If rules test
        conjunctions, count every allowed conjunction as a variable.
      labels: the number of labels.
      loss: "log" or "quadratic".

    Returns:
      The sample size: an int or an array, as from `hoeffding_sample_size`.

    >>> decision_list_sample_size(0.1, 0.05, rules=3, variables=10, labels=2)
    986597
    """
    return _lists(rules, variables, labels, loss).sample_size(epsilon, delta)


@broadcasts_counts
def decision_list_epsilon(
    m: ArrayLike,
    delta: ArrayLike,
    rules: ArrayLike,
    variables: ArrayLike,
    labels: ArrayLike,
    loss: str = "log",
) -> Any:
    """The least epsilon that m examples buy for a list; infinity if none up to 1.

    The statement, assumptions and two tails are those of `decision_list_sample_size`.

    Args:
      m: the number of examples.
      delta, rules, variables, labels, loss: as in `decision_list_sample_size`.

    Returns:
      The least such epsilon: a float, or an array if an argument is one.

    >>> round(decision_list_epsilon(986597, 0.05, rules=3, variables=10, labels=2), 4)
    0.1
    """
    return _lists(rules, variables, labels, loss).epsilon(m, delta)


@broadcasts_counts
def decision_list_cover(
    epsilon: ArrayLike, rules: ArrayLike, variables: ArrayLike, labels: ArrayLike, loss: str = "log"
) -> Cover:
    """The cover behind `decision_list_sample_size`: the lists whose leaves lie on a grid.

    Args:
      epsilon, rules, variables, labels, loss: as in `decision_list_sample_size`.

    Returns:
      The cover's grid and size, and what rounding to it costs.

    >>> decision_list_cover(0.1, rules=3, variables=10, labels=2).grid
    6400
    """
    return _lists(rules, variables, labels, loss).cover(epsilon)


def _lists(rules: ArrayLike, variables: ArrayLike, labels: ArrayLike, loss: str) -> RuleClass:
    rules, labels = checks.count("rules", rules, least=0), checks.count("labels", labels, least=2)
    return RuleClass(
        distributions=((rules + 1, labels),),
        slots=rules,
        choices=2 * checks.count("variables", variables) + 1,  # A literal, or no rule.
        sensitivity=labels,  # One leaf answers.
        spread=labels,
        loss=loss,
    )
