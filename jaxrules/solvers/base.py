"""What a solver must supply to the loop."""

import abc
import math
import numbers
from typing import Any, ClassVar, Generic, Self, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrules import checks, simplex
from jaxrules.pytree import Pytree
from jaxrules.solvers.problems import Problem


class State(Pytree):
    """What the loop reads of a solver's state. A subclass may carry more.

    Attributes:
      weights: (s,), the present iterate.
      gradient: (s,), of the loss there. One that is not finite ends the run as `INVALID`.
      stalled: whether the method can get no further, which ends the run as `STALLED`.
    """

    weights: Array
    gradient: Array
    stalled: Array


StateT = TypeVar("StateT", bound=State)


class Solver(Pytree, abc.ABC, Generic[StateT]):
    """A method: `init`, `step` and a stop test. `solve` counts, records and certifies.

    A subclass declares its settings as fields and defines the four abstract methods. The others
    tell entry points and races what they need to know of it.

    Attributes:
      losses: the names of the losses that it minimises; by default all.
      takes_few_steps: whether it ends within some hundreds of steps. Entry points run any other
        in slices, so that it can be interrupted.
      scale_invariant: whether a row of likelihoods may be scaled without changing the steps.
    """

    losses: ClassVar[tuple[str, ...] | None] = None
    takes_few_steps: ClassVar[bool] = False
    scale_invariant: ClassVar[bool] = True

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

    def passes(self, before: StateT | None, after: StateT) -> ArrayLike:
        """How many passes over the data a step took; or `init`, if there is no state `before`.

        A pass evaluates the loss and its gradient, or a Hessian.
        """
        return 1

    @property
    def shift(self) -> ArrayLike:
        """The epsilon-Bayesian shift that the method applies to the rules."""
        return 0.0

    def minimises(self, loss_name: str) -> bool:
        """Whether that loss is among `losses`."""
        return self.losses is None or loss_name in self.losses

    def objective(self, problem: Problem) -> Problem:
        """What `init` and `step` receive. Raises `ValueError` for a loss the method cannot do."""
        if not self.minimises(problem.loss_name):
            raise ValueError(
                f"{type(self).__name__} minimises {' and '.join(self.losses or ())} loss only. "
                f"Use Newton for {problem.loss_name} loss."
            )
        return problem

    def slope(self, state: StateT) -> Array:
        """The length of the gradient, projected onto the directions that the method may take."""
        return jnp.linalg.norm(simplex.project_direction(-state.gradient, state.weights <= 0))

    def is_idle(self, state: StateT) -> ArrayLike:
        """Whether the weights have long stood still. At the cap, that counts as a stall."""
        return False

    def output(self, state: StateT) -> Array:
        """The weights to return."""
        return state.weights

    def certify(self, problem: Problem, weights: Array) -> tuple[Array, Array]:
        """The loss of what the method predicts with `weights`, and its gap on `problem`."""
        return problem.certify(weights)

    def check_input(
        self, name: str, probs: np.ndarray, num_labels: int | None, columns: checks.Names = None
    ) -> None:
        """Raises `ValueError` if the argument `name` would void the method's guarantee."""

    def step_bound(self, num_rules: int) -> float:
        """A proved limit on the steps; NaN if there is none."""
        return math.nan

    def least_weight(self, num_rules: int) -> float:
        """The least weight that the method can return."""
        return 0.0

    def within(self, tol: float | None, num_labels: int | None) -> Self:
        """The method, set to come within `tol` of the least loss, or else its default."""
        return self

    def for_promise(self, epsilon: float, num_labels: int) -> Self:
        """The method, as accurate as a PAC promise of `epsilon` needs."""
        return self.within(epsilon / 10, num_labels)

    @property
    def lacks_rate(self) -> bool:
        """Whether it needs `with_rate` before it can run."""
        return False

    def with_rate(self, rate: ArrayLike) -> Self:
        """The method with this learning rate, if it lacks one."""
        return self


# The one table of names. Each solver's file adds its own.
NAMED: dict[str, Solver] = {}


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

    def within(self, tol: float | None, num_labels: int | None) -> Self:
        return self.with_tolerance(tol)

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
