"""Empirical risk minimisation over a finite class."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxrules import bounds, checks, text
from jaxrules.certificates import assumptions, models
from jaxrules.certificates.models import Model, ModelFit
from jaxrules.certificates.scores import ModelScorer, Scores
from jaxrules.data import digest
from jaxrules.data.alignment import require_aligned
from jaxrules.data.digest import Digest
from jaxrules.losses import ALL_LOSSES
from jaxrules.rules import Rule
from jaxrules.schema import stored

_ROWS_SHOWN = 10


@stored(
    "FiniteFit",
    "model shift classes index names losses deviation delta loss_range sample_size loss_name",
    added="columns digest",
    axes={"names": "s", "losses": "s", "classes": "K"},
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
    digest: Digest | None = None

    @property
    def gap(self) -> float:
        """Zero: every rule was tried, so none has less loss on these examples."""
        return 0.0

    @property
    def converged(self) -> bool:
        """True, since every rule was tried."""
        return True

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
        if not ALL_LOSSES[self.loss_name].bounded:
            lines.append("This holds given that the label is one of the classes.")
        if self.vacuous:
            lines.append(f"The bound is vacuous: no loss is above {self.loss_range:.3g}.")
        leaders = self.losses.argsort(kind="stable")[:_ROWS_SHOWN]
        rows = ([str(self.names[i]), f"{self.losses[i]:.6f}"] for i in leaders)
        return text.Report("\n".join(lines), text.Grid(["rule", "loss"], rows, left=(0,)))

    def _digested(self, x: Any) -> np.ndarray:
        return self.predict_proba(x)[:, -1]


def fit_finite_class(
    rules: Iterable[Model] | Mapping[Any, Model],
    x: Any,
    y: ArrayLike,
    delta: float = 0.05,
    *,
    loss: str = "zero-one",
    shift: float = 0.0,
    classes: ArrayLike | None = None,
) -> FiniteFit:
    """Picks the rule of least mean loss, and bounds its excess over the best by two deviations.

    The examples must be i.i.d., of any target, and the rules chosen without them. So this also
    selects among fits on a validation set. `bounds.erm_sample_size` says how many examples to draw.

    Args:
      rules: a list of rules or fits, or a mapping from their names.
      x, y, delta, shift, classes: as in `certify`.
      loss: "zero-one", "quadratic" or "log". Log loss needs a floor or a shift.

    Returns:
      The chosen rule as a fit, with every rule's loss and the bound.

    Raises:
      ValueError: for bad input, or if one of the fits was trained on these very examples.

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

    def score(name: Any) -> Scores:
        place = f"rules[{name!r}]"
        scores = scorer.score(place, named[name], x)
        assumptions.require_held_out(place, named[name], x, scores.labels, len(scores.labels))
        return scores

    names = tuple(named)
    means, ranges = np.transpose([(s.losses.mean(), s.loss_range) for s in map(score, names)])
    index, loss_range = int(means.argmin()), float(ranges.max())
    model, chosen = models.owned(named[names[index]]), score(names[index])
    size = len(chosen.labels)
    fit = FiniteFit(
        model=model,
        columns=columns if isinstance(model, Rule) else None,
        shift=scorer.shift,
        classes=chosen.classes,
        index=index,
        names=names,
        losses=means,
        deviation=loss_range * bounds.hoeffding_epsilon(size, scorer.delta, math.log(len(names))),
        delta=scorer.delta,
        loss_range=loss_range,
        sample_size=size,
        loss_name=loss,
    )
    return dataclasses.replace(fit, digest=digest.of(fit._digested(x), chosen.labels))
