"""What `fit_mixture` returns."""

import dataclasses
from typing import Any

import numpy as np

from jaxrules import checks, machine, text
from jaxrules.data import outputs
from jaxrules.data.headers import Headers
from jaxrules.fit import Fit
from jaxrules.rules import Column, Mixture, Rule
from jaxrules.rules.base import shift_probs
from jaxrules.schema import stored
from jaxrules.solvers import Status


@stored(
    "MixtureFit",
    "weights loss gap steps status shift names classes loss_name own_losses average_loss "
    "gradient columns headers",
    added="ndim",
)
@dataclasses.dataclass(frozen=True, eq=False)
class MixtureFit(Fit):
    """Mixture weights with their certificate. It holds NumPy arrays, and none of the data.

    Attributes:
      weights: (s,), on the simplex.
      loss: the mean loss of the mixture, shifted by `shift`.
      gap: an upper bound on `loss` minus the least loss of any mixture of the given rules.
      steps: the number of steps that the solver took.
      status: why it stopped.
      shift: the epsilon-Bayesian shift of the predictions; zero except after Descent.
      names: the rules' names, or their numbers.
      classes: the labels in column order; None for a fit to likelihoods.
      loss_name: "log" or "quadratic".
      own_losses: (s,), the loss of each rule alone.
      average_loss: the loss of equal weights.
      gradient: (s,), that of the unshifted loss at `weights`.
      columns: the names that the input itself gave the rules, if any.
      headers: the input's names for the label columns, where those were read by position.
      ndim: 3 if the input had the probability of every label, or else 2.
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

    @property
    def form(self) -> outputs.Form:
        """What the input said of its axes, to which new input is held."""
        return outputs.Form(self.columns, self.classes, self.headers, self.ndim, self.names)

    @property
    def converged(self) -> bool:
        """Whether the solver's own stop test fired."""
        return self.status is Status.CONVERGED

    @property
    def rule(self) -> Rule:
        """The mixture as a traceable rule, whose input is the array of the rules' outputs."""
        mixture = Mixture([Column(i) for i in range(len(self.weights))], self.weights)
        return mixture.shift(self.shift) if self.shift else mixture

    def to_dict(self) -> dict[Any, float]:
        """The weights by name."""
        return dict(zip(self.names, self.weights.tolist(), strict=True))

    def predict_proba(self, x: Any) -> np.ndarray:
        """The mixture's (m, K) probabilities, with columns in the order of `classes`.

        `x` holds the rules' class probabilities, in any container that `fit_mixture` takes, and for
        every label if the fit was given those. Named rules are matched by name. A rule of weight
        zero is never read: it may hold NaN, or be absent from named input.
        """
        checks.untraced(x, "predict_proba", "Rule.probs, as fit.rule.probs(x),")
        used = np.flatnonzero(self.weights)
        probs = outputs.read_like("x", x, self.form, len(self.weights), used)
        weights, table = self.weights[used], np.atleast_3d(probs)
        mixed = np.concatenate(machine.map_blocks(lambda rows: weights @ table[rows], table))
        mixed = np.minimum(mixed, 1)
        if probs.ndim == 2:
            mixed = outputs.per_label(mixed)[:, 0]
        return shift_probs(mixed, self.shift, mixed.shape[1]) if self.shift else mixed

    def summary(self) -> text.Report:
        """Each rule's weight and own loss, why a zero weight is zero, and what mixing gained."""
        is_log = self.loss_name == "log"
        # The rate at which the loss rises as weight moves to a rule from the whole mixture.
        slopes = self.gradient - self.weights @ self.gradient
        measure, values, level = ("ratio", -self.gradient, 1) if is_log else ("slope", slopes, 0)

        def row(i: int) -> list[str]:
            weight, value = self.weights[i], f"{round(values[i], 9) + 0.0:.7g}"
            cells = [str(self.names[i]), f"{weight:.6f}", f"{self.own_losses[i]:.6f}", value, ""]
            if weight == 0:
                cells[1], cells[4] = "0", f"{measure} {value} against {level}: {_why(slopes[i])}"
            elif weight < 1e-6:
                cells[1] = f"{weight:.1e}"
            return cells

        best = int(self.own_losses.argmin())
        verdict = [
            f"Mixture of {len(self.weights)} rules: {self.loss_name} loss {self.loss:.6f}, "
            f"at most {self.gap:.1e} above the least possible.",
            f"Converged in {self.steps} steps."
            if self.converged
            else f"Not converged after {self.steps} steps. {self.status.message}",
            *([f"Predictions are shifted by {self.shift:g}."] if self.shift else []),
        ]
        header = ["rule", "weight", "own loss", measure, "" if self.weights.all() else "why zero"]
        gains = [
            f"Gain over the best single rule ({self.names[best]}): "
            f"{self.own_losses[best] - self.loss:.6f}",
            f"Gain over the plain average: {self.average_loss - self.loss:.6f}",
        ]
        table = text.Grid(header, map(row, range(len(self.weights))), (0, 4), self.weights)
        return text.Report("\n".join(verdict), table, "\n".join(gains))

    def __repr__(self) -> str:
        weights = np.array2string(self.weights, precision=4, threshold=12, separator=", ")
        return (
            f"MixtureFit(weights={weights}, loss={self.loss:.6f}, gap={self.gap:.1e}, "
            f"converged={self.converged})"
        )


def _why(slope: float) -> str:
    if slope > 1e-9:
        return "adding it raises the loss"
    return "the others do all that it can" if slope > -1e-9 else "the solver stopped first"
