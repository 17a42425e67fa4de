"""A DFA that a search has found."""

from typing import NamedTuple, Self

import numpy as np

from jaxrules.learners.acceptor import codes, tables
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.rules.base import shift_probs

UNEXPLAINED = 0.75  # Of the constant rule's length or loss.


class Found(NamedTuple):
    """A DFA with its description length.

    Attributes:
      table: open where no word needs it.
      length: in nats, with that of the sample.
      completed: the table with every transition decided, perhaps with one more state.
      counts: (K, S), the labels that end in each state of `completed`.
    """

    table: np.ndarray
    length: float
    completed: np.ndarray
    counts: np.ndarray

    @classmethod
    def of_one_state(cls, sample: StringSample) -> Self:
        """The constant rule, unscored."""
        table = np.zeros((1, sample.num_letters), int)
        return cls(table, np.inf, table, sample.evidence().sum(0)[:, None])

    @property
    def table_length(self) -> float:
        """The part of `length` that describes the transitions."""
        return codes.table_length(self.table)

    @property
    def mistakes(self) -> float:
        """The weight of the labels that are not their state's commonest."""
        return float((self.counts.sum(0) - self.counts.max(0)).sum())

    @property
    def is_nearly_exact(self) -> bool:
        """Whether under one label in a hundred is wrong."""
        return self.mistakes < self.counts.sum() / 100

    @property
    def is_exact(self) -> bool:
        """Whether the words that end in one state have one label."""
        return bool((np.count_nonzero(self.counts, 0) <= 1).all())

    @property
    def explains_labels(self) -> bool:
        """Whether the description is much shorter than that of the labels with no automaton."""
        return self.length < UNEXPLAINED * codes.constant_length(self.counts)

    def outputs(self, sample: StringSample, least_doubt: float = 0.0) -> np.ndarray:
        """Each state's (S, K) label probabilities, from all words of `sample` and their weights.

        They are shifted towards the uniform distribution by at least `least_doubt`.
        """
        size = len(self.completed)
        if sample.num_labels == 1:
            return np.ones((size, 1))
        counts = tally(tables.ends(self.completed, sample.words), sample.evidence().T, size)
        # The search saw these labels, so expect about one more mistake for every two states.
        doubt = max(min(size / counts.sum(), 0.5), least_doubt)
        return shift_probs(codes.best_code(counts)[0].predict(counts), doubt, sample.num_labels)


def tally(ends: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    """The (K, m) `counts` of words, summed by the state in which each ends."""
    return np.stack([np.bincount(ends, row, size) for row in counts])
