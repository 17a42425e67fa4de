"""Mixture weights learned one example at a time, with a proved bound on the regret."""

import abc
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrules.pytree import Pytree, Tabulated
from jaxrules.solvers import active_set, implicit
from jaxrules.solvers.base import positive, uniform
from jaxrules.solvers.problems import LogProblem, Problem

SMOOTHING = 0.01


class OnlineRun(Tabulated):
    """What a learner did on m examples, in their order. Under `vmap` each field gains an axis.

    Attributes:
      weights: (m, s), the weights that predicted each example before its label was seen.
      losses: (m,), the loss of each prediction.
      bound: (m,). The sum of `losses` up to each example exceeds that of any fixed mixture by at
        most this much.
      next_weights: (s,), the weights for the next example.
    """

    weights: Array
    losses: Array
    bound: Array
    next_weights: Array


class _Belief(NamedTuple):
    weights: Array
    bound: Array
    memory: Any


class OnlineLearner(Pytree, abc.ABC):
    """A rule for moving the weights after each example, which also keeps its own regret bound."""

    @abc.abstractmethod
    def init(self, weights: Array) -> _Belief:
        """The state before the first example, at equal `weights`."""

    @abc.abstractmethod
    def update(self, belief: _Belief, gradient: Array, curvature: Array) -> _Belief:
        """The next state. With z = gradient @ (weights - u), no mixture u does better on this
        example by more than z - curvature z^2 / 2. The gradient is centred on the weights.
        """


class OnlineExponentiatedGradient(OnlineLearner):
    """Weights in proportion to exp(-rate * summed gradients), at a cost of s for each example.

    With d_t the range of gradient t, the regret is at most ln(s) / rate + sum_t rate_t d_t^2 / 8.
    That grows as the root of the number of examples, if the rules' likelihoods have bounded ratios.

    Args:
      learning_rate: a fixed rate. By default it is 2 sqrt(ln(s) / (1 + sum of the earlier d_t^2)).
    """

    learning_rate: Any = None

    def __post_init__(self) -> None:
        self._set(learning_rate=positive("learning_rate", self.learning_rate))

    def init(self, weights: Array) -> _Belief:
        zero = jnp.zeros((), weights.dtype)
        return _Belief(weights, zero, (jnp.zeros_like(weights), zero, zero))

    def update(self, belief: _Belief, gradient: Array, curvature: Array) -> _Belief:
        summed, squares, paid = belief.memory
        rate, square = self._rate(len(gradient), squares), jnp.ptp(gradient) ** 2
        summed, squares, paid = summed + gradient, squares + square, paid + rate * square / 8
        weights = jax.nn.softmax(-self._rate(len(gradient), squares) * summed)
        return _Belief(weights, math.log(len(gradient)) / rate + paid, (summed, squares, paid))

    def _rate(self, num_rules: int, squares: Array) -> Array:
        if self.learning_rate is None:
            return 2 * jnp.sqrt(math.log(max(num_rules, 2)) / (1 + squares))
        return _setting(self.learning_rate, squares)


class OnlineNewton(OnlineLearner):
    """The online Newton step, at a cost of about s^3 for each example.

    It minimises g @ move + move @ A @ move / 2 over the simplex, where A sums `ridge` times the
    identity and each example's curvature * g g'. The regret is at most ridge / 2 plus all that
    these models gained. That grows as the logarithm of the number of examples.

    Args:
      ridge: how strongly the first examples are damped.
    """

    ridge: Any = 10.0

    def __post_init__(self) -> None:
        self._set(ridge=positive("ridge", self.ridge))

    def init(self, weights: Array) -> _Belief:
        ridge = _setting(self.ridge, weights)
        metric = ridge * jnp.eye(len(weights), dtype=weights.dtype)
        return _Belief(weights, ridge * (1 - 1 / len(weights)) / 2, metric)

    def update(self, belief: _Belief, gradient: Array, curvature: Array) -> _Belief:
        metric = belief.memory + curvature * jnp.outer(gradient, gradient)
        model = active_set.Model(belief.weights, gradient, metric)
        tol = jnp.finfo(gradient.dtype).eps ** 0.6 * jnp.ptp(gradient)
        weights = implicit.least_point(model, tol)
        value, slope = model.at(weights)
        inexact = weights @ (slope - slope.min())  # The bound pays for what the pivots left.
        return _Belief(weights, belief.bound - value + inexact, metric)


def run_online(
    problem: Problem, learner: OnlineLearner | None = None, *, smoothing: Any = SMOOTHING
) -> OnlineRun:
    """Predicts each example from those before it: one `lax.scan`, under `jit`, `vmap` and `grad`.

    Bad values never raise: they give NaN from their example on.

    Args:
      problem: a `LogProblem` or a `QuadraticProblem`, without sample weights.
      learner: by default `OnlineNewton()`.
      smoothing: in [0, 1). Example t = 1, 2, ... is predicted with the share smoothing / t spread
        over all rules, so that none is ever ruled out. The bound includes what that can cost.

    >>> run = run_online(LogProblem([[0.8, 0.2]] * 50))
    >>> print(run.weights[0], f"{run.next_weights[0]:.2f}")
    [0.5 0.5] 1.00
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a LogProblem or QuadraticProblem; got {type(problem)}.")
    if not isinstance(learner, OnlineLearner | None):
        raise TypeError(f"learner must be built, as OnlineNewton() is; got {learner!r}.")
    if problem.sample_weight is not None:
        raise ValueError("Online learning takes each example once, so it takes no sample_weight.")
    return _run_online(problem, learner or OnlineNewton(), smoothing)


@jax.jit
@jax.default_matmul_precision("highest")
def _run_online(problem: Problem, learner: OnlineLearner, smoothing: Array) -> OnlineRun:
    problem = problem.prepare()
    equal, is_log = uniform(problem), isinstance(problem, LogProblem)
    smoothing = jnp.asarray(smoothing).astype(equal.dtype)
    smoothing = jnp.where((smoothing >= 0) & (smoothing < 1), smoothing, jnp.nan)
    shares = smoothing / jnp.arange(1, len(problem.outputs) + 2, dtype=equal.dtype)

    def smooth(weights: Array, share: Array) -> Array:
        return (1 - share) * weights + share * equal

    def one_example(belief: _Belief, inputs: tuple[Problem, Array]) -> tuple[_Belief, Any]:
        row, share = inputs
        weights = smooth(belief.weights, share)
        loss, gradient = jax.value_and_grad(_loss_of_row)(weights, row)
        gradient = (1 - share) * (gradient - belief.weights @ gradient)
        if is_log:  # Up to any Z >= 0, ln(1 + z) <= z - z^2 / (2 + 4 Z / 3).
            curvature = 1 / (1 - 2 * gradient.min() / 3)
        else:  # By Cauchy-Schwarz, z^2 <= 4 loss |change in the prediction|^2.
            curvature = 1 / (2 * loss + jnp.finfo(loss.dtype).eps)
        belief = learner.update(belief, gradient, curvature)
        return belief, (weights, loss, belief.bound)

    belief, (weights, losses, bound) = jax.lax.scan(
        one_example, learner.init(equal), (problem, shares[:-1])
    )
    # Smoothing any fixed mixture costs at most this, if the loss of equal weights is finite.
    of_equal = example_losses(problem, equal)
    costs = -jnp.log1p(-shares[:-1]) if is_log else shares[:-1] * of_equal
    bound = jnp.where(jnp.isfinite((losses + of_equal).cumsum()), bound + costs.cumsum(), jnp.nan)
    next_weights = jnp.where(jnp.isnan(bound[-1]), jnp.nan, smooth(belief.weights, shares[-1]))
    return OnlineRun(weights, losses, bound, next_weights)


@jax.jit
def example_losses(problem: Problem, weights: Array) -> Array:
    """(m,), each example's loss under one mixture."""
    return jax.vmap(_loss_of_row, (None, 0))(weights, problem)


def _loss_of_row(weights: Array, row: Problem) -> Array:
    return jax.tree.map(lambda leaf: leaf[None], row.replace(sample_weight=None)).loss(weights)


def _setting(value: Any, like: Array) -> Array:
    """A learner's setting; NaN unless it is positive, as its bound assumes."""
    value = jnp.asarray(value).astype(like.dtype)
    return jnp.where(value > 0, value, jnp.nan)
