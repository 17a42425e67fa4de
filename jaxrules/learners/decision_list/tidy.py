"""Makes a finished list easier to read, without changing how it groups the training rows."""

import math

import numpy as np

from jaxrules.data.columns import MISSING, OTHER, TIMES
from jaxrules.learners.decision_list import terms
from jaxrules.learners.decision_list.literals import CategoryBins, Literals
from jaxrules.learners.decision_list.sample import TableSample
from jaxrules.learners.decision_list.terms import Between, Conditions


def round_thresholds(conditions: Conditions, sample: TableSample) -> Conditions:
    """Moves thresholds to short numbers midway between the rows that they separate."""
    tidied, seen = [], np.ones(sample.rows, bool)
    for condition in conditions:
        for term in condition:
            if isinstance(term, Between) and math.isfinite(cut := term.cut):
                others = terms.omit(condition, term)
                mask = seen & terms.cover(others, sample.values, sample.rows)
                values = sample.values[term.column][mask]
                below, above = values[values <= cut], values[values > cut]
                if len(below) and len(above):
                    kind = sample.columns[term.column].kind
                    cut = _midway(float(below.max()), float(above.min()), kind)
                condition = terms.conjoin([*others, term.moved(cut)])
        tidied.append(condition)
        seen &= ~terms.cover(condition, sample.values, sample.rows)
    return tuple(tidied)


def without_idle(conditions: Conditions, sample: TableSample) -> Conditions:
    """Drops the leaves that no row reaches. The last of the others becomes the default."""
    reached = np.unique(sample.fired(conditions))
    return tuple(conditions[i] for i in reached[:-1])


def plainer_last(conditions: Conditions, literals: Literals) -> Conditions:
    """Swaps a last rule of one term with the default, if the term's opposite reads better."""
    if not conditions or len(conditions[-1]) > 1:
        return conditions
    (term,) = conditions[-1]
    bins = literals.bins[term.column]
    if term == Between(term.column, -math.inf, math.inf, missing=False):
        term = Between(term.column, math.inf, math.inf, missing=True)
    elif isinstance(bins, CategoryBins):
        others = bins.codes[~term.holds(bins.codes)]
        is_shorter = 0 < len(others) < bins.size / 2 and OTHER not in others
        if is_shorter or others.tolist() == [MISSING]:
            term = bins.among(others)
    return (*conditions[:-1], (term,)) if literals.allows(term) else conditions


def _midway(low: float, high: float, kind: str) -> float:
    """The number with the fewest digits in the middle half of [low, high)."""
    if math.isinf(low) or math.isinf(high):
        finite = next(filter(math.isfinite, (low, high)), 0.0)
        low, high = max(low, finite - abs(finite) - 1), min(high, finite + abs(finite) + 1)
    middle, slack = low / 2 + high / 2, high / 4 - low / 4
    if (kind == "integer" and high - low == 1) or (kind in TIMES and high - low < 2.5e-6):
        return low
    if kind == "date" and low <= (midnight := middle // 86_400 * 86_400):
        return midnight
    rounded = (float(f"{middle:.{digits}e}") for digits in range(17))
    return next((cut for cut in rounded if abs(cut - middle) <= slack and cut < high), low)
