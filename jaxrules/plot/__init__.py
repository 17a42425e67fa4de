"""Figures of results, on matplotlib. Needs the `plot` extra.

Each function draws on `ax`, by default the axes of a new figure, and returns it.
"""

# ruff: noqa: E402
from jaxrules import checks

checks.extra("matplotlib", "plot")

from jaxrules.plot.curves import convergence
from jaxrules.plot.learning import learning_curve
from jaxrules.plot.mixtures import weights
from jaxrules.plot.online import regret
from jaxrules.plot.paths import simplex
from jaxrules.plot.sweeps import failure_by_delta, failure_by_size, sample_complexity
from jaxrules.plot.tail_bounds import tails

__all__ = [
    "convergence",
    "failure_by_delta",
    "failure_by_size",
    "learning_curve",
    "regret",
    "sample_complexity",
    "simplex",
    "tails",
    "weights",
]
