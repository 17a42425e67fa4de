"""The cross-validated log loss of `MixtureClassifier`, beside scikit-learn's own ensembles."""

from typing import Any

import numpy as np
from timing import optional

from jaxrules import text

DATA = ["wine", "breast_cancer", "digits"]
HEADER = ["data", "method", "log loss", "less mixture's", "standard error"]


def contestants(seed: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The ensembles and their members, all with default settings."""
    from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from jaxrules.sklearn import MixtureClassifier

    members = [
        ("logistic", make_pipeline(StandardScaler(), LogisticRegression())),
        ("neighbours", make_pipeline(StandardScaler(), KNeighborsClassifier())),
        ("forest", RandomForestClassifier(random_state=seed)),
        ("naive Bayes", GaussianNB()),
    ]
    ensembles = {
        "mixture": MixtureClassifier(members),
        "voting": VotingClassifier(members, voting="soft"),
        "stacking": StackingClassifier(members),
    }
    return ensembles, dict(members)


def measure(data: str, seed: int) -> list[list[str]]:
    from sklearn import datasets
    from sklearn.model_selection import StratifiedKFold, cross_val_score

    x, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    ensembles, members = contestants(seed)
    losses = {
        name: -cross_val_score(model, x, y, cv=folds, scoring="neg_log_loss", error_score="raise")
        for name, model in (ensembles | members).items()
    }
    best = min(members, key=lambda name: losses[name].mean())

    def row(name: str) -> list[str]:
        excess = losses[name] - losses["mixture"]
        error = excess.std(ddof=1) / np.sqrt(len(excess))
        method = f"best single ({name})" if name == best else name
        return [data, method, f"{losses[name].mean():.4f}", f"{excess.mean():+.4f}", f"{error:.4f}"]

    return [row(name) for name in [*ensembles, best]]


def report(seed: int) -> str:
    if not optional("sklearn"):
        return ""
    rows = [row for data in DATA for row in measure(data, seed)]
    return str(text.Grid(HEADER, rows, left=(0, 1)))
