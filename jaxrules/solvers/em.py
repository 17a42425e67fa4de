"""Expectation maximisation."""

from jax import Array

from jaxrules.solvers.base import NAMED
from jaxrules.solvers.first_order import FirstOrderSolver, FirstOrderState, evaluate, positive_start
from jaxrules.solvers.problems import Problem


class EM(FirstOrderSolver):
    """The classic method for log loss: each rule's next weight is its mean posterior probability.

    No step raises the loss, and there is nothing to tune. It is slow where rules are alike, and
    leaves unused rules a tiny weight.

    Args:
      tol: the gap at which to stop; by default 1e-10 in float64 and 1e-5 in float32.

    >>> from jaxrules import LogProblem, solve
    >>> solution = solve(LogProblem([[0.8, 0.2], [0.2, 0.8]], sample_weight=[6, 4]), EM())
    >>> print(f"{solution.weights[0]:.3f}", solution.converged)
    0.667 True
    """

    losses = ("log",)

    def init(self, problem: Problem, weights: Array | None) -> FirstOrderState:
        return evaluate(problem, positive_start(problem, weights))

    def step(self, problem: Problem, state: FirstOrderState) -> FirstOrderState:
        posterior = -state.weights * state.gradient
        return evaluate(problem, posterior / posterior.sum(), state)


NAMED["em"] = EM()
