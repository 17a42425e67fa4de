"""The axes of a sweep, and its cells."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from jaxrules import checks, machine
from jaxrules.experiments.task import Plan, Task

MAX_SAMPLE_SIZE = 10**15  # Counts are float64, which is exact below 2^53.

CellKey = tuple[float, float, int]


class Cell(NamedTuple):
    """A promise, the task's plan for it, and how many examples its trials draw."""

    epsilon: float
    delta: float
    sample_size: int
    plan: Plan
    task: Task

    @property
    def key(self) -> CellKey:
        return self.epsilon, self.delta, self.sample_size

    def streams(self, seeds: np.ndarray) -> np.ndarray:
        """The integers that trials' keys are made from. Nothing else in the grid affects them."""
        settings = np.array([self.epsilon, self.delta, self.sample_size], "<f8").view("<u4")
        return np.random.SeedSequence(settings).generate_state(1, np.uint64).view(np.int64) ^ seeds


class Grid(NamedTuple):
    epsilons: np.ndarray
    deltas: np.ndarray
    sample_sizes: np.ndarray | None
    seeds: np.ndarray | range  # A range stays one until its length is known to fit.

    @classmethod
    def read(cls, epsilons: Any, deltas: Any, sample_sizes: Any, seeds: Any) -> Self:
        if not isinstance(seeds, range) and np.ndim(seeds) == 0:
            seeds = range(checks.count("seeds", seeds))
        if isinstance(seeds, range):
            _whole_axis("seeds", [*seeds[:1], *seeds[-1:]], least=0)
        else:
            seeds = _whole_axis("seeds", seeds, least=0)
            if len(np.unique(seeds)) < len(seeds):
                raise ValueError("seeds must be distinct: a repeated seed repeats its trial.")
        return cls(
            _axis("epsilons", checks.fractions("epsilons", epsilons, allow_one=True)),
            _axis("deltas", checks.fractions("deltas", deltas, allow_one=False)),
            None if sample_sizes is None else _whole_axis("sample_sizes", sample_sizes, least=1),
            seeds,
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The axes of the cells, then the seed's."""
        return tuple(len(axis) for axis in self if axis is not None)

    def require_room(self, arms: int, bytes_per_trial: int) -> None:
        trials = arms * math.prod(self.shape)
        # Summaries need about as much again.
        if (needed := trials * bytes_per_trial) > machine.memory() / 2:
            raise ValueError(
                f"The results of {trials:,} trials take {needed / 1e9:,.0f} GB, over half of this "
                f"machine's {machine.memory() / 1e9:,.0f} GB. Sweep fewer cells or a range of "
                "seeds at a time, or keep less history."
            )


def _axis(name: str, values: Any) -> np.ndarray:
    values = np.array(values, ndmin=1)
    if values.ndim != 1 or values.size == 0:
        raise ValueError(f"{name} must be a number or a list of them; got shape {values.shape}.")
    return values


def _whole_axis(name: str, values: Any, least: int) -> np.ndarray:
    numbers = _axis(name, checks.floats(name, values))
    whole = (numbers >= least) & (numbers < 2**53) & (numbers == np.floor(numbers))
    checks.require(name, numbers, whole, f"must be whole numbers from {least} to 2^53")
    return numbers.astype(np.int64)
