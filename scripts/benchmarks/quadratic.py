"""`fit_mixture` under quadratic loss, beside a NumPy Gram matrix and a QP solver."""

import functools
from collections.abc import Callable

import baselines
import numpy as np
from timing import optional, warm
from workloads import WORKLOADS, classifiers

import jaxrules
from jaxrules import text

HEADER = ["shape", "warm", "gap", "Gram alone", "ours / Gram", "Gram and QP", "ratio"]


def measure(m: int, s: int, seed: int, solvers: list[Callable[..., np.ndarray]]) -> list[str]:
    probs, labels = classifiers(m, s, seed)
    fit = functools.partial(jaxrules.fit_mixture, probs, labels, loss="quadratic")
    ours, gram = warm(fit), warm(lambda: baselines.gram(probs, labels))
    (matrix, linear), weights = baselines.gram(probs, labels), fit().weights
    gradient = 2 * (matrix @ weights - linear)
    qp = min((warm(functools.partial(solve, matrix, linear)) for solve in solvers), default=np.nan)
    return [
        *(f"{m:,} x {s} x 3", f"{ours:.3g}", f"{gradient @ weights - gradient.min():.0e}"),
        *(f"{gram:.3g}", f"{ours / gram:.2f}", f"{gram + qp:.3g}", f"{(gram + qp) / ours:.1f}"),
    ]


def report(seed: int) -> str:
    peers = {"quadprog": baselines.quadprog_weights, "clarabel": baselines.clarabel_weights}
    modules = {name: optional(name) for name in peers}
    solvers = [functools.partial(peers[name], module) for name, module in modules.items() if module]
    return str(text.Grid(HEADER, [measure(m, s, seed, solvers) for _, m, s in WORKLOADS.values()]))
