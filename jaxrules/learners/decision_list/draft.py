"""A list under construction, with what each change to it would cost."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Self

import numpy as np

from jaxrules.learners.decision_list.leaves import Leaves
from jaxrules.learners.decision_list.literals import Literals
from jaxrules.learners.decision_list.sample import TableSample
from jaxrules.learners.decision_list.terms import Condition, Term

_LENGTH_PENALTY = 2e-5


class Objective:
    """A list's cost: the loss of its leaves, plus `price` times the code length of its terms.

    The code length, in nats, is about what the best of that many terms gains on pure noise.
    """

    def __init__(
        self, sample: TableSample, literals: Literals, leaves: Leaves, price: float = 1.0
    ) -> None:
        self.sample, self.literals, self.leaves = sample, literals, leaves
        self.price = price
        self._holds = functools.lru_cache(512)(functools.partial(_holds, sample))
        term_cost = functools.cache(literals.cost)
        self.code_cost = functools.cache(lambda condition: price * sum(map(term_cost, condition)))

    def cover(self, condition: Condition) -> np.ndarray:
        """Where the condition holds. The result must not be changed."""
        if not condition:
            return np.ones(self.sample.rows, bool)
        return functools.reduce(np.logical_and, map(self._holds, condition))

    def length_penalty(self, num_rules: int | np.ndarray) -> np.ndarray:
        """A factor on the cost, which keeps lists readable however large the table.

        Rule s must cut the cost by s times `_LENGTH_PENALTY`, or by less with more labels.
        """
        return np.exp(_LENGTH_PENALTY * num_rules**2 / (2 * len(self.sample.classes) - 2))


def _holds(sample: TableSample, term: Term) -> np.ndarray:
    return term.holds(sample.values[term.column])


@dataclasses.dataclass(frozen=True, eq=False)
class Draft:
    """Conditions, with the leaf that each row reaches and the (s + 1, K) counts there."""

    objective: Objective
    conditions: tuple[Condition, ...]
    leaf: np.ndarray
    counts: np.ndarray

    @classmethod
    def empty(cls, objective: Objective) -> Self:
        leaf = np.zeros(objective.sample.rows, np.int16)
        return cls(objective, (), leaf, objective.sample.tally(leaf, 1))

    def __len__(self) -> int:
        return len(self.conditions)

    @functools.cached_property
    def cost(self) -> float:
        return float(self._costs.sum() * self.objective.length_penalty(len(self)))

    def losses(self, counts: np.ndarray) -> np.ndarray:
        """Each row's loss at its leaf, were these the leaves' counts."""
        table = self.objective.leaves.losses(counts)
        return table.take(self.leaf * np.intp(table.shape[1]) + self.objective.sample.labels)

    def without(self, position: int) -> "Draft":
        """The list with one rule fewer, whose rows fall to the next rules that hold."""
        conditions = self.conditions[:position] + self.conditions[position + 1 :]
        leaf = self.leaf - (self.leaf > position)
        moved = falling = (self.leaf == position).nonzero()[0]
        for condition in conditions[position:]:
            falling = falling[~self.objective.cover(condition)[falling]]
            leaf[falling] += 1
        arrivals = self.objective.sample.tally(leaf[moved], len(self), moved)
        return Draft(
            self.objective, conditions, leaf, np.delete(self.counts, position, 0) + arrivals
        )

    def with_rule(self, condition: Condition, position: int) -> "Draft":
        """The list with one rule more."""
        conditions = (*self.conditions[:position], condition, *self.conditions[position:])
        later = self.leaf >= position
        rows = (later & self.objective.cover(condition)).nonzero()[0]
        taken = self.objective.sample.tally(self.leaf[rows], len(self) + 1, rows)
        leaf = self.leaf + later
        leaf[rows] = position
        counts = np.insert(self.counts - taken, position, taken.sum(0), 0)
        return Draft(self.objective, conditions, leaf, counts)

    def with_best(self, candidates: Sequence[Condition]) -> "Draft":
        """The list with the best of the candidates added at its best place, less what it hides."""
        costs = np.array([self._costs_with(condition) for condition in candidates])
        best, position = np.unravel_index(costs.argmin(), costs.shape)
        draft = self.with_rule(candidates[int(best)], int(position))
        for hidden in np.flatnonzero(~draft.counts[:-1].any(1))[::-1].tolist():
            draft = draft.without(hidden)
        return draft

    @functools.cached_property
    def _code_costs(self) -> np.ndarray:
        return np.array([*map(self.objective.code_cost, self.conditions), 0])

    @functools.cached_property
    def _costs(self) -> np.ndarray:
        return self.objective.leaves.cost(self.counts) + self._code_costs

    def _costs_with(self, condition: Condition) -> np.ndarray:
        """The cost with `condition` at each position."""
        rows = self.objective.cover(condition).nonzero()[0]
        taken = self.objective.sample.tally(self.leaf[rows], len(self) + 1, rows)
        left = self.counts - taken
        shrunk, added = self.objective.leaves.cost(np.stack([left, _from_each(taken)]))
        hidden = ~left.any(1) & (self._code_costs > 0)
        changes = _from_each(shrunk + np.where(hidden, 0, self._code_costs) - self._costs)
        total = self._costs.sum() + changes + added + self.objective.code_cost(condition)
        return total * self.objective.length_penalty(len(self) + 1 - _from_each(hidden))


def _from_each(values: np.ndarray) -> np.ndarray:
    """The sums from each position to the end."""
    return values[::-1].cumsum(0)[::-1]
