"""Online learners' regret."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxrules.learners.mixture.online import OnlineFit
from jaxrules.plot import style
from jaxrules.plot.runs import by_name


def regret(
    fits: OnlineFit | Mapping[Any, OnlineFit],
    *,
    bound: bool = True,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The loss so far, less that of the best fixed mixture in hindsight, against the examples seen.

    Args:
      fits: what `fit_online` returned, or a dict of such fits by name.
      bound: whether to draw each learner's proved bound, as a dashed line.
      label: the name of a single fit; or put before each name in a dict.
      ax: where to draw.

    Returns:
      The axes.

    >>> from jaxrules import fit_online
    >>> ax = regret(fit_online([[0.8, 0.2], [0.8, 0.2], [0.2, 0.8]] * 100), label="Newton")
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['Newton', 'proved bound']
    """
    named = by_name(fits, label)
    for name, fit in named.items():
        if not isinstance(fit, OnlineFit):
            raise ValueError(f"fits must be what fit_online returns; got {type(fit).__name__}.")
        if fit.regret is None:
            raise ValueError(f"fits[{name!r}] has no regret. Fit it with history=True.")

    ax = style.axes(ax)
    for name, fit in named.items():
        seen, look = np.arange(1, fit.examples + 1), style.next_series(ax)
        ax.plot(seen, fit.regret, label=style.literal(name), markevery=[-1], **look)
        if bound:
            thin = {"color": look["color"], "linewidth": 1, "gid": "proved bound"}
            ax.plot(seen, fit.bound, "--", label="proved bound", **thin)
    return style.finish(ax, "examples", "regret")
