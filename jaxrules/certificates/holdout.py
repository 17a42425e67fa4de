"""Upper bounds on expected loss, from examples that played no part in choosing the model."""

import dataclasses
import functools
import reprlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxrules import bounds, checks, losses, text
from jaxrules.certificates import assumptions
from jaxrules.certificates.estimators import Estimator, as_model
from jaxrules.certificates.models import Model
from jaxrules.certificates.scores import ModelScorer, Scores
from jaxrules.data.alignment import require_aligned
from jaxrules.schema import stored


class _Inequality(NamedTuple):
    """A bound on a mean, as a function of values in [0, 1] and of delta."""

    title: str
    upper: Callable[..., float]


_METHODS = {
    "betting": _Inequality("betting", bounds.betting_upper),
    "binomial": _Inequality(
        "the exact binomial bound", lambda z, delta: bounds.binomial_upper(z.sum(), len(z), delta)
    ),
    "hoeffding": _Inequality(
        "Hoeffding's inequality", lambda z, delta: bounds.hoeffding_upper(z.mean(), len(z), delta)
    ),
    "chernoff": _Inequality(
        "the kl inverse", lambda z, delta: bounds.chernoff_upper(z.mean(), len(z), delta)
    ),
    "bernstein": _Inequality(
        "the empirical Bernstein bound",
        lambda z, delta: bounds.bernstein_upper(
            z.mean(), z.var(ddof=min(len(z) - 1, 1)), len(z), delta
        ),
    ),
}
_stored = functools.partial(
    stored,
    fields="upper mean delta method sample_size value_range loss_name shift guess_loss",
    added="anytime classes",
)


@_stored("Certificate")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Certificate(text.Summarised):
    """With probability at least 1 - delta over the examples, the expected loss is at most `upper`.

    For log loss, that is the expectation given that the label is one of `classes`. No sample can
    rule out another label, whose loss would be infinite.

    Attributes:
      upper: the bound.
      mean: the mean over the examples.
      delta: the chance that the bound is wrong.
      method: "betting", "binomial", "hoeffding", "chernoff" or "bernstein".
      sample_size: the number of examples.
      value_range: the least and the greatest value that an example can give.
      loss_name: "log", "quadratic" or "zero-one".
      shift: the epsilon-Bayesian shift that was applied to the predictions.
      guess_loss: the expected loss of a uniform guess.
      anytime: whether the bound holds at every sample size at once.
      classes: the labels that the model knows.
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
    anytime: bool = False
    classes: np.ndarray | None = None

    @property
    def vacuous(self) -> bool:
        """Whether the bound is no less than `guess_loss`, which takes no data to promise."""
        return self.upper >= self.guess_loss

    def summary(self) -> text.Report:
        """The promise in words, where it comes from, and what it assumes.

        Returns:
          A string, which a notebook shows as a report.
        """
        low, high = self.value_range
        lines = [
            f"{self._quantity()} is at most {self.upper:.6f}, "
            f"except with probability {self.delta:g}.",
            f"Mean {self.mean:.6f} over {self.sample_size:,} held-out examples, "
            f"each in [{low:.3g}, {high:.3g}]; by {_METHODS[self.method].title}.",
        ]
        if self.shift:
            lines.append(f"This is for predictions shifted by {self.shift:g}.")
        lines.append(assumptions.in_words(self.anytime))
        if self.vacuous:
            lines.append(f"The bound is vacuous: a uniform guess loses {self.guess_loss:.6f}.")
        return text.Report("\n".join(lines + self._verdict()))

    def _quantity(self) -> str:
        quantity = f"expected {self.loss_name} loss"
        if losses.ALL_LOSSES[self.loss_name].bounded:
            return f"The {quantity}"
        known = "the classes" if self.classes is None else reprlib.repr(self.classes.tolist())
        return f"Given that the label is one of {known}, the {quantity}"

    def _verdict(self) -> list[str]:
        return []


@_stored("PairedCertificate")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PairedCertificate(Certificate):
    """A `Certificate` for one model's loss less a baseline's. `classes` are those both know."""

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
    model: Model | Estimator,
    x: Any,
    y: ArrayLike,
    delta: float = 0.05,
    *,
    loss: str = "log",
    method: str = "best",
    shift: float = 0.0,
    classes: ArrayLike | None = None,
    anytime: bool = False,
) -> Certificate:
    """Bounds the expected loss of a rule, a fit or a classifier from above. One tail.

    The examples must be i.i.d., in any order, and held out: the model, `method` and `shift` are
    chosen without them. To certify several models on the same examples, divide delta among them.

    Args:
      model: any rule or fit, or a fitted scikit-learn classifier.
      x: m inputs, as the rule's `probs` or the fit's `predict_proba` takes them.
      y: (m,), the labels, in the fit's own terms.
      delta: the chance that the bound may be wrong, in (0, 1).
      loss: "log", "quadratic" or "zero-one".
      method: "best" is "binomial" (exact) for 0-1 loss, and otherwise "betting". "hoeffding",
        "chernoff" (the kl inverse) and "bernstein" are the classical bounds.
      shift: certify the predictions after this epsilon-Bayesian shift, which bounds log loss.
      classes: a rule's labels in column order, unless they are Booleans or the integers 0..K-1.
      anytime: give a wider bound, which holds however often you look as the examples accumulate.
        Keep the other arguments the same at every look.

    Returns:
      The bound, as `upper`, with what it assumes.

    Raises:
      ValueError: for bad input; for a fit's own training rows; and for log loss with no floor
        under the probabilities, where the message names a shift that would do.

    >>> from jaxrules import Table
    >>> certificate = certify(Table([[0.9, 0.1]]), [0] * 1000, [0] * 900 + [1] * 100)
    >>> print(f"{certificate.mean:.3f} {certificate.upper:.3f}", certificate.vacuous)
    0.325 0.380 False
    """
    checks.untraced((model, x, y), "certify", "log_loss")
    require_aligned(x=x, y=y)
    scorer = ModelScorer(y, delta, loss, shift, classes)
    method = _read_method(method, anytime, binary=scorer.loss is losses.ZERO_ONE)
    scores = _score(scorer, "model", model, x)
    return Certificate(**_bound(scorer, scores, 0.0, method, anytime), classes=scores.classes)


def certify_difference(
    model: Model | Estimator,
    baseline: Model | Estimator,
    x: Any,
    y: ArrayLike,
    delta: float = 0.05,
    *,
    loss: str = "log",
    method: str = "best",
    shift: float = 0.0,
    classes: ArrayLike | None = None,
    baseline_x: Any = None,
    anytime: bool = False,
) -> PairedCertificate:
    """Is `model` better than `baseline`? Bounds the difference in expected loss. One tail.

    The noise that both share cancels, so this needs far fewer examples than two certificates. It
    also bounds the difference in their KL or quadratic distances from the target.

    Args:
      model, baseline: as in `certify`, both chosen without these examples.
      x, y, delta, loss, classes, anytime: as in `certify`.
      method: as in `certify`, but for "binomial".
      shift: as in `certify`, for both.
      baseline_x: the same examples in the form that the baseline reads, if that is not `x`.

    Returns:
      The bound, as `upper`, and whether it shows the model to be `better`.

    >>> from jaxrules import Table
    >>> good, poor = Table([[0.9, 0.1]]), Table([[0.6, 0.4]])
    >>> certify_difference(good, poor, [0] * 1000, [0] * 900 + [1] * 100).better
    True
    """
    checks.untraced((model, baseline, x, y, baseline_x), "certify_difference", "log_loss")
    require_aligned(x=x, y=y, baseline_x=baseline_x)
    scorer = ModelScorer(y, delta, loss, shift, classes)
    method = _read_method(method, anytime, binary=False)
    ours = _score(scorer, "model", model, x)
    theirs = _score(scorer, "baseline", baseline, x if baseline_x is None else baseline_x)
    differences = ours._replace(losses=ours.losses - theirs.losses)
    known = set(theirs.classes)
    shared = ours.classes[[label in known for label in ours.classes]]
    fields = _bound(scorer, differences, -theirs.loss_range, method, anytime)
    return PairedCertificate(**fields, classes=shared)


def _read_method(method: str, anytime: bool, binary: bool) -> str:
    checks.choice("method", method, ("best", *_METHODS))
    if method == "best":
        return "binomial" if binary and not anytime else "betting"
    if anytime and method != "betting":
        raise ValueError(f"method={method!r} holds at one sample size only. anytime=True bets.")
    if method == "binomial" and not binary:
        raise ValueError("method='binomial' is for one model's zero-one loss. Use 'betting'.")
    return method


def _score(scorer: ModelScorer, name: str, model: Model | Estimator, x: Any) -> Scores:
    model = as_model(name, model)
    scores = scorer.score(name, model, x)
    assumptions.require_held_out(name, model, x, scores.labels, len(scores.labels))
    return scores


def _bound(
    scorer: ModelScorer, scores: Scores, low: float, method: str, anytime: bool
) -> dict[str, Any]:
    """The fields of a certificate for scores that are at least `low`."""
    values, high = np.sort(scores.losses), scores.loss_range  # Even rounding ignores the order.
    scaled = (values - low) / (high - low or 1)
    upper = _METHODS[method].upper(scaled, scorer.delta, **({"anytime": True} if anytime else {}))
    return {
        "upper": low + (high - low) * upper,
        "mean": float(values.mean()),
        "delta": scorer.delta,
        "method": method,
        "sample_size": len(values),
        "value_range": (low, high),
        "loss_name": scorer.loss.name,
        "shift": scorer.shift,
        "guess_loss": scorer.loss.of_guess(len(scores.classes)),
        "anytime": bool(anytime),
    }
