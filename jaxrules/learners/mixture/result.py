"""What `fit_mixture` returns."""

import dataclasses
from typing import Any, NoReturn

import numpy as np
import scipy

from jaxrules import checks, text
from jaxrules.data import outputs, targets
from jaxrules.data.digest import Digest
from jaxrules.data.headers import Headers
from jaxrules.fit import Fit
from jaxrules.learners.mixture import gains, inputs, prediction
from jaxrules.learners.mixture.optima import Optima
from jaxrules.rules import Column, Mixture, Rule
from jaxrules.rules.base import shift_probs
from jaxrules.schema import stored
from jaxrules.solvers import Status

_FIELDS = (
    "weights loss gap steps status shift names classes loss_name own_losses average_loss "
    "gradient columns headers"
)
_ADDED = "ndim log prior gain_errors optima digest"
_MOST_RANGES = 100  # Each takes two linear programs.


@stored(
    "MixtureFit",
    _FIELDS,
    added=_ADDED,
    axes={
        "weights": "s*",
        "names": "s",
        "own_losses": "s",
        "gradient": "s",
        "columns": "s",
        "classes": "K",
    },
)
@dataclasses.dataclass(frozen=True, eq=False)
class MixtureFit(Fit):
    """Mixture weights with their certificate. It holds NumPy arrays, and none of the data.

    Attributes:
      weights: (s,), on the simplex.
      loss: the mean loss of the mixture on the examples, shifted by `shift`.
      gap: an upper bound on `loss` minus the least loss of any mixture of the given rules. With a
        prior it bounds that difference for the mean over the examples and the pseudo-counts.
      steps: the number of steps that the solver took.
      status: why it stopped.
      shift: the epsilon-Bayesian shift of the predictions; zero except after Descent.
      names: the rules' names, or their numbers.
      classes: the labels in column order; None for a fit to likelihoods.
      loss_name: "log", "quadratic" or "squared".
      own_losses: (s,), the loss of each rule alone.
      average_loss: the loss of equal weights.
      gradient: (s,), that of the unshifted loss at `weights`, the prior included.
      columns: the names that the input itself gave the rules, if any.
      headers: the input's names for the label columns, where those were read by position.
      ndim: 3 if the input had the probability of every label, or else 2.
      log: whether the input held log likelihoods.
      prior: (s,), the pseudo-counts; None without any.
      gain_errors: (2,), the standard errors of the gains over the best rule and equal weights.
      optima: what `unique` and `weight_ranges` are computed from.
    """

    weights: np.ndarray
    loss: float
    gap: float
    steps: int
    status: Status
    shift: float
    names: tuple[Any, ...]
    classes: np.ndarray | None
    loss_name: str
    own_losses: np.ndarray
    average_loss: float
    gradient: np.ndarray
    columns: tuple[Any, ...] | None
    headers: Headers
    ndim: int | None = None
    log: bool = False
    prior: np.ndarray | None = None
    gain_errors: np.ndarray | None = None
    optima: Optima | None = None
    digest: Digest | None = None

    @property
    def form(self) -> outputs.Form:
        """What the input said of its axes, to which new input is held."""
        return outputs.Form(self.columns, self.classes, self.headers, self.ndim, self.names)

    @property
    def converged(self) -> bool:
        """Whether the solver reached its tolerance."""
        return self.status is Status.CONVERGED

    @property
    def unique(self) -> bool | None:
        """Whether no other weights fit the examples as well; None away from an optimum."""
        return None if self.optima is None else self.optima.is_point(self.weights)

    @property
    def weight_ranges(self) -> np.ndarray | None:
        """(s, 2), each weight's least and greatest value among all optima; None away from one."""
        if self.optima is None:
            return None
        ranges, free = np.tile(self.weights, (2, 1)), self.optima.rules
        ranges[:, free] = self.optima.ends(self.weights) @ self.weights[free]
        return ranges.T.clip(0, 1)

    @property
    def rule(self) -> Rule:
        """The mixture as a traceable rule, whose input is the array of the rules' outputs."""
        mixture = Mixture([Column(i) for i in range(len(self.weights))], self.weights)
        return mixture.shift(self.shift) if self.shift else mixture

    def to_dict(self) -> dict[Any, float]:
        """The weights by name."""
        return dict(zip(self.names, self.weights.tolist(), strict=True))

    def predict_proba(self, x: Any, *, missing: str = "error") -> np.ndarray:
        """The mixture's probabilities.

        Args:
          x: the rules' class probabilities, in any container that `fit_mixture` takes, and for
            every label if the fit was given those. Named rules are matched by name. By default a
            rule of weight zero is never read: it may hold NaN, or be left out of named input.
          missing: "share" if any rule may be NaN or left out. Those present then share its weight
            in proportion to their own, or equally if they have none.

        Returns:
          (m, K), with columns in the order of `classes`.
        """
        mixed = prediction.probabilities(x, self.form, self.weights, missing)
        return shift_probs(mixed, self.shift, mixed.shape[1]) if self.shift else mixed

    def predict(self, x: Any, *, missing: str = "error") -> np.ndarray:
        """The most probable label for each row. The arguments are those of `predict_proba`."""
        return self._labels(self.predict_proba(x, missing=missing))

    def log_density(
        self, likelihoods: Any, labels: Any = None, *, log: bool | None = None
    ) -> np.ndarray:
        """The logarithm of the unshifted mixture's likelihood of each new example.

        Args:
          likelihoods: (m, s), in any form that `fit_mixture` takes; with `labels`, probabilities.
          labels: (m,), if the fit was given labels.
          log: whether the likelihoods are logarithms. If the fit was given logarithms, it must be
            stated where no entry is negative.

        Returns:
          (m,), minus infinity for an example that the mixture calls impossible.
        """
        return scipy.special.logsumexp(self._log_joint(likelihoods, labels, log), 1)

    def responsibilities(
        self, likelihoods: Any, labels: Any = None, *, log: bool | None = None
    ) -> np.ndarray:
        """The posterior probability that each new example came from each rule.

        Args:
          likelihoods, labels, log: as in `log_density`.

        Returns:
          (m, s), in rows that sum to 1.
        """
        joint = self._log_joint(likelihoods, labels, log)
        largest = joint.max(1, keepdims=True)
        if (rows := np.flatnonzero(largest == -np.inf)).size:
            raise ValueError(
                f"likelihoods: the mixture gives row {rows[0]} probability zero, so no rule is "
                "responsible for it. Fit with prior=, so that no rule loses all its weight."
            )
        posterior, relative = np.zeros((len(joint), len(self.weights))), np.exp(joint - largest)
        posterior[:, self.weights > 0] = relative / relative.sum(1, keepdims=True)
        return posterior

    def summary(self) -> text.Report:
        """Each rule's weight and own loss, why a zero weight is zero, and what mixing gained."""
        # The rate at which the loss rises as weight moves to a rule from the whole mixture.
        slopes = self.gradient - self.weights @ self.gradient
        measures = {"log": ("ratio", -self.gradient, 1)}
        measure, values, level = measures.get(self.loss_name, ("slope", slopes, 0))
        rounding = 1e-9 * (np.abs(self.gradient).max(initial=0, where=self.weights > 0) or 1)
        values = np.where(np.abs(values) < rounding, 0, values)

        def row(i: int) -> list[str]:
            weight, value = self.weights[i], f"{values[i]:.7g}"
            own = gains.number(self.own_losses[i])
            cells = [str(self.names[i]), f"{weight:.6f}", own, value, ""]
            if weight == 0:
                why = _why(slopes[i] / rounding)
                cells[1], cells[4] = "0", f"{measure} {value} against {level}: {why}"
            elif weight < 1e-6:
                cells[1] = f"{weight:.1e}"
            return cells

        least = "the least possible" if self.prior is None else "the best under the prior"
        verdict = [
            f"Mixture of {len(self.weights)} rules: {self.loss_name} loss "
            f"{gains.number(self.loss)}, at most {self.gap:.1e} above {least}.",
            f"Converged in {self.steps} steps."
            if self.converged
            else f"Not converged after {self.steps} steps. {self.status.message}",
            *([f"Predictions are shifted by {self.shift:g}."] if self.shift else []),
        ]
        header = ["rule", "weight", "own loss", measure, "" if self.weights.all() else "why zero"]
        table = text.Grid(header, map(row, range(len(self.weights))), (0, 4), self.weights)
        best = int(self.own_losses.argmin())
        baselines = f"the best single rule ({self.names[best]})", "the plain average"
        gained = self.own_losses[best] - self.loss, self.average_loss - self.loss
        errors = [np.nan] * 2 if self.gain_errors is None else self.gain_errors
        lines = "\n".join(map(gains.describe, baselines, gained, errors))
        return text.Report("\n".join(verdict), table, *self._other_optima(), lines)

    def __repr__(self) -> str:
        weights = np.array2string(self.weights, precision=4, threshold=12, separator=", ")
        return (
            f"{type(self).__name__}(weights={weights}, loss={self.loss:.6f}, gap={self.gap:.1e}, "
            f"converged={self.converged}{', unique=False' if self.unique is False else ''})"
        )

    def _other_optima(self) -> list[str | text.Grid]:
        if self.optima is None or self.unique:
            return []
        finding = "The weights are not unique: others fit these examples just as well."
        if len(self.optima.rules) > _MOST_RANGES or (ranges := self.weight_ranges) is None:
            return [f"{finding} See weight_ranges."]
        rows = (
            [str(name), f"{least:.6f}", f"{most:.6f}"]
            for name, (least, most) in zip(self.names, ranges, strict=True)
            if least < most
        )
        return [finding, text.Grid(["rule", "least weight", "greatest"], rows, left=[0])]

    def _log_joint(self, table: Any, labels: Any, log: bool | None) -> np.ndarray:
        """(m, rules in use), the logarithm of each weight times its likelihood."""
        checks.untraced((table, labels), "log_density", "Rule.log_probs")
        used = np.flatnonzero(self.weights)
        logs = inputs.read_log_likelihoods(
            table, labels, self.form, len(self.weights), used, log, self.log
        )
        return logs + np.log(self.weights[used])

    def _digested(self, x: Any) -> np.ndarray:
        return read_digested(x, self.form, len(self.weights), int(self.weights.argmax()), self.log)


@stored(
    "RegressionFit",
    f"{_FIELDS} {_ADDED}",
    axes={"weights": "s*", "names": "s", "own_losses": "s", "gradient": "s"},
)
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(MixtureFit):
    """A `MixtureFit` to real targets. It predicts numbers, and has no probabilities or `rule`."""

    @property
    def rule(self) -> None:  # type: ignore[override]
        """None: in traceable code, the prediction is `predictions @ fit.weights`."""
        return None

    def predict(self, x: Any, *, missing: str = "error") -> np.ndarray:
        """The weighted mean of the rules' predictions.

        Args:
          x: (m, s), the rules' predictions, in any container that `fit_mixture` takes.
          missing: as in `MixtureFit.predict_proba`.

        Returns:
          (m,).
        """

        def read(rules: np.ndarray, may_lack: bool) -> np.ndarray:
            values, found = outputs.read_rules("x", x, self.form, len(self.weights), rules)
            return targets.check_real("x", values, found.names, may_lack)

        return prediction.mix(x, self.form, self.weights, missing, read)[:, 0]

    def predict_proba(self, x: Any, *, missing: str = "error") -> NoReturn:
        """Raises `ValueError`."""
        raise ValueError("A fit under loss='squared' gives no probabilities. Use predict.")

    def _log_joint(self, table: Any, labels: Any, log: bool | None) -> NoReturn:
        self.predict_proba(table)


def digested(column: np.ndarray) -> np.ndarray:
    """What a digest holds of one rule's outputs: its likelihoods, or P(the last label)."""
    return column if column.ndim == 1 else column[:, -1]


def read_digested(x: Any, form: outputs.Form, size: int, rule: int, log: bool) -> np.ndarray:
    """`digested` for one of the `size` rules in new input."""
    if form.classes is None:
        return digested(inputs.read_likelihoods(x, form, size, np.array([rule]), log)[:, 0])
    return digested(outputs.read_like("x", x, form, size, np.array([rule]))[:, 0])


def _why(slope: float) -> str:
    """The reason for a weight of zero, from its slope in units of rounding."""
    if slope > 1:
        return "adding it raises the loss"
    return "the others do all that it can" if slope > -1 else "the solver stopped first"
