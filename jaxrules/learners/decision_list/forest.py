"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), as a teacher for lists.

All trees grow together, a level at a time, so that each step is one operation on long arrays.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from jaxrules import machine
from jaxrules.learners.decision_list.sample import TableSample

_MOST_TREES, _FEWEST_TREES = 80, 8
_MOST_VISITS, _MOST_COUNTS = 2**18, 2**23  # Trees times rows, and that times labels.
_BAG_SHARE, _MOST_BAG_ROWS = 0.6, 4096
_LEAST_TO_SPLIT, _MOST_DEPTH = 3, 40
_PARENT_ROWS = 0.3  # A node is smoothed by this many rows of its parent's prediction.
_PRIOR_TREES = 0.05  # And the forest by this many trees that predict the prior.


class _Visits(NamedTuple):
    """Rows at the nodes of one level, each with the weight that it has in that node's tree."""

    node: np.ndarray
    row: np.ndarray
    weight: np.ndarray

    def take(self, index: np.ndarray) -> "_Visits":
        return _Visits(*(field[index] for field in self))


class _Nodes(NamedTuple):
    """Nodes that test low <= value <= high. Column -1 marks a leaf."""

    column: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def passes(self, table: np.ndarray, visits: _Visits) -> np.ndarray:
        values = table.take((self.column * table.shape[1])[visits.node] + visits.row)
        return (values >= self.low[visits.node]) & (values <= self.high[visits.node])

    def descend(self, table: np.ndarray, visits: _Visits) -> _Visits:
        """The visits of the next level, whose nodes are the children of this one's in order."""
        splits = self.column >= 0
        visits = visits.take(splits[visits.node].nonzero()[0])
        first_child = 2 * splits.cumsum() - 2
        return visits._replace(node=first_child[visits.node] + self.passes(table, visits))


class Forest:
    """Trees on random parts of the sample, temperature-scaled on the rows that each left out.

    Attributes:
      out_of_bag: (n, K), each row's log probabilities from the trees that did not see it.
    """

    def __init__(self, sample: TableSample, columns: Sequence[int], prior: np.ndarray) -> None:
        self._sample, self._columns, self._prior = sample, columns, prior
        self._is_category = np.array([sample.columns[i].is_category for i in columns])
        self._rng, self._levels = np.random.default_rng(0), list[tuple[_Nodes, np.ndarray]]()
        affordable = min(_MOST_VISITS, _MOST_COUNTS // len(prior)) // sample.rows
        self._trees = min(max(affordable, _FEWEST_TREES), _MOST_TREES)
        share = min(_BAG_SHARE, _MOST_BAG_ROWS / sample.rows)
        bags = np.array([sample.thin(share, self._rng) for _ in range(self._trees)])
        table = self._table(sample.values)
        self._grow(table, _visits(bags))
        log_ratios = self._log_ratios(table, 1 - bags / sample.weights)

        def loss(power: float) -> float:
            return sample.log_loss(self.scale(log_ratios, power))

        self._power = scipy.optimize.minimize_scalar(loss, bounds=(0, 4), options={"xatol": 0.02}).x
        self.out_of_bag = self.scale(log_ratios, self._power)

    def log_probs(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """The (n, K) prediction for new rows, given as an array for each column."""
        table = self._table(values)
        votes = np.ones((self._trees, table.shape[1]))
        return self.scale(self._log_ratios(table, votes), self._power)

    def scale(self, log_ratios: np.ndarray, power: float) -> np.ndarray:
        """The log probabilities whose ratios to the prior are these, raised to a power."""
        return scipy.special.log_softmax(power * log_ratios + np.log(self._prior), 1)

    def _table(self, values: Sequence[np.ndarray]) -> np.ndarray:
        table = np.array([values[i] for i in self._columns], float)
        return np.fmax(table, -np.inf, out=table)  # Missing values come first.

    def _grow(self, table: np.ndarray, visits: _Visits) -> None:
        probs = np.tile(self._prior, (self._trees, 1))
        while len(probs):
            cells = visits.node * probs.shape[1] + self._sample.labels[visits.row]
            counts = np.bincount(cells, visits.weight, probs.size).reshape(probs.shape)
            sizes = counts.sum(1)
            probs = (counts + _PARENT_ROWS * probs) / (sizes[:, None] + _PARENT_ROWS)
            is_open = (sizes >= _LEAST_TO_SPLIT) & (counts.max(1) < sizes)
            is_open &= len(self._levels) < _MOST_DEPTH
            level = self._split(table, visits.take(is_open[visits.node]), counts)
            self._levels.append((level, probs[level.column < 0]))
            visits, probs = level.descend(table, visits), probs[level.column >= 0].repeat(2, 0)

    def _split(self, table: np.ndarray, visits: _Visits, counts: np.ndarray) -> _Nodes:
        """Gives each visited node the best of a few random tests, by Gini impurity."""
        level = _Nodes(np.full(len(counts), -1), *np.zeros((2, len(counts))))
        visits = visits.take(visits.node.argsort(kind="stable"))
        nodes, starts, local, lengths = np.unique(visits.node, True, True, True)
        visits, counts = visits._replace(node=local), counts[nodes]
        cells = local * counts.shape[1] + self._sample.labels[visits.row]
        best = _purity(counts) * (1 + 1e-9)
        for _ in range(int(np.clip(2 * math.sqrt(len(table)), 4, 16))):
            machine.stop_if_cancelled()
            column = self._rng.integers(len(table), size=len(nodes))
            high = table[column, visits.row[starts + self._rng.integers(lengths)]]
            tests = _Nodes(column, np.where(self._is_category[column], high, -np.inf), high)
            passing = visits.weight * tests.passes(table, visits)
            left = np.bincount(cells, passing, counts.size).reshape(counts.shape)
            purity = _purity(left) + _purity(counts - left)
            better, best = (purity > best).nonzero()[0], np.maximum(purity, best)
            for field, tried in zip(level, tests, strict=True):
                field[nodes[better]] = tried[better]
        return level

    def _log_ratios(self, table: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """Of the trees' mean prediction to the prior. `votes` weighs each tree for each row."""
        visits, rows = _visits(votes), table.shape[1]
        totals = np.tile(_PRIOR_TREES * self._prior, (rows, 1))
        for level, leaves in self._levels:
            machine.stop_if_cancelled()
            is_leaf = level.column < 0
            ended = visits.take(is_leaf[visits.node].nonzero()[0])
            entries = ended.weight, (ended.row, (is_leaf.cumsum() - 1)[ended.node])
            totals += scipy.sparse.coo_array(entries, (rows, len(leaves))) @ leaves
            visits = level.descend(table, visits)
        return np.log(totals / totals.sum(1, keepdims=True) / self._prior)


def _visits(weights: np.ndarray) -> _Visits:
    """Rows at the roots, from their (trees, n) weights."""
    trees, rows = weights.nonzero()
    return _Visits(trees, rows, weights[trees, rows])


def _purity(counts: np.ndarray) -> np.ndarray:
    return np.einsum("nk,nk->n", counts, counts) / np.einsum("nk->n", counts).clip(min=1e-9)
