"""`sweep`: a grid of PAC trials."""

import contextlib
import os
import warnings
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks, text
from jaxrules.certificates.pac import SolverChoice
from jaxrules.experiments.sweeps.experiment import Experiment
from jaxrules.experiments.sweeps.grid import Cell, Grid
from jaxrules.experiments.sweeps.results import Results, columns, with_all_hosts
from jaxrules.experiments.sweeps.store import Store
from jaxrules.experiments.sweeps.trials import Trials
from jaxrules.experiments.task import Options, Outcome, Task
from jaxrules.fit import ConvergenceWarning
from jaxrules.solvers import Status

_LEAST_BYTES = 37  # Of a trial's results.


def sweep(
    task: Task,
    epsilons: ArrayLike,
    deltas: ArrayLike,
    seeds: ArrayLike = 1000,
    *,
    loss: str | None = None,
    solver: SolverChoice = None,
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
      task: the truth and the learner.
      epsilons: the promised excess distances, in (0, 1].
      deltas: the promised failure rates, in (0, 1).
      seeds: a count, or a range or list of seeds.
      loss: "log" for KL divergence, or "quadratic". By default the task's first, usually "log".
      solver: for mixtures, a name such as "newton" (the default) or "descent-adaptive"; a solver;
        an optax optimizer; or a function from the gap to reach, epsilon/10, to a solver.
      sample_sizes: sizes to use in place of the theorem's, as an axis before the seed's.
      max_steps, history: as in `solve`, for each trial.
      store: a directory that keeps finished trials. Those already there are not run again.
      chunk_size: how many trials a thread runs at once; by default what suits task and device.
      workers: the number of threads; by default one for each core.

    Returns:
      Every trial's true excess, with failure rates and quantiles.

    Raises:
      ValueError: for bad input, a grid too large for memory, or a store of other data or code.

    Warns:
      ConvergenceWarning: if some trials did not converge. They count as failures.

    >>> from jaxrules import MixtureTask
    >>> task = MixtureTask([1.0], [[0.3, 0.7]], [[[0.9, 0.1], [0.1, 0.9]]])
    >>> sweep(task, epsilons=[0.2, 0.1], deltas=[0.05], seeds=20).failure_rate().tolist()
    [[0.0], [0.0]]
    """
    checks.untraced((task, epsilons, deltas, seeds, sample_sizes), "sweep", "run_trial")
    options = _read_options(task, loss, solver, max_steps, history)
    grid = Grid.read(epsilons, deltas, sample_sizes, seeds)
    chunk_size = None if chunk_size is None else checks.count("chunk_size", chunk_size)
    workers = None if workers is None else checks.count("workers", workers)

    with with_all_hosts(), jax.enable_x64(True), contextlib.ExitStack() as stack:
        prepared = task.prepare(options.loss)
        grid.require_room(_LEAST_BYTES)  # Before planning every cell.
        cells = list(grid.cells(prepared, options))
        experiment = Experiment(prepared, options, grid.seeds, chunk_size, workers, cells)
        template = experiment.template
        grid.require_room(sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(template)))
        seeds = np.asarray(grid.seeds, np.int64)
        results = Results(template, len(cells), seeds)

        keeper = None
        if store is not None:
            # A function is judged by the solvers that it returns, which are in the plans.
            named = options._replace(solver="function" if callable(solver) else solver or "newton")
            # What a task of the user's prepares may come from a file, which its fields only name.
            whole = task if type(task).__module__.startswith("jaxrules.") else (task, prepared)
            keeper = Store(store, {"task": whole, **named._asdict()}, experiment, cells)
            keeper.restore(results)
            stack.callback(keeper.flush)
        _run_missing(experiment, cells, seeds, results, keeper)
    with jax.enable_x64(True):
        outcomes = results.gather(grid.shape)

    if (stopped := outcomes.status[outcomes.status != Status.CONVERGED]).size:
        message = f"{stopped.size} of {outcomes.status.size} trials did not converge."
        warnings.warn(
            f"{message} {Status(int(stopped[0])).message}", ConvergenceWarning, stacklevel=2
        )
    return _trials(prepared, grid._replace(seeds=seeds), options, cells, outcomes)


def _run_missing(
    experiment: Experiment,
    cells: list[Cell],
    seeds: np.ndarray,
    results: Results,
    store: Store | None,
) -> None:
    wanted = results.wanted()
    positions = {i: np.flatnonzero(row) for i, row in enumerate(wanted) if row.any()}
    numbers, work = list(positions), ((cells[i], seeds[at]) for i, at in positions.items())
    with text.progress(int(wanted.sum()), "trial") as progress:
        progress.miniters = 0  # So that the bar also moves while no trial finishes.

        def report(steps: int) -> None:
            progress.set_postfix_str(f"step {steps:,}", refresh=False)
            progress.update(0)

        with contextlib.closing(experiment.run(work, report)) as chunks:
            for chunk in chunks:
                number, outcomes = numbers[chunk.batch], columns(chunk.results)
                finished = positions[number][chunk.rows]
                results.fill(number, finished, outcomes)
                if store:
                    store.add(cells[number], seeds[finished], outcomes, chunk.lanes)
                progress.update(len(finished))


def _read_options(task: Any, loss: Any, solver: Any, max_steps: Any, history: Any) -> Options:
    if not isinstance(task, Task):
        raise ValueError(f"task must be a MixtureTask or other Task; got {type(task).__name__}.")
    options = Options(
        task.losses[0] if loss is None else loss,
        solver,
        checks.step_cap(max_steps),
        None if history is None else checks.count("history", history, least=0),
    )
    checks.choice("loss", options.loss, task.losses)
    for name in ("solver", "max_steps", "history"):
        if getattr(options, name) is not None and not task.takes_solver:
            raise ValueError(f"{name} does not apply to a {type(task).__name__}.")
    return options


def _trials(
    task: Task, grid: Grid, options: Options, cells: list[Cell], outcomes: Outcome
) -> Trials:
    def of_plans(name: str) -> np.ndarray:
        return np.array([getattr(cell.plan, name) for cell in cells], float).reshape(shape)

    shape = grid.shape[:-1]
    kept = outcomes.guaranteed & (outcomes.status == Status.CONVERGED)
    return Trials(
        loss_name=options.loss,
        epsilons=grid.epsilons,
        deltas=grid.deltas,
        seeds=np.asarray(grid.seeds),
        sample_size=np.reshape([cell.sample_size for cell in cells], shape),
        theorem_size=of_plans("sample_size").reshape(*shape[:2], -1)[..., 0],
        estimated_size=np.array(
            [[task.sample_estimate(e, d) for d in grid.deltas] for e in grid.epsilons], float
        ),
        shift=of_plans("shift"),
        step_bound=of_plans("step_bound"),
        **vars(outcomes.replace(guaranteed=kept.all() & (grid.sample_sizes is None))),
    )
