"""Description lengths, in nats, of the letters that follow each state.

The end of a string counts as a letter, the last of A + 1.
"""

from typing import NamedTuple

import numpy as np
import scipy

from jaxrules.learners.acceptor.suffixes import Suffixes, Visits

PSEUDO_COUNT = 1.0  # For each letter that a state allows.


class Additions(NamedTuple):
    """Counts to add to the (B, S, A + 1) `follows` of some automata: one sorted entry a cell."""

    owners: np.ndarray
    states: np.ndarray
    letters: np.ndarray
    counts: np.ndarray

    def add_to(self, follows: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """Adds the counts of automaton `owners[i]` to `follows[i]`, in place."""
        places = np.full(self.owners[-1] + 1, -1)
        places[owners] = np.arange(len(owners))
        mine = np.flatnonzero(places[self.owners] >= 0)
        cells = places[self.owners[mine]], self.states[mine], self.letters[mine]
        follows[cells] += self.counts[mine]
        return follows


class LetterCode:
    """A sparse multinomial code (Friedman and Singer, 1999): each state allows only a few letters.

    Attributes:
      loads: the weight of each string's letters; 0 for a string that is not described.
    """

    def __init__(self, suffixes: Suffixes, loads: np.ndarray, num_letters: int) -> None:
        self.loads, self._size = loads, num_letters + 1
        self._letters = suffixes.first % self._size
        sizes = np.arange(1, self._size + 1)
        prior = 1 / (sizes * (sizes + 1.0))
        self._log_factorials = scipy.special.gammaln(np.arange(self._size + 1) + 1)
        self._log_prior = np.log(prior / prior.sum()) + self._log_factorials[1:]

    def tally(self, visits: Visits, num_states: int) -> np.ndarray:
        """How often each letter follows each state, (S, A + 1)."""
        cells = visits.states * self._size + self._letters[visits.suffixes]
        counts = np.bincount(cells, self.loads[visits.strings], num_states * self._size)
        return counts.reshape(num_states, self._size)

    def length(self, follows: np.ndarray) -> float:
        """Minus the log marginal likelihood of strings with these (S, A + 1) counts."""
        cells = scipy.special.gammaln(follows + PSEUDO_COUNT) - scipy.special.gammaln(PSEUDO_COUNT)
        return float(self._normalisers(follows.sum(1), (follows > 0).sum(1)).sum() - cells.sum())

    def collect(
        self, visits: Visits, owners: np.ndarray, loads: np.ndarray, num_states: int
    ) -> Additions:
        """`tally` for several automata, of strings with these `owners` and `loads`."""
        rows = owners[visits.strings] * num_states + visits.states
        cells, loads = rows * self._size + self._letters[visits.suffixes], loads[visits.strings]
        named = None
        if cells.max() > 32 * len(cells):  # Sorting is then cheaper than a count for every cell.
            named, cells = np.unique(cells, return_inverse=True)
        sums = np.bincount(cells, loads)
        used = np.flatnonzero(sums > 0)
        rows, letters = np.divmod(used if named is None else named[used], self._size)
        return Additions(*np.divmod(rows, num_states), letters, sums[used])

    def growth(self, follows: np.ndarray, parents: np.ndarray, new: Additions) -> np.ndarray:
        """For each automaton i, how much its additions lengthen `follows[parents[i]]`."""
        old = follows[parents[new.owners], new.states, new.letters]
        cells = scipy.special.gammaln(old + PSEUDO_COUNT) - scipy.special.gammaln(
            old + new.counts + PSEUDO_COUNT
        )
        starts = np.flatnonzero(np.diff(new.owners * follows.shape[1] + new.states, prepend=-1))
        rows = parents[new.owners[starts]] * follows.shape[1] + new.states[starts]
        totals, shown = follows.sum(-1).ravel(), (follows > 0).sum(-1).ravel()
        after = self._normalisers(
            totals[rows] + np.add.reduceat(new.counts, starts),
            shown[rows] + np.add.reduceat(old == 0, starts, dtype=int),
        )
        changes = after - self._normalisers(totals, shown)[rows] + np.add.reduceat(cells, starts)
        return np.bincount(new.owners[starts], changes)

    def _normalisers(self, totals: np.ndarray, shown: np.ndarray) -> np.ndarray:
        """The part of each state's length that depends only on its total and its distinct letters.

        The sum over the letters that are allowed but not shown stops at two of them.
        """
        allowed = np.maximum(shown, 1) + np.arange(3)[:, None]
        is_possible, allowed = allowed <= self._size, np.minimum(allowed, self._size)
        logs, mass = self._log_factorials, allowed * PSEUDO_COUNT
        terms = self._log_prior[allowed - 1] - logs[allowed - shown]
        terms += scipy.special.gammaln(mass) - scipy.special.gammaln(totals + mass)
        total = terms[0] + np.log((np.exp(terms - terms[0]) * is_possible).sum(0))
        return (logs[self._size] - logs[self._size - shown] - total) * (totals > 0)
