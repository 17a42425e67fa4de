"""Convex combinations of rules whose outputs the user supplies."""

from jaxrules.learners.mixture.fit import fit_mixture
from jaxrules.learners.mixture.result import MixtureFit, RegressionFit

__all__ = ["MixtureFit", "RegressionFit", "fit_mixture"]
