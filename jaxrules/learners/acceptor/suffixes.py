"""Runs many strings through many unfinished automata at once."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from jaxrules.learners.acceptor.tables import OPEN

TRIAL = -2
END = -1  # The first letter of the empty suffix.
DEPTH = 8  # Suffixes are sorted by this many letters, which is how far a search looks ahead.
CALL = 1000  # A round of NumPy calls takes as long as this many entries in them.


class Visits(NamedTuple):
    """Each time that a string was in a state: which string, which state, and what was left."""

    strings: np.ndarray
    states: np.ndarray
    suffixes: np.ndarray

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Suffixes:
    """Numbers the distinct suffixes of some strings. The empty one is 0.

    Two strings that wait in the same state with the same suffix must get the same label, however
    the automaton is finished. So a state and a suffix name a node of the folded prefix tree, and
    no tree need be built.

    Attributes:
      first: each suffix's first letter.
      rest: the suffix that follows that letter.
      heads: (DEPTH, n), each suffix's first letters.
      whole: the suffix that each string is.
      work: how much has been computed on these strings: a clock that every run reads alike.
    """

    def __init__(self, strings: Iterable[Sequence[int]]) -> None:
        numbers, whole = {(END, 0): 0}, []
        for string in strings:
            suffix = 0
            for letter in reversed(string):
                suffix = numbers.setdefault((letter, suffix), len(numbers))
            whole.append(suffix)
        first, rest = np.array(list(numbers)).T
        heads = [first]
        while len(heads) < DEPTH:
            heads.append(heads[-1][rest])
        order = np.lexsort(heads[::-1])
        ranks = order.argsort()
        self.heads = np.stack(heads).take(order, 1)
        self.first, self.rest, self.whole = self.heads[0], ranks[rest[order]], ranks[whole]
        self.work = 0

    def __len__(self) -> int:
        return len(self.first)

    def advance(
        self,
        tables: np.ndarray,
        owners: np.ndarray,
        states: np.ndarray,
        suffixes: np.ndarray,
        trail: list[Visits] | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Reads each suffix, from its state of `tables[owner]`, to its end or an open transition.

        A transition marked `TRIAL` leads to the state in which the suffix began. So one table
        serves to try every target of a transition, on the strings that wait at it.

        Returns the states and suffixes at which they stop, and adds each step to `trail`.
        """
        _, size, num_letters = tables.shape
        tables = tables if num_letters else np.full(1, OPEN)
        stops = np.stack([states, suffixes])
        moving, rows = np.arange(len(states)), owners * size
        while len(moving):
            self.work += CALL + len(moving)
            if trail is not None:
                trail.append(Visits(moving, states, suffixes))
            targets = tables.take((rows + states) * num_letters + self.first[suffixes])
            again = (targets == TRIAL).nonzero()[0]
            targets[again] = stops[0, moving[again]]
            stopped = (targets == OPEN) | (suffixes == 0)
            if stopped.any():
                done, going = stopped.nonzero()[0], (~stopped).nonzero()[0]
                stops[0, moving[done]], stops[1, moving[done]] = states[done], suffixes[done]
                moving, rows = moving[going], rows[going]
                targets, suffixes = targets[going], suffixes[going]
            states, suffixes = targets, self.rest[suffixes]
        return stops[0], stops[1]

    def run(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray, Visits]:
        """`advance` for the whole strings, from the start of one table, and their visits."""
        start, trail = np.zeros_like(self.whole), list[Visits]()
        return *self.advance(table[None], start, start, self.whole, trail), Visits.join(trail)
