"""Optimisation of mixture weights on the simplex."""

from jaxrules.solvers.base import Solver, State
from jaxrules.solvers.batch import solve_batch
from jaxrules.solvers.descent import Descent
from jaxrules.solvers.em import EM
from jaxrules.solvers.exponentiated import ExponentiatedGradient
from jaxrules.solvers.find_nearest import FindNearest
from jaxrules.solvers.history import History
from jaxrules.solvers.loop import solve
from jaxrules.solvers.newton import Newton
from jaxrules.solvers.online import OnlineExponentiatedGradient, OnlineNewton, OnlineRun, run_online
from jaxrules.solvers.optimizers import Optax
from jaxrules.solvers.problems import LogProblem, Problem, QuadraticProblem
from jaxrules.solvers.regression import SquaredProblem
from jaxrules.solvers.solution import Solution, Status
from jaxrules.solvers.tracking import OnlineTracking
from jaxrules.solvers.transformations import descent_update, exponentiated_gradient_update

__all__ = [
    "EM",
    "Descent",
    "ExponentiatedGradient",
    "FindNearest",
    "History",
    "LogProblem",
    "Newton",
    "OnlineExponentiatedGradient",
    "OnlineNewton",
    "OnlineRun",
    "OnlineTracking",
    "Optax",
    "Problem",
    "QuadraticProblem",
    "Solution",
    "Solver",
    "SquaredProblem",
    "State",
    "Status",
    "descent_update",
    "exponentiated_gradient_update",
    "run_online",
    "solve",
    "solve_batch",
]
