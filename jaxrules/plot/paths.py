"""Solvers' paths over the loss contours of a three-rule problem."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from jaxrules import checks
from jaxrules.experiments.race import entries
from jaxrules.plot import style
from jaxrules.plot.runs import by_name, recorded
from jaxrules.solvers import History, Problem, Solution, solve

CORNERS = np.array([[0, 0], [1, 0], [0.5, 3**0.5 / 2]])
_DIVISIONS = 90
_CONTOURS = 7


def simplex(
    problem: Problem,
    runs: Any = None,
    *,
    names: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The triangle of three rules' weights, with contours of the excess loss and solvers' paths.

    The first rule's corner is at the left, the second's at the right and the third's on top. A path
    with a negative weight leaves the triangle.

    Args:
      problem: a `LogProblem` or `QuadraticProblem` with three rules.
      runs: a `Comparison`; or a curve, a solution with a history, an (n, 3) array of weights, or a
        dict of these.
      names: the rules' names.
      ax: where to draw.

    Returns:
      The axes.

    >>> from jaxrules import LogProblem
    >>> ax = simplex(LogProblem(np.eye(3)), {"a path": [[1, 0, 0], [0.4, 0.3, 0.3]]})
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['excess loss', 'a path', 'optimum']
    """
    problems, batched = entries.read_problems(problem)
    if batched:
        raise ValueError("problem is a batch. Pick one of its problems.")
    if problems.num_rules != 3:
        raise ValueError(f"problem must have 3 rules; got {problems.num_rules}.")
    names = [f"rule {i}" for i in range(3)] if names is None else list(names)
    if len(names) != 3:
        raise ValueError(f"names must have 3 entries; got {len(names)}.")
    paths = {} if runs is None else {name: _path(name, run) for name, run in by_name(runs).items()}

    first, second = np.triu_indices(_DIVISIONS + 1)
    grid = np.stack([first, second - first, _DIVISIONS - second], 1) / _DIVISIONS
    with jax.enable_x64(True):
        excess, best = jax.device_get(_survey(problems, grid))

    ax = style.axes(ax, height=4.4)
    ax.set_aspect("equal")
    ax.set_axis_off()
    ax.add_patch(Polygon(CORNERS, facecolor="0.98", edgecolor="black", linewidth=1))
    _draw_contours(ax, grid @ CORNERS, excess)
    for name, corner, rise in zip(names, CORNERS, (-12, -12, 10), strict=True):
        place: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
        ax.annotate(style.literal(name), corner, (0, rise), **place)
    for index, (name, path) in enumerate(paths.items()):
        # A short path shows every step, and a long one its end.
        marked = slice(None) if len(path) <= 12 else slice(-1, None)
        # Earlier paths are wider, so that they show where later ones lie on top.
        look = style.next_series(ax)
        look.update(linewidth=1.2 + 1.8 / (1 + index) ** 2, markevery=marked)
        ax.plot(*(path @ CORNERS).T, label=style.literal(name), **look)
    ring: dict[str, Any] = {"markersize": 12, "markerfacecolor": "none", "color": "black"}
    ax.plot(*(best @ CORNERS), "o", label="optimum", **ring)
    ax.use_sticky_edges = False
    ax.margins(0.06)
    return style.finish(ax, "", "", grid=False)


def _path(name: Any, run: Any) -> np.ndarray:
    run = recorded(name, run) if isinstance(run, Solution) else run
    weights = run.weights if isinstance(run, History) else run
    path = checks.floats(f"runs[{name!r}]", weights)
    if path.ndim != 2 or path.shape[1] != 3:
        raise ValueError(f"runs[{name!r}] must have weights of shape (steps, 3); got {path.shape}.")
    return path[np.isfinite(path).all(1)]


@jax.jit
def _survey(problems: Problem, grid: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The excess loss of a batch's one problem at each point of `grid`, and its best weights."""
    problem = jax.tree.map(lambda leaf: leaf[0], problems)
    best = solve(problem)
    return jax.lax.map(problem.loss, grid) - best.loss, best.weights


def _draw_contours(ax: Axes, points: np.ndarray, excess: np.ndarray) -> None:
    highest = excess.max(where=np.isfinite(excess), initial=0)
    excess = np.minimum(excess, highest)  # The log loss may be infinite at an edge.
    # Round levels, spread so that the bands between them widen away from the optimum.
    ideal = np.quantile(excess, np.linspace(0.12, 0.96, _CONTOURS) ** 2)
    levels = np.unique([float(f"{level:.1g}") for level in ideal])
    levels = levels[(levels > 1e-12) & (levels < highest)]
    if not levels.size:  # The rules are alike, so the loss is flat.
        return
    look: dict[str, Any] = {"colors": "0.7", "linewidths": 0.7, "zorder": 1.5}
    lines = ax.tricontour(points[:, 0], points[:, 1], excess, levels, **look)
    ax.clabel(lines, fmt="%g", fontsize="x-small", colors=style.GREY, zorder=1.5)
    ax.plot([], [], color="0.7", linewidth=0.7, label="excess loss")
