"""Beam search for conjunctions that would make good rules."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxrules.learners.decision_list import terms
from jaxrules.learners.decision_list.draft import Objective
from jaxrules.learners.decision_list.scoring import GainScorer
from jaxrules.learners.decision_list.terms import Condition


class Proposal(NamedTuple):
    """A condition for a new rule.

    Attributes:
      gain: what the rule saves of the list's cost, while the other leaves stay as they are.
      merit: its rank in the beam.
      headroom: the most that it could gain with more terms.
    """

    condition: Condition
    gain: float
    merit: float
    headroom: float


class ConditionBeam:
    """Extends conditions a term at a time, keeping the most promising at each step.

    Attributes:
      work: a count of the operations so far, which unlike a clock is the same on every run.
    """

    def __init__(self, objective: Objective, max_terms: int) -> None:
        self.objective, self.max_terms, self.work = objective, max_terms, 0
        literals = objective.literals
        self._scorer = GainScorer.build(objective.sample, literals, objective.leaves)
        self._costs = literals.costs()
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
          purity: merit is gain over the rule's weight to this power.
        """
        on_device, bases = self._scorer.put(losses), list(starts)
        for _ in range(self.max_terms):
            if not (bases := [base for base in bases if len(base) < self.max_terms]):
                return
            # All are dispatched before any is read, so that the device works while this loop does.
            scores = []
            for base in bases:
                rows = (seen & self.objective.cover(base)).nonzero()[0]
                scores.append(self._scorer.score(rows, on_device))
                self.work += self._scorer.work(len(rows))
            proposals = self._select(bases, np.array(scores), width, purity)
            yield proposals
            bases = [proposal.condition for proposal in proposals if proposal.headroom > 0]

    def _select(
        self, bases: list[Condition], scores: np.ndarray, width: int, purity: float
    ) -> list[Proposal]:
        """The best extensions that differ in their rows, at most one per base, column and side."""
        savings, present, sizes = scores[..., : len(self._costs)].swapaxes(0, 1)
        naming = self._costs + np.array([[self.objective.naming(base)] for base in bases])
        gains = savings - naming
        merits = gains / (sizes + 1) ** purity if purity else gains
        best = np.maximum.reduceat(merits.reshape(len(bases), -1, 2), self._edges[:-1], axis=1)

        chosen: dict[tuple[float, float], Proposal] = {}
        for index in np.argsort(-best, axis=None, kind="stable"):
            base, column, side = np.unravel_index(index, best.shape)
            if len(chosen) == width or best[base, column, side] == -np.inf:
                break
            start, stop = 2 * self._edges[column : column + 2] + side
            at = base, start + 2 * merits[base, start:stop:2].argmax()
            if (signature := (savings[at], sizes[at])) not in chosen:
                condition = terms.conjoin([*bases[base], self.objective.literals.term(at[1])])
                headroom = present[at] - naming[at]
                chosen[signature] = Proposal(condition, gains[at], merits[at], headroom)
        return list(chosen.values())
