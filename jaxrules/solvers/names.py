"""Solvers by name."""

from jaxrules import checks
from jaxrules.solvers.base import ExactSolver, Solver
from jaxrules.solvers.descent import Descent
from jaxrules.solvers.find_nearest import FindNearest
from jaxrules.solvers.newton import Newton

_EXACT: dict[str, type[ExactSolver]] = {"newton": Newton, "find-nearest": FindNearest}
_DESCENT_STEPS = {"descent": "paper", "descent-adaptive": "adaptive"}


def named_solver(name: str, tol: float | None, num_labels: int | None) -> Solver:
    """The method `name`, set to come within `tol` of the least loss of any mixture."""
    checks.choice("solver", name, [*_EXACT, *_DESCENT_STEPS])
    if name in _EXACT:
        return _EXACT[name](tol)
    if tol is None or num_labels is None:
        raise ValueError(
            f"solver={name!r} needs tol= and labelled probabilities. "
            "Or pass solver=Descent(epsilon, num_labels)."
        )
    # Without round-off, Descent's excess is below epsilon / 0.7.
    epsilon = 0.7 * float(checks.fractions("tol", tol, allow_one=True))
    return Descent(epsilon, num_labels, step=_DESCENT_STEPS[name], round_off=False)
