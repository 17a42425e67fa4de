"""Solvers or optimizers side by side, judged by one measure."""

from jaxrules.experiments.race.comparison import Band, Comparison, Curve
from jaxrules.experiments.race.optimizers import compare_optimizers
from jaxrules.experiments.race.run import compare

__all__ = ["Band", "Comparison", "Curve", "compare", "compare_optimizers"]
