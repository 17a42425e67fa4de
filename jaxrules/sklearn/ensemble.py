"""What the ensembles share: scikit-learn's conventions, and training by folds."""

import abc
import contextlib
import functools
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch, Tags, assert_all_finite, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import validate_data

from jaxrules import checks
from jaxrules.data import digest, frames, outputs, weights
from jaxrules.sklearn import folds, members, routing
from jaxrules.sklearn.base import Classifier, Estimator, read_labels


class Ensemble(Estimator):
    """Combines the held-out predictions of `estimators`.

    Each of those is a parameter, and each of its own is one called `name__parameter`.
    """

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True, "counts": True}

    _kind: ClassVar[str]  # The members' `estimator_type`.
    estimators: Any
    cv: Any
    n_jobs: int | None
    _trained_rows: np.ndarray | None = None  # Where some had no weight.

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        counts: Any = None,
        **params: Any,
    ) -> Self:
        """Learns the combination from held-out predictions, then trains the members on all rows.

        Args:
          X: anything that the members take. It reaches them unconverted.
          y: (m,), the labels or targets.
          sample_weight: (m,), relative weights of the held-out loss and of the training. Members
            get them scaled to a mean of 1, times `counts`.
          groups: (m,). With a number of folds as `cv`, no group is split between folds.
          counts: (m,), how many examples each row stands for.
          params: with metadata routing, whatever the members or the splitter request.

        Returns:
          The estimator itself.

        Warns:
          UserWarning: if a member cannot take weights.
        """
        models = self._members()
        self._check_options()
        X, y, groups = indexable(X, self._read_targets(y), groups)
        validate_data(self, X, skip_check_array=True)
        outputs.require_rows("y", y)
        given = weights.read(sample_weight, counts, len(y))
        evidence, is_prefit = given.evidence(), isinstance(self.cv, str)
        counted = evidence > 0
        read = self._prepare(X, y, counted, models if is_prefit else None)
        if is_prefit:
            if params:
                raise ValueError(f"cv='prefit' trains nothing, so it cannot use {sorted(params)}.")
            rows, self._trained_rows = np.arange(len(y)), None
            held_out = {name: read(name, model, X) for name, model in models.items()}
        else:
            params |= {"sample_weight": _training_weights(given, evidence), "groups": groups}
            team, for_splitter = routing.route(self, models, params)
            if get_tags(self).input_tags.pairwise and np.shape(X)[1:] != (len(y),):
                raise ValueError("X must be a square matrix, since a member is 'precomputed'.")
            splits = folds.split(self.cv, X, y, counted, for_splitter, is_classifier(self))
            rows = np.concatenate([test for _, test in splits.values()])
            held_out = folds.predict(team, X, y, splits, read, self.n_jobs)
            models = folds.refit(team, X, y, np.flatnonzero(counted), self.n_jobs)
            self._trained_rows = None if counted.all() else np.flatnonzero(counted)
        # A row that several folds hold out is no more evidence for that.
        self._combine(held_out, y[rows], evidence[rows] * len(np.unique(rows)) / len(rows))
        self.estimators_, self.named_estimators_ = list(models.values()), Bunch(**models)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """The routes of `fit`'s arguments to the members and the splitter."""
        return routing.router(self, {name: m for name, m in self._pairs() if m != "drop"})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; if `deep`, with the members and theirs."""
        params = super().get_params(deep)
        for name, model in self._pairs() if deep else ():
            own = model.get_params() if hasattr(model, "get_params") else {}
            params |= {name: model} | {f"{name}__{key}": value for key, value in own.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Sets any of the parameters that `get_params` lists."""
        self.estimators = params.pop("estimators", self.estimators)
        if any(name in params for name, _ in self._pairs()):
            self.estimators = [(name, params.pop(name, model)) for name, model in self._pairs()]
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        with contextlib.suppress(ValueError):  # Only `fit` may object to a parameter.
            theirs = [get_tags(model).input_tags for model in self._members().values()]
            tags.input_tags.allow_nan = all(inputs.allow_nan for inputs in theirs)
            tags.input_tags.sparse = all(inputs.sparse for inputs in theirs)
            tags.input_tags.pairwise = any(inputs.pairwise for inputs in theirs)
        return tags

    @abc.abstractmethod
    def _read_targets(self, y: Any) -> np.ndarray:
        """`y` as a checked vector."""

    @abc.abstractmethod
    def _prepare(
        self, X: Any, y: np.ndarray, counted: np.ndarray, prefit: dict[str, BaseEstimator] | None
    ) -> folds.Reader:
        """Checks what training needs, and returns the way to read a member's outputs."""

    @abc.abstractmethod
    def _combine(self, held_out: dict[str, np.ndarray], y: np.ndarray, counts: np.ndarray) -> None:
        """Sets `fit_`, from each member's outputs for some rows."""

    def _check_options(self) -> None:
        """Before any training, which may take long."""
        if isinstance(self.cv, str):
            checks.choice("cv, as a string,", self.cv, ["prefit"])

    def _outputs(self, X: Any, read: folds.Reader, needed: np.ndarray) -> dict[str, np.ndarray]:
        """The outputs of the members that are `needed`. The others are never called."""
        found = {}
        for is_needed, (name, model) in zip(needed, self.named_estimators_.items(), strict=True):
            if is_needed:
                found[name] = read(name, model, members.against(model, X, self._trained_rows))
            elif members.refuses_nan(model):  # What is accepted must not depend on the weights.
                assert_all_finite(X, input_name="X", estimator_name=type(model).__name__)
        return found

    def _pairs(self) -> list[tuple[str, Any]]:
        """`estimators`, or nothing if it is malformed."""
        match self.estimators:
            case [*pairs] if all(map(_is_pair, pairs)):
                return pairs
        return []

    def _members(self) -> dict[str, BaseEstimator]:
        """The checked estimators by name, without those set to "drop"."""
        kind = self._kind
        for name in frames.distinct("The names in estimators", (n for n, _ in self._pairs())):
            if "__" in str(name) or name in self.get_params(deep=False):
                raise ValueError(f"The name {name!r} in estimators would clash with a parameter.")
        models = {name: model for name, model in self._pairs() if model != "drop"}
        if not models:
            raise ValueError(
                f"estimators must be a list of (name, {kind}) pairs; got {self.estimators!r}."
            )
        for name, model in models.items():
            is_estimator = hasattr(model, "__sklearn_tags__") and not isinstance(model, type)
            if not (is_estimator and get_tags(model).estimator_type == kind):
                raise ValueError(f"{name!r} must be a scikit-learn {kind}; got {model!r}.")
        return models


class ClassifierEnsemble(Classifier, Ensemble):
    """An ensemble of classifiers."""

    _kind = "classifier"
    _uses_margins: ClassVar[bool] = False

    def _read_targets(self, y: Any) -> np.ndarray:
        return read_labels(y)

    def _prepare(
        self, X: Any, y: np.ndarray, counted: np.ndarray, prefit: dict[str, BaseEstimator] | None
    ) -> folds.Reader:
        if not prefit and len(set(y[counted])) < 2:
            raise ValueError("y must have at least two classes of positive weight; got one class.")
        self.classes_ = _prefit_classes(prefit, y) if prefit else np.unique(y)
        self.digest_ = None
        with contextlib.suppress(ValueError):  # Ragged inputs have none.
            self.digest_ = digest.of(X, members.label_indices(y, self.classes_))
        return self._reader()

    def _reader(self) -> folds.Reader:
        return functools.partial(
            members.probabilities, classes=self.classes_, margins=self._uses_margins
        )


def _training_weights(given: weights.Weights, evidence: np.ndarray) -> np.ndarray | None:
    """The rows' weights for the members, whose mean over the examples is 1."""
    if given.sample_weight is None:
        return given.counts
    examples = (evidence > 0) @ (np.ones(given.rows) if given.counts is None else given.counts)
    return evidence * (examples / evidence.sum())


def _prefit_classes(models: dict[str, BaseEstimator], y: np.ndarray) -> np.ndarray:
    """Every label that occurs in `y`, or that a model can predict."""
    seen = set(y.tolist())
    for name, model in models.items():
        if not hasattr(model, "classes_"):
            raise NotFittedError(f"cv='prefit' needs trained classifiers, but {name!r} is not.")
        if seen.isdisjoint(model.classes_):
            raise ValueError(f"y has none of the classes of {name!r}, which are {model.classes_}.")
    return unique_labels(y, *(model.classes_ for model in models.values()))


def _is_pair(entry: Any) -> bool:
    return isinstance(entry, list | tuple) and len(entry) == 2 and isinstance(entry[0], str)
