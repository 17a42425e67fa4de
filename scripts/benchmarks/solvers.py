"""Races the solvers against optax, and times a gradient through `solve` beside the solve."""

import functools

import jax
import numpy as np
import optax
from timing import warm
from workloads import WORKLOADS, location_grid, stacking

import jaxrules
from jaxrules import text
from jaxrules.solvers import Problem

RACES = {
    "Well-conditioned": (stacking, 2_000, 10, 1e-6),
    "Ill-conditioned": (location_grid, 2_000, 30, 1e-6),
    "Wide and rough": (stacking, 300, 200, 1e-2),
}
GRADIENTS = [*((name, "log") for name in WORKLOADS), ("mid", "quadratic"), ("wide", "quadratic")]
PROBLEMS = 5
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


def race(name: str, seed: int) -> str:
    generate, m, s, tol = RACES[name]
    problems = [jaxrules.LogProblem(generate(m, s, seed + i)) for i in range(PROBLEMS)]
    comparison = jaxrules.compare(problems, SOLVERS, tol=tol, max_steps=2000)
    return f"{name}: {generate.__name__}, {m:,} x {s}. {comparison.summary()}"


def gradient_cost(name: str, loss: str, seed: int) -> list[str]:
    """Each gradient is that of the largest weight, and its time includes its own solve."""
    generate, m, s = WORKLOADS[name]
    table = generate(m, s, seed)
    problem = (
        jaxrules.LogProblem(table, np.ones(m))
        if loss == "log"
        else jaxrules.QuadraticProblem(
            np.stack([table, 1 - table], -1), np.zeros(m, int), np.ones(m)
        )
    )

    def largest_weight(problem: Problem, changes: dict[str, jax.Array]) -> jax.Array:
        return jaxrules.solve(problem.replace(**changes)).weights.max()

    gradient = jax.jit(jax.grad(largest_weight, 1))
    with jax.enable_x64(True):
        problem = jax.device_put(problem)
        calls = (
            functools.partial(jax.jit(jaxrules.solve), problem),
            functools.partial(gradient, problem, {"sample_weight": problem.sample_weight}),
            functools.partial(gradient, problem, {"outputs": problem.outputs}),
        )
        # In turns, so that a busy spell on the machine does not fall on one of them alone.
        rounds = [[warm(call, budget=0.2) for call in calls] for _ in range(5)]
    solve, *gradients = np.median(rounds, 0)
    return [name, loss, f"{solve:.3g}", *(f"{spent / solve:.2f}" for spent in gradients)]


def report(seed: int) -> str:
    header = ["workload", "loss", "solve", "gradient in sample weights", "gradient in table"]
    costs = text.Grid(header, [gradient_cost(*case, seed) for case in GRADIENTS], left=[0, 1])
    races = [race(name, seed) for name in RACES]
    return text.Report(*races, "Seconds to solve, and gradients as multiples of that:", costs)
