"""Many problems of one shape, on every core."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrules import checks, machine
from jaxrules.solvers.base import Solver
from jaxrules.solvers.loop import solve
from jaxrules.solvers.names import read_solver
from jaxrules.solvers.problems import LogProblem, Problem
from jaxrules.solvers.solution import Solution


def solve_batch(
    problems: Problem, solver: Solver | str | None = None, *, max_steps: int | None = None
) -> Solution:
    """`vmap(solve)` in float64, in chunks that fit in the cache, on every core. Returns NumPy.

    Bad values never raise. NaN, a negative entry, or probabilities that do not sum to 1 make that
    problem's status `INVALID`.

    Args:
      problems: a `LogProblem` or `QuadraticProblem` whose every array has a first axis of problems.
      solver: a solver or its name, shared by all.
      max_steps: as in `solve`.

    >>> tables = [[[0.8, 0.2], [0.2, 0.8]], [[0.9, 0.1], [0.6, 0.4]]]
    >>> solve_batch(LogProblem(tables)).weights.round(3).tolist()
    [[0.5, 0.5], [1.0, 0.0]]
    """
    checks.untraced((problems, solver), "solve_batch", "solve, under vmap,")
    if not isinstance(problems, Problem):
        raise ValueError(
            f"problems must be one LogProblem or QuadraticProblem; got {type(problems)}."
        )
    solver = read_solver(solver)
    max_steps = None if max_steps is None else checks.count("max_steps", max_steps, least=0)
    problems = jax.tree.map(np.asarray, problems)
    shapes = [leaf.shape for leaf in jax.tree.leaves(problems)]
    rank = 3 if isinstance(problems, LogProblem) else 4
    if len(shapes[0]) != rank or 0 in shapes[0] or any(s != shapes[0][:2] for s in shapes[1:]):
        raise ValueError(
            "Every array of problems must have the axes (problem, example, ...), none empty; "
            f"got the shapes {shapes}."
        )
    count, footprint = shapes[0][0], math.prod(shapes[0][1:])
    lanes = math.ceil(count / math.ceil(count / machine.lanes(footprint)))

    def work(start: int) -> tuple[int, Solution]:
        start = min(start, count - lanes)  # The last chunk overlaps, so that one shape serves all.
        chunk = jax.tree.map(lambda leaf: leaf[start : start + lanes].astype(float), problems)
        with jax.enable_x64(True):
            return start, jax.device_get(_solve_lanes(chunk, solver, max_steps))

    jobs = ((start,) for start in range(0, count, lanes))
    starts, chunks = zip(*machine.in_parallel(work, jobs, machine.workers()), strict=True)
    _, order = np.unique(np.add.outer(starts, range(lanes)), return_index=True)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[order], *chunks)


@jax.jit
def _solve_lanes(problems: Problem, solver: Solver | None, max_steps: Any) -> Solution:
    def lane(problem: Problem) -> Solution:
        problem = problem.prepare()
        valid = problem.outputs.min() >= 0
        if not isinstance(problem, LogProblem):
            rounding = checks.sum_rounding(problem.outputs.shape[1])
            valid &= jnp.abs(problem.outputs.sum(1) - 1).max() <= rounding
        shares = jnp.where(valid, problem.sample_weight, jnp.nan)
        return solve(problem.replace(sample_weight=shares), solver, max_steps=max_steps)

    return jax.vmap(lane)(problems)
