"""What a sweep found, beside what the theorem promises."""

import math
from typing import Any

import numpy as np
from matplotlib import colors, patches, ticker
from matplotlib.axes import Axes

from jaxrules import checks
from jaxrules.experiments.sweeps import Trials
from jaxrules.plot import style

_EPSILON, _DELTA, _SIZE = "promised excess ε", "promised failure rate δ", "examples"
_MOST_NUMBERED, _MOST_TICKS = 10, 7
_UNTRIED = "0.88"


def failure_by_delta(
    trials: Trials, sample_size: int | None = None, *, ax: Axes | None = None
) -> Axes:
    """The failure rate of each (epsilon, delta). Cells where it is above delta are outlined.

    Args:
      trials: what `sweep` returned.
      sample_size: which of the sweep's `sample_sizes` to show, if it has several.
      ax: where to draw.

    Returns:
      The axes.

    >>> from jaxrules import make_task, sweep
    >>> trials = sweep(make_task("interior", 4, 2), 0.01, 0.1, seeds=8, sample_sizes=[10, 1000])
    >>> failure_by_delta(trials, sample_size=1000).get_title()
    'With 1,000 examples'
    """
    _require_trials(trials)
    rates, sizes = trials.failure_rate(), trials.sample_sizes
    if sizes is not None:
        chosen = _position("sample_size", sample_size, sizes)
        rates, title = rates[..., chosen], f"With {sizes[chosen]:,} examples"
    elif sample_size is None:
        title = "With the theorem's sample sizes"
    else:
        raise ValueError("sample_size needs a sweep with sample_sizes=.")
    columns, rows = np.argsort(trials.epsilons), np.argsort(trials.deltas)
    rates, deltas = rates[np.ix_(columns, rows)].T, trials.deltas[rows]

    ax = style.axes(ax)
    _shade(ax, np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5, rates)
    for axis, values in (ax.xaxis, trials.epsilons[columns]), (ax.yaxis, deltas):
        named = range(0, len(values), math.ceil(len(values) / _MOST_TICKS))
        axis.set_ticks(named, [f"{values[i]:.3g}" for i in named])
    if max(rates.shape) <= _MOST_NUMBERED:
        for (row, column), rate in np.ndenumerate(rates):
            ink = "white" if rate > 0.45 else "black"
            ax.text(column, row, f"{rate:.2g}", color=ink, ha="center", va="center", size="small")
    for count, (row, column) in enumerate(np.argwhere(rates > deltas[:, None])):
        outline = patches.Rectangle((column - 0.46, row - 0.46), 0.92, 0.92, fill=False)
        outline.set(edgecolor=style.ORANGE, linewidth=2, label="" if count else "above δ")
        ax.add_patch(outline)
    ax.set_title(title, fontsize="medium")
    return style.finish(ax, _EPSILON, _DELTA, grid=False)


def failure_by_size(trials: Trials, delta: float | None = None, *, ax: Axes | None = None) -> Axes:
    """The failure rate of each (epsilon, sample size), under the curve of the theorem's sizes.

    The distance between that curve and the sizes that sufficed is the theorem's looseness.

    Args:
      trials: what `sweep` returned, given `sample_sizes`.
      delta: which of the sweep's deltas to show, if it has several.
      ax: where to draw.

    Returns:
      The axes.

    >>> from jaxrules import make_task, sweep
    >>> trials = sweep(make_task("interior", 4, 2), 0.01, 0.1, seeds=8, sample_sizes=[10, 1000])
    >>> failure_by_size(trials).get_title()
    'At δ = 0.1'
    """
    sizes = _require_sizes(trials)
    chosen = _position("delta", delta, trials.deltas)
    columns, rows = np.argsort(trials.epsilons), np.argsort(sizes)
    rates = trials.failure_rate()[:, chosen][np.ix_(columns, rows)].T

    ax = style.axes(ax)
    _set_log_axes(ax, trials.epsilons)
    ax.set_facecolor(_UNTRIED)
    _shade(ax, _log_edges(trials.epsilons[columns]), _log_edges(sizes[rows]), rates)
    _draw_sizes(ax, trials, chosen, None, "", style.series(1))
    if np.isfinite(trials.theorem_size).any():
        ax.fill([], [], color=_UNTRIED, label="not tried")
    ax.set_title(f"At δ = {trials.deltas[chosen]:g}", fontsize="medium")
    return style.finish(ax, _EPSILON, _SIZE, grid=False)


def sample_complexity(
    trials: Trials, confidence: float | None = None, *, ax: Axes | None = None
) -> Axes:
    """For each delta, the size from which the promise held, the theorem's, and any estimate.

    A hollow triangle marks a size beyond those tried: it points up if the largest did not suffice,
    and down if the smallest did.

    Args:
      trials: what `sweep` returned, given `sample_sizes`.
      confidence: as in `Trials.sample_complexity`.
      ax: where to draw.

    Returns:
      The axes.

    >>> from jaxrules import make_task, sweep
    >>> trials = sweep(make_task("interior", 4, 2), 0.01, 0.1, seeds=8, sample_sizes=[10, 1000])
    >>> sample_complexity(trials).get_ylabel()
    'examples'
    """
    _require_sizes(trials)
    if confidence is not None:
        checks.fractions("confidence", confidence, allow_one=False)
    ax = style.axes(ax)
    _set_log_axes(ax, trials.epsilons)
    for index, delta in enumerate(trials.deltas):
        _draw_sizes(ax, trials, index, confidence, f", δ = {delta:g}", style.series(index))
    return style.finish(ax, _EPSILON, _SIZE)


def _draw_sizes(
    ax: Axes, trials: Trials, delta_index: int, confidence: float | None, suffix: str, look: Any
) -> None:
    order, tried = np.argsort(trials.epsilons), _require_sizes(trials)
    epsilons = trials.epsilons[order]
    promised = trials.theorem_size[order, delta_index]
    found = trials.sample_complexity(confidence)[order, delta_index]
    if np.isfinite(promised).any():
        ax.plot(epsilons, promised, ".--", color=look["color"], label=f"theorem{suffix}")
    if trials.estimated_size is not None and np.isfinite(trials.estimated_size).any():
        estimated, label = trials.estimated_size[order, delta_index], "estimate (no guarantee)"
        ax.plot(epsilons, estimated, "x:", color=look["color"], label=label + suffix)
    beyond = {"^": found > tried.max(), "v": found == tried.min()}
    within = np.where(beyond["^"] | beyond["v"], np.nan, found)
    ax.plot(epsilons, within, label=f"experiment{suffix}", **look)
    for marker, where in beyond.items():
        label = "more than tried" if marker == "^" else "the least tried"
        if where.any():
            is_new = label not in ax.get_legend_handles_labels()[1]
            hollow = look | {"marker": marker, "markersize": 7, "markerfacecolor": "white"}
            ends = np.minimum(found[where], tried.max())
            ax.plot(epsilons[where], ends, linestyle="", label=label if is_new else "", **hollow)


def _shade(ax: Axes, x_edges: np.ndarray, y_edges: np.ndarray, rates: np.ndarray) -> None:
    # The square root spreads out the small rates, which are those near delta.
    mesh = ax.pcolormesh(x_edges, y_edges, rates, cmap="Blues", norm=colors.PowerNorm(0.5, 0, 1))
    bar = ax.figure.colorbar(mesh, ax.inset_axes((1.04, 0, 0.035, 0.6)), label="failure rate")
    bar.set_ticks([0, 0.01, 0.1, 0.5, 1], labels=["0", "0.01", "0.1", "0.5", "1"])


def _set_log_axes(ax: Axes, epsilons: np.ndarray) -> None:
    ax.set(xscale="log", yscale="log")
    ax.xaxis.set_major_locator(ticker.FixedLocator(sorted(epsilons), nbins=_MOST_TICKS))
    ax.xaxis.set_major_formatter("{x:.3g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def _log_edges(centres: np.ndarray) -> np.ndarray:
    """Cell boundaries halfway between sorted centres, on a log axis."""
    logs = np.log(centres)
    if len(logs) == 1:
        return np.exp(logs + np.array([-0.5, 0.5]))
    padded = np.pad(logs, 1, "reflect", reflect_type="odd")
    return np.exp((padded[1:] + padded[:-1]) / 2)


def _position(name: str, value: Any, axis: np.ndarray) -> int:
    if value is None and len(axis) == 1:
        return 0
    if value is not None and (near := np.abs(checks.number(name, value) / axis - 1)).min() < 1e-9:
        return int(near.argmin())
    raise ValueError(f"{name} must be one of the sweep's, {axis.tolist()}; got {value!r}.")


def _require_trials(trials: Any) -> None:
    if not isinstance(trials, Trials):
        raise ValueError(f"trials must be what sweep returns; got {type(trials).__name__}.")


def _require_sizes(trials: Trials) -> np.ndarray:
    _require_trials(trials)
    if trials.sample_sizes is None:
        raise ValueError("This figure needs a sweep with sample_sizes=.")
    return trials.sample_sizes
