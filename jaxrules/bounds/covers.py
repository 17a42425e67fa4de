"""The covering argument of Theorems 4.1 to 4.3, for any class. docs/theory.md derives it."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxrules import checks
from jaxrules.bounds import exact
from jaxrules.bounds.arguments import finite, plain, read
from jaxrules.bounds.exact import FLOATS, Arithmetic
from jaxrules.bounds.finite import uniform_size
from jaxrules.losses import LOSSES, read_loss

RATES = ("fast", "paper")


class _Constants(NamedTuple):
    """What the argument needs to know of a loss.

    Attributes:
      shift_share: the default shift over epsilon.
      loss_range: of an `Arithmetic`, a class's spread and the shift.
      slope: of the last two, the Lipschitz constant in the prediction's total variation, as a
        numerator and a denominator.
      fast_factor: of the range, the constant of the fast rate.
      fast_gap: of epsilon and the shift's cost, what the fast rate leaves for the learner.
    """

    shift_share: float
    loss_range: Callable[[Arithmetic, int, Any], Any]
    slope: Callable[[int, Any], tuple[int, Any]]
    fast_factor: Callable[[Any], Any]
    fast_gap: Callable[[np.ndarray, np.ndarray], np.ndarray]


_CONSTANTS = {
    "log": _Constants(
        shift_share=1 / 8,
        loss_range=lambda xp, spread, shift: xp.log(spread / shift),
        slope=lambda spread, shift: (spread, shift),
        fast_factor=lambda loss_range: 14 + 12 * loss_range,
        fast_gap=lambda epsilon, cost: (0.334 * epsilon - cost) / 2,
    ),
    "quadratic": _Constants(
        shift_share=0.0,
        loss_range=lambda xp, spread, shift: 2,
        slope=lambda spread, shift: (4, 1),
        fast_factor=lambda loss_range: 44,
        fast_gap=lambda epsilon, cost: epsilon / 10,
    ),
}


class Cover(NamedTuple):
    """A finite stand-in for a class of rules.

    Once both are shifted by `shift`, a rule and its `round_to_cover(grid)` differ in loss by at
    most `loss_change` on every example.

    Attributes:
      grid: the members' probability parameters are multiples of 1 / grid.
      log_size: the logarithm of an upper bound on the number of members.
      shift: zero for quadratic loss.
      loss_range: every shifted rule's loss lies between 0 and this.
      loss_change: at most epsilon/8.
    """

    grid: Any
    log_size: Any
    shift: Any
    loss_range: Any
    loss_change: Any


@dataclasses.dataclass(frozen=True)
class RuleClass:
    """What the argument needs to know of a class of rules, and the bounds that follow.

    Attributes:
      distributions: a rule's probability parameters, as pairs: how many, of how many entries.
      slots, choices: its discrete part fills so many slots, each from so many choices.
      sensitivity: rounding to a grid k moves a prediction by at most this over 4k, in total
        variation.
      spread: a shifted rule's probabilities are at least the shift over this.
      loss: "log" or "quadratic".
      rate: "paper", or "fast", which needs a convex class.
    """

    distributions: tuple[tuple[int, int], ...]
    slots: int
    choices: int
    sensitivity: int
    spread: int
    loss: str
    rate: str = "paper"

    def __post_init__(self) -> None:
        checks.choice("loss", self.loss, LOSSES)
        checks.choice("rate", self.rate, RATES)

    @property
    def _constants(self) -> _Constants:
        return _CONSTANTS[self.loss]

    def cover(self, epsilon: Any, shift: Any = None) -> Cover:
        epsilon, shift = read_with_shift(self.loss, shift, epsilon=epsilon)
        grid = exact.ceiling(self._grid, epsilon, shift)
        steps = np.asarray(grid, float)
        loss_range = self._constants.loss_range(FLOATS, self.spread, shift)
        rise, run = self._constants.slope(self.spread, shift)
        return Cover(
            grid=grid,
            log_size=plain(self._log_size(FLOATS, steps)),
            shift=plain(shift.copy()),
            loss_range=plain(np.full(shift.shape, loss_range, float)),
            loss_change=plain(rise / run * float(self.sensitivity) / (4 * steps)),
        )

    def sample_size(self, epsilon: Any, delta: Any, shift: Any = None) -> Any:
        epsilon, delta, shift = read_with_shift(self.loss, shift, epsilon=epsilon, delta=delta)
        affordable = allowed_gap(epsilon, shift, self.loss, self.rate) > 0
        demand = "costs more of epsilon than the theorem can spare"
        checks.require("shift", shift, affordable, demand)
        return exact.ceiling(self._size, epsilon, delta, shift)

    def epsilon(self, m: Any, delta: Any, shift: Any = None, gap: Any = 0.0) -> Any:
        m, delta, gap, *given = (
            read(m=m, delta=delta, gap=gap)
            if shift is None
            else read_with_shift(self.loss, shift, m=m, delta=delta, gap=gap)
        )

        def suffices(epsilon: np.ndarray) -> np.ndarray:
            shift = given[0] if given else default_shift(epsilon, self.loss)
            accurate = allowed_gap(epsilon, shift, self.loss, self.rate) > gap
            return accurate & exact.at_most(self._size(FLOATS, epsilon, delta, shift), m)

        return exact.least(suffices, m.shape)

    def _size(self, xp: Arithmetic, epsilon: Any, delta: Any, shift: Any) -> Any:
        log_size = self._log_size(xp, xp.ceil(self._grid(xp, epsilon, shift)))
        loss_range = self._constants.loss_range(xp, self.spread, shift)
        if self.rate == "paper":
            return uniform_size(xp, epsilon, delta, log_size, loss_range, deviations=4)
        return self._constants.fast_factor(loss_range) * (log_size - xp.log(delta)) / epsilon

    def _grid(self, xp: Arithmetic, epsilon: Any, shift: Any) -> Any:
        """2 sensitivity slope / epsilon, in one division, so that a whole number stays whole."""
        rise, run = self._constants.slope(self.spread, shift)
        return 2 * self.sensitivity * rise / (run * epsilon)

    def _log_size(self, xp: Arithmetic, grid: Any) -> Any:
        # There are C(k + d - 1, d - 1) distributions of d entries on the grid k.
        return self.slots * xp.log(self.choices) + sum(
            count * (exact.log_rising(xp, grid, entries - 1) - xp.log_factorial(entries - 1))
            for count, entries in self.distributions
        )


def default_shift(epsilon: Any, loss: str) -> Any:
    return epsilon * _CONSTANTS[loss].shift_share


def allowed_gap(epsilon: np.ndarray, shift: np.ndarray, loss: str, rate: str) -> np.ndarray:
    """What is left of epsilon for the learner, after sampling, rounding and the shift."""
    cost_of_shift = -np.log1p(-shift)
    if rate == "paper":
        return epsilon / 4 - cost_of_shift
    return _CONSTANTS[loss].fast_gap(epsilon, cost_of_shift)


def read_with_shift(loss: str, shift: Any, **arguments: Any) -> tuple[np.ndarray, ...]:
    """The checked arguments and then the shift, which by default follows from their epsilon."""
    bounded = read_loss(loss).bounded
    if shift is None:
        values = dict(zip(arguments, read(**arguments), strict=True))
        return *values.values(), np.asarray(default_shift(values["epsilon"], loss))
    *others, shift = read({"shift": finite}, **arguments, shift=shift)
    if bounded:
        checks.require("shift", shift, shift == 0, f"must be 0 for {loss} loss, which is bounded")
    else:
        checks.require("shift", shift, shift != 0, f"must be positive, or {loss} loss is unbounded")
        checks.fractions("shift", shift, allow_one=False)
    return *others, shift
