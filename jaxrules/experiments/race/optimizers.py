"""`compare_optimizers`: a fair race between optimizers that train any rule."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxrules import arrays, checks, text
from jaxrules.data.alignment import require_aligned
from jaxrules.experiments.race import clock, entries, following
from jaxrules.experiments.race.comparison import Comparison, Curve
from jaxrules.rules import Rule
from jaxrules.solvers import Optax, Status
from jaxrules.solvers.names import SolverLike
from jaxrules.training import inputs, loop
from jaxrules.training.trainer import Examples, Penalty, Progress, Trainer

_STATIONARY = 1e-3  # A run ends once its residual is this share of the race's tolerance.
_FEWEST_TIMED_STEPS = 100


class _Record(NamedTuple):
    """How the runs stand at their checkpoints."""

    step: Any
    passes: Any
    loss: Any
    residual: Any
    held_out: Any


def compare_optimizers(
    rule: Rule,
    x: Any,
    y: ArrayLike,
    optimizers: Mapping[str, SolverLike] | Sequence[SolverLike] | SolverLike = None,
    *,
    held_out: tuple[Any, ArrayLike] | None = None,
    tol: float = 1e-4,
    max_steps: int = 1000,
    learning_rates: ArrayLike | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    loss: str = "log",
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    penalty: Penalty = None,
    constraint: str = "softmax",
    trainable: Any = None,
) -> Comparison:
    """Races optimizers on any rule, to within `tol` of the least training loss that any run saw.

    All start from `rule`, see the same mini batches, and take the steps that `fit_rule` would. As
    in `compare`, each is timed apart from its tuning, its compilation and its curve.

    Args:
      rule, x, y: as in `fit_rule`.
      optimizers: a dict from names, or a list. Each is a built optax optimizer; or a constructor,
        alone or in an `Optax`, whose learning rate is then tuned. By default SGD, Adam and, in full
        batches, L-BFGS.
      held_out: a pair (x, y), whose mean loss each curve records. It has no part in tuning.
      tol: the excess over the least loss to reach. If no learning rate reaches it, that of the
        least final loss wins.
      max_steps: the most steps of a run.
      learning_rates: those to try; by default two to each decade from 0.001 to 100.
      batch_size, seed, loss, classes, sample_weight, counts, penalty, trainable: as in `fit_rule`.
      constraint: as in `fit_rule`. An `Optax` or a solver's name brings its own.

    Returns:
      Each optimizer's curve of cost against loss. It prints as a table.

    Raises:
      ValueError: for bad input, naming the argument and row.

    >>> import optax
    >>> from jaxrules import Table
    >>> report = compare_optimizers(Table([[0.5, 0.5]]), [0] * 4, [0, 0, 0, 1], [optax.sgd])
    >>> curve = report.curves["sgd"]
    >>> print(f"{curve.learning_rate:.2f} {curve.loss[-1]:.3f}", curve.reached)
    3.16 0.562 True
    """
    given = rule, x, y, held_out, sample_weight, counts, tol, learning_rates
    checks.untraced(given, "compare_optimizers", "train")
    require_aligned(x=x, y=y, sample_weight=sample_weight, counts=counts)
    tol, rates = entries.read_tolerance(tol), entries.read_rates(learning_rates)
    methods = entries.read_optimizers(optimizers, constraint, full_batches=batch_size is None)

    with jax.enable_x64(True):
        rule, columns = inputs.read_rule(rule), inputs.frame_columns(x)
        x = inputs.read_inputs(rule, x)
        x, y, shares, classes = inputs.read_examples(rule, x, y, classes, sample_weight, counts)
        penalty, key = inputs.read_penalty(penalty, rule), inputs.read_key(seed)
        options = loss, shares, penalty, constraint, trainable, 0.0, max_steps, batch_size, key
        trainer = loop.build_trainer(rule, x, y, loop.DEFAULT_OPTIMIZER, *options)
        tests = None if held_out is None else _read_held_out(held_out, rule, columns, classes)
        trainer, tests = jax.device_put(arrays.fresh((trainer, tests)))

        followed = {}
        with text.progress(len(methods), "optimizer") as progress:
            for name, method in methods.items():
                started, tried = time.perf_counter(), rates if method.lacks_rate else rates[:1]
                record = _follow(trainer, method, tried, tests, tol)
                followed[name] = record, time.perf_counter() - started
                progress.update()
        least = min(np.fmin.reduce(record.loss, None) for record, _ in followed.values())
        if least == np.inf:
            inputs.refuse_impossible(rule, x, y, shares)
        curves = (
            _curve(name, trainer, methods[name], rates, record, least, tol, seconds)
            for name, (record, seconds) in followed.items()
        )
        return Comparison(tuple(curves), tol, rates, "excess", float(least))


def _read_held_out(held_out: Any, rule: Rule, columns: Any, classes: np.ndarray) -> Examples:
    if not (isinstance(held_out, tuple | list) and len(held_out) == 2):
        raise ValueError(f"held_out must be a pair (x, y); got {type(held_out).__name__}.")
    x, y = held_out
    try:
        require_aligned(x=x, y=y)
        x = inputs.read_inputs(rule, inputs.in_order(x, columns))
        return inputs.read_examples(rule, x, y, classes, None, None)[:2]
    except ValueError as error:
        raise ValueError(f"held_out: {error}") from error


def _follow(
    trainer: Trainer, method: Optax, rates: np.ndarray, tests: Examples | None, tol: float
) -> _Record:
    """Runs every rate, until all are stationary or NaN. The axes are (rate, checkpoint)."""
    size = len(rates) * sum(map(np.size, jax.tree.leaves((trainer.rule, trainer.examples))))
    runs, records = _start(trainer, method, rates), []
    for step, is_checkpoint in following.stops(int(trainer.max_steps), size):  # type: ignore[arg-type]
        runs, record = _advance(trainer, method, rates, tests, runs, step)
        record = jax.device_get(record)
        if is_checkpoint:
            records.append(record)
            if _has_ended(record, tol).all():
                break
    return jax.tree.map(lambda *leaves: np.stack(leaves, 1), *records)


def _has_ended(record: _Record, tol: float) -> np.ndarray:
    stationary = (record.residual <= _STATIONARY * tol) & (record.loss < np.inf)
    return np.isnan(record.loss) | stationary


def _curve(
    name: str,
    trainer: Trainer,
    method: Optax,
    rates: np.ndarray,
    record: _Record,
    least: float,
    tol: float,
    seconds_followed: float,
) -> Curve:
    """The run of the best rate, up to where it reached the tolerance or ended."""
    excess = np.nan_to_num(record.loss - least, nan=np.inf, posinf=np.inf)
    ended = (excess <= tol) | _has_ended(record, tol)
    ends = np.arange(len(ended)), np.where(ended.any(1), ended.argmax(1), ended.shape[1] - 1)
    best = following.best_run(excess[ends][:, None], record.passes[ends][:, None], tol)
    kept = best, slice(ends[1][best] + 1)
    run, excess = jax.tree.map(lambda leaf: leaf[kept], (record, excess))

    statuses = {
        Status.CONVERGED: excess[-1] <= tol,
        Status.INVALID: excess[-1] == np.inf,
        Status.STALLED: ended[kept][-1],
    }
    rate, residual = float(rates[best]), np.where(np.isfinite(excess), run.residual, np.inf)
    timed = _train, [trainer], method.with_rate(rate), run.step[None]
    compile_seconds, seconds = clock.measure(*timed, seconds_followed, _FEWEST_TIMED_STEPS)
    return Curve(
        step=run.step,
        loss=run.loss,
        gap=residual,
        weights=np.zeros((len(excess), 0)),
        passes=run.passes,
        name=name,
        seconds=seconds[0],
        excess=excess,
        held_out=run.held_out,
        reached=excess[-1] <= tol,
        status=np.select(list(statuses.values()), list(statuses), Status.MAX_STEPS),
        floor=np.zeros(()),
        compile_seconds=compile_seconds,
        learning_rate=rate if method.lacks_rate else None,
    )


def _with(trainer: Trainer, method: Optax) -> Trainer:
    changes: dict[str, Any] = {"optimizer": method.build(float), "constraint": method.constraint}
    return trainer.replace(settings=trainer.settings._replace(**changes))


def _train(trainer: Trainer, method: Optax, steps: Array) -> Any:
    trainer = _with(trainer, method)
    return trainer.steps(trainer.start(), 0 * steps, steps)[0].params


_Runs = tuple[Progress, Array, Array]  # With each run's passes, and the steps that all have taken.


@jax.jit
def _start(trainer: Trainer, method: Optax, rates: Array) -> _Runs:
    runs = jax.vmap(lambda rate: _with(trainer, method.with_rate(rate)).start())(rates)
    return runs, 0 * rates, runs.steps[0]


@jax.jit
def _advance(
    trainer: Trainer, method: Optax, rates: Array, tests: Examples | None, runs: _Runs, until: Array
) -> tuple[_Runs, _Record]:
    def advance(rate: Array, run: Progress, passes: Array) -> tuple[Progress, _Record]:
        own = _with(trainer, method.with_rate(rate))
        run, spent = own.steps(run, runs[2], until)
        rule, loss, residual = own.standing(run)
        held_out = None if tests is None else own.settings.loss(rule, *tests)
        return run, _Record(run.steps, passes + spent, loss, residual, held_out)

    moved, record = jax.vmap(advance)(rates, *runs[:2])
    return (moved, record.passes, moved.steps[0]), record
