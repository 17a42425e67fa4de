"""Held-out log loss and time of `fit_stack`, beside other ways to combine the same members.

The Super Learner and the tracking learner follow. It reads CSV tables, whose last column is the
label, from ../shared/data. The seed splits them. Members' outputs go in .benchmark_cache/.
"""

import functools
import pathlib
from collections.abc import Callable, Iterator

import numpy as np
import stacks
from scipy import optimize
from stacks import Split
from timing import optional, seconds, warm

import jaxrules
from jaxrules import text

Combiner = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def our_stack(held: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    return jaxrules.fit_stack(held, labels).predict_proba(new)


RIVALS: dict[str, Combiner] = {
    "plain mixture": stacks.plain_mixture,
    "tuned logistic": stacks.tuned_logistic,
    "greedy, tempered": stacks.tempered_greedy,
}


def held_out_loss(combiner: Combiner, splits: list[Split]) -> float:
    losses = [stacks.losses(combiner(*split[:3]), split.answers) for split in splits]
    return float(np.concatenate(losses).mean())


def accuracy(problems: dict[str, list[Split]]) -> str:
    """The stack's held-out loss, and that over each rival's."""
    losses = np.array(
        [
            [held_out_loss(c, splits) for c in (our_stack, *RIVALS.values())]
            for splits in problems.values()
        ]
    )
    ratios = losses[:, :1] / losses[:, 1:]
    rows = [
        [name, f"{loss:.4f}", *(f"{ratio:.3f}" for ratio in row)]
        for name, loss, row in zip(problems, losses[:, 0], ratios, strict=True)
    ]
    for name, row in ("geometric mean", np.exp(np.log(ratios).mean(0))), ("worst", ratios.max(0)):
        rows.append([name, "", *(f"{ratio:.3f}" for ratio in row)])
    return str(text.Grid(["table", "log loss", *(f"/ {name}" for name in RIVALS)], rows, left=[0]))


def speed(problems: dict[str, list[Split]]) -> str:
    """Fitting and predicting on each table's first split."""

    def row(name: str, split: Split) -> list[str]:
        ours, theirs = (
            functools.partial(c, *split[:3]) for c in (our_stack, stacks.tuned_logistic)
        )
        first, times = seconds(ours), (warm(ours, 0.1), min(seconds(theirs), seconds(theirs)))
        return [name, f"{first:.2f}", *(f"{t:.3f}" for t in times), f"{times[0] / times[1]:.2f}"]

    rows = [row(name, splits[0]) for name, splits in problems.items()]
    return str(
        text.Grid(["table", "first call", "warm", "tuned logistic", "ratio"], rows, left=[0])
    )


def growth(seed: int) -> str:
    """Seven members and three classes, on ever more rows."""

    def row(size: int) -> list[str]:
        fit = functools.partial(jaxrules.fit_stack, *stacks.synthetic(size, 7, 3, seed))
        first = seconds(fit)
        again = warm(fit) if size < 10**6 else seconds(fit)
        return [f"{size:,}", f"{first:.2f}", f"{again:.2f}", f"{1e6 * again / size:.1f}"]

    return str(
        text.Grid(["rows", "first call", "warm", "us a row"], map(row, (10**4, 10**5, 10**6)))
    )


def regression(path: pathlib.Path, seed: int) -> list[str]:
    """`MixtureRegressor`'s held-out error, and how far its weights are from SLSQP's."""
    from lightgbm import LGBMRegressor
    from sklearn.ensemble import ExtraTreesRegressor, StackingRegressor
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import cross_val_predict, train_test_split
    from sklearn.neighbors import KNeighborsRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeRegressor

    members = [
        ("boosting", LGBMRegressor(n_estimators=70, num_leaves=15, n_jobs=1, verbose=-1)),
        ("forest", ExtraTreesRegressor(30, min_samples_leaf=2, random_state=0)),
        ("ridge", make_pipeline(StandardScaler(), Ridge())),
        ("neighbours", make_pipeline(StandardScaler(), KNeighborsRegressor(10))),
        ("tree", DecisionTreeRegressor(max_depth=5, random_state=0)),
    ]
    inputs, targets = stacks.read_table(path)
    size = min(len(targets) // 2, 2500)
    x, new, y, answers = train_test_split(inputs, targets, train_size=size, random_state=seed)
    ours = jaxrules.sklearn.MixtureRegressor(members).fit(x, y)
    models = ours, StackingRegressor(members).fit(x, y), *ours.estimators_
    errors = [np.sqrt(np.mean((model.predict(new) - answers) ** 2)) for model in models]

    residuals = np.transpose([cross_val_predict(model, x, y) - y for _, model in members])
    gram = residuals.T @ residuals / (residuals**2).sum(0).min()
    independent = optimize.minimize(
        lambda w: (w @ gram @ w, 2 * gram @ w),
        np.full(len(gram), 1 / len(gram)),
        jac=True,
        bounds=optimize.Bounds(0, 1),
        constraints=optimize.LinearConstraint(np.ones(len(gram)), 1, 1),
        tol=1e-15,
    )
    distance = np.abs(ours.weights_ - independent.x).max()
    shown = (f"{error:.3f}" for error in (*errors[:2], min(errors[2:])))
    return [path.name.split(".")[0], *shown, f"{distance:.0e}"]


def regressions(seed: int) -> str:
    header = ["RMSE", "MixtureRegressor", "StackingRegressor", "best member", "weights off by"]
    rows = [regression(path, seed) for path in sorted(stacks.DATA.glob("regression/*"))]
    return str(text.Grid(header, rows, left=[0]))


def drifting(period: int, seed: int) -> np.ndarray:
    """Four bigram models' likelihoods of 20,000 tokens, whose source changes every `period`."""
    rng = np.random.default_rng(seed)
    sources = rng.dirichlet(np.full(50, 0.3), (4, 50))
    models = 0.8 * sources + 0.2 * rng.dirichlet(np.ones(50), (4, 50))
    tokens = [0]
    for topic in np.repeat(rng.integers(4, size=20_000 // period), period):
        tokens.append(rng.choice(50, p=sources[topic, tokens[-1]]))
    return models[:, tokens[:-1], tokens[1:]].T


def best_fixed_share(table: np.ndarray) -> float:
    """Fixed share's mean loss at its best rate in hindsight."""
    rates, size = np.geomspace(1e-6, 1, 200)[:, None], table.shape[1]
    weights, totals = np.full((len(rates), size), 1 / size), np.zeros(len(rates))
    for row in table:
        totals -= np.log(mixed := weights @ row)
        weights = (1 - rates) * weights * row / mixed[:, None] + rates / size
    return totals.min() / len(table)


def tracking(seed: int) -> str:
    """The online learners' mean loss, over that of two choices in hindsight."""
    import pandas as pd

    streams = {f"a switch every {period:,}": drifting(period, seed) for period in (10, 100, 1000)}
    for path in stacks.DATA.glob("mixtures/football*"):
        matches = pd.read_csv(path)
        chances = 1 / matches.iloc[:, 6:].to_numpy().reshape(len(matches), -1, 3)
        results = matches.result.map("HDA".index).to_numpy()
        streams["football odds"] = chances[np.arange(len(results)), :, results] / chances.sum(2)

    def row(name: str, table: np.ndarray) -> list[str]:
        fit, newton = (jaxrules.fit_online(table, learner=name) for name in ("tracking", "newton"))
        ratios = (fit.loss / loss for loss in (best_fixed_share(table), fit.best.loss, newton.loss))
        update = warm(lambda: fit.update(table[:1]), 0.1)
        return [name, f"{fit.loss:.4f}", *(f"{r:.4f}" for r in ratios), f"{1e3 * update:.2f}"]

    header = ["stream", "tracking", "/ fixed share", "/ best mixture", "/ newton", "ms an update"]
    return str(text.Grid(header, [row(*pair) for pair in streams.items()], left=[0]))


def sections(seed: int) -> Iterator[str]:
    tables = {path.name.split(".")[0]: path for path in sorted(stacks.DATA.glob("tables/*"))}
    if tables:
        problems = {name: stacks.table_splits(path, seed) for name, path in tables.items()}
        timings = speed(problems)  # First, so that it sees the first calls.
        yield f"Seven members\n\n{accuracy(problems)}\n\n{timings}"
        some = [
            name
            for name in ("diabetes", "ionosphere", "segment", "spambase", "vehicle")
            if name in tables
        ]
        wide = {name: stacks.table_splits(tables[name], seed, many=True) for name in some}
        yield f"Thirty members\n\n{accuracy(wide)}"
    else:
        yield f"Skipping the tables, which are not in {stacks.DATA}."
    yield f"A hundred classes\n\n{accuracy({'synthetic': stacks.many_classes(seed)})}"
    yield growth(seed)


def report(seed: int) -> str:
    if not all(map(optional, ("sklearn", "pandas", "lightgbm"))):
        return ""
    return "\n\n".join([*sections(seed), regressions(seed), tracking(seed)])
