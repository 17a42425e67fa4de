"""What the figures share. Nothing here changes matplotlib's settings."""

from typing import Any

import matplotlib
from matplotlib import pyplot
from matplotlib.axes import Axes

# Okabe and Ito's palette, less its yellow, which is lost on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#e69f00", "#cc79a7", "#56b4e9")
GREY, ORANGE = "0.45", COLOURS[4]
_MARKERS = "os^DvP<X"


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


def literal(name: Any) -> str:
    """A user's name as a label that matplotlib neither reads as a formula nor hides."""
    label = str(name)
    if matplotlib.rcParams["text.parse_math"]:
        label = label.replace("$", r"\$")
    return f" {label}" if label.startswith("_") else label


def finish(ax: Axes, xlabel: str, ylabel: str, grid: bool = True) -> Axes:
    """Labels the axes, and puts the legend beside them, where it hides no data."""
    ax.set(xlabel=xlabel, ylabel=ylabel)
    if grid:
        ax.grid(color="0.92")
        ax.set_axisbelow(True)
        ax.spines[["top", "right"]].set_visible(False)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize="small")
    return ax
