"""Looks for the DFA that describes the labels, and itself, in the fewest nats.

Beam search builds an automaton. Parts of it are then torn out at random and built again, which
repairs the early, ill-informed merges on which a single pass founders.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable

import numpy as np

from jaxrules.learners.acceptor import codes, damage, tables
from jaxrules.learners.acceptor.beam import Letters, Search
from jaxrules.learners.acceptor.found import UNEXPLAINED, Found, tally
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.acceptor.suffixes import Suffixes
from jaxrules.learners.acceptor.tables import OPEN

SECOND = 1e8  # About so much work takes a second.
BORROWING = 1 / 3  # How often a line repairs the best automaton in place of its own.
LEAST_ROOM = 96  # Poor merges multiply states, so a search may add only so many at a time.


@dataclasses.dataclass
class _Line:
    """One line of search: the automaton that it is repairing, and how it has fared."""

    noise: float | None
    current: Found | None = None
    record: float = np.inf
    width: int = 8
    failures: int = 0
    work: int = 0


class Merger:
    """Searches on one sample, by the evidence of its labels.

    `tick` is called after each attempt. With `exact`, a DFA may not mislabel any word.

    Attributes:
      constant: the automaton of one state.
    """

    noises: tuple[float | None, ...] = (1e-4, 0.1, None)  # What each line first assumes.
    repair_width, repair_foresight = 2.0, 0.6  # The latter at most.
    patience = 24  # Failed repairs before a line starts again, with a wider beam.
    margin = np.inf
    damages: tuple[damage.Damage, ...] = (
        damage.suspect,
        damage.with_new_start(damage.scattered),
        damage.with_new_start(damage.far),
        damage.with_new_start(damage.mistaken),
        damage.little_used,
        damage.one_state,
    )

    def __init__(
        self,
        sample: StringSample,
        max_states: int,
        rng: np.random.Generator,
        tick: Callable[[], object],
        *,
        exact: bool = False,
    ) -> None:
        self.sample, self.max_states, self.exact = sample, max_states, exact
        self.suffixes, self.counts = Suffixes(sample.words), sample.evidence().T.copy()
        self.loads, self.rng, self.tick = self.counts.sum(0), rng, tick
        self.blank = np.full((1, sample.num_letters), OPEN)
        self._spent, self._saved = np.zeros((2, len(self.damages)))  # By each kind of damage.

    @functools.cached_property
    def constant(self) -> Found:
        return self.describe(np.zeros_like(self.blank))

    def describe(self, table: np.ndarray) -> Found:
        """Scores the part of `table`, completed by guessing, that the words use."""
        table = tables.complete(table)
        ends, _, visits = self.suffixes.run(table)
        used = np.zeros((len(table), table.shape[1] + 1), bool)
        used[visits.states, self.suffixes.first[visits.suffixes]] = True
        table = np.where(used[:, :-1], table, OPEN)
        states = tables.reachable(table)
        table, counts = tables.keep(table, states), tally(ends, self.counts, len(table))[:, states]
        length = codes.table_length(table) + codes.best_code(counts, exact=self.exact)[1]
        return Found(table, length, tables.complete(table), counts)

    def build(
        self,
        table: np.ndarray,
        noise: float | None,
        width: int,
        *,
        room: float = np.inf,
        foresight: float = 0.4,
        margin: float | None = None,
        deadline: float = np.inf,
        stake: float = np.inf,
    ) -> Found | None:
        """One pass of beam search from `table`, up to `room` states. See `Search.finish`.

        `noise` is the labels' assumed rate of mistakes, or None for rates of each state's own.
        """
        code, letters = self._code(noise), self._letters()
        max_states = self.max_states if self.exact else int(min(self.max_states, room))
        margin = margin or self.margin
        search = Search(self.suffixes, code, width, max_states, foresight, margin, letters)
        finished = search.finish(table, self.counts, deadline, stake)
        self.tick()
        return None if finished is None else self.describe(finished)

    def build_whole(self, table: np.ndarray) -> Found:
        """One greedy pass from `table`, however long it takes."""
        found = self.build(table, self.noises[0], 1)
        assert found is not None
        return found

    def best_of(self, options: Iterable[np.ndarray]) -> Found:
        """The best of these tables that has few enough states, or else the constant one."""
        found = [self.describe(table) for table in options if len(table) <= self.max_states]
        return min(found, key=_length, default=self.constant)

    def search(self, start: Found, work: float, *, explore: bool) -> Found:
        """The best DFA found by the time that progress or `work` ends.

        It repairs `start`, and with `explore` also builds automata from nothing.
        """
        deadline = self.suffixes.work + work
        lines = [_Line(self.noises[-1], start, start.length)]
        lines += [_Line(noise) for noise in self.noises if explore]
        best, idle = min(self.constant, start, key=_length), 0
        while idle < self._patience(best, explore) and self.suffixes.work < deadline:
            line = min(lines, key=lambda line: line.work * min(line.record / best.length, 1.8) ** 4)
            found = self._attempt(line, best, deadline)
            if found is None:
                break
            if found.length < 0.98 * best.length:  # A late breakthrough needs time to be finished.
                deadline = max(deadline, self.suffixes.work + work / 4)
            idle = 0 if found.length < max(0.99 * line.record, best.length - 1) else idle + 1
            line.record, best = min(line.record, found.length), min(best, found, key=_length)
        return best

    def _patience(self, best: Found, explore: bool) -> int:
        """How many attempts may fail in a row."""
        rounds = 1 if not explore else 2 if self._is_on_track(best) else 10
        return len(best.table) + rounds * self.patience

    def _is_on_track(self, found: Found) -> bool:
        """Whether it explains the sample, and is not a small DFA whose mistakes may hide states."""
        is_rough = len(found.table) <= 16 and not found.is_exact
        return found.length < UNEXPLAINED * self.constant.length and not is_rough

    def _attempt(self, line: _Line, best: Found, deadline: float) -> Found | None:
        """Repairs the line's automaton or, if that keeps failing, starts again more widely."""
        # Repairs are cheap, so a line that leads, and is on track, keeps to them.
        is_ahead = line.record <= best.length and self._is_on_track(best)
        if line.failures >= self.patience and not is_ahead:
            line.current, line.failures, line.width = None, 0, 2 * line.width
        before = self.suffixes.work
        if line.current is None:
            foresight = self.rng.uniform(0.2, 0.6)
            found = self.build(
                self.blank,
                line.noise,
                line.width,
                room=LEAST_ROOM,
                foresight=foresight,
                deadline=deadline,
            )
        else:
            # A line that allows fewer mistakes may see what the leader's automaton lacks.
            source = best if len(best.table) > 1 and self.rng.random() < BORROWING else line.current
            found = self._repair(source, deadline, may_vary=line.noise is None)
        line.work += self.suffixes.work - before
        if found is None:
            return None
        gain = np.inf if line.current is None else line.current.length - found.length
        line.failures = 0 if gain > 1 else line.failures + 1
        if gain >= 0:
            line.current = found
        return found

    def _repair(self, source: Found, deadline: float, *, may_vary: bool) -> Found | None:
        """Damages a DFA and finishes it again. The damages that have saved most get most work."""
        spent = self._spent + 1000 * len(self.loads)  # So what pays may go before what is untried.
        kind = np.argmin(spent / (1 + self._saved + self._saved.mean()))
        before = self.suffixes.work
        strings = self.suffixes, self.counts, self.loads
        site = damage.Site(source.table, source.counts, *strings, self.rng)
        table = self.damages[kind](site)
        table = tables.keep(table, np.arange(min(len(table), self.max_states)))
        # The beam is wide now and then, and wider where few words must wait for it.
        share = np.mean(self.suffixes.run(table)[1][self.loads > 0] > 0)
        width = math.ceil(self.repair_width / self.rng.uniform(0.03, 1) ** 0.7 / max(share, 0.1))
        noise = self._noise(source, may_vary=may_vary)
        room = max(LEAST_ROOM, 1.25 * len(source.table))
        foresight = self.rng.uniform(0.2, self.repair_foresight)
        margin = min(self.margin, 10 ** self.rng.uniform(1, 2))
        found = self.build(
            table, noise, width, room=room, foresight=foresight, margin=margin, deadline=deadline
        )
        self._spent[kind] += self.suffixes.work - before
        self._saved[kind] += max(source.length - found.length, 0) if found else 0
        return found

    def _noise(self, found: Found, *, may_vary: bool) -> float | None:
        """The mistakes may be noise, or a sign of missing states. So each repair guesses anew."""
        mistakes = codes.error_rate(found.counts)
        if may_vary and self.rng.random() < min(0.5, 4 * mistakes):
            return None
        return mistakes * 20 ** -self.rng.random()

    def _code(self, noise: float | None) -> codes.LabelCode:
        prior = codes.base_rates(self.counts)
        if self.exact or noise == 0:
            return codes.ExactLabel(prior)
        return codes.OwnRates(prior) if noise is None else codes.NoisyLabel(prior, noise)

    def _letters(self) -> Letters | None:
        return None


def _length(found: Found) -> float:
    return found.length
