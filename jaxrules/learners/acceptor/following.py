"""State merging by a second kind of evidence: which letters follow each state.

It takes the accepted strings for walks through the automaton, as traces of a program are. Their
letters are described along with the labels, and a transition that none of them takes rejects.
"""

import copy
from typing import Any

import numpy as np

from jaxrules.learners.acceptor import codes, damage, tables
from jaxrules.learners.acceptor.beam import Letters
from jaxrules.learners.acceptor.found import Found, tally
from jaxrules.learners.acceptor.letters import LetterCode
from jaxrules.learners.acceptor.lookahead import Lookahead
from jaxrules.learners.acceptor.merging import LEAST_ROOM, Merger
from jaxrules.learners.acceptor.tables import OPEN


class Follower(Merger):
    """A `Merger` whose words are walks, except those of the label `rejected`.

    The weight of a word's letters grows only slowly with its count: at full weight, each frequent
    word would get states of its own.
    """

    # A search that must fit every label keeps its wrong merges, and adds states to mend them.
    noises = (1e-2,)
    repair_width, patience, margin = 1.0, 96, 15.0
    state_price = 0.0  # Extra nats.
    damages = (
        damage.discordant,
        damage.little_used,
        damage.one_state,
        damage.mistaken,
        damage.suspect,
        damage.with_new_start(damage.far),
    )

    def __init__(self, *arguments: Any, rejected: int | None, exact: bool = False) -> None:
        super().__init__(*arguments, exact=exact)
        self.rejected = rejected
        is_walk, num_letters = np.arange(len(self.counts)) != rejected, self.sample.num_letters
        # Copies of a sample cannot pass for evidence, but nor do they lessen a rare word's.
        least = self.sample.counts[:, is_walk].sum(1).clip(max=1)
        self.loads = loads = least * self.counts[is_walk].sum(0).clip(min=1) ** 0.3
        self.code = LetterCode(self.suffixes, loads, num_letters)
        self.ahead = Lookahead(self.suffixes, loads, num_letters)
        self._bigrams = float(loads @ self.ahead.tails[self.suffixes.whole])

    def compression(self, found: Found) -> float:
        """Its length, over that of bigrams for the walks and the constant rule for the labels."""
        return found.length / (self._bigrams + codes.constant_length(self.counts))

    def saving(self, table: np.ndarray) -> float:
        """The nats by which these states describe the walks more briefly than bigrams do."""
        follows = self.code.tally(self.suffixes.run(table)[2], len(table))
        return self._bigrams - self.code.length(follows)

    def outweighs_labels(self, table: np.ndarray) -> bool:
        """Whether these states tell more of the next letters than the labels hold in all."""
        return self.saving(table) > codes.constant_length(np.sign(self.counts))

    def begin(self, deadline: float) -> Found:
        """One pass from nothing; or one state, if the work passes `deadline`."""
        found = self.build(self.blank, self.noises[0], 1, room=LEAST_ROOM, deadline=deadline)
        return found or self.constant

    def prune(self, found: Found, work: float, *, explore: bool) -> Found:
        """Repairs `found` with states and mistakes at higher prices, which its length includes.

        A chain of states for a few rare words is almost free, and rejects the words like them. At
        these prices from the first, though, a search of a sparse sample gets nowhere more often.
        """
        strict = copy.copy(self)
        strict.state_price, strict.noises = min(found.length / 1000, 10), (1e-5,)
        strict.repair_width, strict.repair_foresight, strict.margin = 0.3, 10.0, 100.0
        return strict.search(strict.describe(found.table), work, explore=explore)

    def describe(self, table: np.ndarray) -> Found:
        """Scores the part of `table` that the walks use. It must let them all through."""
        follows = self.code.tally(self.suffixes.run(table)[2], len(table))
        table = np.where(follows[:, :-1] > 0, table, OPEN)
        states = tables.reachable(table)
        table = tables.keep(table, states)
        ends, left, _ = self.suffixes.run(table)
        counts = tally(np.where(left, len(table), ends), self.counts, len(table) + 1)
        length = codes.table_length(table) + self.code.length(follows[states])
        length += self._code(self.noises[0]).lengths(counts).sum() + self.state_price * len(table)
        return Found(table, length, tables.with_sink(table), counts)

    def _noise(self, found: Found, *, may_vary: bool) -> float:
        return self.noises[0] * 10 ** self.rng.uniform(-3, 1)

    def _letters(self) -> Letters:
        return Letters(self.code, self.ahead, self.rng.uniform(0.85, 1.05))
