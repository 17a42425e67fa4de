"""List and acceptor trials beside those of 0.2.0, and a grid of tasks beside one task."""

from __future__ import annotations  # 0.2.0 imports this file too.

import functools

import numpy as np
from scipy import stats
from timing import in_release, seconds, warm

import jaxrules
from jaxrules import text

SIZES = [200, 10_000]
# The numbers of rules and variables, or of states and letters in a string; and 0.2.0's seeds.
CASES = [("list", 3, 6, 150), ("list", 3, 7, 150), ("list", 5, 10, 75), ("acceptor", 3, 6, 16)]
MORE_SEEDS = {
    "list": 10,
    "acceptor": 1,
}  # For this release, whose list trials are too quick to time.


def task(kind: str, size: int, width: int, seed: int) -> jaxrules.Task:
    rng = np.random.default_rng([seed, size, width])
    if kind == "acceptor":
        target = jaxrules.Acceptor(
            rng.dirichlet([0.3] * size, (size, 2)), np.linspace(0.1, 0.9, size)
        )
        return jaxrules.AcceptorTask(target, width)
    literals = [(int(column), bool(rng.integers(2))) for column in rng.permutation(width)[:size]]
    target = jaxrules.DecisionList(literals, rng.dirichlet([1, 1], size + 1))
    return jaxrules.DecisionListTask.from_rule(target, width)


def measure(
    kind: str, size: int, width: int, seeds: int, seed: int
) -> tuple[float, float, np.ndarray]:
    """The seconds of a first call, those of a trial once warm, and the (size, seed) excesses."""
    run = functools.partial(jaxrules.sweep, task(kind, size, width, seed), 0.1, 0.1, seeds)
    first, found = seconds(lambda: run(sample_sizes=SIZES[0])), []
    time = seconds(lambda: found.append(run(sample_sizes=SIZES).excess[0, 0]))
    return first, time / found[0].size, found[0]


def measure_all(seed: int) -> list[tuple[float, float, np.ndarray]]:
    return [measure(*case, seed) for case in CASES]


def trials(seed: int) -> text.Grid:
    rows = []
    for (kind, size, width, seeds), old in zip(CASES, in_release(measure_all, seed), strict=True):
        new = measure(kind, size, width, MORE_SEEDS[kind] * seeds, seed)
        # The same seeds draw the same samples in both releases.
        ours, theirs = new[2][:, :seeds].round(9), old[2].round(9)
        medians = np.median(ours, 1) / np.median(theirs, 1)
        rows.append(
            [
                f"{kind}, {size} and {width}",
                f"{new[0]:.1f}",
                f"{new[1] * 1e3:.3g}",
                f"{old[1] * 1e3:.3g}",
                f"{old[1] / new[1]:.1f}",
                ", ".join(f"{ratio:.3f}" for ratio in medians),
                f"{stats.ks_2samp(ours, theirs, axis=1).pvalue.min():.2f}",
            ]
        )
    header = [
        "trials",
        "first call",
        "ms a trial",
        "0.2.0",
        "ratio",
        "median excess / 0.2.0's",
        "KS p",
    ]
    return text.Grid(header, rows, [0])


def grid(seeds: int, seed: int) -> list[str]:
    tasks = {i: jaxrules.make_task("hard", seed=20 * seed + i) for i in range(20)}
    many = warm(lambda: jaxrules.sweep(tasks, 0.01, 0.1, seeds))
    one = warm(lambda: jaxrules.sweep(tasks[0], 0.01, 0.1, 20 * seeds))
    return [f"{seeds:,}", f"{many:.3f}", f"{one:.3f}", f"{many / one:.2f}"]


def report(seed: int) -> str:
    header = ["seeds of each task", "20 tasks", "one, with as many trials", "ratio"]
    return text.Report(trials(seed), text.Grid(header, [grid(n, seed) for n in (200, 1000)]))
