"""How tight the certificates are, how often they are wrong, and what they cost.

"Classical" is the lesser of the kl inverse and the empirical Bernstein bound, at delta/2 each.
"""

import functools
import itertools
import pathlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from timing import optional, warm

import jaxrules
from jaxrules import Certificate, CertifiedTask, Column, bounds, certify_excess, text
from jaxrules.experiments.tasks.generators import KINDS

DATA = pathlib.Path(__file__).parents[3] / "shared" / "data"
DELTA, SHIFT = 0.05, 0.01
SIZES = 1, 3, 10, 30, 100, 300, 1000, 3000, 16_000
PRIORS: dict[str, dict[str, int]] = {"log": {"prior": 1}, "quadratic": {}}
# Values in [0, 1], and their true mean.
LAWS = {
    "skewed": (lambda rng, size: rng.beta(2, 20, size), 1 / 11),
    "heavy-tailed": (lambda rng, size: np.minimum(0.01 / rng.random(size), 1), 0.0560517),
    "rare label": (lambda rng, size: 0.1 + 0.9 * (rng.random(size) < 0.01), 0.109),
}


def adult(seed: int) -> tuple[jaxrules.MixtureFit, np.ndarray, np.ndarray]:
    """Four classifiers stacked on rows of their own, and their outputs on the test file."""
    import pandas as pd
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import BernoulliNB
    from sklearn.preprocessing import scale

    parts = [pd.read_csv(DATA / f"decision_lists/adult_{p}.csv.gz") for p in ("train", "test")]
    table = pd.concat(parts)
    x, y = scale(pd.get_dummies(table.iloc[:, :-1])), (table.iloc[:, -1] == ">50K").to_numpy()
    train, stack = np.array_split(np.random.default_rng(seed).permutation(len(parts[0])), 2)
    members = [
        LogisticRegression(max_iter=1000),
        BernoulliNB(),
        RandomForestClassifier(random_state=seed),
        HistGradientBoostingClassifier(random_state=seed),
    ]
    probs = np.stack([m.fit(x[train], y[train]).predict_proba(x)[:, 1] for m in members], 1)
    test = slice(len(parts[0]), None)
    return jaxrules.fit_mixture(probs[stack], y[stack]), probs[test], y[test]


def widths(certify: Callable[..., Certificate]) -> tuple[float, float, bool, bool]:
    """The default's margin over the mean, the classical one, and whether each is below zero."""
    ours = certify(DELTA)
    theirs = min(certify(DELTA / 2, method=name).upper for name in ("chernoff", "bernstein"))
    return ours.upper - ours.mean, theirs - ours.mean, ours.upper < 0, theirs < 0


def held_out(seed: int) -> str:
    (fit, probs, y), rng = adult(seed), np.random.default_rng(seed)
    calls = {
        "certify": functools.partial(jaxrules.certify, fit),
        "less logistic": functools.partial(jaxrules.certify_difference, fit, Column(0)),
        "less forest": functools.partial(jaxrules.certify_difference, fit, Column(2)),
        "less boosting": functools.partial(jaxrules.certify_difference, fit, Column(3)),
    }

    def measure(name: str, loss: str, size: int, draws: int) -> np.ndarray:
        samples = (rng.choice(len(y), size, replace=False) for _ in range(draws))
        options = {"loss": loss, "shift": SHIFT}
        bound = (functools.partial(calls[name], probs[at], y[at], **options) for at in samples)
        return np.array(list(map(widths, bound))).T

    rows = []
    for name, size in itertools.product(calls, (1000, 3000)):
        ours, theirs, *proved = measure(name, "log", size, 20)
        cells = [f"{ours.mean():.4f}", f"{theirs.mean():.4f}", f"{np.mean(ours / theirs):.3f}"]
        gains = [f"{p.mean():.0%}" if name != "certify" else "" for p in proved]
        rows.append([name, f"{size:,}", *cells, *gains])
    header = ["adult, log loss", "rows", "width", "classical", "ratio", "gain proved", "classical"]
    grid = itertools.product(calls, ("log", "quadratic", "zero-one"), SIZES)
    ours, theirs = np.hstack([measure(*cell, 2)[:2] for cell in grid])
    worst = (ours[theirs > 0] / theirs[theirs > 0]).max()
    return f"{text.Grid(header, rows, (0,))}\n\nWidest ratio, at any size and loss: {worst:.3f}"


def football() -> str:
    import pandas as pd

    table = pd.read_csv(DATA / "mixtures/football_bookmakers.csv.gz")
    probs = 1 / table.iloc[:, 6:].to_numpy().reshape(len(table), -1, 3)
    probs, y = probs / probs.sum(2, keepdims=True), table.result.to_numpy()
    half, rows = len(y) // 2, []
    splits = {
        "alternate rows": (slice(0, None, 2), slice(1, None, 2)),
        "later half": (slice(half), slice(half, None)),
    }
    for (name, (train, test)), loss in itertools.product(splits.items(), PRIORS):
        options = {"classes": list("HDA"), "loss": loss, **PRIORS[loss]}
        fit = jaxrules.fit_mixture(probs[train], y[train], **options)
        upper = certify_excess(fit, probs[test], y[test], DELTA).upper
        theorem = bounds.mixture_epsilon(len(y), DELTA, probs.shape[1], 3, loss)
        rows.append([name, loss, f"{upper:.4f}", f"{theorem:.3f}"])
    return str(text.Grid(["football, held out", "loss", "excess", "theorem"], rows, (0, 1)))


def stopping(seed: int, seeds: int = 100) -> str:
    rows = []
    for loss, kind in itertools.product(PRIORS, KINDS):
        task = CertifiedTask(jaxrules.make_task(kind, seed=seed))
        trials = jaxrules.sweep(task, 0.01, 0.1, seeds, loss=loss)
        sizes = np.median(trials.examples), trials.examples.max()
        sizes += (bounds.mixture_sample_size(0.01, 0.1, 8, 2, loss),)
        found = f"{trials.excess.max():.4f}", f"{trials.failed.sum()} of {seeds}"
        rows.append([kind, loss, *(f"{size:,.0f}" for size in sizes), *found])
    header = ["epsilon 0.01, delta 0.1", "loss", "median examples", "most", "theorem"]
    return str(text.Grid([*header, "worst excess", "failed"], rows, (0, 1)))


def coverage(seed: int, runs: int = 1000, delta: float = 0.1) -> str:
    """Each check beside the same check of a bound with a third of the margin, which must fail."""
    rng, rows = np.random.default_rng(seed), []

    def add(name: str, means: Any, uppers: Any, truth: Any) -> None:
        means, uppers = np.reshape([means, uppers], (2, len(uppers), -1))
        misses = [(bound < truth).any(1).mean() for bound in (uppers, (2 * means + uppers) / 3)]
        rows.append([name, *map("{:.3f}".format, misses)])

    looks = np.unique(np.geomspace(10, 3000, 25).astype(int))
    for name, (draw, truth) in LAWS.items():
        samples = draw(rng, (runs, looks[-1]))
        uppers = [bounds.betting_upper(np.sort(values), delta) for values in samples]
        add(f"{name}, sorted", samples.mean(1), uppers, truth)
        seen = [[values[:m] for m in looks] for values in samples[: runs // 5]]
        uppers = [[bounds.betting_upper(v, delta, anytime=True) for v in run] for run in seen]
        add(f"{name}, {len(looks)} looks", [list(map(np.mean, run)) for run in seen], uppers, truth)

    for loss, kind in itertools.product(PRIORS, ("agnostic", "interior")):
        task = jaxrules.make_task(kind, seed=seed).prepare(loss)
        x, y = np.divmod(task.support, 2)
        chances, probs = task.domain[x] * task.target[x, y], task.rules[x]
        few, *samples = (rng.choice(len(y), m, p=chances) for m in [20] + [3000] * (runs // 10))
        fit = jaxrules.fit_mixture(probs[few], y[few], loss=loss, **PRIORS[loss])
        with jax.enable_x64(True):
            truth = float(task.population(loss).loss(fit.weights)) - task.least_loss
        uppers = [certify_excess(fit, probs[at], y[at], delta).upper for at in np.sort(samples)]
        add(f"excess, {kind}, {loss}", np.zeros(len(uppers)), uppers, truth)
    return str(text.Grid([f"wrong, of delta = {delta:g}", "bound", "narrowed"], rows, (0,)))


def speed(seed: int) -> str:
    rng, rows = np.random.default_rng(seed), []
    x = rng.random((1_000_000, 1))
    y = rng.random(len(x)) < x[:, 0]
    for loss, anytime in ("log", False), ("log", True), ("zero-one", False):
        call = functools.partial(jaxrules.certify, Column(0), x, y, loss=loss, shift=SHIFT)
        ours = warm(functools.partial(call, anytime=anytime))
        theirs = warm(functools.partial(call, method="bernstein"))
        times = map("{:.3f}".format, (ours, theirs, ours / theirs))
        rows.append([loss + ", anytime" * anytime, *times])
    return str(text.Grid(["a million rows", "certify", "by Bernstein", "ratio"], rows, (0,)))


def report(seed: int) -> str:
    has_data = DATA.is_dir() and optional("pandas") and optional("sklearn")
    parts = [held_out(seed), football()] if has_data else []
    return "\n\n".join([*parts, stopping(seed), coverage(seed), speed(seed)])
