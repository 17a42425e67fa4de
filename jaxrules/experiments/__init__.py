"""PAC experiments on tasks with a known truth."""

from jaxrules.experiments.sweeps import sweep
from jaxrules.experiments.task import MixtureTask
from jaxrules.experiments.trial import Trial, run_trial
from jaxrules.experiments.trials import Trials

__all__ = ["MixtureTask", "Trial", "Trials", "run_trial", "sweep"]
