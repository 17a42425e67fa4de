"""Long runs in slices of a fraction of a second, between which Ctrl-C can stop them."""

import abc
from typing import Any

import jax
from jax import Array
from jax.typing import ArrayLike

from jaxrules import runner, text
from jaxrules.builds import Tiered
from jaxrules.solvers import loop
from jaxrules.solvers.base import Solver
from jaxrules.solvers.loop import Loop, Run
from jaxrules.solvers.problems import Problem
from jaxrules.solvers.solution import Solution

_BRIEF_WORK = 2**32  # Multiplications in one Hessian. Up to here a whole run takes a second or two.


def are_needed(solver: Solver, size: int, num_rules: int) -> bool:
    """Whether the solver may run for long on a table of `size` numbers."""
    return not solver.takes_few_steps or size * num_rules > _BRIEF_WORK


class SolverJob(runner.Job):
    """Makes a sample from an item, runs a solver on it, and judges the solution."""

    @property
    def stable(self) -> bool:
        return not self.sliced  # Newton's few steps end at the optimum.

    def draw(self, item: Any) -> Any:
        """What the loop and the verdict need of the item. Slices carry it along."""
        return item

    @abc.abstractmethod
    def arguments(self, sample: Any) -> dict[str, Any]:
        """Those of `solve` for the sample, by name."""

    def judge(self, sample: Any, solution: Solution) -> Any:
        """The job's result."""
        return solution

    def whole(self, item: Any) -> Any:
        sample = self.draw(item)
        return self.judge(sample, loop.solve(**self.arguments(sample)))

    def start(self, item: Any) -> tuple[Any, Run]:
        sample = self.draw(item)
        return sample, Loop.build(**self.arguments(sample)).start()

    def advance(self, carry: tuple[Any, Run], steps: Array) -> tuple[Any, Array, Array]:
        sample, run = carry
        run = Loop.build(**self.arguments(sample)).advance(run, run.steps + steps)
        return (sample, run), run.running, run.steps

    def finish(self, carry: tuple[Any, Run]) -> Any:
        sample, run = carry
        return self.judge(sample, Loop.build(**self.arguments(sample)).finish(run))


def solve(
    problem: Problem,
    solver: Solver,
    *,
    init: ArrayLike | None = None,
    max_steps: ArrayLike | None = None,
) -> Solution:
    """`jaxrules.solve` for entry points: it can be interrupted, and it shows its progress."""
    settings = jax.device_put((problem, solver, init, max_steps))
    run = _start(settings)
    with text.progress(None, "step") as progress:
        for steps in runner.Pace(problem.size).slices():
            run = _advance(settings, run, steps)
            progress.update(int(run.steps) - progress.n)
            if not run.running:
                break
    return _finish(settings, run)


@Tiered
def _start(settings: tuple[Any, ...]) -> Run:
    return Loop.build(*settings).start()


@Tiered
def _advance(settings: tuple[Any, ...], run: Run, steps: Array) -> Run:
    return Loop.build(*settings).advance(run, run.steps + steps)


@Tiered
def _finish(settings: tuple[Any, ...], run: Run) -> Solution:
    return Loop.build(*settings).finish(run)
