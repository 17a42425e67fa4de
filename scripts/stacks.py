"""Members' out-of-fold predictions, and rival ways to combine them."""

import pathlib
import warnings
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy import optimize, special

import jaxrules

ROOT = pathlib.Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
_cached = joblib.Memory(ROOT / ".benchmark_cache", verbose=0).cache


class Split(NamedTuple):
    """Out-of-fold (m, s, K) probabilities and their labels, then those of the test rows."""

    held: np.ndarray
    labels: np.ndarray
    new: np.ndarray
    answers: np.ndarray


def read_table(path: pathlib.Path) -> tuple[np.ndarray, Any]:
    """The inputs, with one-hot categories and medians for missing numbers, and the last column."""
    import pandas as pd

    table = pd.read_csv(path)
    encoded = pd.get_dummies(table.iloc[:, :-1].dropna(axis=1, how="all")).astype(float)
    return encoded.fillna(encoded.median()).to_numpy(), table.iloc[:, -1].to_numpy()


def members(many: bool) -> list[Any]:
    """Seven classifiers of different kinds, or thirty with their variants."""
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    def settings(usual: Any, *others: Any) -> tuple[Any, ...]:
        return (usual, *others) if many else (usual,)

    def scaled(model: Any) -> Any:
        return make_pipeline(StandardScaler(), model)

    boosting = {"n_estimators": 70, "max_bin": 63, "n_jobs": 1, "verbose": -1}
    return [
        *(LGBMClassifier(num_leaves=n, **boosting) for n in settings(15, 2, 4)),
        *(RandomForestClassifier(50, min_samples_leaf=n, random_state=0) for n in settings(1, 8)),
        *(ExtraTreesClassifier(50, min_samples_leaf=n, random_state=0) for n in settings(1, 8)),
        *(
            scaled(LogisticRegression(C=c, max_iter=200))
            for c in settings(1, 1e-3, 0.01, 0.1, 10, 100)
        ),
        *(scaled(KNeighborsClassifier(n)) for n in settings(10, 1, 3, 5, 20, 40)),
        *(GaussianNB(var_smoothing=v) for v in settings(1e-9, 1e-6, 1e-3, 0.1)),
        *(
            DecisionTreeClassifier(max_depth=n, min_samples_leaf=5, random_state=0)
            for n in settings(5, 1, 2, 3, 4, 8, 12)
        ),
    ]


def out_of_fold(
    models: list[Any], x: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray
) -> Split:
    from sklearn.model_selection import cross_val_predict

    with warnings.catch_warnings(action="ignore"):  # Of members that stop early.
        held = [
            cross_val_predict(model, x[train], y[train], method="predict_proba") for model in models
        ]
        new = [model.fit(x[train], y[train]).predict_proba(x[test]) for model in models]
    return Split(np.stack(held, 1), y[train], np.stack(new, 1), y[test])


@_cached
def table_splits(path: pathlib.Path, seed: int, many: bool = False) -> list[Split]:
    """Three shuffled folds; from 2,000 rows on, one split that trains on half, or on 2,500."""
    from sklearn.model_selection import StratifiedKFold, train_test_split

    x, labels = read_table(path)
    _, index, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    kept = sizes[index] >= 9
    x, y = x[kept], np.unique(index[kept], return_inverse=True)[1]
    rows = np.arange(len(y))
    if len(y) < 2000:
        folds = StratifiedKFold(3, shuffle=True, random_state=seed).split(rows, y)
        parts = [(np.random.default_rng(seed).permutation(train), test) for train, test in folds]
    else:
        size = min(len(y) // 2, 2500)
        parts = [train_test_split(rows, train_size=size, stratify=y, random_state=seed)]
    return [out_of_fold(members(many), x, y, *part) for part in parts]


@_cached
def many_classes(seed: int) -> list[Split]:
    """A hundred classes of two clusters each, with 25 training rows a class. No boosting."""
    from sklearn.datasets import make_classification

    options = {"n_informative": 16, "n_classes": 100, "class_sep": 2.5, "random_state": seed}
    x, y = make_classification(5000, 24, **options)
    return [out_of_fold(members(False)[1:], x, y, *np.split(np.arange(5000), 2))]


def synthetic(rows: int, size: int, classes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Members that share most of their noise, and are miscalibrated in different ways."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    shared = 2 * np.eye(classes)[labels] + rng.normal(size=(rows, classes))
    logits = shared[:, None] + rng.normal(size=(rows, size, classes))
    return special.softmax(np.geomspace(0.3, 3, size)[:, None] * logits, 2), labels


def losses(probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's log loss, clipped as scikit-learn does."""
    return -np.log(np.maximum(probs[np.arange(len(labels)), labels], 1e-15))


def plain_mixture(held: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The best convex combination of the members and a uniform guess."""
    held, new = (
        np.pad(p, [(0, 0), (0, 1), (0, 0)], constant_values=1 / p.shape[2]) for p in (held, new)
    )
    return jaxrules.fit_mixture(held, labels).predict_proba(new)


def tuned_logistic(held: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The final model of scikit-learn's `StackingClassifier`, with its C tuned."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV

    held, new = (p[..., 1] if p.shape[2] == 2 else p.reshape(len(p), -1) for p in (held, new))
    grid = {"C": [0.1, 1, 10, 100]}
    search = GridSearchCV(LogisticRegression(max_iter=500), grid, scoring="neg_log_loss", cv=5)
    with warnings.catch_warnings(action="ignore"):
        return search.fit(held, labels).predict_proba(new)


def tempered_greedy(held: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Fifty rounds of ensemble selection, then one temperature, as AutoGluon does."""
    seen, counts, rounds = held[np.arange(len(labels)), :, labels], np.zeros(held.shape[1]), []
    for size in range(1, 51):
        means = -np.log(np.maximum(((seen @ counts)[:, None] + seen) / size, 1e-15)).mean(0)
        counts[means.argmin()] += 1
        rounds.append((means.min(), counts / size))
    weights = min(rounds, key=lambda pair: pair[0])[1]

    def tempered(probs: np.ndarray, power: float) -> np.ndarray:
        return special.softmax(power * np.log(np.maximum(weights @ probs, 1e-12)), 1)

    best = optimize.minimize_scalar(
        lambda power: losses(tempered(held, power), labels).mean(), bounds=(0.1, 8)
    )
    return tempered(new, best.x)
