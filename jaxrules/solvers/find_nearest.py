"""FindNearest: Fig. 1 of the paper, repaired."""

from jax import Array

from jaxrules.solvers import active_set, curvature
from jaxrules.solvers.base import NAMED, ExactSolver, State, uniform
from jaxrules.solvers.problems import Problem


class FindNearestState(State):
    model: active_set.Model
    face: active_set.Face


class FindNearest(ExactSolver[FindNearestState]):
    """The exact solver for quadratic loss of Theorem 5.1. Each step is one pivot.

    As printed it pins every violated constraint for good, and often misses the optimum. This one
    keeps a feasible point and releases constraints whose multipliers are negative. It needs no
    ridge in the loss, so it is exact on singular problems too. It holds an (s, s) matrix.

    Args:
      tol: the gap at which to stop; by default 1e-10 in float64 and 1e-5 in float32.

    >>> from jaxrules import QuadraticProblem, solve
    >>> problem = QuadraticProblem([[[0.1, 0.9], [0.5, 0.5]]], labels=[1])
    >>> solve(problem, FindNearest()).weights.tolist()
    [1.0, 0.0]
    """

    losses = ("squared", "quadratic")
    takes_few_steps = True

    def init(self, problem: Problem, weights: Array | None) -> FindNearestState:
        centre = uniform(problem)
        predictions = problem.predict(centre)
        hessian = curvature.hessian(problem, predictions)
        model = active_set.Model(centre, problem.gradient(predictions), hessian)
        point = model.best_vertex() if weights is None else weights
        return _state(model, active_set.start(model, point))

    def step(self, problem: Problem, state: FindNearestState) -> FindNearestState:
        return _state(state.model, active_set.pivot(state.model, state.face))

    def has_converged(self, state: FindNearestState) -> Array:
        tol = self.tolerance(state.weights.dtype)
        return active_set.spread(state.weights, state.gradient) <= tol

    def default_max_steps(self, problem: Problem) -> int:
        return active_set.max_pivots(problem.num_rules)

    def passes(self, before: FindNearestState | None, after: FindNearestState) -> int:
        return 2 if before is None else 0  # The pivots read only the model.


def _state(model: active_set.Model, face: active_set.Face) -> FindNearestState:
    return FindNearestState(face.point, face.gradient, face.stuck, model, face)


NAMED["find-nearest"] = FindNearest()
