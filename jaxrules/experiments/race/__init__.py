"""Solvers side by side, judged by one certified gap."""

from jaxrules.experiments.race.comparison import Band, Comparison, Curve
from jaxrules.experiments.race.run import compare

__all__ = ["Band", "Comparison", "Curve", "compare"]
