"""Any rule, trained by any optax optimizer."""

from jaxrules.training.fit import RuleFit, fit_rule
from jaxrules.training.loop import train
from jaxrules.training.trainer import Training

__all__ = ["RuleFit", "Training", "fit_rule", "train"]
