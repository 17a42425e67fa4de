"""`sweep`: a grid of PAC trials."""

import contextlib
import os
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks, text
from jaxrules.certificates.pac import SolverChoice
from jaxrules.experiments.sweeps import arms as planning, complexity
from jaxrules.experiments.sweeps.arms import Arm
from jaxrules.experiments.sweeps.experiment import Experiment
from jaxrules.experiments.sweeps.grid import Cell, Grid
from jaxrules.experiments.sweeps.results import (
    Columns,
    Results,
    columns,
    join_padded,
    with_all_hosts,
)
from jaxrules.experiments.sweeps.store import Store, claim
from jaxrules.experiments.sweeps.trials import Trials
from jaxrules.experiments.task import Options, Task
from jaxrules.experiments.truth import DISTANCES
from jaxrules.fit import ConvergenceWarning
from jaxrules.solvers import History, Status

_LEAST_BYTES = 37  # Of a trial's results.


def sweep(
    task: Task | Mapping[Any, Task],
    epsilons: ArrayLike,
    deltas: ArrayLike,
    seeds: ArrayLike = 1000,
    *,
    loss: str | None = None,
    distance: str | None = None,
    solver: SolverChoice | Mapping[Any, SolverChoice] = None,
    sample_sizes: ArrayLike | None = None,
    max_steps: int | None = None,
    history: int | None = None,
    store: str | os.PathLike | None = None,
    chunk_size: int | None = None,
    workers: int | None = None,
) -> Trials:
    """Tests the PAC promise by experiment: one trial for each epsilon, delta and seed.

    The task picks the sample size, shift and solver accuracy that make the promise a theorem.
    Trials run in float64 on every core, device and host. Each depends only on its own settings.

    Args:
      task: the truth and the learner. A mapping of them adds a first axis, labelled by its keys.
      epsilons: the promised excess distances, in (0, 1].
      deltas: the promised failure rates, in (0, 1).
      seeds: a count, or a range or list of seeds.
      loss: "log" for KL divergence, or "quadratic". By default the task's first, usually "log".
      distance: "hellinger" or "variation", to judge by in place of the loss's own.
      solver: for mixtures, a name such as "newton" (the default) or "descent-adaptive"; a solver;
        an optax optimizer; or a function from the gap to reach, epsilon/10, to a solver. A mapping
        of these adds an axis before epsilon's, along which the samples are the same.
      sample_sizes: sizes to use in place of the theorem's, as an axis before the seed's.
      max_steps: each trial's budget. A solver that uses it up is judged by its true excess.
      history: as in `solve`, for each trial.
      store: a directory that keeps finished trials. Those already there are not run again.
      chunk_size: how many trials a thread runs at once; by default what suits task and device.
      workers: the number of threads; by default one for each core.

    Returns:
      Every trial's true excess, with failure rates and quantiles.

    Raises:
      ValueError: for bad input, a grid too large for memory, or a store of other data or code.

    Warns:
      ConvergenceWarning: if a learner broke down, which counts as a failure; or if a solver ran out
        of steps, and no `max_steps` was given.

    >>> from jaxrules import MixtureTask
    >>> task = MixtureTask([1.0], [[0.3, 0.7]], [[[0.9, 0.1], [0.1, 0.9]]])
    >>> sweep(task, epsilons=[0.2, 0.1], deltas=[0.05], seeds=20).failure_rate().tolist()
    [[0.0], [0.0]]
    """
    checks.untraced((task, epsilons, deltas, seeds, sample_sizes), "sweep", "run_trial")
    tasks, solvers = planning.read_axis("task", task), planning.read_axis("solver", solver)
    options = _read_options(tasks[0][1], loss, distance, max_steps, history)
    grid = Grid.read(epsilons, deltas, sample_sizes, seeds)
    chunk_size = None if chunk_size is None else checks.count("chunk_size", chunk_size)
    workers = None if workers is None else checks.count("workers", workers)

    with with_all_hosts(), jax.enable_x64(True), contextlib.ExitStack() as stack:
        by_task = planning.prepare(tasks, solvers, options)
        arms = [arm for group in by_task for arm in group]
        grid.require_room(len(arms), _LEAST_BYTES)  # Before planning every cell.
        for group in by_task:
            planning.add_cells(group, grid)
        experiment = Experiment(arms, grid.seeds, chunk_size, workers)
        grid.require_room(len(arms), max(map(_num_bytes, experiment.templates)))
        grid = grid._replace(seeds=(seeds := np.asarray(grid.seeds, np.int64)))
        results = [Results(form, len(arms[0].cells), seeds) for form in experiment.templates]

        stores = []
        if store is not None:
            if arms[0].labels:
                claim(store, arms[0])
            stores = [Store(store, experiment, arm) for arm in arms]
            for keeper, part in zip(stores, results, strict=True):
                keeper.restore(part)
                stack.callback(keeper.flush)
        _run_missing(experiment, arms, seeds, results, stores)
    with jax.enable_x64(True):
        trials = _trials(arms, grid, [part.gather() for part in results])
    _warn_of_stops(trials, has_budget=max_steps is not None)
    return trials


def _read_options(first: Any, loss: Any, distance: Any, max_steps: Any, history: Any) -> Options:
    if distance is not None:
        checks.choice("distance", distance, DISTANCES)
    return Options(
        getattr(first, "losses", Task.losses)[0] if loss is None else loss,
        max_steps=checks.step_cap(max_steps),
        history=None if history is None else checks.count("history", history, least=0),
        distance=distance,
    )


def _num_bytes(template: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(template))


def _run_missing(
    experiment: Experiment,
    arms: list[Arm],
    seeds: np.ndarray,
    results: list[Results],
    stores: list[Store],
) -> None:
    """Runs all arms in one stream, so that no thread waits for the end of one."""
    batches = [
        (arm, cell, np.flatnonzero(row))
        for arm, part in enumerate(results)
        for cell, row in enumerate(part.wanted())
        if row.any()
    ]
    work = ((arms[arm].cells[cell], seeds[positions]) for arm, cell, positions in batches)
    left = np.bincount([b[0] for b in batches], [len(b[2]) for b in batches], len(arms))
    with text.progress(int(left.sum()), "trial") as progress:
        progress.miniters = 0  # So that the bar also moves while no trial finishes.

        def report(steps: int) -> None:
            progress.set_postfix_str(f"step {steps:,}", refresh=False)
            progress.update(0)

        with contextlib.closing(experiment.run(work, report)) as chunks:
            for chunk in chunks:
                (arm, cell, positions), outcomes = batches[chunk.batch], columns(chunk.results)
                finished = positions[chunk.rows]
                results[arm].fill(cell, finished, outcomes)
                left[arm] -= len(finished)
                if stores:
                    stores[arm].add(arms[arm].cells[cell], seeds[finished], outcomes, chunk.lanes)
                    if not left[arm]:
                        stores[arm].flush()
                progress.update(len(finished))


def _warn_of_stops(trials: Trials, has_budget: bool) -> None:
    stopped = trials.status[~trials.converged & ~(trials.capped & has_budget)]
    if stopped.size:
        message = f"{stopped.size} of {trials.status.size} trials did not converge."
        checks.warn(f"{message} {Status(int(stopped[0])).message}", ConvergenceWarning)


def _trials(arms: list[Arm], grid: Grid, outcomes: list[Columns]) -> Trials:
    """Puts the arms' rows of trials on the axes of the grid."""
    labels = {
        f"{axis}s": planning.as_labels(dict.fromkeys(arm.labels[axis] for arm in arms))
        for axis in arms[0].labels
    }
    outer = tuple(map(len, labels.values()))
    shape = outer + grid.shape

    def of_cells(value: Callable[[Cell], Any], dtype: type = float) -> np.ndarray:
        return np.array([value(cell) for arm in arms for cell in arm.cells], dtype).reshape(
            shape[:-1]
        )

    def of_promises(value: Callable[[Cell], Any]) -> np.ndarray:
        return of_cells(value).reshape(*shape[: len(outer) + 2], -1)[..., 0]

    def within(prefix: str) -> Columns:
        return {n.removeprefix(prefix): fields.pop(n) for n in list(fields) if n.startswith(prefix)}

    sizes = of_cells(lambda cell: cell.sample_size, int)
    for arm, part in zip(arms, outcomes, strict=True):
        part["capped"] = _capped(arm, part)
    fields = {n: x.reshape(shape + x.shape[1:]) for n, x in join_padded(outcomes).items()}
    if "examples" in fields:  # Zero in the arms that draw all of their sample.
        fields["examples"] = np.where(fields["examples"] > 0, fields["examples"], sizes[..., None])
    kept = fields.pop("guaranteed") & (fields["status"] == Status.CONVERGED)
    applies = np.array(kept.reshape(*outer, -1).all(-1) & (grid.sample_sizes is None))
    history, metrics, options = within("history."), within("metrics."), arms[0].options
    return Trials(
        loss_name=options.loss,
        distance=options.distance,
        epsilons=grid.epsilons,
        deltas=grid.deltas,
        seeds=np.asarray(grid.seeds),
        sample_size=sizes,
        theorem_size=of_promises(lambda cell: cell.plan.sample_size),
        theorem_curve=_theorem_curve(arms, grid, outer),
        estimated_size=of_promises(_estimate),
        shift=of_cells(lambda cell: cell.plan.shift),
        step_bound=of_cells(lambda cell: cell.plan.step_bound),
        no_data_excess=np.reshape([arm.task.no_data_excess(options) for arm in arms], outer),
        theorem_applies=applies,
        guaranteed=np.bool_(applies.all()),
        weights=fields.pop("weights", None),
        history=History(**history) if history else None,  # type: ignore[arg-type]
        metrics=metrics,
        **labels | fields,  # type: ignore[arg-type]
    )


def _theorem_curve(arms: list[Arm], grid: Grid, outer: tuple[int, ...]) -> np.ndarray | None:
    if grid.sample_sizes is None or len(grid.sample_sizes) == 1:
        return None
    epsilons, deltas = complexity.curve_epsilons(grid.epsilons).tolist(), grid.deltas.tolist()
    sizes = [arm.theorem_size(e, delta) for arm in arms for e in epsilons for delta in deltas]
    return np.array(sizes, float).reshape(*outer, len(epsilons), len(deltas))


def _estimate(cell: Cell) -> float:
    """A task's estimate is for the loss's own distance."""
    return np.nan if cell.plan.distance else cell.task.sample_estimate(cell.epsilon, cell.delta)


def _capped(arm: Arm, outcomes: Columns) -> np.ndarray:
    """A solver that stands still at the end of its budget has also used it up."""
    status, budget = outcomes["status"], arm.options.max_steps
    idle = (status == Status.STALLED) & (outcomes["steps"] == budget)
    return arm.task.takes_solver & ((status == Status.MAX_STEPS) | idle)
