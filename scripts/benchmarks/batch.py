"""2,000 problems of 500 x 8, beside a loop of SLSQP and optax's tuned Nesterov under `vmap`."""

import functools
import itertools

import baselines
import jax
import numpy as np
from timing import seconds, warm
from workloads import log_gap, stacking

import jaxrules
from jaxrules import text

PROBLEMS = 2000
RATES, MOMENTA = (0.1, 0.2, 0.3, 0.5, 0.8), (0.5, 0.7, 0.9)


def report(seed: int) -> str:
    tables = np.stack([stacking(500, 8, seed * PROBLEMS + i) for i in range(PROBLEMS)])
    with jax.enable_x64(True):
        nesterov = jax.jit(jax.vmap(baselines.nesterov, (0, None, None)))
        on_device = jax.device_put(tables)

        def cost(setting: tuple[float, float]) -> float:
            run = functools.partial(nesterov, on_device[:500], *setting)
            return seconds(run) if run()[1].max() <= 1e-6 else np.inf

        tuned = min(itertools.product(RATES, MOMENTA), key=cost)
        vmapped = jax.jit(jax.vmap(jaxrules.solve))
        methods = {
            "solve_batch": lambda: jaxrules.solve_batch(jaxrules.LogProblem(tables)).weights,
            "jit(vmap(solve))": lambda: vmapped(jaxrules.LogProblem(on_device)).weights,
            "SLSQP loop": lambda: [baselines.slsqp(table) for table in tables],
            f"Nesterov {tuned}": lambda: nesterov(on_device, *tuned)[0],
        }
        firsts = [seconds(call) for call in methods.values()]
        times = [warm(call) for call in methods.values()]
        gaps = [max(map(log_gap, tables, np.array(call()))) for call in methods.values()]
    rows = [
        [name, f"{first:.2f}", f"{time:.3g}", f"{gap:.0e}", f"{time / times[0]:.1f}"]
        for name, first, time, gap in zip(methods, firsts, times, gaps, strict=True)
    ]
    return str(text.Grid(["method", "first call", "warm", "worst gap", "ratio"], rows, [0]))
