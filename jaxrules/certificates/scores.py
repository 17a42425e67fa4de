"""A model's loss on each example, with a range that is known before any example is seen."""

import math
from collections.abc import Sized
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrules import checks, losses
from jaxrules.certificates import models
from jaxrules.certificates.models import Model
from jaxrules.data import ambiguity, labels, outputs
from jaxrules.rules.base import shift_probs


class Scores(NamedTuple):
    """The (m,) losses, which on any example lie in [0, loss_range], and the encoded labels."""

    losses: np.ndarray
    loss_range: float
    labels: np.ndarray
    classes: np.ndarray


class ModelScorer:
    """Scores models on the labels `y`. The arguments are those of `certify`, and are checked."""

    def __init__(self, y: Any, delta: Any, loss: str, shift: Any, classes: Any) -> None:
        self.y, self.loss, self.classes = y, losses.read_loss(loss, losses.ALL_LOSSES), classes
        self.delta = checks.number("delta", checks.fractions("delta", delta, allow_one=False))
        self.shift = checks.number("shift", shift)
        if not 0 <= self.shift < 1:
            raise ValueError(f"shift must lie in [0, 1); got {shift!r}.")

    def score(self, name: str, model: Model, x: Any) -> Scores:
        """The losses of the argument `name` on the inputs `x`."""
        probs = models.probabilities(name, models.check(name, model), x)
        outputs.require_rows("x", probs)
        index, classes = encode(name, probs, self.y, models.classes_of(name, model, self.classes))
        ambiguity.check_rule_classes(model, x, probs, index, classes)
        worst = self.loss.worst(0.0 if self.loss.bounded else self._floor(name, model, probs))
        with jax.enable_x64(True):
            shifted = shift_probs(probs, self.shift, len(classes))
            values = np.asarray(self.loss.per_example(shifted, index))
        return Scores(values.clip(0, worst), worst, index, classes)  # Clips only rounding.

    def _floor(self, name: str, model: Model, probs: np.ndarray) -> float:
        """The least probability that the shifted model can give, if that is positive."""
        rows, num_labels = probs.shape
        floor = models.floor(model, num_labels)
        demand = f"must be at least its floor, {floor:g}"
        checks.require(f"The probabilities of {name}", probs, probs >= floor * (1 - 1e-5), demand)
        floor = shift_probs(floor, self.shift, num_labels)
        if floor <= 0:
            # Near this shift, what it costs balances what it takes off Hoeffding's margin.
            shift = float(f"{min(math.sqrt(-math.log(self.delta) / (2 * rows)), 0.5):.1g}")
            raise ValueError(
                f"The log loss of {name} is unbounded: nothing keeps its probabilities from zero. "
                f"With shift={shift:g} it is at most {math.log(num_labels / shift):.3g}, and the "
                "result is for the shifted predictions. Or use loss='quadratic'."
            )
        return floor


def encode(
    name: str, probs: np.ndarray, y: Any, classes: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each label's column in the probabilities of the model `name`, and the classes."""
    rows, num_labels = len(probs), probs.shape[-1]
    if not isinstance(y, Sized) or getattr(y, "ndim", 1) == 0 or len(y) != rows:
        raise ValueError(f"y must hold one label for each of the {rows} examples in x.")
    if classes is not None and len(classes) != num_labels:
        raise ValueError(f"classes has {len(classes)} entries, but {name} has {num_labels} labels.")
    return labels.encode(y, classes, rows, num_labels, name="y")
