"""Theorem 3.1 on trial: learn under quadratic loss, shift, and measure the KL divergence."""

from typing import Any, Self

from jaxrules import bounds
from jaxrules.experiments.task import Options, Outcome, SolverTask
from jaxrules.experiments.tasks.mixture import MixturePlan, MixtureTask
from jaxrules.experiments.trial import Trial, TrialJob
from jaxrules.experiments.truth import REALISABLE, Truth
from jaxrules.pytree import static


class ReductionTask(SolverTask[MixturePlan]):
    """Learn a mixture to the quadratic distance of `bounds.reduction_settings`, and shift it.

    A trial's excess is the KL divergence from the target. Its gap is under quadratic loss.

    Args:
      task: a `MixtureTask` whose target is a mixture of its rules. The theorem is false for any
        other, so `sweep` refuses it.
      constants: "tight" or "paper".
      distance: from the target to the nearest mixture. `sweep` fills it in.

    >>> task = MixtureTask([1.0], [[0.01, 0.99]], [[[0.0, 1.0], [1.0, 0.0]]])
    >>> plan = ReductionTask(task).prepare("log").plan(0.1, 0.05, Options("log"))
    >>> plan.sample_size, plan.shift
    (2474980, 0.02)
    """

    losses = ("log",)

    task: MixtureTask
    constants: str = static(default="tight")
    distance: Any = None

    def prepare(self, loss: str) -> Self:
        if not isinstance(self.task, MixtureTask):
            raise ValueError(f"task must be a MixtureTask; got {type(self.task).__name__}.")
        task = self.task.prepare("quadratic")
        targets_loss = task.domain @ (1 - (task.target**2).sum(1))
        distance = max(float(task.least_loss - targets_loss), 0.0)
        if distance > REALISABLE:
            raise ValueError(
                "Theorem 3.1 needs a target that is a mixture of the rules, but the nearest is at "
                f"quadratic distance {distance:.2g}. Sweep the MixtureTask itself."
            )
        return self.replace(task=task, distance=distance)

    def truth(self) -> Truth:
        return self.task.truth()._replace(best=self.task.target)

    def plan(self, epsilon: float, delta: float, options: Options) -> MixturePlan:
        accuracy, shift = bounds.reduction_settings(epsilon, self.task.num_labels, self.constants)
        inner = self.task.plan(accuracy, delta, options._replace(loss="quadratic"))
        # Whatever the target misses the class by comes out of the solver's allowance.
        return inner.replace(shift=shift, allowed_gap=inner.allowed_gap - self.distance)

    def job(self, plan: MixturePlan) -> TrialJob:
        return self.task.job(plan)

    def runs_long(self, plan: MixturePlan) -> bool:
        return self.task.runs_long(plan)

    def outcome(self, result: Trial, plan: MixturePlan) -> Outcome:
        outcome, learned = (
            self.task.outcome(result, plan),
            self.task.mixed(result.weights, plan.shift),
        )
        excess = self.truth().distance(learned, Options("log"))
        return outcome.replace(excess=excess)

    def footprint(self, plan: MixturePlan) -> int:
        return self.task.footprint(plan)
