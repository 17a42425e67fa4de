"""Races the solvers against optax, and times a gradient through `solve` beside the solve."""

import functools
import statistics
import time
from collections.abc import Callable

import jax
import numpy as np
import optax
from workloads import WORKLOADS, location_grid, stacking

import jaxrules
from jaxrules import text

RACES = {
    "Well-conditioned": (stacking, 2_000, 10),
    "Ill-conditioned": (location_grid, 2_000, 30),
}
PROBLEMS = 5
REPEATS = 5
SOLVERS = {
    "Newton": "newton",
    "EM": "em",
    "exponentiated gradient": "exponentiated-gradient",
    "SGD": optax.sgd,
    "Nesterov SGD": functools.partial(optax.sgd, momentum=0.9, nesterov=True),
    "Adam": optax.adam,
    "Adam, softmax": "adam-softmax",
    "L-BFGS": optax.lbfgs,
    "L-BFGS, softmax": "lbfgs-softmax",
}


def race(name: str, seed: int, tol: float) -> str:
    generate, m, s = RACES[name]
    problems = [jaxrules.LogProblem(generate(m, s, seed + i)) for i in range(PROBLEMS)]
    comparison = jaxrules.compare(problems, SOLVERS, tol=tol, max_steps=2000)
    return f"{name}: {generate.__name__}, {m:,} x {s}. {comparison.summary()}"


def median_seconds(*calls: Callable[[], object]) -> list[float]:
    """The warm time of each call. They take turns, so that a drift in speed meets all alike."""

    def seconds(call: Callable[[], object]) -> float:
        started = time.perf_counter()
        jax.block_until_ready(call())
        return time.perf_counter() - started

    rounds = [[seconds(call) for call in calls] for _ in range(1 + REPEATS)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def gradient_cost(name: str, seed: int) -> list[str]:
    """Each gradient is that of the largest weight, and its time includes its own solve."""
    generate, m, s = WORKLOADS[name]

    def largest_weight(table: jax.Array, sample_weight: jax.Array) -> jax.Array:
        return jaxrules.solve(jaxrules.LogProblem(table, sample_weight)).weights.max()

    functions = largest_weight, jax.grad(largest_weight, 1), jax.grad(largest_weight, 0)
    with jax.enable_x64(True):
        data = jax.device_put((generate(m, s, seed), np.ones(m)))
        solve, *gradients = median_seconds(
            *(functools.partial(jax.jit(f), *data) for f in functions)
        )
    return [name, f"{m:,} x {s}", f"{solve:.3g}", *(f"{t / solve:.2f}" for t in gradients)]


def report(seed: int) -> str:
    header = ["workload", "shape", "solve", "gradient in sample weights", "gradient in table"]
    costs = text.Table(header, [gradient_cost(name, seed) for name in WORKLOADS], left=[0])
    races = [race(name, seed, tol=1e-6) for name in RACES]
    return text.Report(*races, "Seconds to solve, and gradients as multiples of that:", costs)
