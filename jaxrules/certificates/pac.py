"""The settings that make an (epsilon, delta) promise for mixtures a theorem."""

from collections.abc import Callable
from typing import Any, NamedTuple

from jaxrules import bounds
from jaxrules.bounds.covers import default_shift
from jaxrules.losses import read_loss
from jaxrules.solvers import Solver
from jaxrules.solvers.adapters import is_optimizer
from jaxrules.solvers.names import SolverLike, untuned

SolverChoice = SolverLike | Callable[[float], Solver]


class Recipe(NamedTuple):
    """Draw `sample_size` examples, shift the rules by `shift` and run `solver`.

    The promise holds if the gap on the shifted rules is then at most `allowed_gap`, which is not
    positive where the solver's own shift is too large for any theorem.
    """

    solver: Solver
    shift: float
    sample_size: int
    allowed_gap: float

    @property
    def whole_shift(self) -> float:
        """The shift to predict with. It is the plan's or else the solver's own, never both."""
        return self.shift or float(self.solver.shift)  # type: ignore[arg-type]


def plan(
    epsilon: float, delta: float, num_rules: int, num_labels: int, loss: str, solver: SolverChoice
) -> Recipe:
    """Chooses the solver's accuracy, the shift and the sample size."""
    method = _build(solver, epsilon, num_labels)
    own_shift = 0.0 if read_loss(loss).bounded else float(method.shift)  # type: ignore[arg-type]
    shift = own_shift or default_shift(epsilon, loss)
    allowed_gap = float(bounds.mixture_allowed_gap(epsilon, loss, shift=shift))
    sample_size = bounds.mixture_sample_size(
        epsilon, delta, num_rules, num_labels, loss, shift=shift if allowed_gap > 0 else None
    )
    return Recipe(method, shift - own_shift, sample_size, allowed_gap)


def _build(solver: SolverChoice, epsilon: float, num_labels: int) -> Solver:
    chosen: Any = solver
    is_constructor = str(getattr(solver, "__module__", "")).startswith("optax.")
    if callable(solver) and not is_constructor:
        chosen = solver(epsilon / 10)
        if not (isinstance(chosen, Solver) or is_optimizer(chosen)):
            raise ValueError(
                "solver must be a name, a solver, an optax optimizer, or a function from an "
                f"accuracy to a solver; got {chosen!r}."
            )
    return (
        chosen if isinstance(chosen, Solver) else untuned(chosen).for_promise(epsilon, num_labels)
    )
