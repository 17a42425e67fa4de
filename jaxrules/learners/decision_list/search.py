"""Local search over lists: cover the rows with rules in a few ways, then revise the best list."""

import itertools
import math
import operator
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from jaxrules import machine
from jaxrules.learners.decision_list import polish, terms
from jaxrules.learners.decision_list.beam import ConditionBeam
from jaxrules.learners.decision_list.draft import Draft, Objective
from jaxrules.learners.decision_list.terms import Condition


class _Start(NamedTuple):
    """A way to cover the rows, each of which suits some tables and misleads on others.

    Attributes:
      purity: 0 prefers the rule that gains most, and 1 the one that gains most per row.
      label_order: 1 covers label by label from the rarest, -1 from the commonest, 0 all at once.
    """

    purity: float
    label_order: int


_STARTS = _Start(0.5, 0), _Start(1, -1), _Start(0, 0), _Start(1, 1)
_WORK_FOR_STARTS = 1.5e8  # Past this much of the beam's work, about a second, no new start is made.
_SOLVED = 0.02  # Nor is one made once only this share of the cost is left.
_ROUGHLY_SETTLED, _SETTLED = 0.1, 1e-3  # A sweep that saves less of the cost is the last.
_MOST_SWEEPS = 4
_NARROWEST, _NARROW, _WIDE = 2, 4, 8  # Widths of the beam.
_RULES_PER_STRIDE = 12


_cost = operator.attrgetter("cost")


class Limits(NamedTuple):
    """The most rules in a list and terms in a condition, either of which may be infinite."""

    rules: float
    terms: float


class ListSearch:
    """The changes that a search tries. The beam proposes them, and their true cost decides."""

    def __init__(self, objective: Objective, limits: Limits, bar: tqdm) -> None:
        self.objective, self.max_rules, self.bar = objective, limits.rules, bar
        self.beam, self.empty = ConditionBeam(objective, limits.terms), Draft.empty(objective)
        self._starts = iter(_STARTS)
        self._tried: set[tuple[str, Condition, bytes]] = set()

    def first(self) -> Draft:
        """The list from the first start; or from all, since under limits one often gets stuck."""
        draft = self._sweeps(self._cover(next(self._starts)), _NARROW, _ROUGHLY_SETTLED)
        return (
            draft if min(self.max_rules, self.beam.max_terms) == math.inf else self.restart(draft)
        )

    def restart(self, draft: Draft) -> Draft:
        """The list crossed with those of the other starts, as far as the budget allows."""
        for start in self._starts:
            if self.beam.work > _WORK_FOR_STARTS or draft.cost < _SOLVED * self.empty.cost:
                break
            draft = self._cross(draft, self._sweep(self._cover(start), _NARROW))
        return draft

    def settle(self, draft: Draft) -> Draft:
        """The list revised until it hardly improves."""
        return self._sweeps(draft, _WIDE, _SETTLED)

    def _sweeps(self, draft: Draft, width: int, least_saving: float) -> Draft:
        for _ in range(_MOST_SWEEPS):
            previous, draft = draft, self._sweep(draft, width)
            if draft.cost > previous.cost * (1 - least_saving):
                break
        return draft

    def _cover(self, start: _Start) -> Draft:
        """Appends rules to an empty list while any pays for itself."""
        draft, labels, length_penalty = (
            self.empty,
            self.objective.sample.labels,
            self.objective.length_penalty,
        )
        by_size = draft.counts[0].argsort(kind="stable")
        for label in by_size[:: start.label_order][:-1] if start.label_order else [None]:
            while len(draft) < self.max_rules:
                seen, losses = draft.leaf == len(draft), draft.losses(draft.counts)
                losses = losses if label is None else losses * (labels == label)
                levels = self.beam.search([()], seen, losses, _NARROW, start.purity)
                least = draft.cost * (
                    1 - length_penalty(len(draft)) / length_penalty(len(draft) + 1)
                )
                useful = [p for level in levels for p in level if p.gain > least]
                if not useful:
                    break
                best = max(useful, key=operator.attrgetter("score"))
                draft = draft.with_rule(best.condition, len(draft))
                self.bar.update()
        return draft

    def _sweep(self, draft: Draft, width: int) -> Draft:
        """Revises each rule in turn, and tries a new one before each leaf."""
        position = 0
        while position <= len(draft):
            length = len(draft)
            if position < length and self._is_new(draft, position, "revise"):
                draft = self._revise(draft, position)
            if len(draft) == length:  # Otherwise the next rule has moved up to this position.
                # Neighbours in a long list see nearly the same rows, so not all search widely.
                if (length - position) % (1 + length // _RULES_PER_STRIDE) == 0:
                    draft = self._insert(draft, position, width)
                elif self._is_new(draft, position, "insert"):
                    draft = self._insert(draft, position, _NARROWEST)
                position += 1
            self.bar.update()
        return draft

    def _is_new(self, draft: Draft, position: int, move: str) -> bool:
        """Don't-look bits: a move is not tried again on a rule until it or its counts change."""
        key = move, draft.conditions[position], draft.counts[position].tobytes()
        is_new = key not in self._tried
        self._tried.add(key)
        return is_new

    def _cross(self, *drafts: Draft) -> Draft:
        """The cheaper of two lists, with those of the other's rules that help it."""
        draft, other = sorted(drafts, key=_cost)
        for condition in other.conditions:
            machine.stop_if_cancelled()
            draft = self._offer(draft, [condition])
        return draft

    def _revise(self, draft: Draft, position: int) -> Draft:
        """Keeps the rule, drops it, moves it, or changes, drops or adds a term or two."""
        condition, sample = draft.conditions[position], self.objective.sample
        rest, seen = draft.without(position), draft.leaf >= position
        losses = rest.losses(np.delete(draft.counts, position, 0))
        own = self.objective.leaves.losses(draft.counts[position])[sample.labels]
        shorter = [terms.omit(condition, term) for term in condition]
        levels = self.beam.search([condition, *shorter], seen, losses, _NARROWEST)
        candidates = [
            condition,
            *filter(None, shorter),
            *polish.variants(self.objective, condition, seen, sample.weights * (losses - own)),
            *(proposal.condition for level in itertools.islice(levels, 2) for proposal in level),
        ]
        return _better(draft, min(rest, rest.with_best(candidates), key=_cost))

    def _insert(self, draft: Draft, position: int, width: int) -> Draft:
        """Tries a new rule, or an exception to the one here."""
        starts = [(), *draft.conditions[position : position + 1]]
        seen, losses = draft.leaf >= position, draft.losses(draft.counts)
        levels = self.beam.search(starts, seen, losses, width)
        candidates = [proposal.condition for level in levels for proposal in level[:2]]
        return self._offer(draft, candidates) if candidates else draft

    def _offer(self, draft: Draft, candidates: list[Condition]) -> Draft:
        """Adds the best candidate, if that helps. A list that is full drops its worst rule."""
        longer = draft.with_best(candidates)
        if len(longer) > self.max_rules:
            longer = min(map(longer.without, range(len(longer))), key=_cost)
        return _better(draft, longer)


def _better(draft: Draft, changed: Draft) -> Draft:
    """The change, if it gains more than rounding could."""
    return changed if changed.cost < draft.cost * (1 - 1e-12) else draft
