"""Learn stochastic rules p(y|x) under log loss and quadratic loss, with certified answers."""

import importlib.util as _util
import typing as _typing
from importlib import import_module as _import

from jaxrules.distances import (
    bayes_error as bayes_error,
    hellinger_distance as hellinger_distance,
    kl_divergence as kl_divergence,
    quadratic_distance as quadratic_distance,
    variation_distance as variation_distance,
    zero_one_error as zero_one_error,
)
from jaxrules.fit import ConvergenceWarning as ConvergenceWarning, Fit as Fit
from jaxrules.learners.mixture.fit import fit_mixture as fit_mixture
from jaxrules.learners.mixture.result import (
    MixtureFit as MixtureFit,
    RegressionFit as RegressionFit,
)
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

__version__ = "0.3.2"

if _typing.TYPE_CHECKING:
    from jaxrules import plot as plot, sklearn as sklearn
    from jaxrules._deferred import *  # noqa: F403


def __getattr__(name: str) -> _typing.Any:
    """Loads a submodule, such as `plot`, or the deferred names, when they are first used."""
    if name.isidentifier() and _util.find_spec(f"{__name__}.{name}"):
        return _import(f"{__name__}.{name}")
    # Whatever is imported here or there is public, so a new class takes one line.
    names = globals() | vars(_import(f"{__name__}._deferred"))
    public = {key: item for key, item in names.items() if callable(item) and key[0] != "_"}
    globals().update(public, __all__=["bounds", "simplex", *sorted(public)])
    if name not in globals():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__getattr__("__all__"), *globals()})
