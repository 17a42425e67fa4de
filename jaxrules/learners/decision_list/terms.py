"""Tests of one encoded column, and the conjunctions of them that are a list's conditions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxrules.rules.decision_list import within
from jaxrules.schema import stored

Values = Sequence[np.ndarray] | Mapping[int, np.ndarray]


@stored("DecisionListFit.Between", "column low high missing")
class Between(NamedTuple):
    """Holds for low < value <= high, and for a missing value if `missing`."""

    column: int
    low: float
    high: float
    missing: bool

    @property
    def side(self) -> tuple[int, bool]:
        """Terms of one side merge into one. An interval has two sides, so it counts twice."""
        return self.column, self.low == -np.inf

    @property
    def cut(self) -> float:
        """The threshold of a term of one side; infinite if it tests only for missing values."""
        return self.high if self.low == -np.inf else self.low

    def moved(self, cut: float) -> "Between":
        return self._replace(high=cut) if self.low == -np.inf else self._replace(low=cut)

    def holds(self, values: np.ndarray) -> np.ndarray:
        return within(values, self.low, self.high, self.missing)

    def merge(self, other: "Between") -> "Between":
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Between(self.column, low, high, self.missing and other.missing)


@stored("DecisionListFit.Among", "column codes")
class Among(NamedTuple):
    """Holds for the categories with these codes."""

    column: int
    codes: tuple[int, ...]

    @property
    def side(self) -> tuple[int, bool]:
        return self.column, True

    def holds(self, values: np.ndarray) -> np.ndarray:
        # Every larger code is clipped to the last entry, which is False.
        members = np.bincount(self.codes, minlength=max(self.codes, default=0) + 2) > 0
        return members.take(values, mode="clip")

    def merge(self, other: "Among") -> "Among":
        return Among(self.column, tuple(code for code in self.codes if code in other.codes))


Term = Between | Among
Condition = tuple[Term, ...]
Conditions = tuple[Condition, ...]


def conjoin(terms: Iterable[Term]) -> Condition:
    """The one spelling of the conjunction of `terms`."""
    merged: dict[tuple[int, bool], Term] = {}
    for term in terms:
        merged[term.side] = merged.get(term.side, term).merge(term)  # type: ignore[arg-type]
    return tuple(merged[side] for side in sorted(merged))


def omit(condition: Condition, term: Term) -> Condition:
    return tuple(other for other in condition if other != term)


def tested_columns(conditions: Iterable[Condition]) -> list[int]:
    return sorted({term.column for condition in conditions for term in condition})


def cover(condition: Condition, values: Values, rows: int) -> np.ndarray:
    """Where all the terms hold."""
    mask = np.ones(rows, bool)
    for term in condition:
        mask &= term.holds(values[term.column])
    return mask


def first_to_hold(conditions: Sequence[Condition], values: Values, rows: int) -> np.ndarray:
    """Each row's leaf: the position of the first condition that holds, or else their number."""
    leaves, undecided = np.zeros(rows, np.intp), np.ones(rows, bool)
    for condition in conditions:
        undecided &= ~cover(condition, values, rows)
        leaves += undecided
    return leaves
