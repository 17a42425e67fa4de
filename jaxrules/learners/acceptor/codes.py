"""Description lengths, in nats, of automata and of the labels that end in each state.

Counts are (K, n) here, one column for each group of strings that share a state.
"""

import abc
import dataclasses

import numpy as np
import scipy

from jaxrules.learners.acceptor import tables

IMPOSSIBLE = 1e6  # Finite, so that fewer contradictions are still better than more.
NOISE_LENGTH = 4.0  # Minus the log prior odds of noisy labels: a few clean ones get their DFA.


@dataclasses.dataclass(frozen=True)
class LabelCode(abc.ABC):
    """A Bayesian code for the labels of a group. `prior` holds the labels' overall rates."""

    prior: np.ndarray

    @abc.abstractmethod
    def lengths(self, counts: np.ndarray) -> np.ndarray:
        """Minus the log marginal likelihood of each group's labels."""

    def predict(self, counts: np.ndarray) -> np.ndarray:
        """Each group's posterior distribution of one more label, (n, K)."""
        longer = [self.lengths(counts + one[:, None]) for one in np.eye(len(counts))]
        probs = np.exp(self.lengths(counts) - longer).T
        return probs / probs.sum(1, keepdims=True)


@dataclasses.dataclass(frozen=True)
class NoisyLabel(LabelCode):
    """A group has one label, which at the rate `noise` is replaced by any other.

    Without noise, what a merge saves under this code is EDSM's evidence.
    """

    noise: float

    def lengths(self, counts: np.ndarray) -> np.ndarray:
        hit, miss = np.log1p(-self.noise), np.log(self.noise / max(len(counts) - 1, 1))
        most = counts.max(0)
        odds = np.einsum("k,kn->n", self.prior, np.exp((counts - most) * (hit - miss)))
        return -np.log(odds) - most * hit - (counts.sum(0) - most) * miss


class ExactLabel(LabelCode):
    """A group has one label. A mistake costs more than any automaton."""

    def lengths(self, counts: np.ndarray) -> np.ndarray:
        is_shown = counts > 0
        firsts = np.einsum("k,kn->n", -np.log(self.prior), is_shown)
        return firsts + IMPOSSIBLE * (is_shown.sum(0) - 1).clip(min=0)


class OwnRates(LabelCode):
    """A group has label rates of its own, under a Dirichlet prior worth one example."""

    def lengths(self, counts: np.ndarray) -> np.ndarray:
        prior = self.prior[:, None]
        return scipy.special.gammaln(counts.sum(0) + 1) - (
            scipy.special.gammaln(counts + prior) - scipy.special.gammaln(prior)
        ).sum(0)


def base_rates(counts: np.ndarray) -> np.ndarray:
    """The labels' overall rates, none of them zero."""
    totals = counts.sum(1) + 0.5
    return totals / totals.sum()


def error_rate(counts: np.ndarray) -> float:
    """The share of labels that are not their group's commonest, kept off zero."""
    return float((counts.sum() - counts.max(0).sum() + 0.5) / (counts.sum() + 1))


def best_code(counts: np.ndarray, *, exact: bool = False) -> tuple[LabelCode, float]:
    """The code that suits these groups, and their labels' length under it. `exact` bars noise."""
    prior = base_rates(counts)
    # A label that few strings have may still have a state to itself.
    options = [(ExactLabel(rates), 0.0) for rates in (prior, np.full_like(prior, 1 / len(prior)))]
    stating_the_rate = np.log1p(counts.sum()) / 2
    inexact = [
        (NoisyLabel(prior, error_rate(counts)), NOISE_LENGTH + stating_the_rate),
        (OwnRates(prior), NOISE_LENGTH),
    ]
    lengths = (
        (code, float(code.lengths(counts).sum() + stated))
        for code, stated in [*options, *([] if exact else inexact)]
    )
    return min(lengths, key=lambda option: option[1])


def constant_length(counts: np.ndarray) -> float:
    """The length of these groups' labels, taken as one group."""
    return best_code(counts.sum(1, keepdims=True))[1]


def table_length(table: np.ndarray) -> float:
    """The length of the decided transitions, under a code in which loops and sinks come cheap."""
    size = len(table)

    def targets(uses: np.ndarray) -> float:
        return (
            scipy.special.gammaln(uses.sum() + len(uses))
            - scipy.special.gammaln(len(uses))
            - scipy.special.gammaln(uses + 1).sum()
        )

    # "The same state" may be a target of its own, or not.
    least = min(
        targets(tables.target_counts(table)),
        targets(np.bincount(table[table >= 0], minlength=size)),
    )
    # The size must be stated, but the states after the first may come in any order.
    return float(least + np.log(size) - scipy.special.gammaln(size))
