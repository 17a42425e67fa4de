"""Adjusts one term of a rule on the rows' own values, finer than the bins can."""

import math
from collections.abc import Iterator

import numpy as np

from jaxrules.learners.decision_list import terms
from jaxrules.learners.decision_list.draft import Objective
from jaxrules.learners.decision_list.literals import CategoryBins, NumberBins
from jaxrules.learners.decision_list.terms import Among, Between, Condition, Term

_NATS_TO_MOVE_A_CATEGORY = 1.0


def variants(
    objective: Objective, condition: Condition, seen: np.ndarray, advantage: np.ndarray
) -> Iterator[Condition]:
    """The condition with a threshold or a set of categories at its best, for each term in turn.

    Args:
      seen: (n,), marks the rows that reach the rule.
      advantage: (n,), the loss that each row saves if the rule takes it.
    """
    for term in condition:
        others = terms.omit(condition, term)
        mask, values = seen & objective.cover(others), objective.sample.values[term.column]
        bins = objective.literals.bins[term.column]
        better: Term = term
        if isinstance(bins, CategoryBins) and isinstance(term, Among):
            rows = mask.nonzero()[0]
            better = _best_set(bins, term, values[rows], advantage[rows])
        elif isinstance(bins, NumberBins) and isinstance(term, Between):
            better = _best_cut(bins, term, values, mask, advantage)
        if better != term:
            yield terms.conjoin([*others, better])


def _best_set(bins: CategoryBins, term: Among, values: np.ndarray, advantage: np.ndarray) -> Among:
    savings = np.bincount(values, advantage, bins.num_codes)[bins.codes]
    inside = term.holds(bins.codes)
    return bins.among(bins.codes[savings > np.where(inside, -1, 1) * _NATS_TO_MOVE_A_CATEGORY])


def _best_cut(
    bins: NumberBins, term: Between, values: np.ndarray, mask: np.ndarray, advantage: np.ndarray
) -> Between:
    """The best threshold within the bins on either side of the present one."""
    if math.isinf(term.cut):
        return term
    edges = np.r_[-np.inf, bins.cuts, np.inf]
    low = edges[np.searchsorted(edges, term.cut, "left") - 1]
    high = edges[np.searchsorted(edges, term.cut, "right")]
    rows = (mask & (values > low) & (values <= high)).nonzero()[0]
    distinct, index = np.unique(values[rows], return_inverse=True)
    if len(distinct) < 2:
        return term
    below = np.bincount(index, advantage[rows]).cumsum()[:-1]
    best = below.argmax() if term.low == -np.inf else below.argmin()
    return term.moved(float(distinct[best]))
