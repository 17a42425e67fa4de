"""State merging by a second kind of evidence: which letters follow each state.

It takes the accepted strings for walks through the automaton, as traces of a program are. Their
letters are described along with the labels, and a transition that none of them takes rejects.
"""

import functools
from typing import Any

import numpy as np

from jaxrules.learners.acceptor import codes, tables
from jaxrules.learners.acceptor.beam import Letters
from jaxrules.learners.acceptor.found import Found, tally
from jaxrules.learners.acceptor.letters import LetterCode
from jaxrules.learners.acceptor.lookahead import Lookahead
from jaxrules.learners.acceptor.merging import LEAST_ROOM, LITTLE_NOISE, Merger
from jaxrules.learners.acceptor.tables import OPEN


class Follower(Merger):
    """A `Merger` whose words are walks, except those of the label `rejected`.

    A word's letters weigh its count to the `power`: at full weight, each frequent word would get
    states of its own.
    """

    noises = (LITTLE_NOISE,)
    first_width, repair_width, patience, margin = 1, 1, 48, 15.0

    def __init__(
        self, *arguments: Any, rejected: int | None, exact: bool = False, power: float = 0.3
    ) -> None:
        super().__init__(*arguments, exact=exact)
        self.rejected = rejected
        counts = self.counts[np.arange(len(self.counts)) != rejected].sum(0)
        loads, num_letters = np.minimum(counts, counts**power), self.sample.num_letters
        self.code = LetterCode(self.suffixes, loads, num_letters)
        self.ahead = Lookahead(self.suffixes, loads, num_letters)

    @functools.cached_property
    def baseline(self) -> float:
        """The length to beat: bigrams for the walks, and the constant rule for the labels."""
        labels = codes.best_code(self.counts.sum(1, keepdims=True))[1]
        return float(self.code.loads @ self.ahead.tails[self.suffixes.whole] + labels)

    def begin(self, deadline: float) -> Found:
        """One greedy pass from nothing; or one state, if the work passes `deadline`."""
        found = self.build(self.blank, LITTLE_NOISE, 1, room=LEAST_ROOM, deadline=deadline)
        return found or self.constant

    def describe(self, table: np.ndarray) -> Found:
        """Scores the part of `table` that the walks use. It must let them all through."""
        follows = self.code.tally(self.suffixes.run(table)[2], len(table))
        table = np.where(follows[:, :-1] > 0, table, OPEN)
        states = tables.reachable(table)
        table = tables.keep(table, states)
        ends, left, _ = self.suffixes.run(table)
        counts = tally(np.where(left, len(table), ends), self.counts, len(table) + 1)
        length = codes.table_length(table) + self.code.length(follows[states])
        length += self._code(LITTLE_NOISE).lengths(counts).sum()
        return Found(table, length, tables.with_sink(table), counts)

    def _noise(self, found: Found, *, may_vary: bool) -> float:
        # Beside the letters the labels weigh little, and a search free to call them noise would.
        return LITTLE_NOISE

    def _damage(self, found: Found) -> np.ndarray:
        """A small change, which suits a DFA that is nearly right, or a large one."""
        table, size, rng = found.table, len(found.table), self.rng
        kind, state = rng.integers(10), rng.integers(size)
        if kind == 0:  # Little-used transitions, and so the states behind them.
            traffic = self.code.tally(self.suffixes.run(table)[2], size)
            level = traffic.max() ** rng.uniform(0, 0.7)
            table = np.where(traffic[:, :-1] < level * rng.random(table.shape) ** 2, OPEN, table)
            return tables.keep(table, tables.reachable(table))
        if kind == 1 and size < self.max_states:  # A twin, to take some of a state's traffic.
            state = rng.choice(table[table != OPEN])
            return np.vstack([np.where(table == state, OPEN, table), table[state]])
        if kind == 2:  # One state fewer.
            return tables.without(table, np.arange(size) == state)
        if kind == 3:  # One state's transitions.
            return np.where(np.arange(size)[:, None] == state, OPEN, table)
        lost_states, lost_edges = 0.5 * 25 ** -rng.random(2)
        if kind % 2:
            table = tables.without(table, rng.random(size) < lost_states)
        else:
            table = self._near_start(table)
        return np.where(rng.random(table.shape) < lost_edges, OPEN, table)

    def _label_prior(self) -> np.ndarray:
        # Where most transitions are missing, a string is rejected unless the automaton provides.
        is_rejected = np.arange(len(self.counts)) == self.rejected
        return codes.base_rates(self.counts * np.where(is_rejected, 5, 1)[:, None])

    def _letters(self) -> Letters:
        return Letters(self.code, self.ahead, self.rng.uniform(1, 1.2))
