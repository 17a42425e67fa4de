"""An estimate of the nats that strings will still cost, while they wait at open transitions.

Their letters are charged at bigram rates. Strings that wait in one state and go on alike get a
discount, as they would in the top of a folded prefix tree: that is the evidence for a merge.
"""

import numpy as np
import scipy

from jaxrules.learners.acceptor.letters import PSEUDO_COUNT
from jaxrules.learners.acceptor.suffixes import END, Suffixes


class Lookahead:
    """For strings with these `loads`. A key is a suffix plus a multiple of the number of suffixes.

    Attributes:
      tails: the bigram length of what follows each suffix's first letter.
    """

    def __init__(self, suffixes: Suffixes, loads: np.ndarray, num_letters: int) -> None:
        rates = _bigram_rates(suffixes, loads, num_letters)
        self.tails, jump = -np.log(rates), suffixes.rest
        while jump.any():  # Pointer jumping sums along every suffix at once.
            self.tails, jump = self.tails + self.tails[jump], jump[jump]
        # The suffixes that share their first d + 1 letters are the range `_starts[d]:_stops[d]`.
        heads = suffixes.heads
        is_new = np.logical_or.accumulate(np.diff(heads, prepend=END - 1) != 0)
        self._starts = np.maximum.accumulate(is_new * np.arange(len(suffixes)), 1)
        self._stops = np.stack([np.searchsorted(row, row, "right") for row in self._starts])
        self._rates, places = np.ones(heads.shape), np.arange(len(suffixes))
        for row in self._rates[1:]:
            row[:], places = rates[places], suffixes.rest[places]
        self._has_parent = np.vstack([np.zeros_like(heads[:1], bool), heads[:-1] != END])
        self._has_children = np.vstack([self._has_parent[1:], self._has_parent[:1]])

    def discounts(
        self,
        owners: np.ndarray,
        keys: np.ndarray,
        loads: np.ndarray,
        present: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> np.ndarray:
        """What each of these sorted groups saves on its tail, by the nodes that it is first at.

        `present` holds the sorted keys and the loads of groups that they join.
        """
        suffixes = keys % len(self.tails)
        live = np.flatnonzero((loads > 0) & (suffixes > 0))
        rows, suffixes = (keys - suffixes)[live], suffixes[live]
        nodes = rows + self._starts.take(suffixes, 1)
        is_first = np.ones(nodes.shape, bool)
        is_first[:, 1:] = (np.diff(nodes) != 0) | (np.diff(owners[live]) != 0)
        depths, firsts = is_first.nonzero()
        at = depths, suffixes[firsts]
        added = np.bincount(is_first.cumsum() - 1, np.tile(loads[live], len(nodes)))
        old = np.zeros_like(added)
        if present:
            bounds = nodes[is_first], rows[firsts] + self._stops[at]
            before, through = np.append(0, present[1].cumsum())[present[0].searchsorted(bounds)]
            old = through - before
        rates, counts = self._rates[at], np.stack([old, old + added])
        entering = scipy.special.gammaln(counts + PSEUDO_COUNT * rates) - counts * np.log(rates)
        leaving = scipy.special.gammaln(counts + PSEUDO_COUNT)
        old, new = entering * self._has_parent[at] - leaving * self._has_children[at]
        return np.bincount(live[firsts], new - old, len(keys))


def _bigram_rates(suffixes: Suffixes, loads: np.ndarray, num_letters: int) -> np.ndarray:
    """The probability of each suffix's second letter, or its end, given its first."""
    size = num_letters + 1
    *_, visits = suffixes.run(np.zeros((1, num_letters), int))
    pairs = tuple(suffixes.heads[:2] % size)
    uses = np.bincount(visits.suffixes, loads[visits.strings], len(suffixes))
    counts = scipy.sparse.csr_array((uses, pairs), (size, size))
    rates = (counts[pairs] + 1 / size) / (counts.sum(1)[pairs[0]] + 1)
    return np.append(1, rates[1:])
