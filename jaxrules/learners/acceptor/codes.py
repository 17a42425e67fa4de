"""Description lengths, in nats, of automata and of the labels that end in each state.

Counts are (K, n) here, one column for each group of strings that share a state.
"""

import abc
import dataclasses

import numpy as np
from scipy.special import gammaln

from jaxrules.learners.acceptor import tables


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


class OwnRates(LabelCode):
    """A group has label rates of its own, under a Dirichlet prior worth one example."""

    def lengths(self, counts: np.ndarray) -> np.ndarray:
        prior = self.prior[:, None]
        return gammaln(counts.sum(0) + 1) - (gammaln(counts + prior) - gammaln(prior)).sum(0)


def base_rates(counts: np.ndarray) -> np.ndarray:
    """The labels' overall rates, none of them zero."""
    totals = counts.sum(1) + 0.5
    return totals / totals.sum()


def error_rate(counts: np.ndarray) -> float:
    """The share of labels that are not their group's commonest, kept off zero."""
    return float((counts.sum() - counts.max(0).sum() + 0.5) / (counts.sum() + 1))


def best_code(counts: np.ndarray) -> tuple[LabelCode, float]:
    """The code that suits these groups, and the length of their labels under it."""
    prior = base_rates(counts)
    noisy, own = NoisyLabel(prior, error_rate(counts)), OwnRates(prior)
    stating_the_noise = np.log1p(counts.sum()) / 2
    options = [
        (noisy, noisy.lengths(counts).sum() + stating_the_noise),
        (own, own.lengths(counts).sum()),
    ]
    return min(options, key=lambda option: option[1])


def table_length(table: np.ndarray) -> float:
    """The length of the decided transitions, under a code in which loops and sinks come cheap."""
    size, uses = len(table), tables.target_counts(table)
    targets = gammaln(uses.sum() + size + 1) - gammaln(size + 1) - gammaln(uses + 1).sum()
    # The size must be stated, but the states after the first may come in any order.
    return float(targets + np.log(size) - gammaln(size))
