"""Times fit_mixture, from NumPy input and with its checks, beside SciPy's SLSQP."""

import argparse
import statistics
import time

import jax
import numpy as np
import scipy
from workloads import WORKLOADS, log_gap, slsqp

import jaxrules
from jaxrules import text

HEADER = [
    *("workload", "shape", "first call", "warm", "gap"),
    *("SLSQP", "ratio", "SLSQP to 1e-6", "ratio"),
]
REPEATS = 5


def time_fit(table: np.ndarray) -> tuple[float, np.ndarray]:
    started = time.perf_counter()
    weights = jaxrules.fit_mixture(table).weights
    return time.perf_counter() - started, weights


def time_slsqp(table: np.ndarray, good_loss: float, limit: float) -> tuple[float, float]:
    """Seconds until SLSQP stops, and until it first reaches `good_loss`; infinite past `limit`."""
    iterates = []

    def record(weights: np.ndarray) -> None:
        iterates.append((time.perf_counter() - started, weights.copy()))
        if iterates[-1][0] > limit:
            raise StopIteration

    started = time.perf_counter()
    slsqp(table, record)
    total = time.perf_counter() - started
    good = (seconds for seconds, weights in iterates if mean_loss(table, weights) <= good_loss)
    return total if total < limit else np.inf, next(good, np.inf)


def mean_loss(table: np.ndarray, weights: np.ndarray) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return -np.log(table @ (weights / weights.sum())).mean()


def measure(name: str, seed: int, limit: float) -> list[str]:
    generate, m, s = WORKLOADS[name]
    table = generate(m, s, seed)
    jax.clear_caches()
    first, weights = time_fit(table)
    warm = statistics.median(time_fit(table)[0] for _ in range(REPEATS))
    row = [name, f"{m:,} x {s}", f"{first:.2f}", f"{warm:.3g}", f"{log_gap(table, weights):.0e}"]

    runs: list[tuple[float, float]] = []
    while len(runs) < REPEATS and sum(total for total, _ in runs) < limit / 2:
        runs.append(time_slsqp(table, mean_loss(table, weights) + 1e-6, limit))
    for peer in map(statistics.median, zip(*runs, strict=True)):
        over, peer = (">", limit) if peer == np.inf else ("", peer)
        row += [f"{over}{peer:.3g}", f"{over}{peer / warm:.1f}"]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--seed", type=int, default=0, help="of the inputs (default 0)")
    parser.add_argument("--limit", type=float, default=15, help="SLSQP's seconds (default 15)")
    options = parser.parse_args()

    print(f"jax {jax.__version__} on {jax.devices()[0].device_kind}, SciPy {scipy.__version__}.")
    print("Times in seconds. Ratios are to the warm time; '>' marks SLSQP cut off.\n", flush=True)
    rows = [measure(name, options.seed, options.limit) for name in options.only]
    print(text.Table(HEADER, rows, left=[0]))


if __name__ == "__main__":
    main()
