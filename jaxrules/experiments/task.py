"""What `sweep` asks of a task: a plan for each (epsilon, delta), and a trial that follows it."""

import abc
import dataclasses
import math
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrules.certificates.pac import SolverChoice
from jaxrules.experiments.truth import Truth
from jaxrules.losses import LOSSES
from jaxrules.pytree import Pytree, static
from jaxrules.solvers import History, Status
from jaxrules.solvers.slices import SolverJob


def derived() -> Any:
    """Declares a field that `prepare` works out. Its rounding varies, so stores ignore it."""
    return dataclasses.field(default=None, compare=False, kw_only=True)


class Options(NamedTuple):
    """The arguments of `sweep` that a task interprets."""

    loss: str
    solver: SolverChoice = None
    max_steps: int | None = None
    history: int | None = None
    distance: str | None = None


class Plan(Pytree):
    """What the trials of a cell share. A task that needs more settings subclasses it.

    Attributes:
      loss: the loss's name.
      sample_size: the theorem's, or None if there is no theorem. In a trial, the size to draw.
      shift: the whole epsilon-Bayesian shift of the learned rule.
      step_bound: the proved limit on the learner's steps, if there is one.
      distance: the name of the distance to judge by, if it is not the loss's own.
    """

    loss: str = static()
    sample_size: Any = None
    shift: Any = 0.0
    step_bound: Any = math.nan
    distance: str | None = static(default=None, kw_only=True)

    def resized(self, sample_size: int) -> Self:
        """The plan that a trial with this many examples receives."""
        return self.replace(sample_size=sample_size)


class Outcome(Pytree):
    """The result of one trial. Each field must have the same shape in every trial.

    Attributes:
      excess: the learned rule's true distance, less that of the best rule in the class.
      standard_error: of `excess`, where that is an estimate.
      guaranteed: whether the learner did all that the theorem asks of it.
      status: the value of a `Status`. Any but `CONVERGED` makes the trial a failure, unless a
        solver reached its step cap.
      steps, gap, weights, history: as in `Solution`, where the learner has them.
      examples: how many the learner drew, if it may stop before the plan's `sample_size`.
      metrics: any other numbers or arrays, by name.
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
    metrics: Mapping[str, ArrayLike] | None = None


PlanT = TypeVar("PlanT", bound=Plan)


class Task(Pytree, abc.ABC, Generic[PlanT]):
    """A known truth and a learner. A subclass declares its fields and defines `trial`.

    Attributes:
      losses: the losses that it supports. The first is the default.
      traceable: whether `trial` runs under `jit` and `vmap`. If not, it is called once per trial,
        from several threads, with concrete values, and may use entry points.
      takes_solver: whether `solver`, `max_steps` and `history` mean anything to it.
      takes_distance: whether its trials heed `plan.distance`.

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
    takes_distance: ClassVar[bool] = False

    def prepare(self, loss: str) -> Self:
        """Checks values, raising `ValueError`, and works out once what all trials share."""
        return self

    def plan(self, epsilon: float, delta: float, options: Options) -> PlanT:
        """The settings that make this promise a theorem. By default there is none."""
        return Plan(options.loss)  # type: ignore[return-value]

    def truth(self) -> Truth | None:
        """The prepared task's target and best rule, if its domain is finite."""
        return None

    def no_data_excess(self, options: Options) -> float:
        """The excess of the rule that one would use with no examples; NaN if it is unknown."""
        truth = self.truth()
        return math.nan if truth is None else float(truth.excess(truth.guess, options))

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
