"""Many problems of one shape, on every core and device."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrules import checks
from jaxrules.pytree import static
from jaxrules.runner import Runner
from jaxrules.solvers import slices
from jaxrules.solvers.base import Solver
from jaxrules.solvers.names import SolverLike, read_solver
from jaxrules.solvers.problems import Problem
from jaxrules.solvers.solution import Solution


def solve_batch(
    problems: Problem, solver: SolverLike = None, *, max_steps: int | None = None
) -> Solution:
    """`vmap(solve)` in float64, in chunks that suit the device, on every core and device.

    Bad values never raise. NaN, a negative entry, or probabilities that do not sum to 1 make that
    problem's status `INVALID`.

    Args:
      problems: a `LogProblem` or `QuadraticProblem` whose every array has a first axis of problems.
      solver: a solver, its name or an optax optimizer, shared by all.
      max_steps: as in `solve`.

    Returns:
      The solutions, in NumPy arrays with a first axis of problems.

    >>> from jaxrules import LogProblem
    >>> tables = [[[0.8, 0.2], [0.2, 0.8]], [[0.9, 0.1], [0.6, 0.4]]]
    >>> solve_batch(LogProblem(tables)).weights.round(3).tolist()
    [[0.5, 0.5], [1.0, 0.0]]
    """
    checks.untraced((problems, solver), "solve_batch", "solve, under vmap,")
    if not isinstance(problems, Problem):
        raise ValueError(
            f"problems must be one LogProblem or QuadraticProblem; got {type(problems)}."
        )
    method = read_solver(solver)
    max_steps = checks.step_cap(max_steps)
    problems = jax.tree.map(np.asarray, problems)
    shapes = [leaf.shape for leaf in jax.tree.leaves(problems)]
    table = shapes[0]
    if len(table) != problems.ndim + 1 or 0 in table or any(s != table[:2] for s in shapes[1:]):
        raise ValueError(
            "Every array of problems must have the axes (problem, example, ...), none empty; "
            f"got the shapes {shapes}."
        )
    return Runner(table[0]).map(_Solve(method, max_steps, table[1:]), problems)


class _Solve(slices.SolverJob):
    solver: Solver
    max_steps: int | None
    shape: tuple[int, ...] = static()

    @property
    def sliced(self) -> bool:
        return slices.are_needed(self.solver, self.footprint(), self.shape[-1])

    def footprint(self) -> int:
        return math.prod(self.shape)

    def draw(self, item: Problem) -> Problem:
        problem = jax.tree.map(lambda leaf: leaf.astype(float), item).prepare()
        shares = jnp.where(problem.in_range(), problem.sample_weight, jnp.nan)
        return problem.replace(sample_weight=shares)

    def arguments(self, sample: Problem) -> dict[str, Any]:
        return {"problem": sample, "solver": self.solver, "max_steps": self.max_steps}
