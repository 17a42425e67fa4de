"""Optimisation of mixture weights on the simplex."""

from jaxrules.solvers.base import Solver, State
from jaxrules.solvers.descent import Descent
from jaxrules.solvers.find_nearest import FindNearest
from jaxrules.solvers.history import History
from jaxrules.solvers.loop import solve
from jaxrules.solvers.newton import Newton
from jaxrules.solvers.problems import LogProblem, Problem, QuadraticProblem
from jaxrules.solvers.solution import Solution, Status

__all__ = [
    "Descent",
    "FindNearest",
    "History",
    "LogProblem",
    "Newton",
    "Problem",
    "QuadraticProblem",
    "Solution",
    "Solver",
    "State",
    "Status",
    "solve",
]
