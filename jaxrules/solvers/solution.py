"""What `solve` returns."""

import enum
from typing import TYPE_CHECKING

import numpy as np
from jax import Array

from jaxrules.pytree import Tabulated, holds_numbers
from jaxrules.schema import stored
from jaxrules.solvers.history import History


@stored("Status")
class Status(enum.IntEnum):
    """Why a solver stopped. `RUNNING` occurs only inside the loop."""

    RUNNING = -1
    CONVERGED = 0
    MAX_STEPS = 1
    STALLED = 2
    INVALID = 3

    @property
    def message(self) -> str:
        """What happened, and what to try next."""
        return _MESSAGES[self]


_MESSAGES = {
    Status.RUNNING: "The solver has not stopped.",
    Status.CONVERGED: "The solver converged.",
    Status.MAX_STEPS: (
        "The solver reached its step cap. Raise max_steps. If the gap has stopped falling, the "
        "steps are too long to settle: lower the learning rate, or let it decay."
    ),
    Status.STALLED: (
        "The weights stopped moving. If there is a learning rate, it is zero or too small. "
        "Otherwise the steps are below the precision: use float64, or ask for less accuracy."
    ),
    Status.INVALID: (
        "The loss or its gradient is not finite, or an input is out of range. Look for NaN, "
        "negative values, bad labels, and examples that every rule calls impossible. If there "
        "are none, the steps diverged: lower the learning rate."
    ),
}


class Verdict(Tabulated):
    """A result with a `status` field, which it shows by name."""

    if TYPE_CHECKING:

        @property
        def status(self) -> Array: ...

    @property
    def converged(self) -> Array:
        """Whether the status is `CONVERGED`."""
        return self.status == Status.CONVERGED.value

    def _shown(self) -> dict[str, str]:
        shown = super()._shown()
        if holds_numbers(self.status) and np.isin(self.status, list(Status)).all():
            found = zip(*np.unique(np.asarray(self.status), return_counts=True), strict=True)
            form = "{count:,} {name}" if self.status.ndim else "{name}"
            parts = (form.format(count=count, name=Status(value).name) for value, count in found)
            shown["status"] = " + ".join(parts)
        return shown


@stored("Solution", "weights loss gap steps status shift history")
class Solution(Verdict):
    """Mixture weights with a verdict. Under `vmap` each field gains a leading axis.

    Attributes:
      weights: (s,), on the simplex unless the status is `INVALID`.
      loss: the mean loss of the mixture, shifted by `shift`.
      gap: an upper bound on `loss` minus the least loss of any mixture of the unshifted rules.
        It holds whether or not the solver converged, and is NaN if the status is `INVALID`.
      steps: the number of steps taken.
      status: the integer value of a `Status`.
      shift: the epsilon-Bayesian shift to predict with; zero except for `Descent`.
      history: the recorded steps, if `solve` was asked for them.
    """

    weights: Array
    loss: Array
    gap: Array
    steps: Array
    status: Array
    shift: Array
    history: History | None
