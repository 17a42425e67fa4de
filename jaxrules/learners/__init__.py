"""Users' data in, fitted rules out."""

from jaxrules.learners.mixture import MixtureFit, fit_mixture
from jaxrules.learners.warnings import ConvergenceWarning

__all__ = ["ConvergenceWarning", "MixtureFit", "fit_mixture"]
