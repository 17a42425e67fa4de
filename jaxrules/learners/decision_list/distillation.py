"""A sample that a forest has labelled, from which a list can learn to imitate it.

A small table is enlarged by synthetic rows, as in Breiman and Shang's born-again trees (1996).
"""

import numpy as np

from jaxrules.learners.decision_list.forest import Forest
from jaxrules.learners.decision_list.sample import TableSample

_MOST_COPIES, _MOST_ROWS, _MOST_CELLS = 5, 4000, 2**17
_SWAPPED = 0.3  # The share of a synthetic row's cells that come from another row.
_OWN_LABEL = 0.25  # Its share of a real row's soft label.
_LEAST_SHARE = 0.1  # Smaller shares of a soft label are rounded at random, to keep it sparse.


def soft_sample(
    sample: TableSample, out_of_bag: np.ndarray, forest: Forest, rng: np.random.Generator
) -> TableSample:
    """Shares each row's weight among its synthetic copies, and then among their likely labels.

    Args:
      out_of_bag: (n, K), the forest's log probabilities for the sample's own rows.
    """
    room = min(_MOST_ROWS, _MOST_CELLS // len(sample.columns))
    copies = min(max(room // sample.rows, 1), _MOST_COPIES)
    parents, copy = np.divmod(np.arange(sample.rows * copies), copies)
    shares = (1 - _OWN_LABEL) * np.exp(out_of_bag[parents])
    shares[np.arange(len(parents)), sample.labels[parents]] += _OWN_LABEL
    values = sample.values
    if copies > 1:
        partners = np.where(copy > 0, _draw_partners(sample, parents, rng), parents)
        swaps = rng.random((len(values), len(parents))) < _SWAPPED
        donors = np.where(swaps, partners, parents)
        values = [column[rows] for column, rows in zip(values, donors, strict=True)]
        shares[copy > 0] = np.exp(forest.log_probs([column[copy > 0] for column in values]))

    if shares.shape[1] > 2:
        rounded = _LEAST_SHARE * (_LEAST_SHARE * rng.random(shares.shape) < shares)
        shares = np.where(shares > _LEAST_SHARE, shares, rounded)
    rows, labels = shares.nonzero()
    weights = shares[rows, labels] * sample.weights[parents[rows]] / copies
    enlarged = sample.select(parents, parents, sample.weights[parents])._replace(values=values)
    return enlarged.select(rows, labels, weights)


def _draw_partners(sample: TableSample, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of `rows`, a row with the same label, drawn by weight."""
    order, totals, labels = sample.labels.argsort(kind="stable"), sample.totals, sample.labels[rows]
    positions = totals.cumsum()[labels] - totals[labels] * rng.random(len(rows))
    return order[np.searchsorted(sample.weights[order].cumsum(), positions)]
