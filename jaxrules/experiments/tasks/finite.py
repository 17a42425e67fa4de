"""The lecture's setting: empirical risk minimisation over a finite class, under 0-1 loss."""

import math
from typing import Any, Self

import jax
import numpy as np
from jax import Array

from jaxrules import arrays, bounds, checks, losses
from jaxrules.experiments.task import Options, Outcome, Plan, Task
from jaxrules.experiments.tasks.mixture import MixtureTask
from jaxrules.sampling import draw_counts


class FiniteTask(Task[Plan]):
    """Pick the rule with the fewest mistakes on the sample; the first of them in a tie.

    A trial's excess is that rule's true error, less the least true error in the class. The sample
    size is `bounds.erm_sample_size`.

    Args:
      domain: (n,), the probability D(x) of each point.
      target: (n, K), the true rule c(y|x).
      rules: (n, s), each rule's label for each point; or (n, s, K) probabilities, of which the
        greatest counts.
      joint, mistakes: the probability of each pair (x, y) that can occur, and each rule's loss on
        it. `sweep` fills them in.

    >>> task = FiniteTask([1.0], [[0.4, 0.6]], [[0, 1]]).prepare("zero-one")
    >>> task.plan(0.1, 0.05, Options("zero-one")).sample_size
    877
    """

    losses = ("zero-one",)

    domain: Any
    target: Any
    rules: Any
    joint: Any = None
    mistakes: Any = None

    def __post_init__(self) -> None:
        self._set(**{name: arrays.as_leaf(leaf) for name, leaf in vars(self).items()})

    def prepare(self, loss: str) -> Self:
        task = MixtureTask(self.domain, self.target, self._probs()).checked()
        x, y = np.divmod(task.support, task.num_labels)
        each_rule = jax.vmap(lambda probs: losses.ALL_LOSSES[loss].per_example(probs, y), 1, 1)
        return self.replace(
            joint=task.domain[x] * task.target[x, y], mistakes=np.asarray(each_rule(task.rules[x]))
        )

    def plan(self, epsilon: float, delta: float, options: Options) -> Plan:
        log_size = math.log(self.mistakes.shape[1])
        return Plan(options.loss, bounds.erm_sample_size(epsilon, delta, log_size))

    def no_data_excess(self, options: Options) -> float:
        errors = self.joint @ self.mistakes
        return float(errors[0] - errors.min())

    @jax.default_matmul_precision("highest")
    def trial(self, key: Array, plan: Plan) -> Outcome:
        # Counts of mistakes are whole numbers, so rounding breaks no tie.
        chosen = (draw_counts(key, plan.sample_size, self.joint) @ self.mistakes).argmin()
        errors = arrays.as_float(self.joint) @ self.mistakes
        return Outcome(excess=errors[chosen] - errors.min(), guaranteed=True)

    def footprint(self, plan: Plan) -> int:
        return sum(self.mistakes.shape)  # The trials share the table itself.

    def _probs(self) -> np.ndarray:
        """The rules as probabilities, if they were given as labels."""
        rules, target = checks.floats("rules", self.rules), checks.floats("target", self.target)
        if rules.ndim != 2:
            return rules
        if target.ndim != 2:
            raise ValueError(f"target must have shape (points, labels); got {target.shape}.")
        certain = rules[..., None] == np.arange(target.shape[1])
        demand = f"must hold labels from 0 to {target.shape[1] - 1}"
        checks.require("rules", rules, certain.any(-1), demand)
        return certain
