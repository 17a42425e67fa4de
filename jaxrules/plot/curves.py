"""How quickly solvers converge."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxrules import bounds, checks
from jaxrules.experiments.race import Band, Comparison, Curve
from jaxrules.plot import style
from jaxrules.plot.runs import by_name
from jaxrules.solvers import Descent, History

_COSTS = {"steps": "steps", "passes": "passes over the data", "seconds": "seconds, once compiled"}
_MEASURES = {"gap": "certified gap", "excess": "excess loss"}


def convergence(
    runs: Any,
    against: str = "steps",
    measure: str = "gap",
    *,
    least_loss: float | None = None,
    bound: Descent | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each solver's error against its cost, on log axes. A batch gives medians and quartiles.

    A marker ends each curve; a cross, one that diverged. A dotted line is Descent's floor.

    Args:
      runs: a `Comparison`, a `Curve`, a `Solution` with a history, or a dict of the last two.
      against: "steps", "passes", or for curves also "seconds".
      measure: "gap", or "excess" for the loss less the least loss.
      least_loss: from which a solution's excess is measured. Curves know their own.
      bound: a `Descent`, whose proved bound on its excess is drawn up to its step cap. It bounds
        the shifted mixture's loss, which is the one in a solution's history.
      ax: where to draw.
    """
    checks.choice("against", against, _COSTS)
    checks.choice("measure", measure, _MEASURES)
    if bound is not None and not isinstance(bound, Descent):
        raise ValueError(f"bound must be a Descent; got {type(bound).__name__}.")
    if bound is not None and (against, measure) != ("steps", "excess"):
        raise ValueError("Descent's bound needs against='steps' and measure='excess'.")
    named = by_name(runs)
    bands = {name: _band(name, run, against, measure, least_loss) for name, run in named.items()}

    ax = style.axes(ax)
    ax.set(xscale="log", yscale="log")
    if against == "steps":  # They start at zero, so the axis is linear up to the first.
        ax.set_xscale("symlog", linthresh=1, linscale=0.4)
    for index, (name, band) in enumerate(bands.items()):
        _draw(ax, name, named[name], band, style.series(index))
    if bound is not None:
        _draw_bound(ax, bound, num_rules=next(iter(named.values())).weights.shape[-1])
    if isinstance(runs, Comparison) and runs.tol > 0 and measure == "gap":
        ax.axhline(runs.tol, color=style.GREY, linewidth=0.8, linestyle="--", label="tolerance")
    if against == "steps":
        ax.set_xlim(-0.2, max(1.5 * ax.dataLim.x1, 10))
    return style.finish(ax, _COSTS[against], _MEASURES[measure])


def _band(name: Any, run: Any, against: str, measure: str, least_loss: float | None) -> Band:
    if isinstance(run, Curve):
        band = run.band(against, measure)
        # Once most runs of a batch have ended, the median only repeats itself.
        ends = getattr(run, "step" if against == "steps" else against)[..., -1]
        length = np.searchsorted(band.x, np.quantile(ends, 0.5, method="higher")) + 1
        return Band(*(values[:length] for values in band))
    if not isinstance(run, History):
        raise ValueError(f"runs[{name!r}] must be a Curve or a Solution; got {type(run).__name__}.")
    costs = run.step if against == "steps" else getattr(run, against, None)
    if costs is None:
        raise ValueError(f"This solution's history does not count {against}. Use compare.")
    if measure == "excess" and least_loss is None:
        raise ValueError("A solution's excess needs least_loss=, such as solve(problem).loss.")
    values = run.gap if measure == "gap" else run.loss - checks.number("least_loss", least_loss)
    return Band(*map(np.asarray, (costs, values, values, values)))


def _draw(ax: Axes, name: Any, run: Any, band: Band, look: dict[str, Any]) -> None:
    # An exact zero has no place on a log axis, so it is drawn at the size of rounding.
    lower, median, upper = np.maximum(band[1:], np.finfo(run.gap.dtype).eps)
    label = style.literal(name)
    finite = np.isfinite(median)
    if not finite[-1]:
        look, label = look | {"marker": "x", "markersize": 7}, f"{label} (diverged)"
    ax.plot(band.x[finite], median[finite], label=label, markevery=slice(-1, None), **look)
    if run.gap.ndim > 1:
        highest = upper.max(where=np.isfinite(upper), initial=median[0])
        shown = np.minimum([lower, upper], highest)
        ax.fill_between(band.x, *shown, color=look["color"], alpha=0.2, linewidth=0)
    if isinstance(run, Curve) and (floor := np.median(run.floor)) > 0:
        about = f"floor of {style.literal(name)}"
        ax.axhline(floor, color=look["color"], linewidth=1, linestyle=":", label=about)


def _draw_bound(ax: Axes, solver: Descent, num_rules: int) -> None:
    epsilon, num_labels = float(solver.epsilon), solver.num_labels
    cap = float(bounds.descent_step_bound(epsilon, num_rules, num_labels))
    steps = np.append(0, np.geomspace(1, cap, 100))
    excess = bounds.descent_progress_bound(steps, epsilon, num_rules, num_labels)
    ax.plot(steps, excess, color="black", linestyle="--", linewidth=1, label="bound of Lemma 5.3")
    ax.axvline(cap, color=style.GREY, linestyle="-.", linewidth=1, label="step cap of Lemma 5.4")
