"""The single terms that a search may use, and the cost in nats of naming each.

A column's values fall into ordered bins. Every term is a range of them or its complement, so one
histogram of the rows gives the statistics of all terms at once.
"""

import dataclasses
import functools
import math
from typing import Self

import numpy as np
import scipy

from jaxrules.data.columns import FIRST_CATEGORY, OTHER
from jaxrules.learners.decision_list.sample import TableSample
from jaxrules.learners.decision_list.terms import Among, Between, Term

_FEWEST_QUANTILES, _MOST_QUANTILES, _ROWS_PER_QUANTILE = 32, 128, 100  # Rows of each label.
_LONGEST_LISTING = 4
_SHORTEST_RUN = 4
_FEW_CUTS = 4


@dataclasses.dataclass(frozen=True, eq=False)
class NumberBins:
    """Bin 0 holds missing values. The others end at the `cuts`, and the last at infinity."""

    column: int
    cuts: np.ndarray
    has_missing: bool
    is_boolean: bool

    @classmethod
    def find(cls, sample: TableSample, column: int, exact: bool) -> Self:
        values = sample.values[column]
        is_present = ~np.isnan(values)
        present = values[is_present]
        distinct, index, counts = np.unique(present, return_inverse=True, return_counts=True)
        cuts = distinct[:-1].clip(min=np.finfo(float).min)  # Minus infinity would mean no cut.
        affordable = sample.rows // (_ROWS_PER_QUANTILE * len(sample.classes))
        quantiles = min(max(affordable, _FEWEST_QUANTILES), _MOST_QUANTILES)
        if not exact and len(cuts) > quantiles:
            # Quantiles of the rows, of the distinct values, and ever further into both tails.
            tails = 0.5 ** np.arange(1, math.log2(len(present)) - 1)
            levels = np.r_[np.arange(1, quantiles) / quantiles, tails, 1 - tails]
            by_rows = np.searchsorted(counts.cumsum(), levels * len(present))
            by_values = np.ceil(levels * len(distinct)).astype(int) - 1
            runs = _boundaries(index, sample.labels[is_present], sample.weights[is_present])
            by_labels = runs[: len(sample.classes) - 1]
            cuts = cuts[np.unique(np.r_[by_rows, by_values, by_labels].clip(max=len(cuts) - 1))]
        is_boolean = sample.columns[column].kind in ("boolean", "flag")
        return cls(column, cuts, 0 < len(present) < len(values), is_boolean)

    @property
    def size(self) -> int:
        return len(self.cuts) + 2

    def assign(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), 0, np.searchsorted(self.cuts, values) + 1)

    def ranges(self) -> np.ndarray:
        """(ranges, 2): where each starts and stops."""
        stops = np.arange(2, self.size)
        below = np.c_[np.ones_like(stops), stops]
        return np.r_[[[0, 1]], below, below * [0, 1]] if self.has_missing else below

    def term(self, start: int, stop: int, negated: bool) -> Term:
        cut = float(self.cuts[stop - 2]) if stop > 1 else math.inf
        missing = self.has_missing and (start == 0) != negated
        if negated == (stop > 1):
            return Between(self.column, cut, math.inf, missing)
        return Between(self.column, -math.inf, cut, missing)

    def is_negated(self, term: Term) -> bool:
        """Whether the term says that a value is not missing, or that a Boolean is false."""
        return (
            isinstance(term, Between)
            and term.low == -math.inf
            and (self.is_boolean or term.high == math.inf)
        )

    def cost(self, num_bins: np.ndarray | int) -> np.ndarray:
        """All of the column's terms cost the same."""
        num_ranges = len(self.cuts) * (1 + self.has_missing) + self.has_missing
        return np.full(np.shape(num_bins), math.log(2 * num_ranges))


def _boundaries(index: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The distinct values at which a run of one label meets a run of another, longest runs first.

    With many classes, quantiles alone would miss most of these boundary points.
    """
    counts = np.bincount(index, weights)
    label = np.zeros(len(counts), int)
    label[index] = labels
    label[index[label[index] != labels]] = -1
    ends = np.flatnonzero(np.diff(label, append=-2))
    lengths = np.diff(counts.cumsum()[ends], prepend=0) * (label[ends] >= 0)
    shorter = np.minimum(lengths[:-1], lengths[1:])
    found = np.flatnonzero(shorter >= _SHORTEST_RUN)
    return ends[found[np.argsort(-shorter[found], kind="stable")]]


@dataclasses.dataclass(frozen=True, eq=False)
class CategoryBins:
    """A bin for each code that occurs, in an order that puts like labels side by side."""

    column: int
    codes: np.ndarray
    num_codes: int
    allows_sets: bool
    negations: bool

    @classmethod
    def find(cls, sample: TableSample, column: int, exact: bool, negations: bool) -> Self:
        num_codes = FIRST_CATEGORY + len(sample.columns[column].categories)
        counts = sample.tally(sample.values[column], num_codes)
        codes = np.flatnonzero(counts.any(1))
        sizes = counts[codes].sum(1, keepdims=True)
        deviations = (counts[codes] - sizes * counts.sum(0) / counts.sum()) / (sizes + 1)
        axis = np.linalg.svd(deviations * np.sqrt(sizes), full_matrices=False).Vh[0]
        ordered = codes[np.argsort(deviations @ axis, kind="stable")]
        return cls(column, ordered, num_codes, not exact, negations)

    @property
    def size(self) -> int:
        return len(self.codes)

    def assign(self, values: np.ndarray) -> np.ndarray:
        bins = np.zeros(self.num_codes, int)
        bins[self.codes] = np.arange(self.size)
        return bins[values]

    def ranges(self) -> np.ndarray:
        singles = np.arange(self.size if self.size > 2 else self.size - 1)
        stops = np.arange(2, self.size - 1 if self.allows_sets else 2)
        return np.r_[np.c_[singles, singles + 1], np.c_[np.zeros_like(stops), stops]]

    def term(self, start: int, stop: int, negated: bool) -> Term:
        inside = self.codes[start:stop]
        return self.among(np.setdiff1d(self.codes, inside) if negated else inside)

    def among(self, codes: np.ndarray) -> Among:
        """Unseen values go with the rare ones, or with a set that reads better as "not in"."""
        is_long = self.negations and len(codes) > max(_LONGEST_LISTING, self.size / 2)
        unseen = [OTHER] if is_long and OTHER not in self.codes else []
        return Among(self.column, tuple(sorted(codes.tolist() + unseen)))

    def is_negated(self, term: Term) -> bool:
        """Whether the term says which categories a value is not."""
        return isinstance(term, Among) and (
            OTHER in term.codes or (len(term.codes) > 1 and not self.allows_sets)
        )

    def cost(self, num_bins: np.ndarray | int) -> np.ndarray:
        """Names the size of the smaller side, then its members, then which side is meant."""
        fewer = np.minimum(num_bins, self.size - num_bins).clip(min=1)
        members = -scipy.special.betaln(fewer + 1, self.size - fewer + 1) - math.log(self.size + 1)
        return members + np.log(fewer) + np.where(2 * fewer < self.size, math.log(2), 0)


class Literals:
    """Every term of every column that varies. Literals 2i and 2i + 1 are range i and the rest.

    With `exact`, these are all thresholds and all single categories. Without, they are some
    dozens of thresholds to a column, and sets of categories too.

    Attributes:
      bins: by column.
      num_ranges: by column.
    """

    def __init__(self, sample: TableSample, exact: bool, negations: bool = True) -> None:
        self.negations = negations
        self.bins: dict[int, NumberBins | CategoryBins] = {}
        self.num_ranges: dict[int, int] = {}
        for i, column in enumerate(sample.columns):
            bins = (
                CategoryBins.find(sample, i, exact, negations)
                if column.is_category
                else NumberBins.find(sample, i, exact)
            )
            if num_ranges := len(bins.ranges()):
                self.bins[i], self.num_ranges[i] = bins, num_ranges

    def __len__(self) -> int:
        return 2 * sum(self.num_ranges.values())

    @functools.cached_property
    def columns(self) -> np.ndarray:
        """(ranges,), the column of each range, in rising order."""
        return np.repeat(list(self.bins), list(self.num_ranges.values()))

    @functools.cached_property
    def ranges(self) -> np.ndarray:
        """(ranges, 2), the bins of its column at which each starts and stops."""
        return np.concatenate([bins.ranges() for bins in self.bins.values()])

    def term(self, literal: int) -> Term:
        i, negated = divmod(int(literal), 2)
        start, stop = self.ranges[i].tolist()
        return self.bins[self.columns[i]].term(start, stop, bool(negated))

    def is_discrete(self, term: Term) -> bool:
        """Whether the term's column holds categories, or only a few numbers."""
        bins = self.bins[term.column]
        return isinstance(bins, CategoryBins) or len(bins.cuts) <= _FEW_CUTS

    def allows(self, term: Term) -> bool:
        return self.negations or not self.bins[term.column].is_negated(term)

    @functools.cached_property
    def allowed(self) -> np.ndarray:
        """Marks the literals that rules may use."""
        return np.array([self.negations or self.allows(self.term(i)) for i in range(len(self))])

    def costs(self) -> np.ndarray:
        """The cost of every literal; infinite if it is not allowed."""
        costs = [bins.cost(np.diff(bins.ranges())[:, 0]) for bins in self.bins.values()]
        return np.where(
            self.allowed, np.concatenate(costs).repeat(2) + math.log(len(self.bins)), np.inf
        )

    def cost(self, term: Term) -> float:
        """The cost of any term, such as one that two literals merged into."""
        if not self.allows(term):
            return math.inf
        bins, num_bins = self.bins[term.column], 1
        if isinstance(bins, CategoryBins) and isinstance(term, Among):
            num_bins = term.holds(bins.codes).sum()
        return float(bins.cost(num_bins)) + math.log(len(self.bins))
