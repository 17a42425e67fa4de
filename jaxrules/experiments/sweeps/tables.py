"""A sweep's trials as tables: the summary, a data frame and a data set."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxrules import checks, text
from jaxrules.experiments.sweeps import complexity
from jaxrules.solvers import History

AXES = ("task", "solver", "epsilon", "delta", "sample_size", "seed")
_OF_TRIALS = (
    "excess",
    "gap",
    "steps",
    "converged",
    "capped",
    "failed",
    "standard_error",
    "examples",
)
_OF_CELLS = ("sample_size", "theorem_size", "shift", "step_bound", "no_data_excess")
_HISTORY = tuple(f"history_{name}" for name in History.__annotations__)
RESERVED = {*AXES, *_OF_TRIALS, *_OF_CELLS, *_HISTORY, "failure_rate", "weights", "rule", "slot"}

_Columns = dict[str, tuple[np.ndarray, str]]  # Values, with their format.


def along(axes: Mapping[str, np.ndarray], name: str) -> np.ndarray:
    """The labels of one axis, shaped to broadcast against all of them."""
    return axes[name].reshape([-1 if other == name else 1 for other in axes])


def summary(trials: Any) -> text.Report:
    """`Trials.summary`."""
    lower, upper = trials.failure_interval()
    median, tail, worst = trials.excess_quantile([0.5, 0.99, 1])
    limits = np.char.add(np.char.mod("%.4f to ", lower), np.char.mod("%.4f", upper))
    columns = _settings(trials, lower.shape) | {
        "failure rate": (trials.failure_rate(), ".4f"),
        "95% interval": (limits, ""),
        **_sizes(trials),
        "median excess": (median, ".1e"),
        "99%": (tail, ".1e"),
        "worst": (worst, ".1e"),
    }
    if trials.standard_error.any():
        columns["std. error"] = trials.standard_error.mean(-1), ".1e"
    for name, values in _scalar_metrics(trials).items():
        columns[f"mean {name}"] = values.mean(-1), ".3g"
    if trials.steps.any():
        columns["mean steps"] = trials.steps.mean(-1), ",.1f"
    if np.isfinite(trials.step_bound).any():
        columns["most steps"] = trials.steps.max(-1), ","
        columns["step bound"] = trials.step_bound, ".1e"
    if trials.capped.any():
        columns["capped"] = trials.capped.sum(-1), ","
    columns["unconverged"] = (~trials.converged & ~trials.capped).sum(-1), ","

    judged = f", judged by {trials.distance} distance" if trials.distance else ""
    title = (
        f"{trials.excess.size:,} trials under {trials.loss_name} loss{judged}. {_verdict(trials)}."
    )
    if broken := int((lower > columns["delta"][0]).sum()):
        title += f" The promise is broken in {broken} of {lower.size} cells."
    return text.Report(title, _table(columns), *_without_data(trials), *_complexities(trials))


def to_dataframe(trials: Any) -> Any:
    """`Trials.to_dataframe`."""
    settings = {name: along(trials.axes, name) for name in trials.axes}
    settings["sample_size"] = trials.sample_size[..., None]
    columns = {name: settings[name] for name in AXES if name in settings}
    columns |= _measures(trials) | _scalar_metrics(trials)
    frame = {name: np.broadcast_to(x, trials.excess.shape).ravel() for name, x in columns.items()}
    return checks.extra("pandas", "tables").DataFrame(frame)


def to_xarray(trials: Any) -> Any:
    """`Trials.to_xarray`."""
    axes = trials.axes
    fields = {name: getattr(trials, name) for name in _OF_CELLS if name not in axes}
    fields |= {"failure_rate": trials.failure_rate(), **_measures(trials)}
    variables = {name: (list(axes)[: x.ndim], x) for name, x in fields.items()}
    if trials.weights is not None:
        variables["weights"] = [*axes, "rule"], trials.weights
    for name, x in vars(trials.history).items() if trials.history else ():
        if x is not None:
            variables[f"history_{name}"] = [*axes, "slot", "rule"][: x.ndim], x
    for name, x in trials.metrics.items():
        variables[name] = [*axes, *(f"{name}_{i}" for i in range(x.ndim - len(axes)))], x
    notes = {"loss": trials.loss_name, "guaranteed": int(trials.guaranteed)}
    notes |= {"distance": trials.distance} if trials.distance else {}
    return checks.extra("xarray", "tables").Dataset(variables, axes, notes)


def _verdict(trials: Any) -> str:
    if trials.guaranteed:
        return "The theorem applies"
    if count := trials.theorem_applies.sum():
        return f"The theorem applies to {count} of {trials.theorem_applies.size} arms"
    return "No theorem applies"


def _settings(trials: Any, shape: tuple[int, ...]) -> _Columns:
    """The labels, epsilon and delta of each entry of an array with the first axes."""
    axes = dict(list(trials.axes.items())[: len(shape)])
    formats = {"task": "", "solver": "", "epsilon": "g", "delta": "g"}
    shown = (name for name in axes if name in formats)
    return {name: (np.broadcast_to(along(axes, name), shape), formats[name]) for name in shown}


def _sizes(trials: Any) -> _Columns:
    if trials.examples is None:
        return {"examples": (trials.sample_size, ",")}
    return {
        "median examples": (np.median(trials.examples, -1), ",.0f"),
        "most": (trials.examples.max(-1), ","),
        "limit": (trials.sample_size, ","),
    }


def _without_data(trials: Any) -> list[str | text.Grid]:
    excess = trials.no_data_excess
    if np.isnan(excess).all():
        return []
    excess = excess if trials.solvers is None else excess[..., 0]
    idle = [trials.epsilons[trials.epsilons >= value] for value in excess.flat]
    kept = [f"from epsilon {easy.min():g} up" if easy.size else "" for easy in idle]
    if trials.tasks is None:
        remark = f", which already keeps the promise {kept[0]}" if kept[0] else ""
        return [f"With no data the excess is {excess.item():.2g}{remark}."]
    columns = {"task": (trials.tasks, ""), "excess with no data": (excess, ".2g")}
    return [_table(columns | ({"needs no data": (np.array(kept), "")} if any(kept) else {}))]


def _complexities(trials: Any) -> list[str | text.Grid]:
    if trials.sample_sizes is None:
        return []
    failing, sufficing, between = trials._crossing(None, upper=True)
    marks = np.select([failing == 0, sufficing == np.inf], ["at most ", "over "], "")
    found = np.where(sufficing == np.inf, failing, np.fmin(sufficing, between))
    lower, upper = trials.sample_complexity_interval()
    sizes = [f"{mark}{size:,.0f}" for mark, size in zip(marks.flat, found.flat, strict=True)]
    limits = [
        f"{low:,.0f} to {high:,.0f}" for low, high in zip(lower.flat, upper.flat, strict=True)
    ]
    columns = _settings(trials, found.shape)
    columns |= {"by experiment": (np.array(sizes), ""), "95% interval": (np.array(limits), "")}
    if np.isfinite(trials.theorem_size).any():
        columns["by the theorem"] = trials.theorem_size, ",.0f"
    caution = complexity.too_few_seeds(len(trials.seeds), trials.deltas.min(), None)
    return [f"The sample size from which the promise held. {caution}".rstrip(), _table(columns)]


def _measures(trials: Any) -> dict[str, np.ndarray]:
    return {name: x for name in _OF_TRIALS if (x := getattr(trials, name)) is not None}


def _scalar_metrics(trials: Any) -> dict[str, np.ndarray]:
    return {name: x for name, x in trials.metrics.items() if x.ndim == trials.excess.ndim}


def _table(columns: _Columns) -> text.Grid:
    cells = [[format(value, spec) for value in data.flat] for data, spec in columns.values()]
    labels = [i for i, name in enumerate(columns) if name in ("task", "solver")]
    return text.Grid(list(columns), zip(*cells, strict=True), left=labels)
