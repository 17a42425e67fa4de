"""Looks for the DFA that describes the labels, and itself, in the fewest nats.

Beam search builds an automaton. Parts of it are then torn out at random and built again, which
repairs the early, ill-informed merges on which a single pass founders.
"""

import dataclasses
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from jaxrules.learners.acceptor import codes, strings, tables
from jaxrules.learners.acceptor.beam import Search
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.acceptor.suffixes import Suffixes
from jaxrules.learners.acceptor.tables import OPEN
from jaxrules.rules.base import shift_probs

# What each line of search first assumes: exact labels, noisy ones, and rates of each state's own.
NOISES = (1e-4, 0.1, None)
FIRST_WIDTH, REPAIR_WIDTH = 8, 2
BORROWING = 1 / 3  # How often a line repairs the best automaton in place of its own.
PATIENCE = 24  # Failed repairs before a line starts again, with a wider beam.
REACH = 1.5  # Progress counts only in lines whose length is within this factor of the best.
LEAST_ROOM = 96  # Poor merges multiply states, so a search may add only so many at a time.
# A larger sample is searched in a random part, which has at least this many words and letters.
ENOUGH_WORDS, ENOUGH_LETTERS = 4000, 150_000


class Found(NamedTuple):
    """A table, open where no word goes, with its description length and (K, S) label counts."""

    table: np.ndarray
    length: float
    counts: np.ndarray

    @property
    def is_exact(self) -> bool:
        """Whether the words that end in one state have one label."""
        return bool((np.count_nonzero(self.counts, 0) <= 1).all())

    def outputs(self, sample: StringSample) -> np.ndarray:
        """Each state's (S, K) label probabilities, from all words of `sample` and their weights."""
        size = len(self.table)
        if sample.num_labels == 1:
            return np.ones((size, 1))
        ends = tables.ends(tables.complete(self.table), sample.words)
        weights, evidence = (_tally(ends, c.T, size) for c in (sample.counts, sample.evidence()))
        counts = weights * evidence.sum(0) / np.where(weights.any(0), weights.sum(0), 1)
        # The search saw these labels, so expect about one more mistake for each state it added.
        doubt = min((size - 1) / evidence.sum(), 0.5)
        return shift_probs(codes.best_code(counts)[0].predict(counts), doubt, sample.num_labels)


@dataclasses.dataclass
class _Line:
    """One line of search: the automaton that it is repairing, and how it has fared."""

    noise: float | None
    current: Found | None = None
    record: float = np.inf
    width: int = FIRST_WIDTH
    failures: int = 0
    work: int = 0


class Merger:
    """Searches on one sample. `tick` is called after each attempt.

    Attributes:
      constant: the automaton of one state.
      least_unrepaired: the least length that a single pass has reached.
    """

    def __init__(
        self,
        sample: StringSample,
        max_states: int,
        rng: np.random.Generator,
        tick: Callable[[], object],
    ) -> None:
        size, letters = len(sample.words), strings.lengths(sample.words).sum()
        enough = max(ENOUGH_WORDS, ENOUGH_LETTERS * size / max(letters, 1))
        sample = sample.take(rng.permutation(size) < enough)
        self.suffixes, self.counts = Suffixes(sample.words), sample.evidence().T.copy()
        self.max_states, self.rng, self.tick = max_states, rng, tick
        self.blank = np.full((1, sample.num_letters), OPEN)
        self.constant = self.describe(self.blank)
        self.least_unrepaired = self.constant.length

    def describe(self, table: np.ndarray) -> Found:
        """Scores the part of `table`, completed by guessing, that the words use."""
        table = tables.complete(table)
        used = np.zeros(table.shape, bool)
        ends, _ = self.suffixes.run(table, used)
        table = np.where(used, table, OPEN)
        states = tables.reachable(table)
        table, counts = tables.keep(table, states), _tally(ends, self.counts, len(table))[:, states]
        return Found(table, codes.table_length(table) + codes.best_code(counts)[1], counts)

    def best_of(self, options: Iterable[np.ndarray]) -> Found:
        """The best of these tables that has few enough states, or else the constant one."""
        found = [self.describe(table) for table in options if len(table) <= self.max_states]
        return min(found, key=_length, default=self.constant)

    def search(self, start: Found, work: float, *, explore: bool) -> Found:
        """The best DFA found by the time that progress or `work` ends.

        It repairs `start`, and with `explore` also builds automata from nothing.
        """
        deadline = self.suffixes.work + work
        lines = [_Line(None, start, start.length)]
        lines += [_Line(noise) for noise in NOISES if explore]
        best, idle = min(self.constant, start, key=_length), 0
        while idle < self._patience(best, explore) and self.suffixes.work < deadline:
            line = min(lines, key=lambda line: line.work * min(line.record / best.length, 1.8) ** 4)
            found = self._attempt(line, best, deadline)
            self.tick()
            if found is None:
                break
            advances = found.length < min(0.99 * line.record, REACH * best.length)
            idle = 0 if advances or found.length < best.length - 1 else idle + 1
            line.record, best = min(line.record, found.length), min(best, found, key=_length)
        return best

    def _patience(self, best: Found, explore: bool) -> int:
        """How many attempts may fail in a row: most while the labels are still unexplained."""
        is_unexplained = best.length > 0.75 * self.constant.length
        return len(best.table) + PATIENCE * (1 if not explore else 8 if is_unexplained else 2)

    def _attempt(self, line: _Line, best: Found, deadline: float) -> Found | None:
        """Repairs the line's automaton or, once repairs keep failing, starts again more widely."""
        if line.failures >= PATIENCE:
            line.current, line.failures, line.width = None, 0, 2 * line.width
        if line.current is None:
            table, width, noise, size = self.blank, line.width, line.noise, 0
        else:
            # A line that allows fewer mistakes may see what the leader's automaton lacks.
            source = best if len(best.table) > 1 and self.rng.random() < BORROWING else line.current
            table, size = self._damage(source), len(source.table)
            width = int(REPAIR_WIDTH / self.rng.uniform(0.03, 1) ** 0.7)  # Now and then, wide.
            # The mistakes may be noise, or a sign of missing states. Each repair guesses anew.
            mistakes = codes.error_rate(line.current.counts)
            is_vague = line.noise is None and self.rng.random() < min(0.5, 4 * mistakes)
            noise = None if is_vague else mistakes * 20 ** -self.rng.random()
        prior = codes.base_rates(self.counts)
        code = codes.NoisyLabel(prior, noise) if noise else codes.OwnRates(prior)
        max_states = min(self.max_states, max(LEAST_ROOM, size + size // 4))
        search = Search(self.suffixes, code, width, max_states, self.rng.uniform(0.2, 0.6))

        before = self.suffixes.work
        finished = search.finish(table, self.counts, deadline)
        line.work += self.suffixes.work - before
        if finished is None:
            return None
        found = self.describe(finished)
        if line.current is None:
            self.least_unrepaired = min(self.least_unrepaired, found.length)
        gain = np.inf if line.current is None else line.current.length - found.length
        line.failures = 0 if gain > 1 else line.failures + 1
        if gain >= 0:
            line.current = found
        return found

    def _damage(self, found: Found) -> np.ndarray:
        """Removes some of the states, and opens a random share of the transitions."""
        table, size, rng = found.table, len(found.table), self.rng
        lost_states, lost_edges = rng.uniform(0, 0.4, 2)
        mistakes = found.counts.sum(0) - found.counts.max(0)
        kind = rng.integers(3 if mistakes.any() else 2)
        if kind == 0:
            kept = rng.random(size) >= lost_states
        elif kind == 1:  # Those far from the start, which rest on the choices made nearer to it.
            kept = np.arange(size) / size * rng.uniform(0.5, 1.5, size) < rng.uniform(0.1, 1)
        else:  # Those that make the mistakes, and little else.
            kept, lost_edges = mistakes < rng.random() * mistakes.max(), lost_edges / 4
        kept[0] = True
        table = tables.keep(table, np.flatnonzero(kept))
        if len(table) < self.max_states and rng.random() < 0.25:
            # A start of its own, which no repair could give it: state 0 always stays.
            table = np.where(table == OPEN, OPEN, table + 1)[[0, *range(len(table))]]
        return np.where(rng.random(table.shape) < lost_edges, OPEN, table)


def _length(found: Found) -> float:
    return found.length


def _tally(ends: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    return np.stack([np.bincount(ends, row, size) for row in counts])
