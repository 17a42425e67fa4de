"""What the estimators share."""

import abc
import contextlib
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from jaxrules.saving import files


class Estimator(BaseEstimator, abc.ABC):
    """An estimator that keeps its learner's result as `fit_`.

    Pickles hold that in the format of `save`, which outlives changes to the classes behind it.
    """

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        with contextlib.suppress(KeyError, ValueError):  # Not fitted, or only pickle can hold it.
            state["fit_"] = files.dumps(state["fit_"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(state.get("fit_"), bytes):
            state = state | {"fit_": files.loads(state["fit_"])}
        super().__setstate__(state)


class Classifier(ClassifierMixin, Estimator):
    """An estimator of class probabilities."""

    classes_: np.ndarray

    @abc.abstractmethod
    def predict_proba(self, X: Any) -> np.ndarray:
        """The (m, K) probabilities, with columns in the order of `classes_`."""

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`: minus infinity where a label is impossible."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label for each input; the first of them in a tie."""
        index = self.predict_proba(X).argmax(1)
        return self.classes_[index]


def read_labels(y: Any) -> np.ndarray:
    """`y` as a vector, if scikit-learn takes it for class labels."""
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels
