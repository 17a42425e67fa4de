"""Times fit_mixture, from NumPy input and with its checks, beside SciPy's SLSQP."""

import argparse
import statistics
import time
from collections.abc import Callable

import jax
import numpy as np
import scipy
from workloads import WORKLOADS, log_gap, slsqp

import jaxrules
from jaxrules import text

HEADER = [
    *("workload", "shape", "first call", "warm", "gap"),
    *("SLSQP", "its excess", "SLSQP/warm", "SLSQP/first"),
]
REPEATS = 5


def timed(fit: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    started = time.perf_counter()
    weights = fit()
    return time.perf_counter() - started, weights


def time_slsqp(table: np.ndarray, limit: float) -> tuple[float, np.ndarray, bool]:
    """The median time, the weights, and whether SLSQP was cut off at `limit` seconds."""

    def stop_at_deadline(_: np.ndarray) -> None:
        if time.perf_counter() > deadline:
            raise StopIteration

    times: list[float] = []
    while len(times) < REPEATS and sum(times) < limit / 2:
        deadline = time.perf_counter() + limit
        seconds, weights = timed(lambda: slsqp(table, stop_at_deadline))
        times.append(seconds)
    return statistics.median(times), weights, seconds > limit


def measure(name: str, seed: int, limit: float) -> list[str]:
    generate, m, s = WORKLOADS[name]
    table = generate(m, s, seed)

    def fit() -> np.ndarray:
        return jaxrules.fit_mixture(table).weights

    def loss(weights: np.ndarray) -> float:
        return -np.log(table @ (weights / weights.sum())).mean()

    jax.clear_caches()
    first, weights = timed(fit)
    warm = statistics.median(timed(fit)[0] for _ in range(REPEATS))
    peer, peer_weights, cut_off = time_slsqp(table, limit)
    over = ">" if cut_off else ""
    return [
        *(name, f"{m:,} x {s}", f"{first:.2f}", f"{warm:.3g}", f"{log_gap(table, weights):.0e}"),
        *(f"{over}{peer:.3g}", f"{loss(peer_weights) - loss(weights):.0e}"),
        *(f"{over}{peer / warm:.1f}", f"{over}{peer / first:.2g}"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--seed", type=int, default=0, help="of the inputs (default 0)")
    parser.add_argument("--limit", type=float, default=15, help="SLSQP's seconds (default 15)")
    options = parser.parse_args()

    print(f"jax {jax.__version__} on {jax.devices()[0].device_kind}, SciPy {scipy.__version__}.")
    print("Times in seconds; gaps recomputed in NumPy; '>' marks SLSQP cut off.\n", flush=True)
    rows = [measure(name, options.seed, options.limit) for name in options.only]
    print(text.table(HEADER, rows, left=[0]))


if __name__ == "__main__":
    main()
