"""`learn_mixture(stop="certified")` on trial."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrules.certificates.stopping import Progress, StoppingRule
from jaxrules.experiments.task import Options, Outcome, Plan, Task
from jaxrules.experiments.tasks.mixture import MixturePlan, MixtureTask
from jaxrules.experiments.truth import Truth
from jaxrules.losses import read_loss
from jaxrules.sampling import draw_counts


class CertifiedPlan(Plan):
    """A trial stops by `rule`, and at `sample_size` at the latest."""

    rule: Any = None


class _Rounds(NamedTuple):
    progress: Progress
    counts: Array
    key: Array


class CertifiedTask(Task[CertifiedPlan]):
    """Learn a mixture from as many examples as it takes to prove the promise.

    `sweep` reports how many each trial drew, as `examples`. Its `sample_sizes` are upper limits.

    Args:
      task: a `MixtureTask`.

    >>> from jaxrules import sweep
    >>> task = MixtureTask([1.0], [[0.3, 0.7]], [[[0.9, 0.1], [0.1, 0.9]]])
    >>> trials = sweep(CertifiedTask(task), 0.01, 0.1, seeds=20)
    >>> print(trials.guaranteed, trials.examples.max() < trials.theorem_size.item() / 20)
    True True
    """

    task: MixtureTask

    def prepare(self, loss: str) -> Self:
        if not isinstance(self.task, MixtureTask):
            raise ValueError(f"task must be a MixtureTask; got {type(self.task).__name__}.")
        return self.replace(task=self.task.prepare(loss))

    def truth(self) -> Truth:
        return self.task.truth()

    def plan(self, epsilon: float, delta: float, options: Options) -> CertifiedPlan:
        sizes = self.task.num_rules, self.task.num_labels
        rule = StoppingRule.plan(epsilon, delta, *sizes, read_loss(options.loss))
        return CertifiedPlan(options.loss, rule.recipe.sample_size, rule.recipe.shift, rule=rule)

    def sample_estimate(self, epsilon: float, delta: float) -> float:
        return self.task.sample_estimate(epsilon, delta)

    def trial(self, key: Array, plan: CertifiedPlan) -> Outcome:
        task, rule = self.task, plan.rule
        limit = jnp.asarray(plan.sample_size).astype(float)
        population = task.population(plan.loss).shift(plan.shift, task.num_labels)

        def play(rounds: _Rounds) -> _Rounds:
            progress, (key, used) = rounds.progress, jax.random.split(rounds.key)
            added = rule.round_size(progress, limit)
            new = draw_counts(used, added, population.sample_weight)
            losses = added * jax.vmap(population.replace(sample_weight=new).loss)(progress.tested)
            sample = population.replace(sample_weight=rounds.counts + new)
            return _Rounds(rule.update(progress, limit, losses, sample), rounds.counts + new, key)

        progress, counts, _ = jax.lax.while_loop(
            lambda rounds: rule.round_size(rounds.progress, limit) > 0,
            play,
            _Rounds(rule.start(task.num_rules), jnp.zeros_like(population.sample_weight), key),
        )
        return Outcome(
            excess=population.loss(progress.weights) - task.least_loss,
            guaranteed=progress.excess_bound <= rule.epsilon,
            gap=population.replace(sample_weight=counts).prepare().certify(progress.weights)[1],
            weights=progress.weights,
            examples=progress.size,
        )

    def footprint(self, plan: CertifiedPlan) -> int:
        return self.task.footprint(MixturePlan(plan.loss))
