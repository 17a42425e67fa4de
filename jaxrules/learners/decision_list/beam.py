"""Beam search for conjunctions that would make good rules."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxrules import machine
from jaxrules.learners.decision_list import terms
from jaxrules.learners.decision_list.draft import Objective
from jaxrules.learners.decision_list.scoring import GainScorer
from jaxrules.learners.decision_list.terms import Condition

_LOOKAHEAD = 3  # Past so many terms, the beam goes on only while each improves on the last.


class Proposal(NamedTuple):
    """A condition for a new rule.

    Attributes:
      gain: what the rule saves of the list's cost, while the other leaves stay as they are.
      score: its rank in the beam.
      potential: the most that it could gain with more terms.
    """

    condition: Condition
    gain: float
    score: float
    potential: float


class ConditionBeam:
    """Extends conditions a term at a time, keeping the most promising at each step.

    Attributes:
      work: a count of the operations so far, which unlike a clock is the same on every run.
    """

    def __init__(self, objective: Objective, max_terms: float) -> None:
        self.objective, self.max_terms, self.work = objective, max_terms, 0
        literals = objective.literals
        self._scorer = GainScorer.build(objective.sample, literals, objective.leaves)
        self._costs = objective.price * literals.costs()
        self._edges = np.flatnonzero(np.diff(literals.columns, prepend=-1, append=-1))

    def search(
        self,
        starts: Sequence[Condition],
        seen: np.ndarray,
        losses: np.ndarray,
        width: int,
        purity: float = 0.0,
    ) -> Iterator[list[Proposal]]:
        """Yields the best `width` extensions of `starts` by one term, then by two, and so on.

        Args:
          seen: (n,), marks the rows that a new rule would see.
          losses: (n,), the loss of each row without that rule.
          purity: score is gain over the rule's weight to this power.
        """
        padded, bases = self._scorer.pad(losses), list(starts)
        best = -np.inf
        for depth in itertools.count(1):
            if not (bases := [base for base in bases if len(base) < self.max_terms]):
                return
            # All are dispatched before any is read, so that the device works while this loop does.
            sums = []
            for base in bases:
                machine.stop_if_cancelled()
                rows = (seen & self.objective.cover(base)).nonzero()[0]
                sums.append(self._scorer.score(rows, padded))
                self.work += self._scorer.work(len(rows))
            proposals = self._select(bases, np.array(sums), width, purity)
            yield proposals
            previous, best = best, max([best, *(proposal.gain for proposal in proposals)])
            if depth >= _LOOKAHEAD and best == previous:
                return
            bases = [proposal.condition for proposal in proposals if proposal.potential > 0]

    def _select(
        self, bases: list[Condition], sums: np.ndarray, width: int, purity: float
    ) -> list[Proposal]:
        """The best extensions that differ in their rows, at most one per base, column and side."""
        savings, present, sizes = sums[..., : len(self._costs)].swapaxes(0, 1)
        code_costs = self._costs + np.array([[self.objective.code_cost(base)] for base in bases])
        gains = savings - code_costs
        scores = gains / (sizes + 1) ** purity if purity else gains
        best = np.maximum.reduceat(scores.reshape(len(bases), -1, 2), self._edges[:-1], axis=1)

        chosen: dict[tuple[float, float], Proposal] = {}
        for index in np.argsort(-best, axis=None, kind="stable"):
            base, column, side = np.unravel_index(index, best.shape)
            if len(chosen) == width or best[base, column, side] == -np.inf:
                break
            start, stop = 2 * self._edges[column : column + 2] + side
            at = base, start + 2 * scores[base, start:stop:2].argmax()
            if (signature := (savings[at], sizes[at])) not in chosen:
                condition = terms.conjoin([*bases[base], self.objective.literals.term(at[1])])
                potential = present[at] - code_costs[at]
                chosen[signature] = Proposal(condition, gains[at], scores[at], potential)
        return list(chosen.values())
