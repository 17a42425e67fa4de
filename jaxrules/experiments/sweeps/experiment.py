"""Runs a task's trials. A chunk holds seeds of one cell, whose trials finish at similar times."""

import dataclasses
import math
from collections.abc import Callable, Generator, Hashable, Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules import platforms, programs
from jaxrules.experiments.sweeps import tables
from jaxrules.experiments.sweeps.arms import Arm
from jaxrules.experiments.sweeps.grid import Cell
from jaxrules.experiments.task import Outcome, Plan, SolverTask
from jaxrules.pytree import Pytree
from jaxrules.runner import Chunk, Job, Runner

_SCALARS: dict[str, type] = dict.fromkeys(("excess", "standard_error", "gap"), float)
_SCALARS |= {"guaranteed": bool, "status": np.int32, "steps": int}


class Experiment:
    """The arms of a sweep, which share their programs. Users' code is traced as it is now.

    Attributes:
      is_builtin: whether the tasks and the plans hold no code but the libraries'.
      templates: of each arm, an outcome, or its shapes and dtypes.
    """

    def __init__(
        self,
        arms: Sequence[Arm],
        seeds: np.ndarray | range,
        chunk_size: int | None,
        workers: int | None,
    ) -> None:
        self.is_builtin = _is_builtin([(arm.task, [c.plan for c in arm.cells]) for arm in arms])
        self._compiler = programs.Compiler(fresh=not self.is_builtin)
        self._shapes: dict[Hashable, Outcome] = {}
        self.templates = [self._find_template(arm.cells[0], seeds[0]) for arm in arms]
        # A trial that cannot be traced has now run once, and compiled what it needs.
        traceable = all(arm.task.traceable for arm in arms)
        if not (traceable or self.is_builtin or workers) and programs.any_may_deadlock():
            workers = 1
        cells = sum(len(arm.cells) for arm in arms)
        self._runner = Runner(len(seeds), chunk_size, workers, self._compiler, cells)

    def lanes(self, cell: Cell) -> int:
        """How many of the cell's trials make a chunk."""
        return self._runner.lanes(self._job(cell))

    def run(
        self,
        work: Iterable[tuple[Cell, np.ndarray]],
        report: Callable[[int], object] | None = None,
        lanes: int | None = None,
    ) -> Generator[Chunk, None, None]:
        """Yields the outcomes of these cells at these seeds. `report` hears of long chunks."""
        runner = self._runner if lanes is None else Runner(lanes, lanes, 1, self._compiler)
        batches = ((self._job(cell), cell.streams(seeds)) for cell, seeds in work)
        return runner.stream(batches, report)

    def _find_template(self, cell: Cell, seed: int) -> Outcome:
        job, stream = self._job(cell), cell.streams(np.array([seed]))[0]
        if not job.traceable:
            return jax.tree.map(np.asarray, job.whole(stream))
        leaves, structure = jax.tree.flatten(job)
        if (form := (structure, *map(jax.typeof, leaves))) not in self._shapes:
            with self._compiler.tracing():
                self._shapes[form] = jax.eval_shape(_Trial.whole, job, stream)
        return self._shapes[form]

    def _job(self, cell: Cell) -> "_Trial":
        return _Trial(cell.task, cell.plan.resized(cell.sample_size))


class _Trial(Job):
    """A trial of one cell. Its item is the integer that its key is made from."""

    task: Any
    plan: Plan

    @property
    def traceable(self) -> bool:
        return self.task.traceable

    @property
    def sliced(self) -> bool:
        # A subclass with a `trial` of its own must get that one.
        return type(self.task).trial is SolverTask.trial and self.task.runs_long(self.plan)

    @property
    def stable(self) -> bool:
        return type(self.task).trial is SolverTask.trial and not self.sliced

    def footprint(self) -> int:
        return self.task.footprint(self.plan)

    def whole(self, item: Array) -> Outcome:
        return self._uniform(self.task.trial(_key(item), self.plan))

    def start(self, item: Array) -> Any:
        return self.task.job(self.plan).start(_key(item))

    def advance(self, carry: Any, steps: Array) -> Any:
        return self.task.job(self.plan).advance(carry, steps)

    def finish(self, carry: Any) -> Outcome:
        return self._uniform(self.task.outcome(self.task.job(self.plan).finish(carry), self.plan))

    def _uniform(self, outcome: Any) -> Outcome:
        """The outcome with the same types whatever the task."""
        if not isinstance(outcome, Outcome):
            name = type(self.task).__name__
            raise TypeError(f"{name}.trial must return an Outcome; got {outcome!r}.")
        if outcome.gap is math.nan:
            outcome = outcome.replace(gap=platforms.placeholder())
        kinds = _SCALARS | ({} if outcome.examples is None else {"examples": int})
        fields = {name: jnp.asarray(vars(outcome)[name], kind) for name, kind in kinds.items()}
        weights = None if outcome.weights is None else jnp.asarray(outcome.weights, float)
        scalars = {name: value.reshape(()) for name, value in fields.items()}
        return outcome.replace(weights=weights, metrics=_read_metrics(outcome.metrics), **scalars)


def _read_metrics(metrics: object) -> dict[str, Array] | None:
    if metrics is None:
        return None
    if not (isinstance(metrics, Mapping) and all(isinstance(name, str) for name in metrics)):
        raise ValueError(f"Outcome.metrics must be a dict from names to numbers; got {metrics!r}.")
    if taken := tables.RESERVED & metrics.keys():
        raise ValueError(
            f"Outcome.metrics: {min(taken)!r} is one of a sweep's own names. Rename it."
        )
    return {name: jnp.asarray(value, float) for name, value in metrics.items()}


def _key(stream: Array) -> Array:
    return jax.random.key(stream, impl="threefry2x32")


def _is_builtin(value: Any) -> bool:
    """Whether it is made of plain data, jaxrules' own classes, and optax's constructors."""
    if isinstance(value, Pytree):
        fields = dataclasses.fields(value)  # type: ignore[arg-type]
        is_ours = type(value).__module__.startswith("jaxrules.")
        return is_ours and _is_builtin([vars(value)[field.name] for field in fields])
    if type(value) in (list, tuple, dict):
        return all(map(_is_builtin, value.values() if isinstance(value, dict) else value))
    if callable(value):
        is_global = "<" not in getattr(value, "__qualname__", "<")
        return is_global and str(value.__module__).startswith("optax.")
    return isinstance(value, str | int | float | np.generic | np.ndarray | jax.Array | None)
