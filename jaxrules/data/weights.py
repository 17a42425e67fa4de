"""The two kinds of weight: `sample_weight` is relative, and `counts` are repeats."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks

_MOST_EXAMPLES = 2.0**53  # Past this, float64 no longer counts in ones.


class Weights(NamedTuple):
    """Row i stands for `counts[i]` examples, each of relative weight `sample_weight[i]`.

    Attributes:
      rows: the number of rows, m.
      sample_weight, counts: (m,), checked and in float64; None where not given.
    """

    rows: int
    sample_weight: np.ndarray | None
    counts: np.ndarray | None

    def shares(self) -> np.ndarray:
        """Returns each row's share of the mean loss, (m,), which sums to 1."""
        if self.sample_weight is None and self.counts is None:
            return np.broadcast_to(1 / self.rows, self.rows)  # It takes no memory.
        given = [w / w.max() for w in (self.sample_weight, self.counts) if w is not None]
        product = given[0] if len(given) == 1 else given[0] * given[1]
        product /= product.sum()
        return product

    def evidence(self) -> np.ndarray:
        """Returns the number of examples that each row is worth, (m,).

        Relative weights are scaled to sum to Kish's effective sample size.

        Warns:
          UserWarning: if `sample_weight` looks like counts, and `counts` is not given.
        """
        counts = np.ones(self.rows) if self.counts is None else self.counts
        if self.sample_weight is None:
            return counts
        positive = self.sample_weight[self.sample_weight * counts > 0]
        if self.counts is None and np.ptp(positive) and _could_be_counts(positive):
            checks.warn(
                "sample_weight holds whole numbers, and only their proportions matter. If they "
                "count repeats, pass them as counts= instead. If not, divide them by their sum."
            )
        # Without their last bits, the weights are the same at any scale, and so are their ties.
        mantissas, exponents = np.frexp(self.sample_weight * (counts > 0) / positive.max())
        relative = np.ldexp(np.round(mantissas * 2**40), exponents - 40)
        totals = counts * relative
        return totals * (math.fsum(totals) / math.fsum(totals * relative))


def read(sample_weight: ArrayLike | None, counts: ArrayLike | None, rows: int) -> Weights:
    """Checks an entry point's arguments of these names, for a table of so many rows."""
    relative = repeats = None
    if sample_weight is not None:
        relative = checks.weights("sample_weight", sample_weight, rows, per="example")
    if counts is not None:
        repeats = checks.weights("counts", counts, rows, per="example")
        demand = "must be at most 2^53 (weights of any scale go in sample_weight)"
        checks.require("counts", repeats, repeats <= _MOST_EXAMPLES, demand)
        if relative is not None and not relative[repeats > 0].any():
            raise ValueError("sample_weight and counts must both be positive in some row.")
    return Weights(rows, relative, repeats)


def _could_be_counts(values: np.ndarray) -> bool:
    return values.max() <= _MOST_EXAMPLES and not (values % 1).any()
