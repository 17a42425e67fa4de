"""How quickly runs converge."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxrules import bounds, checks
from jaxrules.experiments.race import Band, Comparison
from jaxrules.plot import style
from jaxrules.plot.runs import Trace, by_name, trace
from jaxrules.solvers import Descent

_COSTS = {"steps": "steps", "passes": "passes over the data", "seconds": "seconds, once compiled"}
_TO_ZERO = {"gap": "certified gap", "excess": "excess loss", "residual": "residual"}
_MEASURES = _TO_ZERO | {"loss": "loss", "held_out": "held-out loss"}
_REMEDIES = {
    "seconds": "Use compare or compare_optimizers.",
    "excess": "Give least_loss=, such as solve(problem).loss.",
    "held_out": "Use compare_optimizers(held_out=(x, y)).",
}


def convergence(
    runs: Any,
    against: str = "steps",
    measure: str | None = None,
    *,
    least_loss: float | None = None,
    bound: Descent | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each run's error against its cost. A batch, or a sweep's cell, gives medians and quartiles.

    A marker ends each curve; a cross, one that diverged. A dotted line is Descent's floor.

    Args:
      runs: a `Comparison` or a `Curve`; a `Solution` or `Trials` with histories; a `RuleFit` or a
        `Training`; an `OnlineFit` or an `OnlineRun`; or a dict of any of these.
      against: "steps", "passes", or for a race also "seconds".
      measure: "gap", "loss", or "excess" for the loss less the least loss; for optimizers also
        "residual" and "held_out". By default it is a race's own, or else the gap if all runs have
        one, or else the loss.
      least_loss: from which the excess is measured. Races and online fits know their own.
      bound: a `Descent`, whose proved bound on its excess is drawn up to its step cap. It bounds
        the shifted mixture's loss, which is the one in a solution's history.
      label: the name of a single run; or put before the name of each.
      ax: where to draw.

    Returns:
      The axes.

    >>> from jaxrules import LogProblem, solve
    >>> convergence(solve(LogProblem([[0.8, 0.2], [0.3, 0.8]]), history=20)).get_ylabel()
    'certified gap'
    """
    checks.choice("against", against, _COSTS)
    if bound is not None and not isinstance(bound, Descent):
        raise ValueError(f"bound must be a Descent; got {type(bound).__name__}.")
    traces = {name: trace(name, run) for name, run in by_name(runs, label).items()}
    if measure is None:
        measure = "excess" if least_loss is not None else _default_measure(runs, traces.values())
    checks.choice("measure", measure, _MEASURES)
    if bound is not None and (against, measure) != ("steps", "excess"):
        raise ValueError("Descent's bound needs against='steps' and measure='excess'.")
    bands = {name: _band(name, run, against, measure, least_loss) for name, run in traces.items()}

    ax = style.axes(ax)
    ax.set_yscale("log" if measure in _TO_ZERO else "linear")
    for name, band in bands.items():
        _draw(ax, name, traces[name], band, measure)
    if bound is not None:
        _draw_bound(ax, bound, num_rules=next(iter(traces.values())).num_rules)
    if isinstance(runs, Comparison) and runs.tol > 0 and measure == runs.measure:
        look: dict[str, Any] = {"color": style.GREY, "linewidth": 0.8, "linestyle": "--"}
        ax.axhline(runs.tol, label="tolerance", gid="tolerance", **look)
    if ax.dataLim.x0 <= 0:  # The axis is then linear up to the first cost.
        first = 10 ** np.floor(np.log10(min(ax.dataLim.minposx, 1)))
        ax.set_xscale("symlog", linthresh=first, linscale=0.4)
        ax.set_xlim(-0.2 * first, max(1.5 * ax.dataLim.x1, 10))
    else:
        ax.set_xscale("log")
    return style.finish(ax, _COSTS[against], _MEASURES[measure])


def _default_measure(runs: Any, traces: Iterable[Trace]) -> str:
    if isinstance(runs, Comparison):
        return runs.measure
    return "gap" if all("gap" in run.errors for run in traces) else "loss"


def _band(name: Any, run: Trace, against: str, measure: str, least_loss: float | None) -> Band:
    errors = run.errors
    if least_loss is not None and "excess" not in errors:
        errors = errors | {"excess": errors["loss"] - checks.number("least_loss", least_loss)}
    for wanted, known in (against, run.costs), (measure, errors):
        if wanted not in known:
            remedy = _REMEDIES.get(wanted, f"It has {', '.join(known)}.")
            raise ValueError(f"runs[{name!r}] has no {wanted}. {remedy}")
    costs, values = run.costs[against], errors[measure]
    if costs.ndim == 1:
        return Band(costs, values, values, values)
    band = Band.of(costs.reshape(-1, costs.shape[-1]), values.reshape(-1, costs.shape[-1]))
    # Once most runs of a batch have ended, the median only repeats itself.
    length = np.searchsorted(band.x, np.quantile(costs[..., -1], 0.5, method="higher")) + 1
    return Band(*(values[:length] for values in band))


def _draw(ax: Axes, name: Any, run: Trace, band: Band, measure: str) -> None:
    look, label, (lower, median, upper) = style.next_series(ax), style.literal(name), band[1:]
    if measure in _TO_ZERO:  # Zero has no place on a log axis, so it is drawn at rounding's size.
        lower, median, upper = np.maximum(band[1:], np.finfo(median.dtype).eps)
    finite = np.isfinite(median)
    if not finite[-1]:
        look, label = look | {"marker": "x", "markersize": 7}, f"{label} (diverged)"
    ax.plot(band.x[finite], median[finite], label=label, markevery=slice(-1, None), **look)
    if run.costs["steps"].ndim > 1:
        highest = upper.max(where=np.isfinite(upper), initial=median[0])
        shown = np.minimum([lower, upper], highest)
        ax.fill_between(band.x, *shown, color=look["color"], alpha=0.2, linewidth=0)
    if run.floor > 0 and measure in _TO_ZERO:
        about = f"floor of {style.literal(name)}"
        ax.axhline(run.floor, color=look["color"], linewidth=1, linestyle=":", label=about)


def _draw_bound(ax: Axes, solver: Descent, num_rules: int) -> None:
    epsilon, num_labels = float(solver.epsilon), solver.num_labels
    cap = float(bounds.descent_step_bound(epsilon, num_rules, num_labels))
    steps = np.append(0, np.geomspace(1, cap, 100))
    excess = bounds.descent_progress_bound(steps, epsilon, num_rules, num_labels)
    ax.plot(steps, excess, color="black", linestyle="--", linewidth=1, label="bound of Lemma 5.3")
    ax.axvline(cap, color=style.GREY, linestyle="-.", linewidth=1, label="step cap of Lemma 5.4")
