"""What a new process waits for: the import, a whole script, and first calls from the cache."""

import inspect
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile

import baselines
import jax
import numpy as np
from timing import ROOT, in_new_process, in_release, release, seconds, warm
from workloads import WORKLOADS, stacking, sweep_task

import jaxrules
from jaxrules import text

SHAPES = (100_000, 20), (300_000, 20), (1_000_000, 20), (100_000, 50), (5_000, 200), (5_000, 500)
OURS = "import numpy, jaxrules; jaxrules.fit_mixture(numpy.load('table.npy'))"
SCIPY = f"""
from collections.abc import Callable
import numpy as np
from scipy.optimize import Bounds, LinearConstraint, minimize
{inspect.getsource(baselines.slsqp)}
slsqp(np.load('table.npy'))"""  # A copy of the source, so that it does not pay for importing JAX.
TIMED = "import time; {}; start = time.perf_counter(); {}; print(time.perf_counter() - start)"
READY = "import jax, numpy, jaxrules; table = numpy.load('table.npy'); jax.numpy.ones(1) + 1"


def python(directory: str, code: str, source: object = ROOT, cached: bool = False) -> str:
    """Runs the code as an installed package would, with its bytecode kept."""
    settings = {name: x for name, x in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    settings["PYTHONPYCACHEPREFIX"] = f"{directory}/bytecode"
    settings["PYTHONPATH"] = str(source)
    if cached:
        settings["JAX_COMPILATION_CACHE_DIR"] = f"{directory}/programs"
        settings["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=directory, env=settings, text=True)


def inside(directory: str, setup: str, code: str, **options: object) -> float:
    """The median time of `code`, over three processes that follow a first."""
    times = [float(python(directory, TIMED.format(setup, code), **options)) for _ in range(4)]
    return statistics.median(times[1:])


def scripts(directory: str, m: int, s: int, seed: int) -> list[str]:
    np.save(pathlib.Path(directory, "table.npy"), stacking(m, s, seed))
    python(directory, OURS, cached=True)
    runs = (OURS, False), (OURS, True), (SCIPY, False)
    times = [
        min(seconds(lambda c=code, k=cached: python(directory, c, cached=k)) for _ in range(2))
        for code, cached in runs
    ]
    return [f"{m:,} x {s}", *(f"{time:.2f}" for time in times)]


def sweeps(seed: int) -> tuple[float, float, float]:
    """A first sweep of 1,000 trials, a warm trial, and resuming a finished store."""
    task = jaxrules.MixtureTask(*sweep_task(seed=seed))
    jax.block_until_ready(jax.numpy.ones(1) + 1)
    first = seconds(lambda: jaxrules.sweep(task, 0.1, 0.1, 1000))
    grid = task, [0.1, 0.01], [0.1, 0.01], 10_000
    each = warm(lambda: jaxrules.sweep(*grid)) / 40_000
    with tempfile.TemporaryDirectory() as store:
        jaxrules.sweep(*grid, store=store)
        return first, each, seconds(lambda: jaxrules.sweep(*grid, store=store))


def report(seed: int) -> str:
    with tempfile.TemporaryDirectory() as directory, release() as old:
        imports = [
            inside(directory, "import jax, optax", "import jaxrules", source=source)
            for source in (ROOT, old)
        ]
        generate, m, s = WORKLOADS["mid"]
        np.save(pathlib.Path(directory, "table.npy"), generate(m, s, seed))
        cached = inside(directory, READY, "jaxrules.fit_mixture(table)", cached=True)
        whole = [scripts(directory, *shape, seed) for shape in SHAPES]
    names = "import, beyond JAX and optax", "first sweep", "a warm trial", "resuming 40,000"
    now, before = in_new_process(sweeps, seed), in_release(sweeps, seed)
    figures = zip(names, (imports[0], *now), (imports[1], *before), strict=True)
    rows = [[name, f"{a:.3g}", f"{b:.3g}", f"{b / a:.2f}"] for name, a, b in figures]
    return text.Report(
        text.Grid(["", "now", "0.2.0", "ratio"], rows, [0]),
        f"The first fit of mid, from the cache: {cached:.2f}.",
        text.Grid(["a whole script", "jaxrules", "from the cache", "SLSQP"], whole, [0]),
    )
