"""Mean log loss, quadratic loss and 0-1 loss. No hidden epsilon enters any."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, checks, distances, machine, platforms
from jaxrules.rules import Rule
from jaxrules.rules.bayes import decide

F = TypeVar("F", bound=Callable[..., Array])


def _compiled(loss: F) -> F:
    """`jit` on any mesh, without the slow copy that it would make of a large NumPy `x`."""
    program = jax.jit(platforms.on_any_mesh(loss))

    @functools.wraps(loss)
    def run(rule: Rule, x: Any, *labels: Any, **options: Any) -> Array:
        return program(rule, machine.adoptable(x), *labels, **options)

    return cast(F, run)


@_compiled
def log_loss(rule: Rule, x: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Array:
    """The weighted mean of -ln p(y|x).

    Args:
      rule: the rule p.
      x: m inputs.
      y: (m,) labels in 0..K-1. Any other gives NaN.
      sample_weight: (m,), not negative. An example of weight zero does not count.

    Returns:
      A scalar, infinite if an example that counts is impossible.

    >>> from jaxrules import Table
    >>> round(float(log_loss(Table([[0.5, 0.5]]), [0, 0], [0, 1])), 4)
    0.6931
    """
    log_probs = rule.log_probs(x)
    chex.assert_shape(jnp.asarray(y), log_probs.shape[:-1])
    return arrays.average(-arrays.pick(log_probs, y), sample_weight)


@_compiled
def quadratic_loss(
    rule: Rule, x: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> Array:
    """The weighted mean of 1 - 2 p(y|x) + sum_k p(k|x)^2, which lies in [0, 2].

    Args:
      rule, x, y, sample_weight: as in `log_loss`.

    Returns:
      A scalar. For two labels it is twice the usual Brier score.

    >>> from jaxrules import Table
    >>> float(quadratic_loss(Table([[1.0, 0.0]]), [0], [1]))
    2.0
    """
    return arrays.average(squared_errors(rule.probs(x), y), sample_weight)


@_compiled
def zero_one_loss(
    rule: Rule, x: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> Array:
    """The weighted share of examples whose label is not the rule's most probable one.

    In a tie the rule predicts the first label.

    Args:
      rule, x, y, sample_weight: as in `log_loss`.

    Returns:
      A scalar in [0, 1].

    >>> from jaxrules import Table
    >>> float(zero_one_loss(Table([[0.4, 0.6]]), [0, 0, 0, 0], [1, 1, 1, 0]))
    0.25
    """
    return arrays.average(ZERO_ONE.per_example(rule.probs(x), y), sample_weight)


def squared_errors(probs: Array, labels: ArrayLike) -> Array:
    """Each example's quadratic loss, (m,), from its (m, K) probabilities."""
    labels = arrays.as_index(labels)
    chex.assert_shape(labels, probs.shape[:-1])
    num_labels = probs.shape[-1]
    errors = arrays.square(probs - jax.nn.one_hot(labels, num_labels, dtype=probs.dtype)).sum(-1)
    return jnp.where((labels >= 0) & (labels < num_labels), errors, jnp.nan)


@jax.jit
def _log_errors(probs: Array, labels: ArrayLike) -> Array:
    chex.assert_shape(jnp.asarray(labels), probs.shape[:-1])
    return -arrays.log(arrays.pick(probs, labels))


@jax.jit
def _mistakes(probs: Array, labels: ArrayLike) -> Array:
    chex.assert_shape(jnp.asarray(labels), probs.shape[:-1])
    return 1 - arrays.pick(decide(probs), labels)


def _summed_log_loss(probs: Array, counts: Array, axis: int) -> Array:
    return -(counts * jnp.log(jnp.where(counts > 0, probs, 1))).sum(axis)


def _summed_quadratic_loss(probs: Array, counts: Array, axis: int) -> Array:
    return (counts * (1 - 2 * probs + (probs**2).sum(axis, keepdims=True))).sum(axis)


# The total loss of probabilities on counts of the labels, which lie along the given axis of both.
FROM_COUNTS = {"log": _summed_log_loss, "quadratic": _summed_quadratic_loss}


@dataclasses.dataclass(frozen=True)
class Loss:
    """All that the rest of the package needs to know of a loss, so that none asks which it is.

    Attributes:
      name: what users call it.
      mean: of a rule on examples, as `log_loss`.
      per_example: (m,) losses, from (m, K) probabilities and (m,) labels.
      distance: a rule's expected loss on a target, up to a constant, as `kl_divergence`.
      distance_name: that distance in words.
      of_guess: the expected loss of a uniform guess among so many labels.
      worst: the largest loss of predictions whose probabilities are at least this floor.
    """

    name: str
    mean: Callable[..., Array]
    per_example: Callable[[Any, Any], Array]
    distance: Callable[..., Array]
    distance_name: str
    of_guess: Callable[[int], float]
    worst: Callable[[float], float]

    @property
    def bounded(self) -> bool:
        """Whether the loss is finite without a floor, and so needs no shift."""
        return self.worst(0.0) < math.inf


LOG = Loss(
    name="log",
    mean=log_loss,
    per_example=_log_errors,
    distance=distances.kl_divergence,
    distance_name="KL divergence",
    of_guess=math.log,
    worst=lambda floor: max(-math.log(floor), 0.0) if floor > 0 else math.inf,
)
QUADRATIC = Loss(
    name="quadratic",
    mean=quadratic_loss,
    per_example=jax.jit(squared_errors),
    distance=distances.quadratic_distance,
    distance_name="quadratic distance",
    of_guess=lambda num_labels: 1 - 1 / num_labels,
    worst=lambda floor: 2.0,
)
ZERO_ONE = Loss(
    name="zero-one",
    mean=zero_one_loss,
    per_example=_mistakes,
    distance=distances.zero_one_error,
    distance_name="error",
    of_guess=QUADRATIC.of_guess,
    worst=lambda floor: 1.0,
)
LOSSES = {loss.name: loss for loss in (LOG, QUADRATIC)}  # Those that solvers minimise.
ALL_LOSSES = LOSSES | {ZERO_ONE.name: ZERO_ONE}


def read_loss(name: str, among: Mapping[str, Loss] = LOSSES) -> Loss:
    """An entry point's argument `loss`."""
    checks.choice("loss", name, among)
    return among[name]
