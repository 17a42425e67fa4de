"""How `fit_mixture` grows: compilations, very long tables and very wide ones."""

import tempfile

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


def mapped_table(path: str) -> str:
    jaxrules.fit_mixture(stacking(100, 4))
    table, before = np.load(path, mmap_mode="r"), peak_bytes()
    first = seconds(lambda: jaxrules.fit_mixture(table))
    added = (peak_bytes() - before) / table.nbytes
    shape = f"{len(table):,} x {table.shape[1]}"
    return f"{shape}, mapped float32: {first:.1f} s, adding {added:.2f} times its size."


def rule_counts(seed: int) -> str:
    events: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    table, lines = stacking(500, 600, seed), []
    for first, last in (2, 61), (62, 300), (301, 600):
        for rules in range(first, last + 1):
            jaxrules.fit_mixture(table[:, :rules])
        count = sum(name.endswith("backend_compile_duration") for name in events)
        lines.append(f"2 to {last} rules: {count} compilations, peak {peak_bytes() / 1e9:.2f} GB.")
    return "\n".join(lines)


def wide_table(seed: int) -> str:
    noise = np.random.default_rng(seed).uniform(0.001, 0.009, (100, 9900))
    table = np.hstack([np.eye(100), noise])
    first = seconds(lambda: jaxrules.fit_mixture(table))
    later = warm(lambda: jaxrules.fit_mixture(table))
    return f"100 x 10,000: first call {first:.2f} s, warm {later:.3g} s."


def report(seed: int) -> str:
    rows = [in_new_process(long_table, rows, seed) for rows in (10**6, 3 * 10**6, 10**7)]
    table = text.Grid(["shape", "warm", "ns per row", "process peak, GB", "over the input"], rows)
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, stacking(20_000_000, 4, seed).astype(np.float32))
        mapped = in_new_process(mapped_table, file.name)
    counts = (in_new_process(count, seed) for count in (compilations, rule_counts))
    return text.Report(*counts, table, mapped, wide_table(seed))
