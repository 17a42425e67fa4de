"""What `fit_stack` returns."""

import dataclasses
from typing import Any

import numpy as np
from jax import Array

from jaxrules import builds, checks, text
from jaxrules.data import absent, outputs
from jaxrules.data.digest import Digest
from jaxrules.data.outputs import Form
from jaxrules.fit import Fit
from jaxrules.learners.mixture import gains, inputs, prediction
from jaxrules.learners.mixture.result import read_digested
from jaxrules.learners.stack import blocks, ridge
from jaxrules.rules import LogLinearPool, Rule, Shifted, TemperedMixture
from jaxrules.schema import stored
from jaxrules.solvers.online import MISSING


@stored(
    "StackFit",
    "rule loss gaps contributions own_losses mixture_loss gain_errors form digest",
    axes={"contributions": "s*", "names": "s", "own_losses": "s"},
)
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class StackFit(Fit):
    """A stack of classifiers. It holds NumPy arrays, and none of the data.

    Attributes:
      rule: the traceable stack, whose input is the array of the members' probabilities.
      loss: its mean log loss on the rows that it was fitted to.
      gaps: for each convex fit inside, a bound on how far its mean objective is from the least.
      contributions: (s,), each member's share of the stack's scores. They sum to 1.
      own_losses: (s,), the loss of each member alone, shifted by 0.0001.
      mixture_loss: the loss of the plain mixture, on which the log-linear pool builds.
      gain_errors: (2,), the standard errors of the gains over the best member and that mixture.
      form: what the input said of its axes, to which new input is held.
    """

    rule: Shifted
    loss: float
    gaps: dict[str, float]
    contributions: np.ndarray
    own_losses: np.ndarray
    mixture_loss: float
    gain_errors: np.ndarray
    form: Form
    digest: Digest | None = None

    @property
    def classes(self) -> np.ndarray | None:
        """The labels in column order."""
        return self.form.classes

    @property
    def names(self) -> tuple[Any, ...]:
        """The members' names, or their numbers."""
        return self.form.aliases or ()

    @property
    def gap(self) -> float:
        """The largest of `gaps`."""
        return float(np.max(list(self.gaps.values())))

    @property
    def converged(self) -> bool:
        """Whether every fit inside reached its tolerance."""
        return self.gap <= ridge.TOLERANCE

    @property
    def pools(self) -> tuple[LogLinearPool, TemperedMixture]:
        """The two rules of which `rule` is the shifted geometric mean."""
        return self.rule.rule.rules  # type: ignore[attr-defined]

    def to_dict(self) -> dict[Any, float]:
        """The contributions by name."""
        return dict(zip(self.names, self.contributions.tolist(), strict=True))

    def predict_proba(self, x: Any, *, missing: str = "error") -> np.ndarray:
        """The stack's probabilities.

        Args:
          x: the members' class probabilities, in the form that `fit_stack` was given. Named members
            are matched by name.
          missing: "share" if any member may be NaN or left out. The mean of those present, weighted
            by their contributions, then stands in for it.

        Returns:
          (m, K), with columns in the order of `classes`.
        """
        checks.untraced(x, "predict_proba", "Rule.probs, as fit.rule.probs(x),")
        checks.choice("missing", missing, MISSING)
        size, may_lack = len(self.names), missing == "share"
        members = inputs.present_rules("x", x, self.form, size) if may_lack else np.arange(size)
        table = outputs.read_like("x", x, self.form, size, members, may_lack)
        if may_lack:
            mean = prediction.mean_of_present(table, self.contributions[members])
            table = absent.widen(table, members, size)
            table = np.where(np.isnan(table), mean[:, None] if table.ndim == 3 else mean, table)
        if not len(table):
            return np.zeros((0, outputs.per_label(table).shape[2]))
        return blocks.map_rows(_probs, self.rule, table).T.copy()

    def summary(self) -> text.Report:
        """What each member contributes, and what stacking gained."""
        pool, tempered = self.pools
        weights, best = tempered.weights.sum(1), int(self.own_losses.argmin())
        columns = {
            "contribution": self.contributions,
            "own loss": self.own_losses,
            "mixture weight": pool.base.weights[:, 0],  # type: ignore[attr-defined]
            "tempered weight": weights,
            "mean power": tempered.weights @ tempered.powers / weights,
        }
        rows = zip(self.names, *columns.values(), strict=True)
        baselines = f"the best single member ({self.names[best]})", "the plain mixture"
        gained = self.own_losses[best] - self.loss, self.mixture_loss - self.loss
        return text.Report(
            f"Stack of {len(weights)} members: log loss {gains.number(self.loss)} on the rows that "
            f"it was fitted to.\nEach fit inside is at most {self.gap:.1e} above its least "
            f"objective{'' if self.converged else ', and one did not converge'}.",
            text.Grid(
                ["member", *columns],
                ([str(name), *(f"{value:.4f}" for value in values)] for name, *values in rows),
                left=[0],
                importance=self.contributions,
            ),
            "\n".join(map(gains.describe, baselines, gained, self.gain_errors)),
        )

    def __repr__(self) -> str:
        return f"StackFit(members={len(self.names)}, loss={self.loss:.6f}, gap={self.gap:.1e})"

    def _digested(self, x: Any) -> np.ndarray:
        return read_digested(x, self.form, len(self.names), int(self.contributions.argmax()), False)


@builds.Tiered
def _probs(rule: Rule, table: Array) -> Array:
    return rule.probs(table).T
