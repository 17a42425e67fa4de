"""What the classifiers share."""

import abc
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets


class Classifier(ClassifierMixin, BaseEstimator, abc.ABC):
    """A classifier that keeps its learner's result as `fit_`."""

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
