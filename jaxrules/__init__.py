"""Learn stochastic rules p(y|x) under log loss and quadratic loss, with certified answers."""

import importlib
from types import ModuleType

from jaxrules import bounds, simplex
from jaxrules.archive import DamagedFileError
from jaxrules.certificates.finite import FiniteFit, fit_finite_class
from jaxrules.certificates.holdout import (
    Certificate,
    PairedCertificate,
    certify,
    certify_difference,
)
from jaxrules.certificates.oracle import PacFit, learn_mixture
from jaxrules.certificates.reduction import ReductionFit, quadratic_to_kl
from jaxrules.certificates.sensitivity import Bootstrap, Influence, bootstrap, influence
from jaxrules.data.abbadingo import read_abbadingo
from jaxrules.distances import (
    bayes_error,
    hellinger_distance,
    kl_divergence,
    quadratic_distance,
    variation_distance,
    zero_one_error,
)
from jaxrules.experiments.race import Band, Comparison, Curve, compare
from jaxrules.experiments.sweeps import Trials, read_store, sweep
from jaxrules.experiments.task import Options, Outcome, Plan, Task
from jaxrules.experiments.tasks.acceptor import AcceptorTask
from jaxrules.experiments.tasks.decision_list import DecisionListTask
from jaxrules.experiments.tasks.finite import FiniteTask
from jaxrules.experiments.tasks.generators import make_task
from jaxrules.experiments.tasks.mixture import MixtureTask
from jaxrules.experiments.tasks.reduction import ReductionTask
from jaxrules.experiments.tasks.sampled import SampledTask
from jaxrules.experiments.trial import Trial, run_trial
from jaxrules.fit import ConvergenceWarning, Fit
from jaxrules.learners.acceptor import DFA, AcceptorFit, fit_acceptor
from jaxrules.learners.decision_list import DecisionListFit, fit_decision_list
from jaxrules.learners.mixture import MixtureFit, fit_mixture
from jaxrules.learners.mixture.online import OnlineFit, fit_online
from jaxrules.losses import log_loss, quadratic_loss, zero_one_loss
from jaxrules.pytree import static
from jaxrules.rules import (
    Acceptor,
    BayesRule,
    Column,
    DecisionList,
    FunctionRule,
    Mixture,
    Rule,
    Shifted,
    Table,
)
from jaxrules.saving import load, save
from jaxrules.solvers import (
    EM,
    Descent,
    ExponentiatedGradient,
    FindNearest,
    History,
    LogProblem,
    Newton,
    OnlineExponentiatedGradient,
    OnlineNewton,
    OnlineRun,
    Optax,
    QuadraticProblem,
    Solution,
    Solver,
    State,
    Status,
    descent_update,
    exponentiated_gradient_update,
    run_online,
    solve,
    solve_batch,
)
from jaxrules.training import RuleFit, Training, fit_rule, train

__version__ = "0.2.0"

__all__ = [
    "DFA",
    "EM",
    "Acceptor",
    "AcceptorFit",
    "AcceptorTask",
    "Band",
    "BayesRule",
    "Bootstrap",
    "Certificate",
    "Column",
    "Comparison",
    "ConvergenceWarning",
    "Curve",
    "DamagedFileError",
    "DecisionList",
    "DecisionListFit",
    "DecisionListTask",
    "Descent",
    "ExponentiatedGradient",
    "FindNearest",
    "FiniteFit",
    "FiniteTask",
    "Fit",
    "FunctionRule",
    "History",
    "Influence",
    "LogProblem",
    "Mixture",
    "MixtureFit",
    "MixtureTask",
    "Newton",
    "OnlineExponentiatedGradient",
    "OnlineFit",
    "OnlineNewton",
    "OnlineRun",
    "Optax",
    "Options",
    "Outcome",
    "PacFit",
    "PairedCertificate",
    "Plan",
    "QuadraticProblem",
    "ReductionFit",
    "ReductionTask",
    "Rule",
    "RuleFit",
    "SampledTask",
    "Shifted",
    "Solution",
    "Solver",
    "State",
    "Status",
    "Table",
    "Task",
    "Training",
    "Trial",
    "Trials",
    "bayes_error",
    "bootstrap",
    "bounds",
    "certify",
    "certify_difference",
    "compare",
    "descent_update",
    "exponentiated_gradient_update",
    "fit_acceptor",
    "fit_decision_list",
    "fit_finite_class",
    "fit_mixture",
    "fit_online",
    "fit_rule",
    "hellinger_distance",
    "influence",
    "kl_divergence",
    "learn_mixture",
    "load",
    "log_loss",
    "make_task",
    "quadratic_distance",
    "quadratic_loss",
    "quadratic_to_kl",
    "read_abbadingo",
    "read_store",
    "run_online",
    "run_trial",
    "save",
    "simplex",
    "solve",
    "solve_batch",
    "static",
    "sweep",
    "train",
    "variation_distance",
    "zero_one_error",
    "zero_one_loss",
]


def __getattr__(name: str) -> ModuleType:
    """Loads `plot` and `sklearn`, and the libraries behind them, when they are first used."""
    if name in ("plot", "sklearn"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
