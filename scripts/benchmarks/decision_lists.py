"""`fit_decision_list` beside RIPPER and a tree: held-out loss, time, and growth with the rows."""

import functools
import multiprocessing
import pathlib
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from timing import in_new_process, optional, peak_bytes, seconds, warm

import jaxrules
from jaxrules import text

DATA = pathlib.Path(__file__).parents[3] / "shared" / "data" / "decision_lists"
FILES = {
    "compas": ("compas_binary_train.csv", "compas_binary_test.csv"),
    "mushroom": ("mushroom.csv",),
    "tic-tac-toe": ("tic_tac_toe.csv",),
    "car": ("car.csv",),
    "adult": ("adult_train.csv.gz", "adult_test.csv.gz"),
}
BUNDLED = "iris", "wine", "breast_cancer", "digits"
PATIENCE = 30  # Seconds, after which RIPPER is cut off.
HEADER = ["table", "rules", "errors", "log loss", "RIPPER's", "tree's"]
HEADER += ["first call", "warm", "RIPPER", "ratio"]


class Split(NamedTuple):
    x: Any
    y: np.ndarray
    test_x: Any
    test_y: np.ndarray

    def log_loss(self, probs: np.ndarray) -> str:
        probs = probs.clip(min=0.001)
        seen = probs[self.test_y[:, None] == np.unique(self.y)] / probs.sum(1)
        return f"{-np.log(seen).mean():.4f}"


def split(frames: list[Any], seed: int) -> Split:
    """The label is the last column. Of a single frame, a random 70% trains."""
    if len(frames) == 1:
        order = np.random.default_rng(seed).permutation(len(frames[0]))
        frames = [frames[0].iloc[rows] for rows in np.split(order, [int(0.7 * len(order))])]
    return Split(*(part for f in frames for part in (f.iloc[:, :-1], f.iloc[:, -1].to_numpy())))


def splits(pandas: Any, datasets: Any, seed: int) -> Iterator[tuple[str, Split]]:
    for name, files in FILES.items() if DATA.is_dir() else ():
        yield name, split([pandas.read_csv(DATA / file) for file in files], seed)
    for name in BUNDLED if datasets else ():
        yield name, split([getattr(datasets, f"load_{name}")(as_frame=True).frame], seed)


def one_hot(pandas: Any, data: Split) -> Split:
    x = pandas.get_dummies(data.x, dtype=int)
    test_x = pandas.get_dummies(data.test_x, dtype=int).reindex(columns=x.columns, fill_value=0)
    return data._replace(x=x, test_x=test_x)


def run_ripper(data: Split) -> tuple[float, np.ndarray]:
    model = optional("wittgenstein").RIPPER(random_state=0)
    with warnings.catch_warnings(action="ignore"):
        time = seconds(lambda: model.fit(data.x, data.y, pos_class=max(data.y)))
        return time, model.predict_proba(data.test_x)


def ripper(data: Split, ours: float) -> tuple[str, str, str]:
    """Its log loss, its time, and that over ours."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(split, ([data.x[:2]], 0))  # Start-up is not to count.
        try:
            time, probs = pool.apply_async(run_ripper, (data,)).get(PATIENCE + 1)
        except multiprocessing.TimeoutError:
            return "", f">{PATIENCE}", f">{PATIENCE / ours:.0f}"
    return data.log_loss(probs), f"{time:.3g}", f"{time / ours:.1f}"


def measure(data: Split, encoded: Split, has_ripper: bool, trees: Any) -> list[str]:
    learn = functools.partial(jaxrules.fit_decision_list, data.x, data.y)
    jax.clear_caches()
    first, ours, fit = seconds(learn), warm(learn, budget=0.5), learn()
    runs_ripper = has_ripper and len(fit.classes) == 2
    ripper_loss, *ripper_times = ripper(encoded, ours) if runs_ripper else ("", "", "")
    tree_loss = ""
    if trees:
        tree = trees.DecisionTreeClassifier(max_leaf_nodes=32, random_state=0)
        tree_loss = data.log_loss(tree.fit(encoded.x, data.y).predict_proba(encoded.test_x))
    return [
        *(str(fit.num_rules), f"{np.mean(fit.predict(data.test_x) != data.test_y):.1%}"),
        *(data.log_loss(fit.predict_proba(data.test_x)), ripper_loss, tree_loss),
        *(f"{first:.2f}", f"{ours:.3g}", *ripper_times),
    ]


def exact(data: Split) -> str:
    learn = functools.partial(jaxrules.fit_decision_list, data.x, data.y, exact=True, max_rules=5)
    return f"Exact search of compas, 5 rules: {seconds(learn):.3f} s, gap {learn().gap:g}."


def long_table(rows: int, seed: int) -> list[str]:
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 50))
    scores = x[:, :5] @ [1.2, -0.8, 0.6, 0.4, 0.2] + 2 * (x[:, 5] > 0) * (x[:, 6] > 0.5)
    y, fits = scores > rng.logistic(size=rows), []
    time = seconds(lambda: fits.append(jaxrules.fit_decision_list(x, y)))
    return [f"{rows:,} x 50", str(fits[0].num_rules), f"{time:.3g}", f"{peak_bytes() / 1e9:.2f}"]


def report(seed: int) -> str:
    pandas, datasets, trees = map(optional, ("pandas", "sklearn.datasets", "sklearn.tree"))
    has_ripper = bool(optional("wittgenstein"))
    tables = dict(splits(pandas, datasets, seed)) if pandas else {}
    rows = [
        [name, *measure(data, one_hot(pandas, data), has_ripper, trees)]
        for name, data in tables.items()
    ]
    growth = [in_new_process(long_table, length, seed) for length in (250_000, 1_000_000)]
    return text.Report(
        text.Grid(HEADER, rows, left=(0,)),
        *([exact(tables["compas"])] if "compas" in tables else []),
        text.Grid(["shape", "rules", "first call", "process peak, GB"], growth),
    )
