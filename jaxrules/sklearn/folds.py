"""Predictions for rows that the models did not train on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils.parallel import Parallel, delayed

from jaxrules.sklearn import members
from jaxrules.sklearn.members import Data

Fold = tuple[np.ndarray, np.ndarray]


def split(cv: Any, data: Data, groups: Any) -> list[Fold]:
    """The training and held-out rows of each fold from which the models can learn anything."""
    if groups is not None and isinstance(cv, int | np.integer | None):
        # Plain folds would ignore the groups, and leak.
        cv = StratifiedGroupKFold(check_cv(cv).get_n_splits())
    splits = check_cv(cv, data.y, classifier=True).split(data.X, data.y, groups)
    folds = [(data.counted(train), data.counted(test)) for train, test in splits]
    if any(np.isin(test, train).any() for train, test in folds):
        raise ValueError("cv has a fold that trains on a row which it also holds out.")
    folds = [(train, test) for train, test in folds if len(test) and len(set(data.y[train])) > 1]
    if not folds:
        raise ValueError("cv has no fold that trains on more than one class and holds a row out.")
    return folds


def predict(
    models: Mapping[str, Any], data: Data, folds: list[Fold], classes: np.ndarray, n_jobs: Any
) -> dict[str, np.ndarray]:
    """Each model's probabilities for the held-out rows of one fold after another."""
    parts = Parallel(n_jobs)(
        delayed(_predict_fold)(name, model, data, fold, classes)
        for fold in folds
        for name, model in models.items()
    )
    return {name: np.concatenate(parts[i :: len(models)]) for i, name in enumerate(models)}


def _predict_fold(name: str, model: Any, data: Data, fold: Fold, classes: np.ndarray) -> np.ndarray:
    train, test = fold
    return members.probabilities(name, members.fit(model, data, train), data.take(test).X, classes)
