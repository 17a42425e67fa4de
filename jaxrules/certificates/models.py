"""Treats rules and fits alike, as models: each gives probabilities for the user's inputs."""

import copy
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from jaxrules import arrays, checks
from jaxrules.data import frames, labels
from jaxrules.fit import Fit
from jaxrules.rules import Rule
from jaxrules.rules.base import shift_probs

Model = Rule | Fit


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ModelFit(Fit):
    """A fit that predicts with a shifted rule or fit.

    Attributes:
      model: the rule or fit, before the shift.
      shift: the epsilon-Bayesian shift of the predictions.
      classes: the labels in column order.
      columns: the column names of x, if it was a data frame and `model` is a rule.
    """

    model: Model
    shift: float
    classes: np.ndarray | None
    columns: frames.Names | None = dataclasses.field(default=None, kw_only=True)

    @property
    def rule(self) -> Rule:
        """The traceable rule, with its shift."""
        return rule_of(self.model).shift(self.shift) if self.shift else rule_of(self.model)

    def predict_proba(self, x: Any) -> np.ndarray:
        """The (m, K) probabilities, with columns in the order of `classes`."""
        checks.untraced(x, "predict_proba", "Rule.probs, as fit.rule.probs(x),")
        probs = probabilities("the fit", self.model, frames.in_order("x", x, self.columns))
        if self.classes is not None and probs.shape[1] != len(self.classes):
            raise ValueError(
                f"x gives {probs.shape[1]} labels, but the fit has {len(self.classes)}."
            )
        return shift_probs(probs, self.shift, probs.shape[1])


def check(name: str, model: Any) -> Model:
    if not isinstance(model, Rule | Fit):
        raise ValueError(
            f"{name} must be a rule or a fit; got {type(model).__name__}. For another library's "
            "model, pass its outputs in x and read them with jaxrules.Column."
        )
    return model


def read_many(rules: Any) -> dict[Any, Model]:
    """The argument `rules`, a list or a mapping, by name or number."""
    if not isinstance(rules, Iterable):
        raise ValueError(f"rules must be a list or a mapping; got {type(rules).__name__}.")
    named = dict(rules.items() if isinstance(rules, Mapping) else enumerate(rules))
    if not named:
        raise ValueError("rules is empty.")
    return {name: check(f"rules[{name!r}]", model) for name, model in named.items()}


def rule_of(model: Model) -> Rule:
    return model.rule if isinstance(model, Fit) else model


def classes_of(name: str, model: Model, classes: Any) -> np.ndarray | None:
    """A fit's own classes, or else the given ones."""
    own = model.classes if isinstance(model, Fit) else None
    if classes is None:
        return own
    classes = labels.read_classes(classes)
    if own is not None and own.tolist() != classes.tolist():
        raise ValueError(f"classes is {classes.tolist()}, but {name} has its own, {own.tolist()}.")
    return classes


def probabilities(name: str, model: Model, x: Any) -> np.ndarray:
    """The model's checked (m, K) probabilities, in float64."""
    what = f"The probabilities that {name} gives for x"
    probs = checks.floats(
        what, model.predict_proba(x) if isinstance(model, Fit) else _evaluate(name, model, x)
    )
    if probs.ndim != 2:
        raise ValueError(f"{what} must have shape (examples, labels); got {probs.shape}.")
    return checks.distributions(what, probs)


def columns_of(x: Any) -> frames.Names | None:
    """The names by which a fit will match the columns of new input, if `x` is a data frame."""
    return frames.names("x", x) if frames.is_frame(x) else None


def owned(model: Model) -> Model:
    """A rule with NumPy leaves that no one else holds. A fit owns its arrays already."""
    return jax.tree.map(copy.copy, jax.device_get(model)) if isinstance(model, Rule) else model


def floor(model: Model, num_labels: int) -> float:
    """The model's proved lower bound on its probabilities."""
    with _float64():
        return float(arrays.fresh(rule_of(model)).floor(num_labels))


def shared_inputs(x: Any, models: Iterable[Model]) -> Any:
    """`x`, converted and on the device once, if only rules will read it."""
    if not all(isinstance(model, Rule) for model in models):
        return x
    x = _as_array(x)
    with _float64():
        return (
            jax.device_put(x.view()) if isinstance(x, np.ndarray) and x.dtype.kind in "biuf" else x
        )


def _evaluate(name: str, rule: Rule, x: Any) -> jax.Array:
    try:
        with _float64():
            return arrays.fresh(rule).probs(_as_array(x))
    except (AssertionError, TypeError) as error:  # From chex and JAX: a wrong shape or type.
        raise ValueError(f"x does not suit {name}: {error}") from error


def _as_array(x: Any) -> Any:
    """Lists and data frames become arrays. Anything else is the rule's own business."""
    is_table = isinstance(x, list | range) or hasattr(x, "to_numpy") or frames.is_frame(x)
    return np.asarray(x) if is_table else x


@contextmanager
def _float64() -> Iterator[None]:
    # A rule's float32 leaves must be free to meet float64 inputs.
    with jax.enable_x64(True), jax.numpy_dtype_promotion("standard"):
        yield
