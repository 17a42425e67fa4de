"""`fit_mixture` as a scikit-learn classifier."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch, assert_all_finite, indexable
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxrules import checks
from jaxrules.data import outputs
from jaxrules.learners.mixture import fit_mixture
from jaxrules.losses import LOSSES
from jaxrules.rules.base import shift_probs
from jaxrules.sklearn import folds, members
from jaxrules.sklearn.base import read_labels
from jaxrules.sklearn.ensemble import Ensemble
from jaxrules.sklearn.members import Data

_UNIFORM = "__uniform__"  # No member may have such a name.


class MixtureClassifier(Ensemble):
    """Soft voting, with the weights that give the least loss on held-out rows.

    Args:
      estimators: (name, classifier) pairs. A classifier set to "drop" is left out.
      loss: "log" or "quadratic".
      cv: a number of stratified folds, a splitter, or (train, test) pairs; or "prefit" if the
        classifiers are already trained, on other rows than those given to `fit`.
      shift: the share of each prediction that goes to a uniform guess, in [0, 1). By default it is
        learned with the weights, so it is zero unless it lowers the held-out loss.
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learns the weights from held-out predictions, then trains the classifiers on all rows.

        Args:
          X: anything that the classifiers take. It reaches them unconverted.
          y: (m,), the labels.
          sample_weight: (m,), not negative. It weighs the held-out loss and the training.
          groups: (m,). With a number of folds as `cv`, no group is split between folds.

        Warns:
          UserWarning: if a classifier cannot take the `sample_weight`.
        """
        models = self._members()
        self._check_options()
        data = self._read(X, y, sample_weight, groups)
        if isinstance(self.cv, str):
            classes = _prefit_classes(models, data.y)
            probs = {
                name: members.probabilities(name, model, data.X, classes)
                for name, model in models.items()
            }
            self._weigh(probs, data, classes)
        else:
            _check_trainable(models, data)
            classes, splits = np.unique(data.y), folds.split(self.cv, data, groups)
            probs = folds.predict(models, data, splits, classes, self.n_jobs)
            self._weigh(probs, data.take(np.concatenate([test for _, test in splits])), classes)
            rows = data.counted(slice(None))
            jobs = (delayed(members.fit)(model, data, rows) for model in models.values())
            models = dict(zip(models, Parallel(self.n_jobs)(jobs), strict=True))
        self.estimators_, self.named_estimators_ = list(models.values()), Bunch(**models)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The (m, K) probabilities, with columns in the order of `classes_`."""
        check_is_fitted(self, "estimators_")
        mixed: Any = 0
        for weight, (name, model) in zip(
            self.weights_, self.named_estimators_.items(), strict=True
        ):
            if weight > 0:
                mixed += weight * members.probabilities(name, model, X, self.classes_)
            elif members.refuses_nan(model):  # What is accepted must not depend on the weights.
                assert_all_finite(X, input_name="X", estimator_name=type(model).__name__)
        # Rounding can pass 1, which scikit-learn's metrics refuse.
        return np.minimum(shift_probs(mixed, self.shift_, len(self.classes_)), 1)

    def _check_options(self) -> None:
        """Before any training, which may take long."""
        checks.choice("loss", self.loss, LOSSES)
        if isinstance(self.cv, str):
            checks.choice("cv, as a string,", self.cv, ["prefit"])
        if self.shift is not None and not 0 <= checks.number("shift", self.shift) < 1:
            raise ValueError(f"shift must be None or lie in [0, 1); got {self.shift!r}.")

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Data:
        X, labels, _ = indexable(X, read_labels(y), groups)
        validate_data(self, X, skip_check_array=True)
        outputs.require_rows("y", labels)
        if sample_weight is None:
            return Data(X, labels, None)
        weights = checks.weights("sample_weight", sample_weight, len(labels), per="example")
        return Data(X, labels, weights)

    def _weigh(self, probs: dict[str, np.ndarray], held_out: Data, classes: np.ndarray) -> None:
        count, num_labels = len(probs), len(classes)
        if self.shift is None:
            probs = probs | {_UNIFORM: np.full((len(held_out.y), num_labels), 1 / num_labels)}
        else:
            probs = {name: shift_probs(p, self.shift, num_labels) for name, p in probs.items()}
        self.fit_ = fit_mixture(
            probs, held_out.y, loss=self.loss, classes=classes, sample_weight=held_out.weights
        )
        own = self.fit_.weights[:count]
        # If no model beats a uniform guess, the shift is 1 and all weights do equally well.
        self.weights_ = own / own.sum() if own.any() else np.full(count, 1 / count)
        self.shift_ = float(self.fit_.weights[-1] if self.shift is None else self.shift)
        self.classes_ = classes


def _prefit_classes(models: dict[str, Any], y: np.ndarray) -> np.ndarray:
    """Every label that occurs in `y`, or that a model can predict."""
    seen = set(y.tolist())
    for name, model in models.items():
        if not hasattr(model, "classes_"):
            raise NotFittedError(f"cv='prefit' needs trained classifiers, but {name!r} is not.")
        if seen.isdisjoint(model.classes_):
            raise ValueError(f"y has none of the classes of {name!r}, which are {model.classes_}.")
    return unique_labels(y, *(model.classes_ for model in models.values()))


def _check_trainable(models: dict[str, Any], data: Data) -> None:
    if len(set(data.y[data.counted(slice(None))])) < 2:
        raise ValueError("y must have at least two classes of positive weight; got one class.")
    if data.weights is None:
        return
    if deaf := [name for name, model in models.items() if not members.weight_keyword(model)]:
        warnings.warn(
            f"{deaf} cannot take sample_weight, and will train on the rows of positive weight "
            "as if these were equal. The mixture's own loss is still weighted.",
            stacklevel=3,
        )
