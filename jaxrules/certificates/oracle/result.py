"""What `learn_mixture` returns."""

import dataclasses
from typing import Any

import numpy as np

from jaxrules import text
from jaxrules.certificates.models import ModelFit
from jaxrules.losses import LOSSES
from jaxrules.schema import stored


@stored(
    "PacFit",
    "model shift classes weights names epsilon delta sample_size loss gap allowed_gap loss_name",
    added="columns excess_bound",
    axes={"names": "s", "weights": "s*", "classes": "K"},
)
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PacFit(ModelFit):
    """A shifted mixture with its promise.

    If `guaranteed`, then with probability at least 1 - delta its KL or quadratic distance from the
    target exceeds that of the best unshifted mixture by at most epsilon.

    Attributes:
      weights: (s,), on the simplex.
      names: the rules' names, or their numbers.
      epsilon, delta: as above.
      sample_size: the number of examples drawn.
      loss: the mean loss on them.
      gap: an upper bound on `loss` minus the least loss of any mixture with the same shift.
      allowed_gap: the most that the theorem allows.
      loss_name: "log" or "quadratic".
      excess_bound: with stop="certified", the excess that the examples proved. The promise then
        rests on this, and not on the gap.
    """

    weights: np.ndarray
    names: tuple[Any, ...]
    epsilon: float
    delta: float
    sample_size: int
    loss: float
    gap: float
    allowed_gap: float
    loss_name: str
    excess_bound: float | None = None

    @property
    def guaranteed(self) -> bool:
        """Whether the gap is as small as the theorem asks, or the examples proved the promise."""
        if self.excess_bound is None:
            return self.gap <= self.allowed_gap
        return self.excess_bound <= self.epsilon

    @property
    def converged(self) -> bool:
        """The same as `guaranteed`."""
        return self.guaranteed

    def summary(self) -> text.Report:
        """The promise, and the weights.

        Returns:
          A string, which a notebook shows as a table.
        """
        lines = [
            f"Mixture of {len(self.weights)} rules from {self.sample_size:,} examples: "
            f"{self.loss_name} loss {self.loss:.6f}.",
            self._promise(),
        ]
        if self.shift:
            lines.append(f"Predictions are shifted by {self.shift:g}.")
        rows = zip(map(str, self.names), map("{:.6f}".format, self.weights), strict=True)
        table = text.Grid(["rule", "weight"], rows, left=(0,), importance=self.weights)
        return text.Report("\n".join(lines), table)

    def _promise(self) -> str:
        if self.guaranteed:
            within = f"within {self.epsilon:g}"
        elif self.excess_bound is None:
            return f"Nothing is promised: the gap, {self.gap:.2g}, is above {self.allowed_gap:.2g}."
        else:
            within = f"not shown to be within {self.epsilon:g}, but within {self.excess_bound:.3g},"
        return (
            f"Its {LOSSES[self.loss_name].distance_name} from the target is {within} of the best "
            f"mixture's, except with probability {self.delta:g}.\nIt assumes i.i.d. examples."
        )
