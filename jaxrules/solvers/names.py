"""Reads the argument `solver` of an entry point."""

import inspect
from typing import Any, TypeAlias

from jaxrules import checks
from jaxrules.solvers.adapters import is_optimizer
from jaxrules.solvers.base import NAMED, ExactSolver, Solver
from jaxrules.solvers.optimizers import Optax, Optimizer

SolverLike: TypeAlias = Solver | str | Optimizer | None
_UNTUNED_RATE = 0.01


def look_up(name: str, solver: Any) -> Solver:
    """The argument `name` as a solver, which may still lack its learning rate."""
    if isinstance(solver, Solver):
        return solver
    if solver is None or isinstance(solver, str):
        solver = "newton" if solver is None else solver
        checks.choice(name, solver, sorted(NAMED))
        return NAMED[solver]
    if is_optimizer(solver) or (callable(solver) and not inspect.isclass(solver)):
        return Optax(solver)
    raise ValueError(
        f"{name} must be a name, a built solver such as Newton(), or an optax optimizer or its "
        f"constructor; got {solver!r}."
    )


def untuned(solver: SolverLike) -> Solver:
    """The argument `solver`, with a cautious learning rate if it lacks one."""
    return look_up("solver", solver).with_rate(_UNTUNED_RATE)


def read_solver(
    solver: SolverLike, tol: float | None = None, num_labels: int | None = None
) -> Solver:
    """A solver that is ready to run, and comes within `tol` of the least loss if that is given."""
    if not isinstance(solver, Solver):
        return untuned(solver).within(tol, num_labels)
    if tol is not None and not isinstance(solver, ExactSolver):
        raise ValueError(f"tol does not apply to a built {type(solver).__name__}.")
    return solver if tol is None else solver.within(tol, num_labels)
