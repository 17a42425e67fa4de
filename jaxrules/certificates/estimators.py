"""Reads a fitted scikit-learn classifier as a fit, without importing scikit-learn."""

import dataclasses
from typing import Any, Protocol

import numpy as np

from jaxrules.certificates import models
from jaxrules.certificates.models import Model
from jaxrules.data import labels
from jaxrules.fit import Fit
from jaxrules.rules import Column, Rule


class Estimator(Protocol):
    """A fitted classifier, by scikit-learn's conventions."""

    classes_: np.ndarray

    def predict_proba(self, x: Any, /) -> np.ndarray:
        """The (m, K) probabilities, with columns in the order of `classes_`."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class _EstimatorFit(Fit):
    """jaxrules' own classifiers keep a `fit_`, and its ensembles a `shift_` and a `digest_` too."""

    estimator: Any
    inner: Fit | None

    @property
    def classes(self) -> np.ndarray:
        return labels.read_classes(self.estimator.classes_)

    @property
    def rule(self) -> Rule:
        """A rule with the classifier's floor, which is all that certificates ask of it."""
        if self.inner is None:
            return Column(0)
        return self.inner.rule.shift(getattr(self.estimator, "shift_", 0.0))

    @property
    def digest(self) -> Any:  # type: ignore[override]
        return getattr(self.estimator, "digest_", self.inner and self.inner.digest)

    def predict_proba(self, x: Any) -> np.ndarray:
        return self.estimator.predict_proba(x)

    def summary(self) -> Any:
        return repr(self.estimator)

    def _digested(self, x: Any) -> Any:
        if self.inner is None or hasattr(self.estimator, "digest_"):
            return x
        return self.inner._digested(x)


def as_model(name: str, model: Model | Estimator) -> Model:
    """The argument `name` as a rule or a fit."""
    if isinstance(model, Rule | Fit) or not hasattr(model, "predict_proba"):
        return models.check(name, model)
    if not hasattr(model, "classes_"):
        raise ValueError(f"{name} has no classes_. Fit it first, on other examples than these.")
    inner = getattr(model, "fit_", None)
    return _EstimatorFit(model, inner if isinstance(inner, Fit) else None)
