"""Held-out log loss of one list and of ten, over that of a tuned tree with shrinkage."""

import pathlib
from collections.abc import Iterator

import numpy as np
from scipy import stats
from timing import optional

import jaxrules
from jaxrules import text

DATA = pathlib.Path(__file__).parents[3] / "shared" / "data"
LEAVES = 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256, 1024
STRENGTHS = 1, 3, 10, 30, 100

pandas, trees, selection = map(optional, ("pandas", "sklearn.tree", "sklearn.model_selection"))


def log_losses(probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return -np.log(probs[np.arange(len(labels)), labels].clip(min=1e-15))


def folds(labels: np.ndarray, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(selection.StratifiedKFold(3, shuffle=True, random_state=seed).split(labels, labels))


def splits(labels: np.ndarray, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Three folds; from 2,000 rows on, one split that trains on half."""
    if len(labels) < 2000:
        return [(np.random.default_rng(seed).permutation(a), b) for a, b in folds(labels, seed)]
    rows, half = np.arange(len(labels)), len(labels) // 2
    return [selection.train_test_split(rows, train_size=half, stratify=labels, random_state=seed)]


def shrunk_trees(x: np.ndarray, labels: np.ndarray, new: np.ndarray) -> Iterator[np.ndarray]:
    """Predictions under hierarchical shrinkage (Agarwal et al., 2022), by size and strength."""
    for leaves in LEAVES:
        model = trees.DecisionTreeClassifier(
            criterion="entropy", max_leaf_nodes=leaves, random_state=0
        )
        tree = model.fit(x, labels).tree_
        steps, parents = tree.value[:, 0].copy(), np.zeros(tree.node_count)
        for children in tree.children_left, tree.children_right:
            inner = np.flatnonzero(children > 0)
            steps[children[inner]] -= tree.value[inner, 0]
            parents[children[inner]] = 1 / tree.n_node_samples[inner]
        paths = model.decision_path(new)
        for strength in STRENGTHS:
            probs = (paths @ (steps / (1 + strength * parents)[:, None])).clip(1e-4)
            yield probs / probs.sum(1, keepdims=True)


def tuned_tree(x: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    totals = [
        [log_losses(probs, labels[b]).sum() for probs in shrunk_trees(x[a], labels[a], x[b])]
        for a, b in folds(labels, 0)
    ]
    return list(shrunk_trees(x, labels, new))[np.sum(totals, 0).argmin()]


def measure(path: pathlib.Path, seed: int) -> list[float]:
    """The tree's loss, the ratios of one list's and of ten lists' to it, and one list's leaves."""
    frame = pandas.read_csv(path)
    frame = frame[frame.groupby(frame.columns[-1]).transform("size") >= 9]
    table, y = frame.iloc[:, :-1].dropna(axis=1, how="all"), frame.iloc[:, -1].factorize(True)[0]
    one_hot = pandas.get_dummies(table).astype(float)
    x, results = one_hot.fillna(one_hot.median()).to_numpy(), []
    for a, b in splits(y, seed):
        fits = [jaxrules.fit_decision_list(table.iloc[a], y[a], lists=n) for n in (1, 10)]
        probs = [tuned_tree(x[a], y[a], x[b]), *(fit.predict_proba(table.iloc[b]) for fit in fits)]
        results.append([*(log_losses(p, y[b]).mean() for p in probs), fits[0].num_rules + 1])
    tree, one, ten, leaves = np.mean(results, 0)
    return [tree, one / tree, ten / tree, leaves]


def report(seed: int) -> str:
    if not (pandas and trees and DATA.is_dir()):
        return "This needs pandas, scikit-learn and ../shared/data."
    paths = [*sorted(DATA.glob("tables/*.csv.gz")), DATA / "decision_lists" / "avila.csv.gz"]
    figures = {path.name.split(".")[0]: measure(path, seed) for path in paths}
    figures["geometric mean"] = stats.gmean(list(figures.values()))
    rows = [[name, *(f"{value:.3f}" for value in row)] for name, row in figures.items()]
    return str(text.Grid(["table", "tree's loss", "one list", "ten lists", "leaves"], rows, (0,)))
