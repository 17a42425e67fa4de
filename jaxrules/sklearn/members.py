"""Fits other libraries' estimators, and reads their predictions."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing, get_tags  # Both public, despite the underscore.

from jaxrules import checks
from jaxrules.data import labels


class Member(NamedTuple):
    """A named estimator, with the arguments for its `fit`, which cover all the rows."""

    name: str
    model: BaseEstimator
    params: Mapping[str, Any]

    def fit(self, X: Any, y: np.ndarray, rows: np.ndarray) -> BaseEstimator:
        """A copy of the model, trained on `rows`."""
        params = {
            key: _safe_indexing(value, rows) if _length(value) == len(y) else value
            for key, value in self.params.items()
        }
        inputs = against(self.model, _safe_indexing(X, rows), rows)
        return clone(self.model).fit(inputs, y[rows], **params)


def against(model: BaseEstimator, X: Any, trained: np.ndarray | None) -> Any:
    """`X`, with only the columns of the `trained` rows if it is a precomputed kernel or metric."""
    if trained is None or not get_tags(model).input_tags.pairwise:
        return X
    return _safe_indexing(np.asarray(X) if isinstance(X, list) else X, trained, axis=1)


@contextlib.contextmanager
def naming(name: str, stage: str) -> Iterator[None]:
    """Adds the member and the stage to any error, and keeps its type."""
    try:
        yield
    except Exception as error:
        where = f"This is from the member {name!r}, {stage}."
        if len(error.args) == 1 and str(error) == error.args[0]:
            error.args = (f"{error}\n{where}",)
        else:
            error.add_note(where)
        raise


def refuses_nan(model: BaseEstimator) -> bool:
    """Whether that is certain. The tags of pipelines and of users' classes can be wrong."""
    tags = get_tags(model)
    if tags.input_tags.allow_nan or tags.no_validation:
        return False
    is_bundled = type(model).__module__.startswith("sklearn.")
    return is_bundled and not any(hasattr(part, "fit") for part in model.get_params().values())


def probabilities(
    name: str, model: BaseEstimator, X: Any, classes: np.ndarray, *, margins: bool = False
) -> np.ndarray:
    """(m, K) in float64, with zero for a class that the model never saw.

    A model without `predict_proba` gives all the probability to the label that it predicts; or,
    with `margins`, the softmax of its `decision_function` if that scores each class.
    """
    if hasattr(model, "predict_proba"):
        own = model.predict_proba(X)
    elif margins and hasattr(model, "decision_function") and "ovo" not in _options(model):
        scores = checks.floats(f"The scores of {name!r}", model.decision_function(X))
        own = scipy.special.softmax(scores if scores.ndim == 2 else np.outer(scores, [0, 1]), 1)
    else:
        return (label_indices(model.predict(X), classes)[:, None] == np.arange(len(classes))) * 1.0
    what = f"The probabilities of {name!r}"
    own = checks.distributions(what, checks.floats(what, own))
    probs = np.zeros((len(own), len(classes)))
    probs[:, label_indices(model.classes_, classes)] = own / own.sum(1, keepdims=True)
    return probs


def means(name: str, model: BaseEstimator, X: Any) -> np.ndarray:
    """A regressor's (m,) predictions, in float64."""
    what = f"The predictions of {name!r}"
    values = checks.floats(what, labels.vector(what, model.predict(X)))
    checks.require(what, values, np.isfinite(values), "must be finite")
    return values


def label_indices(values: Any, classes: np.ndarray) -> np.ndarray:
    """Where each of these labels is among the classes."""
    return labels.encode(values, classes, len(values), len(classes))[0]


def _options(model: BaseEstimator) -> list[str]:
    return [value for value in model.get_params().values() if isinstance(value, str)]


def _length(value: object) -> int | None:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return shape[0] if shape else None
