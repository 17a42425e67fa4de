"""Reads the runs that a figure is given: of solvers, of training, online, or in a sweep."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrules.experiments.race import Comparison, Curve
from jaxrules.experiments.sweeps import Trials
from jaxrules.learners.mixture.online import OnlineFit
from jaxrules.plot import grids
from jaxrules.solvers import History, Solution
from jaxrules.solvers.online import OnlineRun
from jaxrules.training import RuleFit, Training


class Trace(NamedTuple):
    """What a run or a batch recorded, by name. Each array is (n,) or (runs, n)."""

    costs: dict[str, np.ndarray]
    errors: dict[str, np.ndarray]
    floor: float = 0.0
    num_rules: int = 0


def by_name(runs: Any, label: str | None = None) -> dict[Any, Any]:
    """The runs by name. A race gives its curves, and a sweep the histories of each cell."""
    named = dict(_named(runs, [] if label is None else [label]))
    if not named:
        raise ValueError("runs is empty.")
    return named


def trace(name: Any, run: Any) -> Trace:
    """The costs and the errors of any kind of run."""
    run = recorded(name, run) if isinstance(run, Solution) else run
    for kind, read in _READERS.items():
        if isinstance(run, kind):
            found = read(run)
            costs, errors = (
                {k: np.asarray(x) for k, x in part.items() if x is not None} for part in found[:2]
            )
            return found._replace(costs=costs, errors=errors)
    raise ValueError(
        f"runs[{name!r}] must be a Curve or a Solution, or the result of training, of online "
        f"learning or of a sweep; got {type(run).__name__}."
    )


def recorded(name: Any, solution: Solution) -> History:
    """The used part of a solution's history, in NumPy."""
    if solution.history is None:
        raise ValueError(f"runs[{name!r}] has no history. Pass history=200 to solve.")
    valid = np.asarray(solution.history.valid)
    if valid.ndim != 1:
        raise ValueError(f"runs[{name!r}] is a batch. Pick one solution, or use compare.")
    return jax.tree.map(lambda leaf: np.asarray(leaf)[valid], solution.history)


def _named(runs: Any, names: list[Any]) -> Iterator[tuple[Any, Any]]:
    if isinstance(runs, Comparison):
        runs = runs.curves
    if isinstance(runs, Mapping):
        for name, run in runs.items():
            yield from _named(run, [*names, name])
    elif isinstance(runs, Trials):
        if runs.history is None:
            raise ValueError("This sweep has no histories. Pass history=50 to sweep.")
        for index, name in grids.series(dict(list(runs.axes.items())[:-1])):
            cell = jax.tree.map(lambda leaf, index=index: leaf[index], runs.history)
            yield from _named(cell, [*names, name] if name else names)
    else:
        default = "online" if isinstance(runs, OnlineFit | OnlineRun) else "solver"
        default = "training" if isinstance(runs, RuleFit | Training) else default
        yield ", ".join(map(str, names)) or getattr(runs, "name", default), runs


def _held(values: Any, valid: np.ndarray) -> np.ndarray:
    """Each run repeats its last entry where `valid` has ended."""
    last = np.maximum(valid.sum(-1, keepdims=True) - 1, 0)
    return np.take_along_axis(np.asarray(values), np.minimum(np.arange(valid.shape[-1]), last), -1)


def _of_curve(curve: Curve) -> Trace:
    costs = {"steps": curve.step, "passes": curve.passes, "seconds": curve.seconds}
    errors = {name: getattr(curve, name) for name in ("excess", "loss", "held_out")}
    errors["gap" if curve.is_certified else "residual"] = curve.gap
    return Trace(costs, errors, float(np.median(curve.floor)), np.shape(curve.weights)[-1])


def _of_history(history: History) -> Trace:
    fields = history.step, history.passes, history.gap, history.loss
    steps, passes, gap, loss = jax.tree.map(lambda x: _held(x, np.asarray(history.valid)), fields)
    # In a sweep, NaN pads the weights of smaller tasks.
    rules = np.isfinite(history.weights).reshape(-1, history.weights.shape[-1]).any(0).sum()
    return Trace({"steps": steps, "passes": passes}, {"gap": gap, "loss": loss}, 0.0, int(rules))


def _of_fit(fit: RuleFit) -> Trace:
    epochs = np.arange(len(fit.losses))
    return Trace({"steps": fit.loss_steps, "passes": epochs}, {"loss": fit.losses})


def _of_training(training: Training) -> Trace:
    losses = np.asarray(training.losses)
    losses = losses.reshape(math.prod(losses.shape[:-1]), -1) if losses.ndim > 1 else losses
    valid = ~np.isnan(losses)
    epochs = _held(np.broadcast_to(np.arange(losses.shape[-1]), losses.shape), valid)
    per_epoch = np.reshape(training.steps, epochs[..., -1:].shape) / epochs[..., -1:].clip(1)
    return Trace({"steps": epochs * per_epoch, "passes": epochs}, {"loss": _held(losses, valid)})


def _of_online(run: OnlineFit | OnlineRun) -> Trace:
    """A step is an example, and the errors are means over those so far."""
    losses, regret = np.asarray(run.losses), getattr(run, "regret", None)
    seen = np.broadcast_to(np.arange(1, losses.shape[-1] + 1), losses.shape)
    errors = {"loss": losses.cumsum(-1) / seen, "excess": None if regret is None else regret / seen}
    return Trace({"steps": seen, "passes": seen / losses.shape[-1]}, errors)  # type: ignore[arg-type]


_READERS: dict[Any, Callable[[Any], Trace]] = {
    Curve: _of_curve,
    History: _of_history,
    RuleFit: _of_fit,
    Training: _of_training,
    OnlineFit | OnlineRun: _of_online,
}
