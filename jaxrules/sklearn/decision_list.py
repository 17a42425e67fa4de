"""`fit_decision_list` as a scikit-learn classifier."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxrules.data import frames
from jaxrules.learners.decision_list import fit_decision_list
from jaxrules.sklearn.base import Classifier, read_labels


class DecisionListClassifier(Classifier):
    """A short list of if-then rules. The parameters are those of `fit_decision_list`.

    `X` may hold numbers, strings, categories, dates and missing values, and needs no encoding.

    Attributes:
      fit_: the `DecisionListFit`, or with several `lists` the `ListAverageFit`. Its
        `summary()` prints the rules.
      classes_, n_features_in_, feature_names_in_: as usual in scikit-learn.

    >>> ages = [[age] for age in range(100)]
    >>> model = DecisionListClassifier().fit(ages, ["minor"] * 18 + ["adult"] * 82)
    >>> model.predict([[12], [40]]).tolist()
    ['minor', 'adult']
    """

    negations, lists = True, 1  # For classifiers that were pickled without them.

    def __init__(
        self,
        *,
        loss: str = "log",
        max_rules: int | None = None,
        max_terms: int | None = None,
        negations: bool = True,
        lists: int = 1,
        exact: bool = False,
        max_states: int | None = None,
    ) -> None:
        self.loss = loss
        self.max_rules = max_rules
        self.max_terms = max_terms
        self.negations = negations
        self.lists = lists
        self.exact = exact
        self.max_states = max_states

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> Self:
        """Learns the list. Rows are matched by position, whatever their index.

        Args:
          X: a table of m rows.
          y: (m,), the labels.
          sample_weight: (m,), relative weights, whose scale never matters.
          counts: (m,), how many examples each row stands for.

        Returns:
          This estimator, fitted.
        """
        relative, repeats = (w if w is None else np.asarray(w) for w in (sample_weight, counts))
        table, labels = self._read(X, reset=True), read_labels(y)
        self.fit_ = fit_decision_list(
            table,
            labels,
            **self.get_params(),
            classes=np.unique(labels),
            sample_weight=relative,
            counts=repeats,
        )
        self.classes_ = self.fit_.classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predicts the labels' probabilities.

        Args:
          X: a table of m rows.

        Returns:
          (m, K), with columns in the order of `classes_`.
        """
        check_is_fitted(self, "fit_")
        return self.fit_.predict_proba(self._read(X, reset=False))

    def apply(self, X: Any) -> np.ndarray:
        """Finds the rule that answers for each row.

        Args:
          X: a table of m rows.

        Returns:
          (m,), or (m, lists): the rules' numbers from 0. A list's `num_rules` means its default.
        """
        check_is_fitted(self, "fit_")
        return self.fit_.fired(self._read(X, reset=False))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the rules' support."""
        check_is_fitted(self, "fit_")
        shares = self.fit_.importances
        return np.array([shares.get(column.name, 0.0) for column in self.fit_.columns])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    def _read(self, X: Any, reset: bool) -> Any:
        """Makes scikit-learn's checks, and keeps the type of each column."""
        if frames.is_frame(X) or np.ma.is_masked(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        dtype = object if isinstance(X, list | tuple) else None
        table = validate_data(self, X, reset=reset, dtype=dtype, ensure_all_finite=False)
        for kind in set(map(type, table.flat)) if table.dtype == object else ():
            if not issubclass(kind, Hashable):  # A TypeError, as from scikit-learn's encoders.
                raise TypeError(
                    "Each cell of the X argument must be a string, a number or another single "
                    f"value; got a {kind.__name__}."
                )
        return table
