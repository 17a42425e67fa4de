"""State merging by beam search: finishes an automaton so that the labels are cheap to describe.

Each step takes the open transition at which most strings wait, and tries every state as its
target (a merge) and a new one (a promotion), in all automata of the beam at once.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from jaxrules.learners.acceptor.codes import LabelCode
from jaxrules.learners.acceptor.suffixes import CALL, Suffixes
from jaxrules.learners.acceptor.tables import OPEN

MAX_ENTRIES = 2**21  # The beam narrows rather than hold arrays much longer than this.


class Groups(NamedTuple):
    """Strings that wait together: by automaton, state and suffix, sorted, with (K, n) counts."""

    owners: np.ndarray
    states: np.ndarray
    suffixes: np.ndarray
    counts: np.ndarray

    def take(self, index: np.ndarray) -> "Groups":
        return Groups(*(field.take(index, -1) for field in self))


class MergeBeam(NamedTuple):
    """B unfinished automata: tables with a spare state, sizes, nats spent on them, and strings."""

    tables: np.ndarray
    sizes: np.ndarray
    spent: np.ndarray
    groups: Groups


@dataclasses.dataclass(frozen=True)
class Search:
    """One way to search.

    Attributes:
      suffixes: the strings.
      code: how their labels are described.
      width: the number of automata to keep.
      max_states: the most states that one may have.
      thrift: how much of a new state's later cost to charge at once, from 0 to 1.
    """

    suffixes: Suffixes
    code: LabelCode
    width: int
    max_states: int
    thrift: float

    def finish(self, table: np.ndarray, counts: np.ndarray, deadline: float) -> np.ndarray | None:
        """The best completion of `table` for the (K, m) `counts`; None if the work runs out."""
        states, suffixes = self.suffixes.run(table)
        groups = self._join(Groups(np.zeros_like(states), states, suffixes, counts))
        beam = MergeBeam(_with_spare(table[None]), np.array([len(table)]), np.zeros(1), groups)
        best, least = None, np.inf
        while self.suffixes.work < deadline:
            groups = beam.groups
            lengths = self.code.lengths(groups.counts)
            totals = beam.spent + np.bincount(groups.owners, lengths)
            edges = groups.states * table.shape[1] + self.suffixes.first[groups.suffixes]
            edges[groups.suffixes == 0] = -1
            busiest = _busiest(beam, edges)
            finished = np.where(busiest < 0, totals, np.inf)
            if finished.min() < least:
                winner = finished.argmin()
                best, least = beam.tables[winner, : beam.sizes[winner]], finished[winner]
            busiest[beam.spent >= least] = -1
            if (busiest < 0).all():
                break
            waiting = (edges == busiest[groups.owners]) & (edges >= 0)
            beam = self._step(beam, busiest, waiting, lengths, totals)
        return best

    def _step(
        self,
        beam: MergeBeam,
        edges: np.ndarray,
        waiting: np.ndarray,
        lengths: np.ndarray,
        totals: np.ndarray,
    ) -> MergeBeam:
        """Tries each target for each automaton's edge, and keeps the best of these children."""
        groups = beam.groups
        prices = self._prices(beam, edges)
        parents, targets = np.nonzero(np.isfinite(prices))
        children = beam.tables[parents]
        children.reshape(len(parents), -1)[np.arange(len(parents)), edges[parents]] = targets

        moved = _inherit(groups.take(waiting.nonzero()[0]), parents)
        stops = self.suffixes.advance(
            children, moved.owners, targets[moved.owners], self.suffixes.rest[moved.suffixes]
        )
        moved = self._join(Groups(moved.owners, *stops, moved.counts))

        # Only the groups that moved, and those that they met, change the length of the labels.
        keys, sought = self._keys(groups), self._keys(moved._replace(owners=parents[moved.owners]))
        places = np.searchsorted(keys, sought).clip(max=len(keys) - 1)
        met = keys[places] == sought
        joined = self.code.lengths(moved.counts + groups.counts.take(places, 1) * met)
        gained = np.bincount(moved.owners, joined - lengths[places] * met)
        left = totals - np.bincount(groups.owners, lengths * waiting)
        scores = left[parents] + gained + prices[parents, targets]

        self.suffixes.work += 25 * CALL + 12 * (len(keys) + len(sought)) + children.size // 8
        load = max(len(keys), len(sought), children.size // 8) / len(beam.tables)
        kept = np.argsort(scores, kind="stable")[: min(self.width, int(MAX_ENTRIES / load) + 1)]
        parents, targets = parents[kept], targets[kept]
        parts = _inherit(groups.take((~waiting).nonzero()[0]), parents), _inherit(moved, kept)
        sizes = np.maximum(beam.sizes[parents], targets + 1)
        return MergeBeam(
            _with_spare(children[kept, : sizes.max()]),
            sizes,
            beam.spent[parents] + prices[parents, targets],
            self._join(Groups(*(np.concatenate(pair, -1) for pair in zip(*parts, strict=True)))),
        )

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
        new = 1 / max(num_letters, 2)  # One transition in A discovers a state.
        merge, promote = -np.log((1 - new) * shares), self.thrift * np.log1p(sizes) - np.log(new)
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
        index = starts.cumsum() - 1
        counts = np.stack([np.bincount(index, row[order]) for row in groups.counts])
        return groups.take(order[starts])._replace(counts=counts)


def _busiest(beam: MergeBeam, edges: np.ndarray) -> np.ndarray:
    """For each automaton, the edge at which most strings wait, or -1 if all have ended."""
    count, width = len(beam.tables), beam.tables[0].size + 1
    loads = beam.groups.counts.sum(0) * (edges >= 0)
    slots = beam.groups.owners * width + edges + 1
    return np.bincount(slots, loads, count * width).reshape(count, width).argmax(1) - 1


def _inherit(groups: Groups, parents: np.ndarray) -> Groups:
    """Gives automaton i a copy of the groups of automaton `parents[i]`."""
    starts = np.searchsorted(groups.owners, parents)
    counts = np.searchsorted(groups.owners, parents, "right") - starts
    index = np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
    return groups.take(index)._replace(owners=np.repeat(np.arange(len(parents)), counts))


def _with_spare(tables: np.ndarray) -> np.ndarray:
    return np.concatenate([tables, np.full_like(tables[:, :1], OPEN)], 1, dtype=np.int16)
