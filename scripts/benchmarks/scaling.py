"""How `fit_mixture` grows: compilations, very long tables and very wide ones."""

import jax
import numpy as np
from timing import in_new_process, peak_bytes, seconds, warm
from workloads import stacking

import jaxrules
from jaxrules import text


def compilations(seed: int) -> str:
    events: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    table = stacking(5000, 10, seed)
    lengths = np.linspace(500, 5000, 100).astype(int)
    total = seconds(lambda: [jaxrules.fit_mixture(table[:length]) for length in lengths])
    count = sum(name.endswith("backend_compile_duration") for name in events)
    return f"100 fits of 500 to 5,000 rows: {count} compilations, {total:.1f} s in all."


def long_table(rows: int, seed: int) -> list[str]:
    table = np.empty((rows, 20))
    for start in range(0, rows, 100_000):  # In pieces, so that making it is not the peak.
        table[start : start + 100_000] = stacking(100_000, 20, seed + start)
    time = warm(lambda: jaxrules.fit_mixture(table))
    peak = peak_bytes()
    cells = f"{time:.3g}", f"{time / rows * 1e9:.0f}", f"{peak / 1e9:.2f}"
    return [f"{rows:,} x 20", *cells, f"{peak / table.nbytes:.2f}"]


def wide_table(seed: int) -> str:
    noise = np.random.default_rng(seed).uniform(0.001, 0.009, (100, 9900))
    table = np.hstack([np.eye(100), noise])
    first = seconds(lambda: jaxrules.fit_mixture(table))
    later = warm(lambda: jaxrules.fit_mixture(table))
    return f"100 x 10,000: first call {first:.2f} s, warm {later:.3g} s."


def report(seed: int) -> str:
    rows = [in_new_process(long_table, rows, seed) for rows in (10**6, 3 * 10**6, 10**7)]
    table = text.Grid(["shape", "warm", "ns per row", "process peak, GB", "over the input"], rows)
    return text.Report(in_new_process(compilations, seed), table, wide_table(seed))
