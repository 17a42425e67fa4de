"""Solvers by name."""

from typing import Any

import optax

from jaxrules import checks
from jaxrules.solvers.base import ExactSolver, Solver
from jaxrules.solvers.descent import Descent
from jaxrules.solvers.em import EM
from jaxrules.solvers.exponentiated import ExponentiatedGradient
from jaxrules.solvers.find_nearest import FindNearest
from jaxrules.solvers.newton import Newton
from jaxrules.solvers.optimizers import Optax

_EXACT: dict[str, ExactSolver] = {
    "newton": Newton(),
    "find-nearest": FindNearest(),
    "em": EM(),
    "exponentiated-gradient": ExponentiatedGradient(),
    "adam": Optax(optax.adam, learning_rate=0.01),
    "lbfgs": Optax(optax.lbfgs),
}
DESCENT_STEPS = {"descent": "paper", "descent-adaptive": "adaptive"}
SOLVER_NAMES = (*_EXACT, *DESCENT_STEPS)


def read_solver(solver: Any, tol: float | None = None, num_labels: int | None = None) -> Solver:
    """An entry point's argument `solver`: a solver, a name, or None for the default."""
    if solver is None or isinstance(solver, str):
        return _named("newton" if solver is None else solver, tol, num_labels)
    if not isinstance(solver, Solver):
        raise ValueError(f"solver must be a name or a solver, such as Newton(); got {solver!r}.")
    if tol is None:
        return solver
    if not isinstance(solver, ExactSolver):
        raise ValueError(f"tol does not apply to a built {type(solver).__name__}.")
    return solver.with_tolerance(tol)


def _named(name: str, tol: float | None, num_labels: int | None) -> Solver:
    """The method `name`, set to come within `tol` of the least loss of any mixture."""
    checks.choice("solver", name, SOLVER_NAMES)
    if name in _EXACT:
        return _EXACT[name].with_tolerance(tol)
    if tol is None or num_labels is None:
        raise ValueError(
            f"solver={name!r} needs tol= and labelled probabilities. "
            "Or pass solver=Descent(epsilon, num_labels)."
        )
    # Without round-off, Descent's excess is below epsilon / 0.7.
    epsilon = 0.7 * float(checks.fractions("tol", tol, allow_one=True))
    return Descent(epsilon, num_labels, step=DESCENT_STEPS[name], round_off=False)
