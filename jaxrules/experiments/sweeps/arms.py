"""The arms of a sweep: each of its tasks with each of its solvers."""

import contextlib
import dataclasses
import itertools
import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from jaxrules import checks
from jaxrules.experiments.sweeps.grid import MAX_SAMPLE_SIZE, Cell, Grid
from jaxrules.experiments.task import Options, Plan, Task
from jaxrules.experiments.truth import ACCURACIES, REALISABLE

Label = str | float
Labels = dict[str, Label]  # By the name of their axis.


@dataclasses.dataclass
class Arm:
    """One task with one solver.

    Attributes:
      labels: its keys in `sweep`'s mappings, if there are any.
      given, task: the task before and after `prepare`.
      cells: one for each epsilon, delta and sample size.
    """

    labels: Labels
    given: Task
    task: Task
    options: Options
    cells: list[Cell] = dataclasses.field(default_factory=list)

    def plan(self, epsilon: float, delta: float) -> Plan:
        """The task's plan. Under another distance, that for the accuracy which implies epsilon."""
        loss, distance = self.options.loss, self.options.distance
        if distance is None:
            return self.task.plan(epsilon, delta, self.options)
        if (truth := self.task.truth()) is not None:
            epsilon = ACCURACIES[distance, loss](epsilon, np.shape(truth.target)[1])
        plan = self.task.plan(epsilon, delta, self.options).replace(distance=distance)
        # The inequalities compare whole distances, and say nothing of their differences.
        is_covered = truth is not None and truth.distance(truth.best, Options(loss)) <= REALISABLE
        return plan if is_covered else plan.replace(sample_size=None)

    def theorem_size(self, epsilon: float, delta: float) -> float:
        """NaN if there is no theorem, or the task refuses this promise."""
        with contextlib.suppress(ValueError):
            return self.plan(epsilon, delta).sample_size or math.nan
        return math.nan

    def cell(self, epsilon: float, delta: float, sample_size: int) -> Cell:
        return Cell(epsilon, delta, sample_size, self.plan(epsilon, delta), self.task)


def read_axis(name: str, value: Any) -> list[tuple[Labels, Any]]:
    """The entries of a mapping with their labels, or else the one value with none."""
    if not isinstance(value, Mapping):
        return [({}, value)]
    labels = as_labels(value).tolist()
    if not labels or len(set(labels)) < len(labels):
        raise ValueError(f"{name} must have keys, and distinct ones as text; got {list(value)}.")
    return [({name: label}, entry) for label, entry in zip(labels, value.values(), strict=True)]


def as_labels(keys: Iterable[object]) -> np.ndarray:
    """Numbers if all of the keys are, and otherwise text."""
    keys = list(keys)
    if all(isinstance(key, numbers.Real) and math.isfinite(key) for key in keys):
        labels = np.array(keys)
        if labels.dtype.kind in "biuf":
            return labels
    return np.array(list(map(str, keys)))


def prepare(
    tasks: list[tuple[Labels, Task]], solvers: list[tuple[Labels, Any]], options: Options
) -> list[list[Arm]]:
    """The arms of each task, once every task is known to take the options."""
    for (labels, task), (_, solver) in itertools.product(tasks, solvers):
        with _naming(labels):
            _require_options(task, options._replace(solver=solver))
    arms = []
    for labels, task in tasks:
        with _naming(labels):
            prepared = task.prepare(options.loss)
        each = ((labels | more, options._replace(solver=solver)) for more, solver in solvers)
        arms.append([Arm(names, task, prepared, settings) for names, settings in each])
    return arms


def add_cells(arms: list[Arm], grid: Grid) -> None:
    """Plans one task's arms. They get the same sample sizes, and thereby the same samples."""
    for epsilon in grid.epsilons.tolist():
        for delta in grid.deltas.tolist():
            plans = []
            for arm in arms:
                with _naming(arm.labels):
                    plans.append(arm.plan(epsilon, delta))
                    if grid.sample_sizes is None and plans[-1].sample_size is None:
                        raise ValueError(_without_theorem(arm))
            given = grid.sample_sizes
            sizes = [max(plan.sample_size for plan in plans)] if given is None else given.tolist()
            if max(sizes) > MAX_SAMPLE_SIZE:
                raise ValueError(
                    f"A sample size of {max(sizes):.3g} (at epsilon {epsilon:g}) is above the "
                    f"limit of {MAX_SAMPLE_SIZE:.0e}. Raise epsilons or give smaller sample_sizes."
                )
            for arm, plan in zip(arms, plans, strict=True):
                arm.cells += [Cell(epsilon, delta, int(size), plan, arm.task) for size in sizes]


def _require_options(task: Task, options: Options) -> None:
    if not isinstance(task, Task):
        raise ValueError(f"task must be a MixtureTask or other Task; got {type(task).__name__}.")
    checks.choice("loss", options.loss, task.losses)
    takes = dict.fromkeys(("solver", "max_steps", "history"), task.takes_solver)
    for name, is_taken in (takes | {"distance": task.takes_distance}).items():
        if getattr(options, name) is not None and not is_taken:
            raise ValueError(f"{name} does not apply to a {type(task).__name__}.")


def _without_theorem(arm: Arm) -> str:
    case = f"a {type(arm.task).__name__}"
    if arm.options.distance and arm.task.truth():
        case = f"{arm.options.distance} distance if the target lies outside the class"
    return f"No theorem sizes {case}. Give sample_sizes=."


@contextlib.contextmanager
def _naming(labels: Labels) -> Iterator[None]:
    """Says in a refusal which entry of a mapping it is about."""
    try:
        yield
    except ValueError as error:
        if not labels:
            raise
        place = ", ".join(f"{axis}[{label!r}]" for axis, label in labels.items())
        raise ValueError(f"{place}: {error}") from error
