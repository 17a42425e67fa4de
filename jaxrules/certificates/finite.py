"""Empirical risk minimisation over a finite class."""

import dataclasses
import math
from typing import Any

import numpy as np

from jaxrules import bounds, checks, text
from jaxrules.certificates import models
from jaxrules.certificates.models import ModelFit
from jaxrules.certificates.scores import ModelScorer
from jaxrules.data.alignment import require_aligned
from jaxrules.rules import Rule
from jaxrules.schema import stored

_ROWS_SHOWN = 10


@stored(
    "FiniteFit",
    "model shift classes index names losses deviation delta loss_range sample_size loss_name",
    added="columns",
)
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class FiniteFit(ModelFit):
    """The rule of least mean loss, `model`, and what the examples promise of it.

    With probability at least 1 - delta, every entry of `losses` is within `deviation` of its
    rule's expected loss. The chosen rule's is then within `excess_bound` of the least.

    Attributes:
      index: the chosen rule's position; the first in a tie.
      names: the rules' names, or their numbers.
      losses: each rule's mean loss, after the shift.
      deviation, delta: as above.
      loss_range: no example's loss is above this.
      sample_size: the number of examples.
      loss_name: "zero-one", "quadratic" or "log".
    """

    index: int
    names: tuple[Any, ...]
    losses: np.ndarray
    deviation: float
    delta: float
    loss_range: float
    sample_size: int
    loss_name: str

    @property
    def name(self) -> Any:
        """The chosen rule's name."""
        return self.names[self.index]

    @property
    def loss(self) -> float:
        """The chosen rule's mean loss."""
        return float(self.losses[self.index])

    @property
    def excess_bound(self) -> float:
        """Twice the deviation: once for the chosen rule, and once for the best."""
        return 2 * self.deviation

    @property
    def vacuous(self) -> bool:
        """Whether `excess_bound` would hold of any rule, with no data."""
        return self.excess_bound >= self.loss_range

    def summary(self) -> text.Report:
        """The promise, and the leading rules."""
        lines = [
            f"Rule {self.name} has the least {self.loss_name} loss of {len(self.names):,} rules "
            f"on {self.sample_size:,} examples.",
            f"Its expected loss is within {self.excess_bound:.6f} of the best rule's, "
            f"except with probability {self.delta:g}.",
        ]
        if self.shift:
            lines.append(f"Every rule is shifted by {self.shift:g}.")
        if self.vacuous:
            lines.append(f"The bound is vacuous: no loss is above {self.loss_range:.3g}.")
        leaders = self.losses.argsort(kind="stable")[:_ROWS_SHOWN]
        rows = ([str(self.names[i]), f"{self.losses[i]:.6f}"] for i in leaders)
        return text.Report("\n".join(lines), text.Grid(["rule", "loss"], rows, left=(0,)))


def fit_finite_class(
    rules: Any,
    x: Any,
    y: Any,
    delta: float = 0.05,
    *,
    loss: str = "zero-one",
    shift: float = 0.0,
    classes: Any = None,
) -> FiniteFit:
    """Picks the rule of least mean loss, and bounds its excess over the best by two deviations.

    The examples must be i.i.d., of any target, and the rules chosen without them. So this also
    selects among fits on a validation set. `bounds.erm_sample_size` says how many examples to draw.

    Args:
      rules: a list of rules or fits, or a mapping from their names.
      x, y, delta, shift, classes: as in `certify`.
      loss: "zero-one", "quadratic" or "log". Log loss needs a floor or a shift.

    >>> from jaxrules import Table
    >>> rules = {"heads": Table([[0.0, 1.0]]), "tails": Table([[1.0, 0.0]])}
    >>> fit = fit_finite_class(rules, [0] * 1000, [1] * 700 + [0] * 300)
    >>> print(fit.name, fit.loss, f"{fit.excess_bound:.3f}")
    heads 0.3 0.094
    """
    named = models.read_many(rules)
    checks.untraced((tuple(named.values()), x, y), "fit_finite_class", "zero_one_loss")
    require_aligned(x=x, y=y)
    columns = models.columns_of(x)
    scorer, x = ModelScorer(y, delta, loss, shift, classes), models.shared_inputs(x, named.values())
    scores = (scorer.score(f"rules[{name!r}]", model, x) for name, model in named.items())
    means, ranges, orders = zip(
        *((score.losses.mean(), score.loss_range, score.classes) for score in scores), strict=True
    )
    index, names = int(np.argmin(means)), tuple(named)
    deviation = bounds.hoeffding_epsilon(len(y), scorer.delta, math.log(len(names)))
    model = models.owned(named[names[index]])
    return FiniteFit(
        model=model,
        columns=columns if isinstance(model, Rule) else None,
        shift=scorer.shift,
        classes=orders[index],
        index=index,
        names=names,
        losses=np.array(means),
        deviation=max(ranges) * deviation,
        delta=scorer.delta,
        loss_range=max(ranges),
        sample_size=len(y),
        loss_name=loss,
    )
