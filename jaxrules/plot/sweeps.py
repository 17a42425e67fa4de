"""What a sweep found, beside what the theorem promises."""

import math
import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib import colors, patches, ticker
from matplotlib.axes import Axes

from jaxrules import checks
from jaxrules.experiments.sweeps import Trials
from jaxrules.plot import grids, style

_EPSILON, _DELTA, _SIZE = "promised excess ε", "promised failure rate δ", "examples"
_MOST_NUMBERED, _MOST_TICKS = 10, 7
_UNTRIED = "0.88"
_ESTIMATE = "estimate (no guarantee)"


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
    trials = grids.only_arm(trials)
    rates, sizes = trials.failure_rate(), trials.sample_sizes
    if sizes is not None:
        chosen = grids.position("sample_size", sample_size, sizes)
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
    sizes = grids.require_sizes(trials := grids.only_arm(trials))
    chosen = grids.position("delta", delta, trials.deltas)
    columns, rows = np.argsort(trials.epsilons), np.argsort(sizes)
    rates = trials.failure_rate()[:, chosen][np.ix_(columns, rows)].T

    ax = style.axes(ax)
    _set_log_axes(ax, trials.epsilons)
    ax.set_facecolor(_UNTRIED)
    _shade(ax, _log_edges(trials.epsilons[columns]), _log_edges(sizes[rows]), rates)
    sizes_by_epsilon = _Sizes(*(x[columns, chosen] for x in _Sizes.of(trials, None)))
    _draw_sizes(ax, trials.epsilons[columns], sizes_by_epsilon, sizes, "", style.series(1))
    if np.isfinite(trials.theorem_size).any():
        ax.fill([], [], color=_UNTRIED, label="not tried")
    ax.set_title(f"At δ = {trials.deltas[chosen]:g}", fontsize="medium")
    return style.finish(ax, _EPSILON, _SIZE, grid=False)


def sample_complexity(
    trials: Trials,
    confidence: float | None = None,
    *,
    against: str | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The size from which the promise held, with its 95% interval, the theorem's, and any estimate.

    A hollow triangle marks a size beyond those tried: it points up if the largest did not suffice,
    and down if the smallest did.

    Args:
      trials: what `sweep` returned, given `sample_sizes`.
      confidence: as in `Trials.sample_complexity`. With it, no interval is drawn.
      against: "epsilon" or "task". By default it is the task if only the tasks are several. Each
        setting of the other axes is a series.
      label: put before each series' name, to tell apart sweeps on the same axes.
      ax: where to draw.

    Returns:
      The axes.

    >>> from jaxrules import make_task, sweep
    >>> trials = sweep(make_task("interior", 4, 2), 0.01, 0.1, seeds=8, sample_sizes=[10, 1000])
    >>> sample_complexity(trials).get_ylabel()
    'examples'
    """
    tried, found = grids.require_sizes(trials), _Sizes.of(trials, confidence)
    axes = dict(list(trials.axes.items())[:-2])
    if against is None:
        against = "task" if len(axes.get("task", ())) > 1 == len(trials.epsilons) else "epsilon"
    checks.choice("against", against, [name for name in ("epsilon", "task") if name in axes])
    position, values = list(axes).index(against), axes.pop(against)
    is_numeric = values.dtype.kind in "iuf"
    order = np.argsort(values) if is_numeric else np.arange(len(values))

    ax = style.axes(ax)
    ax.set_yscale("log")
    if not is_numeric:
        ax.set_xticks(order, list(map(style.literal, values)))
    elif values.min() > 0:
        _set_log_axes(ax, values)
    for index, name in grids.series(axes, always=("delta",) * (len(axes) == 1 and not label)):
        sizes = _Sizes(*(np.moveaxis(x, position, -1)[index][order] for x in found))
        x, name = values[order] if is_numeric else order, style.joined(label, name)
        _draw_sizes(ax, x, sizes, tried, name, style.next_series(ax))
    return style.finish(ax, _EPSILON if against == "epsilon" else "task", _SIZE)


class _Sizes(NamedTuple):
    """Sample sizes, with NaN where there are none."""

    found: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    promised: np.ndarray
    estimated: np.ndarray

    @classmethod
    def of(cls, trials: Trials, confidence: float | None) -> Self:
        with warnings.catch_warnings(action="ignore"):  # The interval shows if seeds are too few.
            found = trials.sample_complexity(confidence)
        blank = np.full(found.shape, np.nan)
        lower, upper = trials.sample_complexity_interval() if confidence is None else (blank, blank)
        estimated = blank if trials.estimated_size is None else trials.estimated_size
        return cls(found, lower, upper, trials.theorem_size, estimated)


def _draw_sizes(
    ax: Axes, x: np.ndarray, sizes: _Sizes, tried: np.ndarray, name: str, look: dict[str, Any]
) -> None:
    colour, suffix = look["color"], name and f", {name}"
    references = {"theorem": (sizes.promised, ".--"), _ESTIMATE: (sizes.estimated, "x:")}
    for kind, (values, form) in references.items():
        if np.isfinite(values).any():
            ax.plot(x, values, form, color=colour, linewidth=1, label=kind + suffix, gid=kind)
    beyond = {"^": sizes.found > tried.max(), "v": sizes.found == tried.min()}
    within = np.where(beyond["^"] | beyond["v"], np.nan, sizes.found)
    is_plain = not name or name.startswith("δ")
    ax.plot(x, within, label=f"experiment{suffix}" if is_plain else name, **look)
    limits = np.where(np.isnan(within), np.nan, np.clip(sizes[1:3], tried.min(), tried.max()))
    ax.vlines(x, *limits, color=colour, linewidth=1)
    for marker, where in beyond.items():
        label = "more than tried" if marker == "^" else "the least tried"
        if where.any():
            is_new = label not in ax.get_legend_handles_labels()[1]
            hollow: dict[str, Any] = look | {
                "marker": marker,
                "markersize": 7,
                "markerfacecolor": "white",
            }
            ends = np.minimum(sizes.found[where], tried.max())
            ax.plot(x[where], ends, linestyle="", label=label if is_new else "", **hollow)


def _shade(ax: Axes, x_edges: np.ndarray, y_edges: np.ndarray, rates: np.ndarray) -> None:
    # The square root spreads out the small rates, which are those near delta.
    mesh = ax.pcolormesh(x_edges, y_edges, rates, cmap="Blues", norm=colors.PowerNorm(0.5, 0, 1))
    bar = ax.figure.colorbar(
        mesh,
        ax.inset_axes((1.04, 0, 0.035, 1 if style.is_narrow(ax) else 0.5)),
        label="failure rate",
    )
    bar.set_ticks([0, 0.01, 0.1, 0.5, 1], labels=["0", "0.01", "0.1", "0.5", "1"])


def _set_log_axes(ax: Axes, ticks: np.ndarray) -> None:
    ax.set(xscale="log", yscale="log")
    ax.xaxis.set_major_locator(ticker.FixedLocator(sorted(ticks), nbins=_MOST_TICKS))
    ax.xaxis.set_major_formatter("{x:.4g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def _log_edges(centres: np.ndarray) -> np.ndarray:
    """Cell boundaries halfway between sorted centres, on a log axis."""
    logs = np.log(centres)
    if len(logs) == 1:
        return np.exp(logs + np.array([-0.5, 0.5]))
    padded = np.pad(logs, 1, "reflect", reflect_type="odd")
    return np.exp((padded[1:] + padded[:-1]) / 2)
