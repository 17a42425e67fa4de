"""Upper bounds on expected loss, from examples that played no part in choosing the model."""

import dataclasses
import math
from typing import Any

import numpy as np

from jaxrules import bounds, checks, text
from jaxrules.certificates.models import Model
from jaxrules.certificates.scores import ModelScorer, Scores
from jaxrules.schema import stored

_METHODS = {
    "hoeffding": "Hoeffding's inequality",
    "chernoff": "the kl inverse",
    "bernstein": "the empirical Bernstein bound",
}


@stored("Certificate", "upper mean delta method sample_size value_range loss_name shift guess_loss")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Certificate(text.Summarised):
    """With probability at least 1 - delta over the examples, the expected loss is at most `upper`.

    Attributes:
      upper: the bound.
      mean: the mean over the examples.
      delta: the chance that the bound is wrong.
      method: the one that gave the bound: "hoeffding", "chernoff" or "bernstein".
      sample_size: the number of examples.
      value_range: the least and the greatest value that an example can give.
      loss_name: "log", "quadratic" or "zero-one".
      shift: the epsilon-Bayesian shift that was applied to the predictions.
      guess_loss: the expected loss of a uniform guess.
    """

    upper: float
    mean: float
    delta: float
    method: str
    sample_size: int
    value_range: tuple[float, float]
    loss_name: str
    shift: float
    guess_loss: float

    @property
    def vacuous(self) -> bool:
        """Whether the bound is no less than `guess_loss`, which takes no data to promise."""
        return self.upper >= self.guess_loss

    def summary(self) -> text.Report:
        """The promise in words, and where it comes from."""
        low, high = self.value_range
        lines = [
            f"{self._quantity()} is at most {self.upper:.6f}, "
            f"except with probability {self.delta:g}.",
            f"Mean {self.mean:.6f} over {self.sample_size:,} held-out examples, "
            f"each in [{low:.3g}, {high:.3g}]; by {_METHODS[self.method]}.",
        ]
        if self.shift:
            lines.append(f"This is for predictions shifted by {self.shift:g}.")
        if self.vacuous:
            lines.append(f"The bound is vacuous: a uniform guess loses {self.guess_loss:.6f}.")
        return text.Report("\n".join(lines + self._verdict()))

    def _quantity(self) -> str:
        return f"The expected {self.loss_name} loss"

    def _verdict(self) -> list[str]:
        return []


@stored(
    "PairedCertificate",
    "upper mean delta method sample_size value_range loss_name shift guess_loss",
)
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PairedCertificate(Certificate):
    """A `Certificate` for one model's loss less a baseline's, on the same examples."""

    @property
    def better(self) -> bool:
        """Whether the model is shown to lose less than the baseline. False proves nothing."""
        return self.upper < 0

    def _quantity(self) -> str:
        return f"{super()._quantity()}, less the baseline's,"

    def _verdict(self) -> list[str]:
        return [
            f"The model is {'' if self.better else 'not shown to be '}better than the baseline."
        ]


def certify(
    model: Model,
    x: Any,
    y: Any,
    delta: float = 0.05,
    *,
    loss: str = "log",
    method: str = "best",
    shift: float = 0.0,
    classes: Any = None,
) -> Certificate:
    """Bounds the expected loss of a rule or a fit from above. One tail.

    The examples must be i.i.d. and held out: the model, `method` and `shift` are chosen without
    them. To certify several models on the same examples, divide delta among them.

    Args:
      model: any rule or fit.
      x: m inputs, as the rule's `probs` or the fit's `predict_proba` takes them.
      y: (m,), the labels, in the fit's own terms.
      delta: the chance that the bound may be wrong, in (0, 1).
      loss: "log", "quadratic" or "zero-one".
      method: "hoeffding", "chernoff" (the kl inverse, for a small loss) or "bernstein" (for a small
        variance). "best" takes the lesser of the last two, at delta/2 each.
      shift: certify the predictions after this epsilon-Bayesian shift, which bounds log loss.
      classes: a rule's labels in column order, unless they are Booleans or the integers 0..K-1.

    Raises:
      ValueError: for bad input, and for log loss with no floor under the probabilities. The
        message then names a shift that would do.

    >>> from jaxrules import Table
    >>> certificate = certify(Table([[0.9, 0.1]]), [0] * 1000, [0] * 900 + [1] * 100)
    >>> print(f"{certificate.mean:.3f} {certificate.upper:.3f}", certificate.vacuous)
    0.325 0.398 False
    """
    checks.untraced((model, x, y), "certify", "log_loss")
    checks.choice("method", method, ("best", *_METHODS))
    scorer = ModelScorer(y, delta, loss, shift, classes)
    scores = scorer.score("model", model, x)
    return Certificate(**_bound(scorer, scores, 0.0, method))


def certify_difference(
    model: Model,
    baseline: Model,
    x: Any,
    y: Any,
    delta: float = 0.05,
    *,
    loss: str = "log",
    method: str = "best",
    shift: float = 0.0,
    classes: Any = None,
    baseline_x: Any = None,
) -> PairedCertificate:
    """Is `model` better than `baseline`? Bounds the difference in expected loss. One tail.

    The noise that both share cancels, so this needs far fewer examples than two certificates. It
    also bounds the difference in their KL or quadratic distances from the target.

    Args:
      model, baseline: any rules or fits, both chosen without these examples.
      x, y, delta, loss, method, classes: as in `certify`.
      shift: as in `certify`, for both.
      baseline_x: the same examples in the form that the baseline reads, if that is not `x`.

    >>> from jaxrules import Table
    >>> good, poor = Table([[0.9, 0.1]]), Table([[0.6, 0.4]])
    >>> certify_difference(good, poor, [0] * 1000, [0] * 900 + [1] * 100).better
    True
    """
    checks.untraced((model, baseline, x, y, baseline_x), "certify_difference", "log_loss")
    checks.choice("method", method, ("best", *_METHODS))
    scorer = ModelScorer(y, delta, loss, shift, classes)
    ours = scorer.score("model", model, x)
    theirs = scorer.score("baseline", baseline, x if baseline_x is None else baseline_x)
    differences = ours._replace(losses=ours.losses - theirs.losses)
    return PairedCertificate(**_bound(scorer, differences, -theirs.loss_range, method))


def _bound(scorer: ModelScorer, scores: Scores, low: float, method: str) -> dict[str, Any]:
    """The fields of a certificate for scores that are at least `low`."""
    values, high, num_labels = scores.losses, scores.loss_range, len(scores.classes)
    scaled = (values - low) / (high - low or 1)
    m, mean = len(values), min(scaled.mean(), 1)
    # The kl inverse is never above Hoeffding's bound, so that gets no share of delta.
    methods = ("chernoff", "bernstein") if method == "best" else (method,)
    delta = scorer.delta / len(methods)
    uppers = {
        "hoeffding": bounds.hoeffding_upper(mean, m, delta),
        "chernoff": bounds.chernoff_upper(mean, m, delta),
        "bernstein": bounds.bernstein_upper(mean, np.var(scaled, ddof=min(m - 1, 1)), m, delta),
    }
    method = min(methods, key=uppers.__getitem__)
    return {
        "upper": low + (high - low) * uppers[method],
        "mean": float(values.mean()),
        "delta": scorer.delta,
        "method": method,
        "sample_size": m,
        "value_range": (low, high),
        "loss_name": scorer.loss,
        "shift": scorer.shift,
        "guess_loss": math.log(num_labels) if scorer.loss == "log" else 1 - 1 / num_labels,
    }
