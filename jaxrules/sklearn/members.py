"""Fits other libraries' classifiers, and reads their probabilities."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags  # Both public, despite the underscore.
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from jaxrules import checks
from jaxrules.data import labels


class Data(NamedTuple):
    """Labelled examples. `X` is whatever the models take."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Data":
        weights = None if self.weights is None else self.weights[rows]
        return Data(_safe_indexing(self.X, rows), self.y[rows], weights)

    def counted(self, rows: Any) -> np.ndarray:
        """The numbers of those `rows` that have positive weight."""
        numbers = np.arange(len(self.y))[rows]
        return numbers if self.weights is None else numbers[self.weights[numbers] > 0]


def fit(model: Any, data: Data, rows: np.ndarray) -> Any:
    """A copy of `model`, trained on `rows`."""
    X, y, weights = data.take(rows)
    keyword = None if weights is None else weight_keyword(model)
    return clone(model).fit(X, y, **({keyword: weights} if keyword else {}))


def weight_keyword(model: Any) -> str | None:
    """The argument of `model.fit` that takes sample weights, if there is one."""
    if has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    if get_config()["enable_metadata_routing"]:
        requested = get_routing_for_object(model).consumes("fit", ["sample_weight"])
        return "sample_weight" if requested else None
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        keyword = weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    if isinstance(model, GridSearchCV | RandomizedSearchCV):
        return weight_keyword(model.estimator)
    return None


def refuses_nan(model: Any) -> bool:
    """Whether that is certain. The tags of pipelines and of users' classes can be wrong."""
    tags = get_tags(model)
    if tags.input_tags.allow_nan or tags.no_validation:
        return False
    is_bundled = type(model).__module__.startswith("sklearn.")
    return is_bundled and not any(hasattr(part, "fit") for part in model.get_params().values())


def probabilities(name: str, model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """(m, K) in float64, with zero for a class that the model never saw.

    A model without `predict_proba` gives all the probability to the label that it predicts.
    """
    if not hasattr(model, "predict_proba"):
        return (_columns(model.predict(X), classes)[:, None] == np.arange(len(classes))) * 1.0
    what = f"The probabilities of {name!r}"
    own = checks.floats(what, model.predict_proba(X))
    checks.distributions(what, own)
    probs = np.zeros((len(own), len(classes)))
    probs[:, _columns(model.classes_, classes)] = own / own.sum(1, keepdims=True)
    return probs


def _columns(values: Any, classes: np.ndarray) -> np.ndarray:
    return labels.encode(values, classes, len(values), len(classes))[0]
