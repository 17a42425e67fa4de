"""Learn stochastic rules p(y|x) under log loss and quadratic loss, with certified answers."""

from jaxrules import bounds, simplex
from jaxrules.distances import (
    hellinger_distance,
    kl_divergence,
    quadratic_distance,
    variation_distance,
)
from jaxrules.experiments import (
    MixtureTask,
    Options,
    Outcome,
    Plan,
    SampledTask,
    Task,
    Trial,
    Trials,
    make_task,
    read_store,
    run_trial,
    sweep,
)
from jaxrules.learners import ConvergenceWarning, MixtureFit, fit_mixture
from jaxrules.losses import log_loss, quadratic_loss
from jaxrules.pytree import static
from jaxrules.rules import Column, FunctionRule, Mixture, Rule, Shifted, Table
from jaxrules.solvers import (
    Descent,
    FindNearest,
    History,
    LogProblem,
    Newton,
    QuadraticProblem,
    Solution,
    Solver,
    State,
    Status,
    solve,
)

__version__ = "0.1.0"

__all__ = [
    "Column",
    "ConvergenceWarning",
    "Descent",
    "FindNearest",
    "FunctionRule",
    "History",
    "LogProblem",
    "Mixture",
    "MixtureFit",
    "MixtureTask",
    "Newton",
    "Options",
    "Outcome",
    "Plan",
    "QuadraticProblem",
    "Rule",
    "SampledTask",
    "Shifted",
    "Solution",
    "Solver",
    "State",
    "Status",
    "Table",
    "Task",
    "Trial",
    "Trials",
    "bounds",
    "fit_mixture",
    "hellinger_distance",
    "kl_divergence",
    "log_loss",
    "make_task",
    "quadratic_distance",
    "quadratic_loss",
    "read_store",
    "run_trial",
    "simplex",
    "solve",
    "static",
    "sweep",
    "variation_distance",
]
