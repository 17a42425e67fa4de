"""Scikit-learn's conventions for a list of named classifiers, which it keeps private."""

import contextlib
from typing import Any, Self

from sklearn.base import is_classifier
from sklearn.utils import Tags, get_tags

from jaxrules.data import outputs
from jaxrules.sklearn.base import Classifier


class Ensemble(Classifier):
    """Makes each of `estimators` a parameter, and each of its own one called `name__parameter`."""

    estimators: Any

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
        return tags

    def _pairs(self) -> list[tuple[str, Any]]:
        """`estimators`, or nothing if it is malformed."""
        match self.estimators:
            case [*pairs] if all(map(_is_pair, pairs)):
                return pairs
        return []

    def _members(self) -> dict[str, Any]:
        """The checked classifiers by name, without those set to "drop"."""
        for name in outputs.distinct("The names in estimators", (n for n, _ in self._pairs())):
            if "__" in name or name in self.get_params(deep=False):
                raise ValueError(f"The name {name!r} in estimators would clash with a parameter.")
        models = {name: model for name, model in self._pairs() if model != "drop"}
        if not models:
            raise ValueError(
                f"estimators must be a list of (name, classifier) pairs; got {self.estimators!r}."
            )
        for name, model in models.items():
            is_estimator = hasattr(model, "__sklearn_tags__") and not isinstance(model, type)
            if not (is_estimator and is_classifier(model)):
                raise ValueError(f"{name!r} must be a scikit-learn classifier; got {model!r}.")
        return models


def _is_pair(entry: Any) -> bool:
    return isinstance(entry, list | tuple) and len(entry) == 2 and isinstance(entry[0], str)
