"""The training data in a form that depends on neither the order nor the repetition of rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.data import columns, digest, frames, labels as labelling, weights as weighting
from jaxrules.data.alignment import require_aligned
from jaxrules.data.columns import Feature
from jaxrules.data.digest import Digest
from jaxrules.learners.decision_list import terms
from jaxrules.learners.decision_list.terms import Condition, Conditions

_MOST_CLASSES = 1000


class TableSample(NamedTuple):
    """The distinct labelled rows, by falling priority.

    The first rows of any subset are then a priority sample of it (Duffield, Lund and Thorup):
    heavy rows and those of rare labels are the likeliest to be in it.

    Columns come in an order that depends on their contents, so that ties in a search do too.

    Attributes:
      positions: where each column stood in the user's table.
      values: an encoded (n,) array for each column.
      labels: (n,), indices into `classes`.
      weights: (n,), how many examples each row is worth. Every sum of them is exact.
      repeats: (n,), how many it stands for, rounded up. Relative weights play no part in that.
      importance: (n,), the weights, raised for rare labels.
      priority: (n,), the importance over a hash of the row that is uniform on (0, 1].
      examples: (m,), which of these each of the user's rows of positive weight is.
    """

    columns: tuple[Feature, ...]
    positions: list[int]
    classes: np.ndarray
    values: list[np.ndarray]
    labels: np.ndarray
    weights: np.ndarray
    repeats: np.ndarray
    importance: np.ndarray
    priority: np.ndarray
    examples: np.ndarray

    @property
    def rows(self) -> int:
        return len(self.labels)

    @property
    def totals(self) -> np.ndarray:
        """(K,), the weight of each label."""
        return np.bincount(self.labels, self.weights, len(self.classes))

    def tally(self, groups: np.ndarray, num_groups: int, rows: Any = slice(None)) -> np.ndarray:
        """The weight of each label in each group, given the group of each of `rows`."""
        num_labels = len(self.classes)
        cells = groups.astype(np.intp, copy=False) * num_labels + self.labels[rows]
        counts = np.bincount(cells, self.weights[rows], num_groups * num_labels)
        return counts.astype(float, copy=False).reshape(num_groups, num_labels)

    def fired(self, conditions: Conditions) -> np.ndarray:
        """Each row's leaf."""
        return terms.first_to_hold(conditions, self.values, self.rows)

    def digest(self, conditions: Sequence[Condition]) -> Digest | None:
        """Of the user's rows, in the columns that these conditions test."""
        tested = sorted(terms.tested_columns(conditions), key=self.positions.__getitem__)
        values = [self.values[i][self.examples] for i in tested]
        return digest.of(np.column_stack(values), self.labels[self.examples]) if values else None

    def log_loss(self, log_probs: np.ndarray) -> float:
        """The total loss of these (n, K) predictions."""
        return float(-self.weights @ log_probs[np.arange(self.rows), self.labels])

    def thin(self, share: float, rng: np.random.Generator) -> np.ndarray:
        """The weights that remain if each example, and not each row, is kept with this chance."""
        return self.weights * (rng.binomial(self.repeats, share) / self.repeats)

    def select(self, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> "TableSample":
        """These rows, in rising order and perhaps repeated, with other labels and weights."""
        weights = _on_grid(weights)
        rows, labels, weights = (a[weights > 0] for a in (rows, labels, weights))
        is_all = np.array_equal(rows, np.arange(self.rows))
        return self._replace(
            values=self.values if is_all else [column[rows] for column in self.values],
            labels=labels,
            weights=weights,
            repeats=self.repeats[rows],
            importance=self.importance[rows],
            priority=self.priority[rows],
        )


def read(
    table: Any,
    labels: Any,
    classes: Any = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    exact: bool = False,
) -> TableSample:
    """Checks and encodes the arguments of `fit_decision_list`."""
    require_aligned(table=table, labels=labels, sample_weight=sample_weight, counts=counts)
    frame = frames.read("table", table)
    if frame.rows == 0:
        raise ValueError("table has no rows.")
    index, known = labelling.infer(labels, frame.rows, classes)
    given = weighting.read(sample_weight, counts, frame.rows)
    weights = _on_grid(given.evidence())
    kept = weights > 0
    index = index[kept]
    if classes is None:
        seen, index = np.unique(index, return_inverse=True)
        known = known[seen]
    if len(known) > _MOST_CLASSES:
        raise ValueError(
            f"labels may have at most {_MOST_CLASSES} classes; got {len(known)}. "
            "If they are measurements, bin them."
        )

    repeats = np.ones(len(index)) if given.counts is None else given.counts[kept]
    described, values = [], []
    for name, column in frame.columns.items():
        cells, categorical = frames.values(column)[kept], frames.is_categorical(column)
        feature, encoded = columns.learn(
            name, cells, repeats, categorical=categorical, all_values=exact
        )
        described.append(feature)
        values.append(encoded)
    for note in columns.notes(f for f in described if f.note != columns.CONSTANT):
        checks.warn(note)
    return _merge_rows(tuple(described), known, values, index, weights[kept], repeats)


def _on_grid(weights: np.ndarray) -> np.ndarray:
    """The weights, rounded so that their sums do not depend on their order."""
    grid = 2 * np.spacing(math.fsum(weights))
    return np.round(weights / grid) * grid


def _merge_rows(
    described: tuple[Feature, ...],
    classes: np.ndarray,
    values: list[np.ndarray],
    labels: np.ndarray,
    weights: np.ndarray,
    repeats: np.ndarray,
) -> TableSample:
    # Whole numbers wrap, so these sums depend on neither the order nor the repetition of rows.
    times = np.ceil(repeats).astype(np.uint64)
    contents = [int(_hash([labels, column]) @ times) for column in values]
    positions = sorted(range(len(values)), key=lambda i: (contents[i], str(described[i].name)))
    values[:] = [values[i] for i in positions]
    described = tuple(described[i] for i in positions)
    keys, first, group = np.unique(_hash([labels, *values]), return_index=True, return_inverse=True)
    weights, labels = np.bincount(group, weights), labels[first]
    importance = weights / np.sqrt(np.bincount(labels, weights)[labels])
    priority = importance / ((keys + 1.0) / 2.0**64)
    order = np.argsort(-priority, kind="stable")
    rows = first[order]
    for i, column in enumerate(values):  # In place, so that the table is held only once.
        values[i] = column[rows]
    repeats = np.bincount(group, times).clip(max=2**53).astype(int)
    labels, weights, repeats = labels[order], weights[order], repeats[order]
    importance, priority, examples = importance[order], priority[order], order.argsort()[group]
    return TableSample(
        described,
        positions,
        classes,
        values,
        labels,
        weights,
        repeats,
        importance,
        priority,
        examples,
    )


def _hash(values: list[np.ndarray]) -> np.ndarray:
    """64 bits for each row, so that a million distinct rows collide once in 4e7 tables."""
    keys = np.zeros(len(values[0]), np.uint64)
    for column in values:
        keys ^= column.astype(np.float64, copy=False).view(np.uint64)
        keys += 0x9E3779B97F4A7C15
        for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
            keys ^= keys >> 31
            keys *= multiplier
        keys ^= keys >> 31
    return keys
