"""Predictions for rows that the models did not train on."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed

from jaxrules.sklearn import members
from jaxrules.sklearn.members import Member

Fold = tuple[np.ndarray, np.ndarray]
Reader = Callable[[str, BaseEstimator, Any], np.ndarray]  # From a name, a model and its inputs.


def split(
    cv: Any, X: Any, y: np.ndarray, counted: np.ndarray, params: Mapping[str, Any], classify: bool
) -> dict[int, Fold]:
    """The `counted` training and held-out rows of each useful fold, by its number from 1."""
    if params["groups"] is not None and isinstance(cv, int | np.integer | None):
        # Plain folds would ignore the groups, and leak.
        cv = (StratifiedGroupKFold if classify else GroupKFold)(check_cv(cv).get_n_splits())
    folds, rows = {}, np.arange(len(y))
    for number, parts in enumerate(check_cv(cv, y, classifier=classify).split(X, y, **params), 1):
        train, test = (rows[part][counted[part]] for part in parts)
        if np.isin(test, train).any():
            raise ValueError("cv has a fold that trains on a row which it also holds out.")
        if len(test) and len(set(y[train])) > classify:
            folds[number] = train, test
    if not folds:
        enough = "more than one class" if classify else "any row"
        raise ValueError(f"cv has no fold that trains on {enough} and holds a row out.")
    return folds


def predict(
    team: list[Member],
    X: Any,
    y: np.ndarray,
    folds: Mapping[int, Fold],
    read: Reader,
    n_jobs: int | None,
) -> dict[str, np.ndarray]:
    """Each member's outputs for the held-out rows of one fold after another."""
    parts = Parallel(n_jobs)(
        delayed(_predict_fold)(member, X, y, number, fold, read)
        for number, fold in folds.items()
        for member in team
    )
    return {member.name: np.concatenate(parts[i :: len(team)]) for i, member in enumerate(team)}


def refit(
    team: list[Member], X: Any, y: np.ndarray, rows: np.ndarray, n_jobs: int | None
) -> dict[str, BaseEstimator]:
    """Each member, trained on all these rows."""
    return dict(Parallel(n_jobs)(delayed(_refit)(member, X, y, rows) for member in team))


def _predict_fold(
    member: Member, X: Any, y: np.ndarray, number: int, fold: Fold, read: Reader
) -> np.ndarray:
    train, test = fold
    with members.naming(member.name, f"in fold {number}"):
        model = member.fit(X, y, train)
        return read(member.name, model, members.against(model, _safe_indexing(X, test), train))


def _refit(member: Member, X: Any, y: np.ndarray, rows: np.ndarray) -> tuple[str, BaseEstimator]:
    with members.naming(member.name, "trained on all the rows"):
        return member.name, member.fit(X, y, rows)
