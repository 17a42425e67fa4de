"""What `sweep` asks of a task: a plan for each (epsilon, delta), and a trial that follows it."""

import abc
import math
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import jax
import numpy as np
from jax import Array

from jaxrules.certificates.pac import SolverChoice
from jaxrules.losses import LOSSES
from jaxrules.pytree import Pytree, static
from jaxrules.solvers import History, Status
from jaxrules.solvers.slices import SolverJob


class Options(NamedTuple):
    """The arguments of `sweep` that a task interprets."""

    loss: str
    solver: SolverChoice = None
    max_steps: int | None = None
    history: int | None = None


class Plan(Pytree):
    """What the trials of a cell share. A task that needs more settings subclasses it.

    Attributes:
      loss: the loss's name.
      sample_size: the theorem's, or None if there is no theorem. In a trial, the size to draw.
      shift: the whole epsilon-Bayesian shift of the learned rule.
      step_bound: the proved limit on the learner's steps, if there is one.
    """

    loss: str = static()
    sample_size: Any = None
    shift: Any = 0.0
    step_bound: Any = math.nan

    def resized(self, sample_size: int) -> Self:
        """The plan that a trial with this many examples receives."""
        return self.replace(sample_size=sample_size)


class Outcome(Pytree):
    """The result of one trial. Each field must have the same shape in every trial.

    Attributes:
      excess: the learned rule's true distance, less that of the best rule in the class.
      standard_error: of `excess`, where that is an estimate.
      guaranteed: whether the learner did all that the theorem asks of it.
      status: the value of a `Status`. Any but `CONVERGED` makes the trial a failure.
      steps, gap, weights, history: as in `Solution`, where the learner has them.
      examples: how many the learner drew, if it may stop before the plan's `sample_size`.
    """

    excess: Any
    standard_error: Any = 0.0
    guaranteed: Any = False
    status: Any = Status.CONVERGED.value
    steps: Any = 0
    gap: Any = math.nan
    weights: Any = None
    history: History | None = None
    examples: Any = None


PlanT = TypeVar("PlanT", bound=Plan)


class Task(Pytree, abc.ABC, Generic[PlanT]):
    """A known truth and a learner. A subclass declares its fields and defines `trial`.

    Attributes:
      losses: the losses that it supports. The first is the default.
      traceable: whether `trial` runs under `jit` and `vmap`. If not, it is called once per trial,
        from several threads, with concrete values, and may use entry points.
      takes_solver: whether `solver`, `max_steps` and `history` mean anything to it.

    >>> from jaxrules import sweep
    >>> class Coin(Task):
    ...     losses = ("quadratic",)
    ...     bias: float
    ...
    ...     def trial(self, key, plan):
    ...         heads = jax.random.binomial(key, plan.sample_size, self.bias)
    ...         return Outcome(excess=2 * (heads / plan.sample_size - self.bias) ** 2)
    >>> sweep(Coin(0.5), 0.01, 0.1, seeds=50, sample_sizes=[1, 10_000]).failure_rate().tolist()
    [[[1.0, 0.0]]]
    """

    losses: ClassVar[tuple[str, ...]] = tuple(LOSSES)
    traceable: ClassVar[bool] = True
    takes_solver: ClassVar[bool] = False

    def prepare(self, loss: str) -> Self:
        """Checks values, raising `ValueError`, and works out once what all trials share."""
        return self

    def plan(self, epsilon: float, delta: float, options: Options) -> PlanT:
        """The settings that make this promise a theorem. By default there is none."""
        return Plan(options.loss)  # type: ignore[return-value]

    def sample_estimate(self, epsilon: float, delta: float) -> float:
        """How many examples will probably do, with no guarantee. By default it is unknown."""
        return math.nan

    @abc.abstractmethod
    def trial(self, key: Array, plan: PlanT) -> Outcome:
        """Draws `plan.sample_size` examples, learns, and measures the truth. It runs in float64."""

    def footprint(self, plan: PlanT) -> int:
        """Roughly how many numbers a trial works on. It sets how many trials run at once."""
        return sum(map(np.size, jax.tree.leaves(self)))


class SolverTask(Task[PlanT]):
    """A task whose trial is one solver's run on a sample, which `sweep` can then interrupt."""

    takes_solver = True

    @abc.abstractmethod
    def job(self, plan: PlanT) -> SolverJob:
        """The trial, as a job whose item is the key."""

    @abc.abstractmethod
    def outcome(self, result: Any, plan: PlanT) -> Outcome:
        """What the job's result means."""

    @abc.abstractmethod
    def runs_long(self, plan: PlanT) -> bool:
        """Whether the solver may take too long to be left uninterrupted."""

    def trial(self, key: Array, plan: PlanT) -> Outcome:
        return self.outcome(self.job(plan).whole(key), plan)
