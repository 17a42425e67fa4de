"""Theorem 4.2 with explicit constants. docs/theory.md has the derivation."""

from typing import Any

from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.bounds.arguments import broadcasts_counts
from jaxrules.bounds.covers import Cover, RuleClass


@broadcasts_counts
def acceptor_sample_size(
    epsilon: ArrayLike,
    delta: ArrayLike,
    states: ArrayLike,
    letters: ArrayLike,
    length: ArrayLike,
    loss: str = "log",
    *,
    labels: ArrayLike | None = None,
    proper: bool = False,
) -> Any:
    """Theorem 4.2: how many examples suffice to learn a probabilistic acceptor.

    Take 8 M^2 ln(2N/delta) / epsilon^2 i.i.d. examples of any target, with M and N those of
    `acceptor_cover`. Find an acceptor within epsilon/10 of the least empirical loss, among those
    whose output is shifted by epsilon/8 for log loss. Then with probability at least 1 - delta, its
    KL or quadratic distance exceeds that of the best unshifted one by at most epsilon. Two tails.

    A local search is not known to come that close: `jaxrules.certify` its result instead.

    Args:
      epsilon: in (0, 1]. It broadcasts with `delta`.
      delta: in (0, 1).
      states: the most states, one of which is the start.
      letters: the size of the alphabet.
      length: the most letters in a word.
      loss: "log" or "quadratic".
      labels: by default each state accepts or rejects, as in the paper. With this, each has its own
        distribution over so many labels.
      proper: shift each transition by epsilon / (8 length), in place of the output, so that the
        result is itself an acceptor. It then needs both kinds of state, and no empty word.

    Returns:
      The sample size: an int or an array, as from `hoeffding_sample_size`.

    >>> acceptor_sample_size(0.1, 0.05, states=3, letters=2, length=10)
    2869886
    """
    return _acceptors(states, letters, length, loss, labels, proper).sample_size(epsilon, delta)


@broadcasts_counts
def acceptor_epsilon(
    m: ArrayLike,
    delta: ArrayLike,
    states: ArrayLike,
    letters: ArrayLike,
    length: ArrayLike,
    loss: str = "log",
    *,
    labels: ArrayLike | None = None,
    proper: bool = False,
) -> Any:
    """The least epsilon that m examples buy for an acceptor; infinity if none up to 1.

    The statement, assumptions and two tails are those of `acceptor_sample_size`.

    Args:
      m: the number of examples.
      delta, states, letters, length, loss, labels, proper: as in `acceptor_sample_size`.

    Returns:
      The least such epsilon: a float, or an array if an argument is one.

    >>> round(acceptor_epsilon(2869886, 0.05, states=3, letters=2, length=10), 4)
    0.1
    """
    return _acceptors(states, letters, length, loss, labels, proper).epsilon(m, delta)


@broadcasts_counts
def acceptor_cover(
    epsilon: ArrayLike,
    states: ArrayLike,
    letters: ArrayLike,
    length: ArrayLike,
    loss: str = "log",
    *,
    labels: ArrayLike | None = None,
    proper: bool = False,
) -> Cover:
    """The cover behind `acceptor_sample_size`: the acceptors whose transitions lie on a grid.

    With `proper`, each transition is shifted by the cover's `shift` over `length`.

    Args:
      epsilon, states, letters, length, loss, labels, proper: as in `acceptor_sample_size`.

    Returns:
      The cover's grid and size, and what rounding to it costs.

    >>> acceptor_cover(0.1, states=3, letters=2, length=10).grid
    96000
    """
    return _acceptors(states, letters, length, loss, labels, proper).cover(epsilon)


def _acceptors(
    states: ArrayLike,
    letters: ArrayLike,
    length: ArrayLike,
    loss: str,
    labels: ArrayLike | None,
    proper: bool,
) -> RuleClass:
    states = checks.count("states", states, least=2 if proper else 1)
    letters, length = checks.count("letters", letters), checks.count("length", length)
    transitions = states * letters, states
    sensitivity = length * states  # The steps' errors add up.
    if labels is None:
        return RuleClass(
            distributions=(transitions,),
            slots=states,
            choices=2,  # A state accepts or rejects.
            sensitivity=sensitivity,
            spread=length * states if proper else 2,
            loss=loss,
        )
    if proper:
        raise ValueError("proper=True needs states that accept or reject, so it takes no labels.")
    labels = checks.count("labels", labels, least=2)
    return RuleClass(
        distributions=(transitions, (states, labels)),
        slots=0,
        choices=1,
        sensitivity=sensitivity + labels,  # Drawing the label is one more step.
        spread=labels,
        loss=loss,
    )
