"""`fit_mixture` as a scikit-learn classifier, and as a regressor."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted

from jaxrules import checks
from jaxrules.learners.mixture import fit_mixture
from jaxrules.losses import read_loss
from jaxrules.rules.base import shift_probs
from jaxrules.sklearn import folds, members
from jaxrules.sklearn.ensemble import ClassifierEnsemble, Ensemble

_UNIFORM = "__uniform__"  # No member may have such a name.


class MixtureClassifier(ClassifierEnsemble):
    """Soft voting, with the weights that give the least loss on held-out rows.

    Args:
      estimators: (name, classifier) pairs. A classifier set to "drop" is left out.
      loss: "log" or "quadratic".
      cv: a number of stratified folds, a splitter, or (train, test) pairs; or "prefit" if the
        classifiers are already trained, on other rows than those given to `fit`.
      shift: the share of each prediction that goes to a uniform guess, in [0, 1). By default it is
        learned with the weights, and is at least 1 / (n + 1) after n held-out examples, so that no
        label gets probability zero.
      n_jobs: how many classifiers to train at once, as in scikit-learn.

    Attributes:
      weights_: one for each of `estimators_`, on the simplex. Zero means never called.
      shift_: the shift of the predictions.
      fit_: the `MixtureFit` to the held-out predictions, with its `loss`, `gap` and `summary()`.
      estimators_, named_estimators_: the trained classifiers, in order and by name.
      classes_, n_features_in_, feature_names_in_: as usual in scikit-learn.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.naive_bayes import GaussianNB
    >>> model = MixtureClassifier([("bayes", GaussianNB()), ("prior", DummyClassifier())], shift=0)
    >>> model.fit(*load_iris(return_X_y=True)).weights_.round(1).tolist()
    [1.0, 0.0]
    """

    def __init__(
        self,
        estimators: Any,
        *,
        loss: str = "log",
        cv: Any = 5,
        shift: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.loss = loss
        self.cv = cv
        self.shift = shift
        self.n_jobs = n_jobs

    def predict_proba(self, X: Any) -> np.ndarray:
        """The (m, K) probabilities, with columns in the order of `classes_`."""
        check_is_fitted(self, "estimators_")
        probs = self._outputs(X, self._reader(), self.weights_ > 0).values()
        mixed = sum(map(np.multiply, self.weights_[self.weights_ > 0], probs))
        # Rounding can pass 1, which scikit-learn's metrics refuse.
        return np.minimum(shift_probs(mixed, self.shift_, len(self.classes_)), 1)

    def _check_options(self) -> None:
        super()._check_options()
        read_loss(self.loss)
        if self.shift is not None and not 0 <= checks.number("shift", self.shift) < 1:
            raise ValueError(f"shift must be None or lie in [0, 1); got {self.shift!r}.")

    def _combine(self, held_out: dict[str, np.ndarray], y: np.ndarray, counts: np.ndarray) -> None:
        size, num_labels = len(held_out), len(self.classes_)
        least = 1 / (counts.sum() + 1) if self.shift is None else self.shift
        probs = {name: shift_probs(p, least, num_labels) for name, p in held_out.items()}
        if self.shift is None:
            probs[_UNIFORM] = np.full((len(y), num_labels), 1 / num_labels)
        self.fit_ = fit_mixture(probs, y, loss=self.loss, classes=self.classes_, counts=counts)
        own, guess = np.split(self.fit_.weights, [size])
        # If no model beats a uniform guess, the shift is 1 and all weights do equally well.
        self.weights_ = own / own.sum() if own.any() else np.full(size, 1 / size)
        self.shift_ = float(least + (1 - least) * guess.sum())


class MixtureRegressor(RegressorMixin, Ensemble):
    """The Super Learner: the weighted mean of regressors with the least held-out squared error.

    Args:
      estimators: (name, regressor) pairs. A regressor set to "drop" is left out.
      cv: a number of folds, a splitter, or (train, test) pairs; or "prefit" if the regressors are
        already trained, on other rows than those given to `fit`.
      n_jobs: how many regressors to train at once, as in scikit-learn.

    Attributes:
      weights_: one for each of `estimators_`, on the simplex. Zero means never called.
      fit_: the `RegressionFit` to the held-out predictions, with its `gap` and `summary()`.
      estimators_, named_estimators_: the trained regressors, in order and by name.
      n_features_in_, feature_names_in_: as usual in scikit-learn.

    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> model = MixtureRegressor([("line", LinearRegression()), ("near", KNeighborsRegressor())])
    >>> model.fit(*load_diabetes(return_X_y=True)).weights_.round(1).tolist()
    [0.8, 0.2]
    """

    _kind = "regressor"

    def __init__(self, estimators: Any, *, cv: Any = 5, n_jobs: int | None = None) -> None:
        self.estimators = estimators
        self.cv = cv
        self.n_jobs = n_jobs

    def predict(self, X: Any) -> np.ndarray:
        """The (m,) predictions."""
        check_is_fitted(self, "estimators_")
        return self.fit_.predict(self._outputs(X, members.means, self.weights_ > 0))

    def _read_targets(self, y: Any) -> np.ndarray:
        return check_array(
            column_or_1d(y, warn=True),
            ensure_2d=False,
            dtype=float,
            ensure_min_samples=0,
            input_name="y",
        )

    def _prepare(
        self, X: Any, y: np.ndarray, counted: np.ndarray, prefit: dict[str, BaseEstimator] | None
    ) -> folds.Reader:
        return members.means

    def _combine(self, held_out: dict[str, np.ndarray], y: np.ndarray, counts: np.ndarray) -> None:
        table = np.column_stack(list(held_out.values()))
        self.fit_ = fit_mixture(table, y, loss="squared", counts=counts, names=list(held_out))
        self.weights_ = self.fit_.weights
