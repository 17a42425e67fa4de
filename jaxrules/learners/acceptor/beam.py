"""State merging by beam search: finishes an automaton so that a sample is cheap to describe.

Each step takes the open transition at which most strings wait, and tries every state as its
target (a merge) and a new one (a promotion), in all automata of the beam at once.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from jaxrules import machine
from jaxrules.learners.acceptor.codes import LabelCode
from jaxrules.learners.acceptor.letters import Additions, LetterCode
from jaxrules.learners.acceptor.lookahead import Lookahead
from jaxrules.learners.acceptor.suffixes import CALL, TRIAL, Suffixes, Visits
from jaxrules.learners.acceptor.tables import OPEN

MAX_ENTRIES = 2**21  # The beam narrows rather than hold arrays much longer than this.


class Groups(NamedTuple):
    """Strings that wait together: by automaton, state and suffix, sorted.

    `counts`, (K, n), weighs their labels. `loads` weighs those that need a way through.
    """

    owners: np.ndarray
    states: np.ndarray
    suffixes: np.ndarray
    loads: np.ndarray
    counts: np.ndarray

    def take(self, index: np.ndarray) -> "Groups":
        return Groups(*(field.take(index, -1) for field in self))


class Letters(NamedTuple):
    """The cost of letters: in decided states, and ahead. A larger `tail_weight` favours merges."""

    code: LetterCode
    ahead: Lookahead
    tail_weight: float

    def waiting(
        self, groups: Groups, keys: np.ndarray, present: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray:
        """What each group's letters should still cost, among the groups `present`."""
        tails = self.tail_weight * groups.loads * self.ahead.tails[groups.suffixes]
        return tails - self.ahead.discounts(groups.owners, keys, groups.loads, present)


class MergeBeam(NamedTuple):
    """B unfinished automata.

    Attributes:
      tables: (B, S, A), each with a spare state.
      sizes, spent: their numbers of states, and the nats spent on transitions and next letters.
      groups: where the strings wait.
      follows: (B, S, A + 1), how often each letter, and the end, has followed each state, if
        letters are described.
    """

    tables: np.ndarray
    sizes: np.ndarray
    spent: np.ndarray
    groups: Groups
    follows: np.ndarray


@dataclasses.dataclass(frozen=True)
class Search:
    """One way to search.

    Attributes:
      suffixes: the strings.
      code: how their labels are described.
      width: the number of automata to keep.
      max_states: the most states that one may have.
      foresight: how much of a new state's later cost to charge at once.
      margin: automata that are this many nats behind the best are dropped, even if there is room.
      letters: how the accepted strings' letters are described, if they are. Then only those
        strings get transitions, and one that stays open rejects.
    """

    suffixes: Suffixes
    code: LabelCode
    width: int
    max_states: int
    foresight: float
    margin: float = np.inf
    letters: Letters | None = None

    def finish(
        self, table: np.ndarray, counts: np.ndarray, deadline: float, stake: float = np.inf
    ) -> np.ndarray | None:
        """The best completion of `table` for the (K, m) `counts`.

        It is None if the work passes `deadline`, or if `stake` nats of transitions have not saved
        the labels half as much again: a pass that has lost its way only breaks even.
        """
        beam, best, bound = self._start(table, counts), None, np.inf
        unexplained = self.code.lengths(beam.groups.counts).sum()
        while self.suffixes.work < deadline:
            machine.stop_if_cancelled()
            groups = beam.groups
            lengths = self.code.lengths(groups.counts)
            edges = groups.states * table.shape[1] + self.suffixes.first[groups.suffixes]
            edges[groups.suffixes == 0] = -1
            busiest = _busiest(beam, edges)
            ended = beam.spent + np.bincount(groups.owners, lengths * (edges < 0))
            finished = np.where(busiest < 0, ended, np.inf)
            if finished.min() < bound:
                winner = finished.argmin()
                best, bound = beam.tables[winner, : beam.sizes[winner]], finished[winner]
            busiest[ended >= bound] = -1
            saved = unexplained - lengths[groups.owners == 0].sum()
            if (busiest < 0).all() or beam.spent[0] > max(stake, saved / 1.5):
                break
            waiting = (edges == busiest[groups.owners]) & (edges >= 0)
            beam = self._step(beam, busiest, waiting, lengths)
        return best

    def _start(self, table: np.ndarray, counts: np.ndarray) -> MergeBeam:
        states, suffixes, visits = self.suffixes.run(table)
        loads, follows = counts.sum(0), np.zeros((1, len(table) + 1, 0))
        if self.letters:
            code = self.letters.code
            loads, follows = code.loads, code.tally(visits, len(table) + 1)[None]
        groups = self._join(Groups(np.zeros_like(states), states, suffixes, loads, counts))
        tables = _with_spare(table[None].astype(np.int16), OPEN)
        return MergeBeam(tables, np.array([len(table)]), np.zeros(1), groups, follows)

    def _step(
        self, beam: MergeBeam, edges: np.ndarray, waiting: np.ndarray, lengths: np.ndarray
    ) -> MergeBeam:
        """Tries each target for each automaton's edge, and keeps the best of these children."""
        groups, letters = beam.groups, self.letters
        beam = beam._replace(tables=_decide(beam.tables.copy(), edges, TRIAL))
        prices = self._prices(beam, edges)
        parents, targets = np.nonzero(np.isfinite(prices))
        moved, new, growth, changes = self._send(beam, parents, targets, waiting, lengths)
        spent = beam.spent[parents] + prices[parents, targets] + growth
        staying, tables = lengths * ~waiting, beam.tables
        if letters and len(tables) > 1:
            staying += letters.waiting(groups, self._keys(groups)) * ~waiting
            self.suffixes.work += 50 * len(staying)
        scores = spent + np.bincount(groups.owners, staying)[parents] + changes

        self.suffixes.work += 12 * len(staying) + tables.size
        load = max(len(staying), len(moved.loads), tables.size) / len(beam.sizes)
        kept = np.argsort(scores, kind="stable")[: min(self.width, int(MAX_ENTRIES / load) + 1)]
        kept = kept[scores[kept] <= scores[kept[0]] + self.margin]
        parts = _inherit(groups.take((~waiting).nonzero()[0]), parents[kept]), _inherit(moved, kept)
        sizes = np.maximum(beam.sizes[parents], targets + 1)[kept]
        children = _decide(tables[parents[kept]], edges[parents[kept]], targets[kept])
        follows = beam.follows[parents[kept], : sizes.max()]
        follows = new.add_to(follows, kept) if new else follows
        return MergeBeam(
            _with_spare(children[:, : sizes.max()], OPEN),
            sizes,
            spent[kept],
            self._join(Groups(*(np.concatenate(pair, -1) for pair in zip(*parts, strict=True)))),
            _with_spare(follows, 0),
        )

    def _send(
        self,
        beam: MergeBeam,
        parents: np.ndarray,
        targets: np.ndarray,
        waiting: np.ndarray,
        lengths: np.ndarray,
    ) -> tuple[Groups, Additions | None, np.ndarray | float, np.ndarray]:
        """Sends the `waiting` groups of automaton `parents[i]` on from `targets[i]`.

        Returns where they stop, the letters that they add, what those cost, and the change in
        what the waiting groups should still cost.
        """
        groups, letters = beam.groups, self.letters
        sent = _inherit(groups.take(waiting.nonzero()[0]), parents)
        trail, rests = list[Visits](), self.suffixes.rest[sent.suffixes]
        starts = parents[sent.owners], targets[sent.owners], rests
        stops = self.suffixes.advance(beam.tables, *starts, trail if letters else None)
        moved = self._join(Groups(sent.owners, *stops, sent.loads, sent.counts))

        # Only the groups that moved, and those that they met, change the length of the labels.
        keys, sought = self._keys(groups), self._keys(moved._replace(owners=parents[moved.owners]))
        places = np.searchsorted(keys, sought).clip(max=len(keys) - 1)
        met = keys[places] == sought
        joined = self.code.lengths(moved.counts + groups.counts.take(places, 1) * met)
        changes = joined - lengths[places] * met
        self.suffixes.work += 40 * CALL + 12 * len(sought)
        if not letters:
            return moved, None, 0.0, np.bincount(moved.owners, changes)
        visits = Visits.join(trail)
        new = letters.code.collect(visits, sent.owners, sent.loads, beam.tables.shape[1])
        changes += letters.waiting(moved, sought, (keys, groups.loads))
        self.suffixes.work += 100 * CALL + 50 * len(sought) + 2 * len(visits.states)
        growth = letters.code.growth(beam.follows, parents, new)
        return moved, new, growth, np.bincount(moved.owners, changes)

    def _prices(self, beam: MergeBeam, edges: np.ndarray) -> np.ndarray:
        """The nats that each target costs, (B, S): less for popular ones, infinite if barred."""
        count, size, num_letters = beam.tables.shape
        states, sizes = np.arange(size), beam.sizes[:, None]
        loops = beam.tables == states[:, None]
        entering = (beam.tables >= 0) & ~loops
        slots = entering.nonzero()[0] * size + beam.tables[entering]
        uses = np.bincount(slots, minlength=count * size).reshape(count, size).clip(min=1)
        uses[np.arange(count), edges // num_letters] = loops.sum((1, 2)) + 1
        shares = uses / (uses * (states < sizes)).sum(1, keepdims=True)
        # In a full table one transition in A discovers a state. A sparse one has few to a state.
        new = 1 / (2 if self.letters else max(num_letters, 2))
        merge = -np.log((1 - new) * shares)
        promote = self.foresight * np.log1p(sizes) - np.log(new)
        allowed = (states <= sizes) & (states < self.max_states) & (edges[:, None] >= 0)
        return np.where(allowed, np.where(states == sizes, promote, merge), np.inf)

    def _keys(self, groups: Groups) -> np.ndarray:
        rows = groups.owners * self.max_states + groups.states
        return rows * len(self.suffixes) + groups.suffixes

    def _join(self, groups: Groups) -> Groups:
        """Sorts the groups, and adds up those that have come together."""
        keys = self._keys(groups)
        order = keys.argsort(kind="stable")
        keys = keys[order]
        starts = np.concatenate([[True], keys[1:] != keys[:-1]])
        index, firsts = starts.cumsum() - 1, order[starts]
        loads, *counts = (np.bincount(index, row[order]) for row in (groups.loads, *groups.counts))
        owners, states, suffixes = (field[firsts] for field in groups[:3])
        return Groups(owners, states, suffixes, loads, np.stack(counts))


def _busiest(beam: MergeBeam, edges: np.ndarray) -> np.ndarray:
    """For each automaton, the edge at which most strings wait, or -1 if all have ended."""
    count, width = len(beam.tables), beam.tables[0].size + 1
    loads = beam.groups.loads * (edges >= 0)
    slots = beam.groups.owners * width + edges + 1
    return np.bincount(slots, loads, count * width).reshape(count, width).argmax(1) - 1


def _inherit(groups: Groups, parents: np.ndarray) -> Groups:
    """Gives automaton i a copy of the groups of automaton `parents[i]`."""
    starts = np.searchsorted(groups.owners, parents)
    counts = np.searchsorted(groups.owners, parents, "right") - starts
    index = np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
    return groups.take(index)._replace(owners=np.repeat(np.arange(len(parents)), counts))


def _decide(tables: np.ndarray, edges: np.ndarray, targets: np.ndarray | int) -> np.ndarray:
    """Sets one transition of each table, in place."""
    tables.reshape(len(tables), -1)[np.arange(len(tables)), edges] = targets
    return tables


def _with_spare(rows: np.ndarray, fill: int) -> np.ndarray:
    return np.concatenate([rows, np.full_like(rows[:, :1], fill)], 1)
