"""Draws examples in rounds until they prove the promise. docs/theory.md has the proof.

Each round's examples test weights that were fitted to the earlier ones. The regret of those
weights bounds the true excess of their average, at every round at once.
"""

import math
from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import bounds
from jaxrules.bounds import excess
from jaxrules.certificates import pac
from jaxrules.losses import Loss
from jaxrules.pytree import Pytree, static
from jaxrules.solvers import Newton, Problem, solve

_THEOREMS_SHARE = 1 / 10  # Of delta, for a run that reaches the theorem's size.
_FIRST_ROUND = 16
_GROWTH = 1 / 32, 1 / 8  # The least and the most, of the sample, that a round aims to add.
_ACCURACY = 1e-3  # Of epsilon. The gap counts as regret, so it must be well below the theorem's.
_USUAL_REGRET, _SHRINKAGE = 1.5, 0.25  # For each rule.


class Progress(NamedTuple):
    """Where a run stands.

    Attributes:
      size: the examples drawn so far.
      tested: (2, s), the weights that the next round tests, and equal weights.
      losses: (2,), the summed losses of both so far.
      credit: (s,), the sum over the examples of the tested weights, each times its gain.
      weights: what a run that stops now returns.
      excess_bound: on their true excess, after the shift, over the best unshifted mixture.
    """

    size: Array
    tested: Array
    losses: Array
    credit: Array
    weights: Array
    excess_bound: Array


class StoppingRule(Pytree):
    """Traceable. Its user draws `round_size` examples and calls `update`, until that is zero.

    Attributes:
      loss: the loss's name.
      epsilon: the promised excess.
      rate, level: of the bound in `bounds.excess`; the level is ln(1/delta).
      loss_range: of the shifted rules.
      shift_cost: the most by which their best mixture is worse than the best unshifted one.
      recipe: the solver and the shift for each round, and the theorem to fall back on.
    """

    loss: str = static()
    epsilon: float
    rate: float
    level: float
    loss_range: float
    shift_cost: float
    recipe: pac.Recipe

    @classmethod
    def plan(cls, epsilon: float, delta: float, rules: int, labels: int, loss: Loss) -> Self:
        """The rule for this promise, and for so many rules and labels."""
        spare, solver = delta * _THEOREMS_SHARE, Newton(epsilon * _ACCURACY)
        recipe = pac.plan(epsilon, spare, rules, labels, loss.name, solver)
        loss_range = loss.worst(recipe.shift / labels)
        rate = excess.best_rate(loss.name, loss_range, delta - spare, _USUAL_REGRET * rules)
        level, shift_cost = -math.log(delta - spare), bounds.shift_cost(recipe.shift, labels)
        return cls(loss.name, epsilon, rate, level, loss_range, shift_cost, recipe)

    @property
    def fewest(self) -> float:
        """Fewer examples cannot prove the promise, even with a regret of zero."""
        return self.level / (excess.gain(self.loss, self.rate, 0.0) * self.epsilon)

    def start(self, rules: int) -> Progress:
        """A run that has drawn nothing."""
        zero, uniform = jnp.zeros(()), jnp.full((2, rules), 1 / rules, float)
        return Progress(zero, uniform, jnp.zeros(2), jnp.zeros(rules), uniform[0], zero + jnp.inf)

    def round_size(self, progress: Progress, limit: ArrayLike) -> Array:
        """How many examples to draw next: a power of two, so that few shapes compile; or none."""
        growth = jnp.clip(progress.excess_bound / self.epsilon - 1, *_GROWTH)
        share = jnp.maximum(growth * progress.size, _FIRST_ROUND)
        size = jnp.minimum(jnp.ldexp(0.5, jnp.frexp(share)[1]), limit - progress.size)
        return jnp.where(progress.excess_bound <= self.epsilon, 0, size)

    def update(
        self, progress: Progress, limit: ArrayLike, losses: Array, sample: Problem
    ) -> Progress:
        """Takes in a round: the summed losses of `tested` on it, and all the examples so far."""
        (tested, uniform), added = progress.tested, self.round_size(progress, limit)
        size, losses = progress.size + added, progress.losses + losses
        fit = solve(sample, self.recipe.solver, init=tested)
        loss_range = jnp.minimum(self.loss_range, -jnp.log(tested.min()))
        gain = excess.gain(self.loss, self.rate, loss_range, jnp)
        credit = progress.credit + added * gain * tested
        regret, uniforms_regret = jnp.maximum(losses - size * (fit.loss - fit.gap), 0)
        bound = (self.rate * regret + self.level) / credit.sum() + self.shift_cost
        by_theorem = (size >= self.recipe.sample_size) & (fit.gap <= self.recipe.allowed_gap)
        by_theorem &= bound > self.epsilon

        # James-Stein shrinkage lowers the regret, and weights far from zero earn a larger gain.
        pull = 1 / (1 + uniforms_regret / (_SHRINKAGE * len(uniform)))
        return Progress(
            size=size,
            tested=jnp.stack([(1 - pull) * fit.weights + pull * uniform, uniform]),
            losses=losses,
            credit=credit,
            weights=jnp.where(by_theorem, fit.weights, credit / credit.sum()),
            excess_bound=jnp.where(by_theorem, self.epsilon, bound),
        )
