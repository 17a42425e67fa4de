"""Any rule, trained by any optax optimizer."""

from jaxrules.learners.training.fit import RuleFit, fit_rule
from jaxrules.learners.training.loop import Training, train

__all__ = ["RuleFit", "Training", "fit_rule", "train"]
