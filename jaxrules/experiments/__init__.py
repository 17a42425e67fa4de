"""PAC experiments on tasks with a known truth, and races between solvers."""

from jaxrules.experiments.sweeps import Trials, read_store, sweep
from jaxrules.experiments.task import Options, Outcome, Plan, Task
from jaxrules.experiments.tasks.generators import make_task
from jaxrules.experiments.tasks.mixture import MixtureTask
from jaxrules.experiments.tasks.sampled import SampledTask
from jaxrules.experiments.trial import Trial, run_trial

__all__ = [
    "MixtureTask",
    "Options",
    "Outcome",
    "Plan",
    "SampledTask",
    "Task",
    "Trial",
    "Trials",
    "make_task",
    "read_store",
    "run_trial",
    "sweep",
]
