"""Runs many strings through many unfinished automata at once."""

from collections.abc import Iterable, Sequence

import numpy as np

from jaxrules.learners.acceptor.tables import OPEN

CALL = 600  # A round of NumPy calls takes as long as this many entries in them.


class Suffixes:
    """Numbers the distinct suffixes of some strings. The empty one is 0.

    Two strings that wait in the same state with the same suffix must get the same label, however
    the automaton is finished. So a state and a suffix name a node of the folded prefix tree, and
    no tree need be built.

    Attributes:
      first: each suffix's first letter.
      rest: the suffix that follows that letter.
      whole: the suffix that each string is.
      work: how much has been computed on these strings: a clock that every run reads alike.
    """

    def __init__(self, strings: Iterable[Sequence[int]]) -> None:
        numbers, whole = {(0, -1): 0}, []
        for string in strings:
            suffix = 0
            for letter in reversed(string):
                suffix = numbers.setdefault((letter, suffix), len(numbers))
            whole.append(suffix)
        self.first, self.rest = np.array(list(numbers)).T.copy()
        self.whole = np.array(whole)
        self.work = 0

    def __len__(self) -> int:
        return len(self.first)

    def advance(
        self,
        tables: np.ndarray,
        owners: np.ndarray,
        states: np.ndarray,
        suffixes: np.ndarray,
        used: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Reads each suffix, from its state of `tables[owner]`, to its end or an open transition.

        Returns the states and suffixes at which they stop, and marks in `used` what they tried.
        """
        _, size, num_letters = tables.shape
        stops = np.stack([states, suffixes])
        moving = np.flatnonzero(suffixes)
        rows, states, suffixes = owners[moving] * size, states[moving], suffixes[moving]
        while len(moving):
            self.work += CALL + len(moving)
            edges = (rows + states) * num_letters + self.first[suffixes]
            if used is not None:
                used.flat[edges[suffixes > 0]] = True
            targets = tables.take(edges)
            stopped = (targets == OPEN) | (suffixes == 0)
            if stopped.any():
                done, going = stopped.nonzero()[0], (~stopped).nonzero()[0]
                stops[0, moving[done]], stops[1, moving[done]] = states[done], suffixes[done]
                moving, rows = moving[going], rows[going]
                targets, suffixes = targets[going], suffixes[going]
            states, suffixes = targets, self.rest[suffixes]
        return stops[0], stops[1]

    def run(self, table: np.ndarray, used: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """`advance` for the whole strings, from the start of one table."""
        start = np.zeros_like(self.whole)
        return self.advance(table[None], start, start, self.whole, used)
