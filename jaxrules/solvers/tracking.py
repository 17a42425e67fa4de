"""An online learner that follows drift, and tunes its own switching rate."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules.schema import stored
from jaxrules.solvers.online import Belief, OnlineLearner, OnlineNewton, loss_and_gradient
from jaxrules.solvers.problems import Problem

_SWITCHING_RATES = np.r_[1, 0.75, 0.5 ** np.arange(1, 21)]
# A step of 1 is Bayes' rule, which seeks one rule. Shorter steps can settle on a blend.
_STEPS, _RATES = (grid.reshape(-1, 1) for grid in np.meshgrid([1, 1 / 8, 1 / 64], _SWITCHING_RATES))
_PRIOR = np.r_[1 / 2, np.full(len(_RATES), 1 / 2 / len(_RATES))]


@stored("OnlineTracking", "steady")
class OnlineTracking(OnlineLearner):
    """Fixed share at many switching rates, and a steady learner, averaged by Bayes' rule.

    It loses little to the best sequence of rules with few switches, whatever their number. Its
    regret against a fixed mixture exceeds the steady learner's bound by at most ln 4, or 4 ln 4
    under quadratic loss.

    Args:
      steady: the learner for data that does not drift, whose cost is most of the whole. For
        hundreds of rules, use `OnlineExponentiatedGradient()`.

    >>> from jaxrules import LogProblem, run_online
    >>> run = run_online(LogProblem([[0.8, 0.2]] * 100 + [[0.2, 0.8]] * 20), OnlineTracking())
    >>> print(run.weights[99].round(1), run.next_weights.round(1))
    [1. 0.] [0. 1.]
    """

    steady: OnlineLearner = OnlineNewton()

    def __post_init__(self) -> None:
        if not isinstance(self.steady, OnlineLearner):
            raise ValueError(f"steady must be built, as OnlineNewton() is; got {self.steady!r}.")

    def init(self, weights: Array) -> Belief:
        steady, trackers = self.steady.init(weights), jnp.tile(weights, (len(_RATES), 1))
        trust = jnp.asarray(_PRIOR, weights.dtype)
        return Belief(weights, steady.bound, (steady, trackers, trust, jnp.ones_like(steady.bound)))

    def update(self, belief: Belief, example: Problem) -> Belief:
        steady, trackers, trust, time = belief.memory
        steps, rates, prior = (jnp.asarray(x, trust.dtype) for x in (_STEPS, _RATES, _PRIOR))
        advice = jnp.vstack([steady.weights, trackers])
        losses, gradients = jax.vmap(loss_and_gradient, (None, 0))(example, advice)

        trackers *= jnp.maximum(1 - example.exp_concavity * steps * gradients[1:], 0)
        trackers /= trackers.sum(1, keepdims=True)
        trackers = (1 - rates) * trackers + rates / example.num_rules
        steady = self.steady.update(steady, example)

        trust *= jnp.exp(-example.exp_concavity * (losses - jax.lax.stop_gradient(losses.min())))
        # The best rate may itself change. These shares cost a factor of 2 in all.
        share = 1 / (time + 1) ** 2
        trust = (1 - share) * trust / trust.sum() + share * prior
        weights = trust @ jnp.vstack([steady.weights, trackers])
        bound = steady.bound + math.log(2 / _PRIOR[0]) / example.exp_concavity
        return Belief(weights, bound, (steady, trackers, trust, time + 1))

    def switching_bound(self, switches: int, examples: int, rules: int, rate: float) -> float:
        moves = _SWITCHING_RATES / rules
        stays, switches = 1 - _SWITCHING_RATES + moves, min(switches, examples - 1)
        path = switches * np.log(moves) + (examples - 1 - switches) * np.log(stays)
        return float(math.log(2 * rules / _PRIOR[-1]) - path.max()) / rate
