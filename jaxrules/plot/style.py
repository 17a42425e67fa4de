"""What the figures share. Nothing here changes matplotlib's settings."""

import itertools
import textwrap
import weakref
from typing import Any

import matplotlib
from matplotlib import pyplot, transforms
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

# Okabe and Ito's palette, less its yellow, which is lost on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#e69f00", "#cc79a7", "#56b4e9")
GREY, ORANGE = "0.45", COLOURS[4]
_MARKERS = "osDp<h>d"  # Upright triangles mark values beyond those tried.
_WIDE_INCHES = 5  # A narrower figure has its legend below the axes.
_LABEL_WIDTH = 40

_series_drawn: weakref.WeakKeyDictionary[Axes, int] = weakref.WeakKeyDictionary()


def axes(ax: Axes | None, height: float = 3.8) -> Axes:
    """The given axes, or those of a new figure with room for a legend."""
    if ax is None:
        return pyplot.figure(figsize=(7.2, height), layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise ValueError(f"ax must be one matplotlib Axes; got {type(ax).__name__}.")
    return ax


def series(index: int) -> dict[str, Any]:
    """A colour with a marker, so that no series is told by colour alone."""
    colour, marker = COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 5}


def next_series(ax: Axes) -> dict[str, Any]:
    """The look of one more series, unlike those that earlier calls have drawn on these axes."""
    index = _series_drawn.get(ax, 0) if ax.has_data() else 0
    _series_drawn[ax] = index + 1
    return series(index)


def joined(*parts: Any) -> str:
    """The parts that are given, as one label."""
    return literal(", ".join(str(part) for part in parts if part not in (None, "")))


def is_narrow(ax: Axes) -> bool:
    """Whether the axes have about one column of a paper."""
    return _room(ax) < _WIDE_INCHES


def literal(name: Any) -> str:
    """A user's name as a label that matplotlib neither reads as a formula nor hides."""
    label = str(name)
    if matplotlib.rcParams["text.parse_math"]:
        label = label.replace("$", r"\$")
    return f" {label}" if label.startswith("_") else label


def finish(ax: Axes, xlabel: str, ylabel: str, grid: bool = True) -> Axes:
    """Labels the axes, and puts the legend beside or below them, where it hides no data."""
    ax.set(xlabel=xlabel, ylabel=ylabel)
    if grid:
        ax.grid(color="0.92")
        ax.set_axisbelow(True)
        ax.spines[["top", "right"]].set_visible(False)
    if not (entries := _legend_entries(ax)):
        return ax
    handles = list(entries.values())
    look: dict[str, Any] = {"frameon": False, "fontsize": "small"}
    if not is_narrow(ax):
        ax.legend(handles, list(entries), loc="upper left", bbox_to_anchor=(1.01, 1), **look)
        return ax
    labels = [textwrap.fill(label, _LABEL_WIDTH, drop_whitespace=False) for label in entries]
    ticks = ax.xaxis.get_tightbbox() if ax.axison else None
    drop = (ax.bbox.y0 - ticks.y0) / ax.figure.dpi if ticks else 0.2
    below = ax.transAxes + transforms.ScaledTranslation(0, -drop, ax.figure.dpi_scale_trans)
    look |= {"fontsize": "x-small", "borderaxespad": 0, "columnspacing": 1, "labelspacing": 0.3}
    look |= {"loc": "upper right", "bbox_to_anchor": (1, 0), "bbox_transform": below}
    for columns in 4, 3, 2, 1:
        legend = ax.legend(handles, labels, ncols=columns, **look)
        if legend.get_window_extent().width / ax.figure.dpi < 0.9 * _room(ax):
            break
    return ax


def _legend_entries(ax: Axes) -> dict[str, Artist]:
    """The series, then the lines that have a `gid`. Those of one `gid` share a grey entry."""
    entries: dict[str, Artist] = {}
    pairs = sorted(
        zip(*ax.get_legend_handles_labels(), strict=True), key=lambda p: p[0].get_gid() or ""
    )
    for kind, members in itertools.groupby(pairs, lambda pair: pair[0].get_gid()):
        group = list(members)
        if kind and len(group) > 1:
            shared = Line2D([], [])
            shared.update_from(group[0][0])
            shared.set_color(GREY)
            group = [(shared, kind)]
        for handle, label in group:
            names = itertools.chain([label], (f"{label} ({n})" for n in itertools.count(2)))
            entries[next(name for name in names if name not in entries)] = handle
    return entries


def _room(ax: Axes) -> float:
    """The inches of width that the axes have, with their labels and their legend."""
    place = ax.get_subplotspec()
    share = len(place.colspan) / place.get_gridspec().ncols if place else ax.get_position().width
    return share * ax.figure.bbox.width / ax.figure.dpi
