"""Theorem 3.1: a learner for quadratic distance gives one for KL divergence."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxrules import bounds, checks, text
from jaxrules.certificates import models
from jaxrules.certificates.models import Model, ModelFit
from jaxrules.fit import Fit
from jaxrules.schema import stored


@stored("ReductionFit", "model shift classes epsilon delta accuracy", added="columns")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ReductionFit(ModelFit):
    """What a learner for quadratic distance returned, as `model`, with Theorem 3.1's shift.

    If `guaranteed`, and the target is in that learner's class, the KL divergence from it is at most
    `epsilon`, with probability at least 1 - delta. Otherwise nothing is promised.

    Attributes:
      epsilon, delta: as above.
      accuracy: the quadratic distance that the learner was asked for.
    """

    epsilon: float
    delta: float
    accuracy: float

    loss = gap = None  # The learner's are of another loss, before the shift.

    @property
    def converged(self) -> bool | None:
        """Whether the learner's fit converged; None if it does not say."""
        return getattr(self.model, "converged", None)

    @property
    def guaranteed(self) -> bool:
        """False if the learner's own fit says that it fell short of what was asked."""
        verdicts = (getattr(self.model, name, None) for name in ("guaranteed", "converged"))
        return not (
            any(verdict is not None and not verdict for verdict in verdicts)
            or self._promised("epsilon") > self.accuracy
            or self._promised("delta") > self.delta
        )

    def summary(self) -> text.Report:
        """The promise, and its condition.

        Returns:
          A string, which a notebook shows as a report.
        """
        if not self.guaranteed:
            return text.Report(
                f"Nothing is promised: the learner's fit does not guarantee quadratic distance "
                f"{self.accuracy:.3g}.\nIts predictions are shifted by {self.shift:g}."
            )
        return text.Report(
            f"Learned to quadratic distance {self.accuracy:.3g}, then shifted by {self.shift:g}.\n"
            f"If the target is in the learner's class, the KL divergence is at most "
            f"{self.epsilon:g}, except with probability {self.delta:g}.\n"
            "For any other target, nothing is promised."
        )

    def _promised(self, name: str) -> float:
        """A fit's own epsilon or delta, or zero. A rule's fields of these names are no promise."""
        return getattr(self.model, name, 0.0) if isinstance(self.model, Fit) else 0.0


def quadratic_to_kl(
    learner: Callable[..., Model], labels: int, constants: str = "tight"
) -> Callable[..., ReductionFit]:
    """Turns any learner for quadratic distance into one for KL divergence.

    It is valid only when the target is in the learner's class. Otherwise the rule nearest in
    quadratic distance can be far from the best in KL divergence, however many examples there are.

    Args:
      learner: takes the keywords `epsilon` and `delta`, and returns a rule or a fit whose quadratic
        distance from the target is at most epsilon, with probability at least 1 - delta.
      labels: K, the number of labels.
      constants: "tight" asks the learner for epsilon^2 / (20K) and shifts by epsilon/5. "paper"
        asks for (epsilon / (4K))^6 and shifts by epsilon/8.

    Returns:
      A function of the keywords `epsilon` and `delta`, which hands any other arguments on to
      `learner` and returns a `ReductionFit`.

    >>> from jaxrules import Table
    >>> def learn_coin(flip, epsilon, delta):
    ...     bias = flip(bounds.hoeffding_sample_size((epsilon / 2) ** 0.5, delta)).mean()
    ...     return Table([[1 - bias, bias]])
    >>> quadratic_to_kl(learn_coin, 2)(np.ones, epsilon=0.1, delta=0.05).predict_proba([0])
    array([[0.01, 0.99]])
    """
    if not callable(learner):
        raise ValueError(f"learner must be a function; got {type(learner).__name__}.")
    bounds.reduction_settings(1.0, labels, constants)  # Refuses bad settings now.

    def learn(*arguments: Any, epsilon: float, delta: float, **options: Any) -> ReductionFit:
        epsilon = checks.number("epsilon", epsilon)
        delta = checks.number("delta", checks.fractions("delta", delta, allow_one=False))
        accuracy, shift = bounds.reduction_settings(epsilon, labels, constants)
        learned = learner(*arguments, epsilon=accuracy, delta=delta, **options)
        model = jax.device_get(models.check("What learner returns", learned))
        classes = models.classes_of("the learner's fit", model, None)
        if classes is None:
            classes = np.arange(labels)
        elif len(classes) != labels:
            raise ValueError(f"labels is {labels}, but the learner's fit has {len(classes)}.")
        return ReductionFit(model, shift, classes, epsilon, delta, accuracy)

    return learn
