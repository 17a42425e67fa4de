"""Learn stochastic rules p(y|x) under log loss and quadratic loss, with certified answers."""

import importlib as _importlib
import types as _types
import typing as _typing

from jaxrules import bounds as bounds, simplex as simplex
from jaxrules.archive import DamagedFileError as DamagedFileError
from jaxrules.certificates.excess import (
    ExcessCertificate as ExcessCertificate,
    certify_excess as certify_excess,
)
from jaxrules.certificates.finite import (
    FiniteFit as FiniteFit,
    fit_finite_class as fit_finite_class,
)
from jaxrules.certificates.holdout import (
    Certificate as Certificate,
    PairedCertificate as PairedCertificate,
    certify as certify,
    certify_difference as certify_difference,
)
from jaxrules.certificates.oracle.learn import learn_mixture as learn_mixture
from jaxrules.certificates.oracle.result import PacFit as PacFit
from jaxrules.certificates.reduction import (
    ReductionFit as ReductionFit,
    quadratic_to_kl as quadratic_to_kl,
)
from jaxrules.certificates.sensitivity.examples import (
    Influence as Influence,
    influence as influence,
)
from jaxrules.certificates.sensitivity.resampling import (
    Bootstrap as Bootstrap,
    bootstrap as bootstrap,
)
from jaxrules.data.abbadingo import read_abbadingo as read_abbadingo
from jaxrules.distances import (
    bayes_error as bayes_error,
    hellinger_distance as hellinger_distance,
    kl_divergence as kl_divergence,
    quadratic_distance as quadratic_distance,
    variation_distance as variation_distance,
    zero_one_error as zero_one_error,
)
from jaxrules.experiments.race.comparison import (
    Band as Band,
    Comparison as Comparison,
    Curve as Curve,
)
from jaxrules.experiments.race.optimizers import compare_optimizers as compare_optimizers
from jaxrules.experiments.race.run import compare as compare
from jaxrules.experiments.sweeps.run import sweep as sweep
from jaxrules.experiments.sweeps.store import read_store as read_store
from jaxrules.experiments.sweeps.trials import Trials as Trials
from jaxrules.experiments.task import (
    Options as Options,
    Outcome as Outcome,
    Plan as Plan,
    Task as Task,
)
from jaxrules.experiments.tasks.acceptor import AcceptorTask as AcceptorTask
from jaxrules.experiments.tasks.certified import CertifiedTask as CertifiedTask
from jaxrules.experiments.tasks.decision_list import DecisionListTask as DecisionListTask
from jaxrules.experiments.tasks.finite import FiniteTask as FiniteTask
from jaxrules.experiments.tasks.generators import make_task as make_task
from jaxrules.experiments.tasks.mixture import MixtureTask as MixtureTask
from jaxrules.experiments.tasks.reduction import ReductionTask as ReductionTask
from jaxrules.experiments.tasks.sampled import SampledTask as SampledTask
from jaxrules.experiments.trial import Trial as Trial, run_trial as run_trial
from jaxrules.fit import ConvergenceWarning as ConvergenceWarning, Fit as Fit
from jaxrules.learners.acceptor.dfa import DFA as DFA
from jaxrules.learners.acceptor.fit import fit_acceptor as fit_acceptor
from jaxrules.learners.acceptor.result import AcceptorFit as AcceptorFit
from jaxrules.learners.decision_list.average import ListAverageFit as ListAverageFit
from jaxrules.learners.decision_list.fit import fit_decision_list as fit_decision_list
from jaxrules.learners.decision_list.result import DecisionListFit as DecisionListFit
from jaxrules.learners.decision_list.subcubes import best_decision_list as best_decision_list
from jaxrules.learners.mixture.fit import fit_mixture as fit_mixture
from jaxrules.learners.mixture.online import OnlineFit as OnlineFit, fit_online as fit_online
from jaxrules.learners.mixture.result import (
    MixtureFit as MixtureFit,
    RegressionFit as RegressionFit,
)
from jaxrules.learners.sequences.fit import fit_sequences as fit_sequences
from jaxrules.learners.sequences.result import Deviation as Deviation, SequenceFit as SequenceFit
from jaxrules.learners.stack.fit import fit_stack as fit_stack
from jaxrules.learners.stack.result import StackFit as StackFit
from jaxrules.losses import (
    log_loss as log_loss,
    quadratic_loss as quadratic_loss,
    zero_one_loss as zero_one_loss,
)
from jaxrules.pytree import static as static
from jaxrules.rules.acceptor import Acceptor as Acceptor
from jaxrules.rules.base import Rule as Rule, Shifted as Shifted
from jaxrules.rules.bayes import BayesRule as BayesRule
from jaxrules.rules.column import Column as Column
from jaxrules.rules.decision_list import DecisionList as DecisionList
from jaxrules.rules.function import FunctionRule as FunctionRule
from jaxrules.rules.gated import Gated as Gated
from jaxrules.rules.log_linear import GeometricMean as GeometricMean, LogLinearPool as LogLinearPool
from jaxrules.rules.mixture import Mixture as Mixture
from jaxrules.rules.sequences import NextLetter as NextLetter
from jaxrules.rules.table import Table as Table
from jaxrules.rules.tempered import TemperedMixture as TemperedMixture
from jaxrules.saving.files import load as load, save as save
from jaxrules.solvers.base import Solver as Solver, State as State
from jaxrules.solvers.batch import solve_batch as solve_batch
from jaxrules.solvers.descent import Descent as Descent
from jaxrules.solvers.em import EM as EM
from jaxrules.solvers.exponentiated import ExponentiatedGradient as ExponentiatedGradient
from jaxrules.solvers.find_nearest import FindNearest as FindNearest
from jaxrules.solvers.history import History as History
from jaxrules.solvers.loop import solve as solve
from jaxrules.solvers.newton import Newton as Newton
from jaxrules.solvers.online import (
    OnlineExponentiatedGradient as OnlineExponentiatedGradient,
    OnlineNewton as OnlineNewton,
    OnlineRun as OnlineRun,
    run_online as run_online,
)
from jaxrules.solvers.optimizers import Optax as Optax
from jaxrules.solvers.problems import (
    LogProblem as LogProblem,
    Problem as Problem,
    QuadraticProblem as QuadraticProblem,
)
from jaxrules.solvers.regression import SquaredProblem as SquaredProblem
from jaxrules.solvers.solution import Solution as Solution, Status as Status
from jaxrules.solvers.tracking import OnlineTracking as OnlineTracking
from jaxrules.solvers.transformations import (
    descent_update as descent_update,
    exponentiated_gradient_update as exponentiated_gradient_update,
)
from jaxrules.training.fit import RuleFit as RuleFit, fit_rule as fit_rule
from jaxrules.training.loop import train as train
from jaxrules.training.trainer import Training as Training

__version__ = "0.2.0"

# Whatever is imported above is public, so a new class takes one line.
if not _typing.TYPE_CHECKING:  # Type checkers read "import X as X" themselves.
    __all__ = ["bounds", "simplex"]
    __all__ += sorted(name for name, item in globals().items() if callable(item) and name[0] != "_")


def __getattr__(name: str) -> _types.ModuleType:
    """Loads `plot` and `sklearn`, and the libraries behind them, when they are first used."""
    if name in ("plot", "sklearn"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
