"""`sweep`: many PAC trials as one compiled program."""

import functools
import math
import warnings
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from tqdm import tqdm

from jaxrules import checks
from jaxrules.experiments.task import MixtureTask
from jaxrules.experiments.trial import Trial, run_trial
from jaxrules.experiments.trials import Trials
from jaxrules.learners import ConvergenceWarning, fit_mixture, pac
from jaxrules.losses import LOSSES
from jaxrules.solvers import Descent, Solver, Status

# Beyond this, rounding in the binomial sampler's acceptance test begins to show.
MAX_SAMPLE_SIZE = 10**12
_MAX_LANES = 128
_CHUNK_ENTRIES = 2**21


class _Cell(NamedTuple):
    """What the trials of a cell share. Stacked, each leaf has an axis of cells or of lanes."""

    epsilon: Any
    delta: Any
    sample_size: Any
    shift: Any
    allowed_gap: Any
    solver: Solver


def sweep(
    task: MixtureTask,
    epsilons: Any,
    deltas: Any,
    seeds: Any = 1000,
    *,
    loss: str = "log",
    solver: pac.SolverChoice = None,
    sample_sizes: Any = None,
    chunk_size: int | None = None,
    max_steps: int | None = None,
    history: int | None = None,
) -> Trials:
    """Tests the PAC promise by experiment: one trial for each epsilon, delta and seed.

    It picks the sample size, shift and solver accuracy that make the promise a theorem, and
    computes in float64. A trial's sample depends only on its own settings and seed.

    Args:
      task: the truth and the rules.
      epsilons: the promised excess distances, in (0, 1].
      deltas: the promised failure rates, in (0, 1).
      seeds: a count, or a range or list of seeds.
      loss: "log" for KL divergence, or "quadratic".
      solver: "newton" (the default), "find-nearest", "descent" or "descent-adaptive"; a solver; or
        a function from the gap to reach, epsilon/10, to a solver.
      sample_sizes: sizes to use in place of the theorem's, as an axis before the seed's.
      chunk_size: how many trials run at once; by default what suits the task's size.
      max_steps, history: as in `solve`, for each trial.

    Raises:
      ValueError: for bad input, or if every mixture has infinite loss.

    Warns:
      ConvergenceWarning: if some trials did not converge. They count as failures.

    >>> task = MixtureTask([1.0], [[0.3, 0.7]], [[[0.9, 0.1], [0.1, 0.9]]])
    >>> sweep(task, epsilons=[0.2, 0.1], deltas=[0.05], seeds=20).failure_rate().tolist()
    [[0.0], [0.0]]
    """
    checks.untraced((task, epsilons, deltas, seeds, sample_sizes), "sweep", "run_trial")
    checks.choice("loss", loss, LOSSES)
    if not isinstance(task, MixtureTask):
        raise ValueError(f"task must be a MixtureTask; got {type(task).__name__}.")
    task = task.checked()
    epsilons = _axis("epsilons", checks.fractions("epsilons", epsilons, allow_one=True))
    deltas = _axis("deltas", checks.fractions("deltas", deltas, allow_one=False))
    seeds = np.arange(checks.count("seeds", seeds)) if np.ndim(seeds) == 0 else seeds
    seeds = _whole_axis("seeds", seeds, least=0)
    sizes = None if sample_sizes is None else _whole_axis("sample_sizes", sample_sizes, least=1)
    max_steps = None if max_steps is None else checks.count("max_steps", max_steps, least=0)
    cells = _plan_cells(task, epsilons, deltas, sizes, loss, solver)
    if isinstance(cells.solver, Descent):
        cells.solver.check_input("rules", task.rules, task.num_labels)
    shape = (len(epsilons), len(deltas), *(() if sizes is None else sizes.shape))

    with jax.enable_x64(True):
        run_chunk = functools.partial(
            _run_chunk, jax.device_put(task), _least_loss(task, loss), max_steps, loss, history
        )
        lanes = _lanes(task, loss) if chunk_size is None else checks.count("chunk_size", chunk_size)
        flat = _run_in_chunks(run_chunk, cells, seeds, lanes)

    result = jax.tree.map(lambda leaf: leaf.reshape(*shape, len(seeds), *leaf.shape[1:]), flat)
    accurate = result.converged & (result.gap <= cells.allowed_gap.reshape(*shape, 1))
    if (stopped := flat.status[~flat.converged]).size:
        message = f"{stopped.size} of {flat.status.size} trials did not converge."
        warnings.warn(
            f"{message} {Status(int(stopped[0])).message}", ConvergenceWarning, stacklevel=2
        )
    return Trials(
        loss_name=loss,
        epsilons=epsilons,
        deltas=deltas,
        seeds=seeds,
        sample_size=cells.sample_size.reshape(shape),
        shift=result.shift[..., 0],
        guaranteed=accurate.all() & (sizes is None),
        excess=result.excess,
        gap=result.gap,
        steps=result.steps,
        status=result.status,
        weights=result.weights,
        history=result.history,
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


def _plan_cells(
    task: MixtureTask,
    epsilons: np.ndarray,
    deltas: np.ndarray,
    sizes: np.ndarray | None,
    loss: str,
    solver: pac.SolverChoice,
) -> _Cell:
    cells = []
    for epsilon in epsilons.tolist():
        for delta in deltas.tolist():
            plan = pac.plan(epsilon, delta, task.num_rules, task.num_labels, loss, solver)
            for size in [plan.sample_size] if sizes is None else sizes:
                if size > MAX_SAMPLE_SIZE:
                    raise ValueError(
                        f"A sample size of {size:.3g} (at epsilon {epsilon:g}) is above the limit "
                        f"of {MAX_SAMPLE_SIZE:.0e}. Raise epsilons or give smaller sample_sizes."
                    )
                cells.append(_Cell(epsilon, delta, size, plan.shift, plan.allowed_gap, plan.solver))
    if len({jax.tree.structure(cell) for cell in cells}) > 1:
        raise ValueError("solver must return the same kind of solver for every accuracy.")
    return jax.tree.map(lambda *leaves: np.array(leaves), *cells)


def _least_loss(task: MixtureTask, loss: str) -> float:
    """The true loss of the best mixture."""
    x, y = np.divmod(task.support, task.num_labels)
    if loss == "log" and (impossible := np.flatnonzero(~task.rules[x, :, y].any(1))).size:
        raise ValueError(
            f"rules: every rule gives probability zero to label {y[impossible[0]]} at row "
            f"{x[impossible[0]]}, which the target allows. The best log loss is infinite, so no "
            "excess is defined. Add a rule that allows it, or use loss='quadratic'."
        )
    joint = task.domain[x] * task.target[x, y]
    return fit_mixture(task.rules[x], y, loss=loss, sample_weight=joint).loss


def _lanes(task: MixtureTask, loss: str) -> int:
    rows = len(task.support) * (1 if loss == "log" else task.num_labels)
    return min(max(_CHUNK_ENTRIES // (rows * task.num_rules), 1), _MAX_LANES)


def _run_in_chunks(run_chunk: Any, cells: _Cell, seeds: np.ndarray, lanes: int) -> Trial:
    """Runs every seed of every cell. Neighbours share a cell, so they finish at similar times."""
    total = len(cells.epsilon) * len(seeds)
    lanes = math.ceil(total / math.ceil(total / lanes))  # Even chunks waste the fewest lanes.
    chunks = []
    with tqdm(total=total, unit="trial", disable=None, leave=False, delay=1) as progress:
        for start in range(0, total, lanes):
            # The last chunk repeats the last trial, so that one shape serves all.
            cell, seed = np.divmod(np.arange(start, start + lanes).clip(max=total - 1), len(seeds))
            chunk = run_chunk(jax.tree.map(lambda leaf, cell=cell: leaf[cell], cells), seeds[seed])
            chunks.append(jax.device_get(chunk))
            progress.update(min(lanes, total - start))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:total], *chunks)


@functools.partial(jax.jit, static_argnames=("loss", "history"))
def _run_chunk(
    task: MixtureTask,
    least_loss: float,
    max_steps: int | None,
    loss: str,
    history: int | None,
    cells: _Cell,
    seeds: Array,
) -> Trial:
    run = functools.partial(
        run_trial, loss=loss, least_loss=least_loss, max_steps=max_steps, history=history
    )

    def lane(cell: _Cell, seed: Array) -> Trial:
        key = jax.random.key(seed, impl="threefry2x32")
        for setting in (cell.epsilon, cell.delta, cell.sample_size):
            for word in jax.lax.bitcast_convert_type(setting, np.uint32):
                key = jax.random.fold_in(key, word)
        return run(task, key, cell.sample_size, cell.solver, cell.shift)

    return jax.vmap(lane)(cells, seeds)
