"""The excess against the sample size."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxrules import checks
from jaxrules.experiments.sweeps import Trials
from jaxrules.losses import ALL_LOSSES
from jaxrules.plot import grids, style

_ROUNDING = 1e-12


def learning_curve(
    trials: Trials,
    epsilon: float | None = None,
    delta: float | None = None,
    *,
    quantiles: tuple[float, float] = (0.1, 0.9),
    metric: str | None = None,
    theorem: bool = True,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The median excess against the sample size, in a band of quantiles, for each task and solver.

    A dashed line is the excess that the theorem promises, and a dotted one that with no data. A
    marker is hollow where most solvers ran out of steps. If a median is not positive, the axis is
    linear near zero.

    Args:
      trials: what `sweep` returned, given `sample_sizes`.
      epsilon: which of the sweep's to show, since it sets the learner's shift and accuracy. By
        default it is the least.
      delta: which of the sweep's to show, and to draw the theorem for; by default the least.
      quantiles: the edges of the band.
      metric: the name of a number in `trials.metrics`, to draw in place of the excess.
      theorem: whether to draw the theorem's curve, which may lie far to the right.
      label: put before each series' name, to tell apart sweeps on the same axes.
      ax: where to draw.

    Returns:
      The axes.

    >>> from jaxrules import make_task, sweep
    >>> trials = sweep(make_task("interior", 4, 2), 0.01, 0.1, seeds=8, sample_sizes=[10, 1000])
    >>> [text.get_text() for text in learning_curve(trials).get_legend().get_texts()]
    ['median', 'no data', 'theorem']
    """
    sizes, axes = grids.require_sizes(trials), trials.axes
    row, column = (
        grids.position(name, axes[name].min() if value is None else value, axes[name])
        for name, value in (("epsilon", epsilon), ("delta", delta))
    )
    order = np.argsort(sizes)
    bands = _quantiles(trials, quantiles, metric)[..., row, column, :].take(order, -1)
    capped = trials.capped[..., row, column, :, :].mean(-1).take(order, -1) > 0.5

    ax = style.axes(ax)
    ax.set_xscale("log")
    _set_scale(ax, bands[1], is_excess=metric is None)
    arms = dict(list(axes.items())[: trials.no_data_excess.ndim])
    for index, name in grids.series(arms):
        look, name = style.next_series(ax), style.joined(label, name)
        _draw(
            ax,
            sizes[order],
            np.moveaxis(bands, 0, -2)[index],
            capped[index],
            name or "median",
            look,
        )
        thin = {"color": look["color"], "linewidth": 1}
        if metric is None and (start := trials.no_data_excess[index]) > _ROUNDING:
            ax.axhline(start, linestyle=":", label="no data", gid="no data", **thin)
        if metric is None and theorem and trials.theorem_curve is not None:
            promised = trials.theorem_curve[index][:, column]
            if np.isfinite(promised).any():
                ax.plot(
                    promised, trials.curve_epsilons, "--", label="theorem", gid="theorem", **thin
                )
    own = ALL_LOSSES[trials.loss_name].distance_name if trials.loss_name in ALL_LOSSES else "loss"
    excess = f"excess {trials.distance} distance" if trials.distance else f"excess {own}"
    return style.finish(ax, "examples", excess if metric is None else style.literal(metric))


def _quantiles(trials: Trials, quantiles: Any, metric: str | None) -> np.ndarray:
    """The lower edge, the median and the upper edge of each cell."""
    edges = checks.floats("quantiles", quantiles)
    if edges.shape != (2,) or not 0 <= edges[0] <= edges[1] <= 1:
        raise ValueError(f"quantiles must be a rising pair in [0, 1]; got {quantiles!r}.")
    levels = [edges[0], 0.5, edges[1]]
    if metric is None:
        return trials.excess_quantile(levels)
    names = [name for name, x in trials.metrics.items() if x.shape == trials.excess.shape]
    if metric not in names:
        raise ValueError(f"metric must be one of the trials' numbers, {names}; got {metric!r}.")
    return np.quantile(trials.metrics[metric], levels, -1, method="inverted_cdf")


def _set_scale(ax: Axes, medians: np.ndarray, is_excess: bool) -> None:
    sizes = np.abs(medians[np.isfinite(medians)])
    if is_excess and (medians <= _ROUNDING).any():
        least = sizes.min(where=sizes > _ROUNDING, initial=0.1)
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.5)
    elif ax.get_yscale() == "linear" and (
        is_excess or ((medians > 0).all() and sizes.max() > 10 * sizes.min())
    ):
        ax.set_yscale("log")


def _draw(
    ax: Axes, sizes: np.ndarray, band: np.ndarray, capped: np.ndarray, name: str, look: Any
) -> None:
    # An edge that is infinite, or below a log axis, is drawn to the end of the data.
    shown = band[np.isfinite(band) & ((band > _ROUNDING) | (ax.get_yscale() != "log"))]
    lower, upper = np.clip(band[::2], shown.min(initial=np.inf), shown.max(initial=-np.inf))
    ax.plot(sizes, band[1], label=name, **look)
    ax.fill_between(sizes, lower, upper, color=look["color"], alpha=0.2, linewidth=0)
    if capped.any():
        hollow = look | {"markerfacecolor": "white", "linestyle": "", "gid": "capped"}
        ax.plot(sizes[capped], band[1][capped], label="capped", **hollow)
