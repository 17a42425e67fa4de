"""Mixture weights learned one example at a time, with a proved bound on the regret."""

import abc
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import checks
from jaxrules.pytree import Pytree, Tabulated, static
from jaxrules.schema import stored
from jaxrules.solvers import active_set, implicit
from jaxrules.solvers.base import positive, uniform
from jaxrules.solvers.problems import Problem

SMOOTHING = 0.01
MISSING = ("error", "share")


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


@stored("Belief", "weights bound memory")
class Belief(NamedTuple):
    """A learner's weights, its regret bound, and whatever else it carries between examples."""

    weights: Array
    bound: Array
    memory: Any


class OnlineLearner(Pytree, abc.ABC):
    """A rule for moving the weights after each example, which also keeps its own regret bound."""

    @abc.abstractmethod
    def init(self, weights: Array) -> Belief:
        """The state before the first example, at equal `weights`."""

    @abc.abstractmethod
    def update(self, belief: Belief, example: Problem) -> Belief:
        """The state after `example`, a prepared problem of one row."""

    def switching_bound(self, switches: int, examples: int, rules: int, rate: float) -> float:
        """Bounds the regret against any sequence of rules with at most so many switches.

        `rate` is the loss's exp-concavity. A learner that does not track promises nothing.
        """
        return math.inf


def loss_and_gradient(example: Problem, weights: Array) -> tuple[Array, Array]:
    """The loss, and its gradient less the part that is common to all rules."""
    loss, gradient = jax.value_and_grad(example.loss)(weights)
    return loss, gradient - weights @ gradient


@stored("OnlineExponentiatedGradient", "learning_rate")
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

    def init(self, weights: Array) -> Belief:
        zero = jnp.zeros((), weights.dtype)
        return Belief(weights, zero, (jnp.zeros_like(weights), zero, zero))

    def update(self, belief: Belief, example: Problem) -> Belief:
        _, gradient = loss_and_gradient(example, belief.weights)
        summed, squares, paid = belief.memory
        rate = self._rate(len(gradient), squares)
        square = (gradient[gradient.argmax()] - gradient[gradient.argmin()]) ** 2
        summed, squares, paid = summed + gradient, squares + square, paid + rate * square / 8
        weights = jax.nn.softmax(-self._rate(len(gradient), squares) * summed)
        return Belief(weights, math.log(len(gradient)) / rate + paid, (summed, squares, paid))

    def _rate(self, num_rules: int, squares: Array) -> Array:
        if self.learning_rate is None:
            return 2 * jnp.sqrt(math.log(max(num_rules, 2)) / (1 + squares))
        return _setting(self.learning_rate, squares)


@stored("OnlineNewton", "ridge")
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

    def init(self, weights: Array) -> Belief:
        ridge = _setting(self.ridge, weights)
        metric = ridge * jnp.eye(len(weights), dtype=weights.dtype)
        return Belief(weights, ridge * (1 - 1 / len(weights)) / 2, metric)

    def update(self, belief: Belief, example: Problem) -> Belief:
        loss, gradient = loss_and_gradient(example, belief.weights)
        curvature = example.least_curvature(loss, gradient)
        metric = belief.memory + curvature * jnp.outer(gradient, gradient)
        model = active_set.Model(belief.weights, gradient, metric)
        tol = jnp.finfo(gradient.dtype).eps ** 0.6 * jnp.ptp(gradient)
        weights = implicit.least_point(model, tol)
        value, slope = model.at(weights)
        inexact = weights @ (slope - slope.min())  # The bound pays for what the pivots left.
        return Belief(weights, belief.bound - value + inexact, metric)


@stored("OnlineState", "belief examples smoothing_cost")
class OnlineState(NamedTuple):
    """All that a run needs in order to go on."""

    belief: Belief
    examples: Array
    smoothing_cost: Array  # The most that smoothing has added to any mixture's summed loss.


@stored("OnlineMethod", "learner smoothing missing")
class OnlineMethod(Pytree):
    """A learner, with the smoothing and the treatment of absent forecasts of `run_online`."""

    learner: OnlineLearner
    smoothing: Any
    missing: str = static()

    def init(self, problem: Problem) -> OnlineState:
        equal = uniform(problem)
        return OnlineState(self.learner.init(equal), jnp.zeros((), int), jnp.zeros_like(equal[0]))

    def weights(self, state: OnlineState) -> Array:
        """The weights for the next example; NaN after a bad one."""
        weights = _smooth(state.belief.weights, self._share(state))
        return jnp.where(jnp.isnan(self._bound(state)), jnp.nan, weights)

    @jax.default_matmul_precision("highest")
    def step(self, state: OnlineState, row: Problem) -> tuple[OnlineState, tuple[Array, ...]]:
        """The next state, and the row's weights, loss, bound and outputs, with none absent."""
        example = jax.tree.map(lambda leaf: leaf[None], row.replace(sample_weight=None)).prepare()
        share = self._share(state)
        weights = _smooth(state.belief.weights, share)
        if self.missing == "share":
            example = example.replace(outputs=fill_absent(example.outputs, weights))
        loss, of_equal = example.loss(weights), example.loss(uniform(example))
        cost = example.smoothing_cost(share, of_equal)
        # Smoothing the weights is the same as smoothing the rules, which the learner then mixes.
        smoothed = example.replace(outputs=_smooth(example.outputs, share))
        state = OnlineState(
            self.learner.update(state.belief, smoothed),
            state.examples + 1,
            state.smoothing_cost + jnp.where(jnp.isfinite(loss + of_equal), cost, jnp.nan),
        )
        return state, (weights, loss, self._bound(state), example.outputs[0])

    def _bound(self, state: OnlineState) -> Array:
        return state.belief.bound + state.smoothing_cost

    def _share(self, state: OnlineState) -> Array:
        dtype = state.smoothing_cost.dtype
        smoothing = jnp.asarray(self.smoothing).astype(dtype)
        valid = (smoothing >= 0) & (smoothing < 1)
        return jnp.where(valid, smoothing, jnp.nan) / (state.examples + 1).astype(dtype)


def run_online(
    problem: Problem,
    learner: OnlineLearner | None = None,
    *,
    smoothing: ArrayLike = SMOOTHING,
    missing: str = "error",
) -> OnlineRun:
    """Predicts each example from those before it: one `lax.scan`, under `jit`, `vmap` and `grad`.

    Bad values never raise: they give NaN from their example on.

    Args:
      problem: a `LogProblem` or a `QuadraticProblem`, without sample weights.
      learner: by default `OnlineNewton()`.
      smoothing: in [0, 1). Example t = 1, 2, ... is predicted with the share smoothing / t spread
        over all rules, so that none is ever ruled out. The bound includes what that can cost.
      missing: "share" if NaN marks an absent forecast, whose weight goes to those present. The
        bound then scores an absent rule as if it had said what the learner said.

    Returns:
      The weights, the loss and the regret bound at each example.

    >>> from jaxrules import LogProblem
    >>> run = run_online(LogProblem([[0.8, 0.2]] * 50))
    >>> print(run.weights[0], f"{run.next_weights[0]:.2f}")
    [0.5 0.5] 1.00
    """
    if not isinstance(problem, Problem) or not problem.exp_concavity:
        raise TypeError(f"problem must be a LogProblem or QuadraticProblem; got {type(problem)}.")
    if not isinstance(learner, OnlineLearner | None):
        raise TypeError(f"learner must be built, as OnlineNewton() is; got {learner!r}.")
    if problem.sample_weight is not None:
        raise ValueError(
            "Online learning takes each example once, so no sample_weight, counts or prior."
        )
    checks.choice("missing", missing, MISSING)
    return _run_online(problem, OnlineMethod(learner or OnlineNewton(), smoothing, missing))


@jax.jit
def _run_online(problem: Problem, method: OnlineMethod) -> OnlineRun:
    problem = problem.prepare()
    state, (weights, losses, bound, _) = jax.lax.scan(method.step, method.init(problem), problem)
    return OnlineRun(weights, losses, bound, method.weights(state))


def fill_absent(outputs: Array, weights: Array) -> Array:
    """Replaces NaN by the mixture of the others on the last axis: the sleeping-experts reduction.

    If those present have no weight, they count equally. If none is present, all stay NaN.
    """
    present = ~jnp.isnan(outputs)
    shares = jnp.where(present, jnp.broadcast_to(weights, outputs.shape), 0)
    shares = jnp.where(shares.any(-1, keepdims=True), shares, present.astype(shares.dtype))
    mixed = (shares * jnp.where(present, outputs, 0)).sum(-1) / shares.sum(-1)
    return jnp.where(present, outputs, mixed[..., None])


def _smooth(values: Array, share: Array) -> Array:
    return (1 - share) * values + share * values.mean(-1, keepdims=True)


def _setting(value: Any, like: Array) -> Array:
    """A learner's setting; NaN unless it is positive, as its bound assumes."""
    value = jnp.asarray(value).astype(like.dtype)
    return jnp.where(value > 0, value, jnp.nan)
