"""A mixture's weights."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxrules import checks
from jaxrules.certificates.sensitivity import Bootstrap
from jaxrules.plot import style


def weights(result: Any, *, most: int = 30, ax: Axes | None = None) -> Axes:
    """Each rule's weight, heaviest first, with its interval if there is one. Zeros are hollow.

    Args:
      result: what `bootstrap` returned, or any fit or solution with one mixture's `weights`.
      most: how many rules to show. The axis says what weight the others have.
      ax: where to draw.

    Returns:
      The axes.

    >>> from jaxrules import fit_mixture
    >>> ax = weights(fit_mixture([[0.2, 0.8]], names=["worse", "better"]))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['better', 'worse']
    """
    fit = result.fit if isinstance(result, Bootstrap) else result
    values = np.asarray(getattr(fit, "weights", None))
    if values.ndim != 1:
        raise ValueError(
            f"result must be a Bootstrap, or have one mixture's weights; got {type(fit).__name__}."
        )
    checks.non_negative("the weights", values)
    names = getattr(fit, "names", None) or range(len(values))
    shown, hidden = np.split(np.argsort(-values, stable=True), [checks.count("most", most)])
    rows, colour = np.arange(len(shown)), style.COLOURS[0]

    ax = style.axes(ax, height=1 + 0.3 * len(shown))
    xlabel = "weight"
    if isinstance(result, Bootstrap):
        # A percentile interval need not hold the estimate, so it is drawn apart from it.
        ax.hlines(rows, result.lower[shown], result.upper[shown], color=colour, linewidth=2)
        xlabel += f", with its {100 * result.level:g}% bootstrap interval"
    if hidden.size:
        xlabel += f"\n(not shown: {hidden.size:,} more, of total weight {values[hidden].sum():.2g})"
    faces = np.where(values[shown] > 0, colour, "white")
    ax.scatter(values[shown], rows, facecolors=faces, edgecolors=colour, zorder=3, clip_on=False)
    ax.set_yticks(rows, [style.literal(names[i]) for i in shown])
    ax.set(xlim=(-0.02 * ax.dataLim.x1, 1.05 * ax.dataLim.x1), ylim=(len(shown) - 0.5, -0.5))
    return style.finish(ax, xlabel, "rule")
