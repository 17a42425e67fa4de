"""What a solver must supply to the loop."""

import abc
import numbers
from typing import Any, Generic, Self, TypeVar

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import simplex
from jaxrules.pytree import Pytree
from jaxrules.solvers.problems import Problem


class State(Pytree):
    """What the loop reads of a solver's state. A gradient that is not finite ends the run."""

    weights: Array
    gradient: Array
    stalled: Array


StateT = TypeVar("StateT", bound=State)


class Solver(Pytree, abc.ABC, Generic[StateT]):
    """A method: `init`, `step` and a stop test. `solve` counts, records and certifies."""

    @abc.abstractmethod
    def init(self, problem: Problem, weights: Array | None) -> StateT:
        """The first state, from the caller's weights on the simplex, if there are any."""

    @abc.abstractmethod
    def step(self, problem: Problem, state: StateT) -> StateT:
        """The next state."""

    @abc.abstractmethod
    def has_converged(self, state: StateT) -> Array:
        """The stop test."""

    @abc.abstractmethod
    def default_max_steps(self, problem: Problem) -> ArrayLike:
        """A cap that the method should never reach."""

    @property
    def shift(self) -> ArrayLike:
        """The epsilon-Bayesian shift that the method applies to the rules."""
        return 0.0

    def objective(self, problem: Problem) -> Problem:
        """What `init` and `step` receive. Raises `ValueError` for a loss the method cannot do."""
        return problem

    def slope(self, state: StateT) -> Array:
        """The length of the gradient, projected onto the directions that the method may take."""
        return jnp.linalg.norm(simplex.project_direction(-state.gradient, state.weights <= 0))

    def output(self, state: StateT) -> Array:
        """The weights to return."""
        return state.weights

    def certify(self, problem: Problem, weights: Array) -> tuple[Array, Array]:
        """The loss of what the method predicts with `weights`, and its gap on `problem`."""
        return problem.certify(weights)


class ExactSolver(Solver[StateT]):
    """A method that runs to a gap of `tol`: by default 1e-10 in float64 and 1e-5 in float32."""

    tol: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.tol, numbers.Real):
            if not float(self.tol) >= 0:
                raise ValueError(f"tol must be a number of at least 0; got {self.tol!r}.")
            self._set(tol=float(self.tol))

    def with_tolerance(self, tol: Any) -> Self:
        """The same method, set to stop at another gap."""
        solver = self.replace(tol=tol)
        solver.__post_init__()
        return solver

    def tolerance(self, dtype: Any) -> Any:
        if self.tol is None:
            return 1e-10 if dtype == jnp.float64 else 1e-5
        return self.tol if isinstance(self.tol, float) else jnp.asarray(self.tol).astype(dtype)


def positive(name: str, value: Any) -> Any:
    """Checks a hyperparameter that is a plain number. Arrays, which may be traced, pass."""
    if not isinstance(value, numbers.Real):
        return value
    if not 0 < float(value) < float("inf"):
        raise ValueError(f"{name} must be positive and finite; got {value!r}.")
    return float(value)


def uniform(problem: Problem) -> Array:
    return jnp.full(problem.num_rules, 1 / problem.num_rules, problem.outputs.dtype)
