"""A task on a domain too large to tabulate, with any learner."""

import functools
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrules import arrays, checks
from jaxrules.experiments.task import Options, Outcome, Plan, Task
from jaxrules.experiments.truth import distance_of
from jaxrules.pytree import static
from jaxrules.rules import Rule
from jaxrules.solvers import Status

MAX_DRAWN = 10**8


class PaddedPlan(Plan):
    """A plan whose trials draw `rows` examples and count the first `sample_size`."""

    rows: int = static(default=0)

    def resized(self, sample_size: int) -> Self:
        if sample_size > MAX_DRAWN:
            raise ValueError(
                f"This task draws every example, so sample_sizes must be at most {MAX_DRAWN:.0e}; "
                f"got {sample_size:.3g}."
            )
        return self.replace(sample_size=sample_size, rows=arrays.bucket(sample_size))


class SampledTask(Task[PaddedPlan]):
    """Draws inputs, labels them by the target, learns, and estimates the excess on fresh inputs.

    No theorem sizes it, so `sweep` needs `sample_sizes`.

    Args:
      draw: `draw(key, n)` gives n inputs. Traceable.
      target: the true rule.
      learner: `learner(key, x, y, mask)` gives a rule, or a rule and whether it converged.
        Traceable. Only the rows where `mask` is 1 are the sample: the rest pad it to a shape that
        nearby sizes share, and their labels are all 0. The mask can serve as a `sample_weight`.
      best: the best rule in the learner's class; by default the target.
      test_size: how many fresh inputs each trial estimates its excess from.

    >>> from jaxrules import Table, sweep
    >>> def laplace(key, x, y, mask):
    ...     counts = jnp.ones((3, 2)).at[x, y].add(mask)
    ...     return Table(counts / counts.sum(1, keepdims=True))
    >>> def draw(key, n):
    ...     return jax.random.randint(key, (n,), 0, 3)
    >>> task = SampledTask(draw, Table([[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]]), laplace)
    >>> sweep(task, 0.01, 0.1, seeds=20, sample_sizes=[3000]).failure_rate().tolist()
    [[[0.0]]]
    """

    takes_distance = True

    draw: Callable[[Array, int], Any] = static()
    target: Rule
    learner: Callable[[Array, Any, Array, Array], Any] = static()
    best: Rule | None = None
    test_size: int = static(default=10_000)

    def __post_init__(self) -> None:
        for name, rule in ("target", self.target), ("best", self.best or self.target):
            if not isinstance(rule, Rule):
                raise ValueError(f"{name} must be a Rule; got {type(rule).__name__}.")
        self._set(test_size=checks.count("test_size", self.test_size, least=2))

    def plan(self, epsilon: float, delta: float, options: Options) -> PaddedPlan:
        return PaddedPlan(options.loss)

    def trial(self, key: Array, plan: PaddedPlan) -> Outcome:
        inputs, labels, learning, testing = jax.random.split(key, 4)
        x, counted = self.draw(inputs, plan.rows), jnp.arange(plan.rows) < plan.sample_size
        y = jnp.where(counted, self.target.sample(labels, x), 0)
        learned = self.learner(learning, x, y, counted.astype(float))
        rule, converged = (learned, True) if isinstance(learned, Rule) else learned

        tests = self.draw(testing, self.test_size)
        singly = jax.tree.map(lambda leaf: leaf[:, None], tests)
        distances = jax.vmap(functools.partial(distance_of(plan), self.target), (None, 0))
        excess = distances(rule, singly).astype(float)
        if self.best is not None:
            excess -= distances(self.best, singly).astype(float)
        # Outputs that are no distributions, or an infinite best distance, would look like success.
        probs = rule.probs(tests)
        valid = (probs.min() >= 0) & (jnp.abs(probs.sum(-1) - 1).max() < 1e-4)
        status = jnp.where(converged, Status.CONVERGED.value, Status.MAX_STEPS.value)
        status = jnp.where(valid & (excess.mean() > -jnp.inf), status, Status.INVALID.value)
        return Outcome(excess.mean(), excess.std(ddof=1) / self.test_size**0.5, status=status)

    def footprint(self, plan: PaddedPlan) -> int:
        one = jax.eval_shape(lambda: self.draw(jax.random.key(0), 1))
        return (plan.rows + self.test_size) * sum(leaf.size for leaf in jax.tree.leaves(one))
