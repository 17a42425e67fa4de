"""Reads the runs of solvers that a figure is given."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxrules.experiments.race import Comparison, Curve
from jaxrules.solvers import History, Solution


def by_name(runs: Any) -> dict[Any, Any]:
    """The runs by name, with each solution as the used part of its history, in NumPy."""
    if isinstance(runs, Comparison):
        runs = runs.curves
    elif not isinstance(runs, Mapping):
        runs = {runs.name if isinstance(runs, Curve) else "solver": runs}
    if not runs:
        raise ValueError("runs is empty.")
    return {
        name: _recorded(name, run) if isinstance(run, Solution) else run
        for name, run in runs.items()
    }


def _recorded(name: Any, solution: Solution) -> History:
    if solution.history is None:
        raise ValueError(f"runs[{name!r}] has no history. Pass history=200 to solve.")
    valid = np.asarray(solution.history.valid)
    if valid.ndim != 1:
        raise ValueError(f"runs[{name!r}] is a batch. Pick one solution, or use compare.")
    return jax.tree.map(lambda leaf: np.asarray(leaf)[valid], solution.history)
