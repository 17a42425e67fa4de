"""Words cut into their steps through an automaton."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from jaxrules.data.strings import Word
from jaxrules.learners.acceptor import strings, tables


class Steps(NamedTuple):
    """For each letter and each end, in order: its word's row, the state before it, and itself.

    The end is the letter A. A foreign letter is A + 1, and leaves the state as it was.
    """

    rows: np.ndarray
    states: np.ndarray
    letters: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray, words: Sequence[Word]) -> Self:
        """The steps of words in which A marks a foreign letter."""
        size, end = table.shape
        moves = np.column_stack([table, np.arange(size)]).tolist()
        paths = (tables.walk(moves, word) for word in words)
        states = np.fromiter(itertools.chain.from_iterable(paths), int)
        letters = np.fromiter(itertools.chain.from_iterable((*word, -1) for word in words), int)
        rows = np.repeat(np.arange(len(words)), strings.lengths(words) + 1)
        return cls(rows, states, np.select([letters < 0, letters == end], [end, end + 1], letters))
