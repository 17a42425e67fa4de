"""`fit_mixture` under log loss, from NumPy input and with its checks, beside SLSQP and mixsqp."""

import functools
import statistics
import time

import baselines
import jax
import numpy as np
from timing import in_new_process, in_release, seconds, warm
from workloads import WORKLOADS, log_gap

import jaxrules
from jaxrules import text

LIMIT = 15.0
HEADER = [
    *("workload", "shape", "warm", "gap", "SLSQP", "mixsqp", "ratio"),
    *("first call", "0.2.0's first call", "0.2.0 warm"),
]


def mean_loss(table: np.ndarray, weights: np.ndarray) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return -np.log(table @ (weights / weights.sum())).mean()


def time_slsqp(table: np.ndarray, good_loss: float) -> float:
    """Infinite unless it reaches `good_loss` within the limit."""

    def cut_off(_: np.ndarray) -> None:
        if time.perf_counter() - started > LIMIT:
            raise StopIteration

    times: list[float] = []
    while sum(times) < 3:
        started = time.perf_counter()
        weights = baselines.slsqp(table, on_step=cut_off)
        times.append(time.perf_counter() - started)
    return statistics.median(times) if mean_loss(table, weights) <= good_loss else np.inf


def first_and_warm(name: str, seed: int) -> tuple[float, float]:
    generate, m, s = WORKLOADS[name]
    fit = functools.partial(jaxrules.fit_mixture, generate(m, s, seed))
    jax.block_until_ready(jax.numpy.ones(1) + 1)  # Starting the backend is no part of it.
    return seconds(fit), warm(fit)


def measure(name: str, seed: int) -> list[str]:
    generate, m, s = WORKLOADS[name]
    table = generate(m, s, seed)
    fit = jaxrules.fit_mixture(table)
    (first, ours), before = (
        run(first_and_warm, name, seed) for run in (in_new_process, in_release)
    )
    good_loss = mean_loss(table, fit.weights) + 1e-6
    slsqp, runs = time_slsqp(table, good_loss), baselines.mixsqp(table)
    mixsqp = min(
        (t for t, weights in runs if mean_loss(table, weights) <= good_loss), default=np.inf
    )
    return [
        *(name, f"{m:,} x {s}", f"{ours:.3g}"),
        *(f"{log_gap(table, fit.weights):.0e}", f"{slsqp:.3g}"),
        *(f"{mixsqp:.3g}" if runs else "absent", f"{min(slsqp, mixsqp) / ours:.1f}"),
        *(f"{first:.2f}", f"{before[0]:.2f}", f"{before[1]:.3g}"),
    ]


def report(seed: int) -> str:
    note = f"A peer's time is infinite unless its loss is within 1e-6 (SLSQP: within {LIMIT:g} s)."
    return text.Report(text.Grid(HEADER, [measure(name, seed) for name in WORKLOADS], [0]), note)
