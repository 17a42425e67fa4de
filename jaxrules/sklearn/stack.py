"""`fit_stack` as a scikit-learn classifier."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from jaxrules.learners.stack import fit_stack
from jaxrules.sklearn.ensemble import ClassifierEnsemble


class StackClassifier(ClassifierEnsemble):
    """Stacking for the least log loss on new rows, with nothing to tune.

    No label gets probability zero. A member without `predict_proba` is read through its
    `decision_function`, or else its votes.

    Args:
      estimators: (name, classifier) pairs. A classifier set to "drop" is left out.
      cv: a number of stratified folds, a splitter, or (train, test) pairs; or "prefit" if the
        classifiers are already trained, on other rows than those given to `fit`.
      n_jobs: how many classifiers to train at once, as in scikit-learn.

    Attributes:
      contributions_: each member's share of the stack's scores.
      fit_: the `StackFit` to the held-out predictions, with its `gap` and `summary()`.
      estimators_, named_estimators_: the trained classifiers, in order and by name.
      classes_, n_features_in_, feature_names_in_: as usual in scikit-learn.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.naive_bayes import GaussianNB
    >>> model = StackClassifier([("bayes", GaussianNB()), ("prior", DummyClassifier())])
    >>> model.fit(*load_iris(return_X_y=True)).contributions_.round(1).tolist()
    [1.0, 0.0]
    """

    _uses_margins = True

    def __init__(self, estimators: Any, *, cv: Any = 5, n_jobs: int | None = None) -> None:
        self.estimators = estimators
        self.cv = cv
        self.n_jobs = n_jobs

    def predict_proba(self, X: Any) -> np.ndarray:
        """The (m, K) probabilities, with columns in the order of `classes_`."""
        check_is_fitted(self, "estimators_")
        everyone = np.ones(len(self.estimators_), bool)
        return self.fit_.predict_proba(self._outputs(X, self._reader(), everyone))

    def _combine(self, held_out: dict[str, np.ndarray], y: np.ndarray, counts: np.ndarray) -> None:
        self.fit_ = fit_stack(held_out, y, classes=self.classes_, counts=counts)
        self.contributions_ = self.fit_.contributions
