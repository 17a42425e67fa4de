"""The two problems: the mixture weights of least mean log loss, or least mean quadratic loss."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, checks, losses
from jaxrules.pytree import Pytree
from jaxrules.rules import Rule
from jaxrules.rules.base import shift_probs
from jaxrules.rules.mixture import stack_probs
from jaxrules.solvers.linear import combine_rows


class Problem(Pytree, abc.ABC):
    """A convex loss of mixture weights: `score(predict(weights))`, where `predict` is linear.

    Every leaf has one row per example. `outputs` has the rules on its last axis, which makes
    `predict` a matrix-vector product under either loss.

    Attributes:
      loss_name: the loss's name.
      ndim: the number of axes of `outputs`.
      is_quadratic: whether the Hessian is the same everywhere.
      exp_concavity: a rate at which exp(-rate * loss) is concave on every example; 0 if none is.
    """

    loss_name: ClassVar[str]
    ndim: ClassVar[int]
    is_quadratic: ClassVar[bool]
    exp_concavity: ClassVar[float] = 0.0

    outputs: Any
    sample_weight: Any

    @property
    def num_rules(self) -> int:
        return self.outputs.shape[-1]

    @property
    def size(self) -> int:
        """How many numbers a pass reads."""
        return self.outputs.size

    @property
    def _table(self) -> Array:
        """The outputs as a matrix, which XLA sums faster."""
        return self.outputs.reshape(-1, self.num_rules)

    def select(self, rules: Array) -> Self:
        """The problem over these rules alone."""
        table = self._table.take(rules, 1, mode="clip")
        return self.replace(outputs=table.reshape(*self.outputs.shape[:-1], len(rules)))

    @abc.abstractmethod
    def prepare(self) -> Self:
        """Checks shapes, and returns JAX leaves of one dtype with sample weights that sum to 1."""

    @abc.abstractmethod
    def score(self, predictions: Array) -> Array:
        """The mean loss of such outputs."""

    @abc.abstractmethod
    def own_losses(self) -> Array:
        """The loss of each rule alone, (s,): `score` of every column, in one pass."""

    def gap(self, weights: Array, gradient: Array) -> Array:
        """Bounds the loss at `weights` minus the least on the simplex: the Frank-Wolfe gap."""
        return (weights * (gradient - gradient.min())).sum()

    @abc.abstractmethod
    def curvature_factor(self, predictions: Array) -> Array:
        """Z, (rows, s), such that Z'Z is the Hessian along directions that sum to zero.

        It holds each rule's difference from the mixture, so that rules which nearly agree lose no
        digits to their common part. The sample weights are taken as they are, not rescaled.
        """

    def importance(self, predictions: Array, baseline: Array) -> Array:
        """Roughly how much each row adds to the Hessian. Equal weights predict `baseline`."""
        return self.sample_weight

    def in_range(self) -> Array:
        """Whether the outputs are of the kind that the loss is meant for."""
        return self.outputs.min() >= 0

    def rescaled(self) -> Self:
        """An equivalent problem, as far from overflow and underflow as the loss allows."""
        return self

    def safe_length(self, predictions: Array, goal: Array) -> Array:
        """How much of the way to `goal`, at most 1, a quadratic model of the loss is of use."""
        return jnp.ones((), predictions.dtype)

    def least_curvature(self, loss: Array, gradient: Array) -> Array:
        """For one example, a c such that no mixture gains more than z - c z^2 / 2.

        z is its gain to first order, from weights with this loss and this centred gradient.
        """
        # By Cauchy-Schwarz, a square has z^2 <= 4 loss |change in the prediction|^2.
        return 1 / (2 * loss + jnp.finfo(loss.dtype).eps)

    def smoothing_cost(self, share: Array, loss_of_equal: Array) -> Array:
        """The most that moving this share of the weight to equal weights can add to the loss."""
        return share * loss_of_equal

    def predict(self, weights: Array) -> Array:
        """The mixture's outputs on every example."""
        return jnp.matmul(self.outputs, weights, precision="highest")

    def loss(self, weights: ArrayLike) -> Array:
        """The mean loss of the mixture with these weights."""
        problem = self.prepare()
        return problem.score(problem.predict(jnp.asarray(weights).astype(problem.outputs.dtype)))

    def gradient(self, predictions: Array) -> Array:
        """The gradient of the loss, at the weights that give `predictions`."""
        # Negated twice, which spares XLA a negated copy of the sample weights under log loss.
        gains = jax.grad(lambda predictions: -self.score(predictions))(predictions)
        return -combine_rows(gains.ravel(), self._table)

    def row_losses(self, predictions: Array) -> Array:
        """The loss on each row: the derivative of the mean in that row's weight."""
        mean = jax.grad(lambda shares: self.replace(sample_weight=shares).score(predictions))
        return mean(self.sample_weight)

    def certify(self, weights: Array) -> tuple[Array, Array]:
        """The loss and the gap at `weights`."""
        predictions = self.predict(weights)
        return self.score(predictions), self.gap(weights, self.gradient(predictions))

    def shift(self, epsilon: ArrayLike, num_labels: int) -> Self:
        """The same problem over the epsilon-Bayesian shifts of the rules."""
        outputs = arrays.as_float(self.outputs)
        epsilon = jnp.asarray(epsilon).astype(outputs.dtype)
        return self.replace(outputs=shift_probs(outputs, epsilon, num_labels))


class LogProblem(Problem):
    """Minimise the mean of -ln(likelihoods @ weights).

    With r_i the mean of likelihoods[:, i] / (likelihoods @ weights), the gap is ln max_i r_i.

    Args:
      likelihoods: (m, s), each rule's probability or density of the seen label.
      sample_weight: (m,), relative and not negative. A row of weight zero may be all zero.
      counts: (m,), how often each row was seen. The prior weighs against their total.
      prior: pseudo-counts, one number or (s,): the weights are then the mode under the prior
        Dirichlet(1 + prior). They become s more rows, each of which only one rule explains, and
        the loss and the gap include those.

    >>> round(float(LogProblem([[0.75, 0.25]]).loss([0.5, 0.5])), 4)
    0.6931
    >>> from jaxrules import solve
    >>> print(f"{solve(LogProblem([[1.0, 0.0]], counts=[8], prior=1)).weights[1]:.3f}")
    0.100
    """

    loss_name, ndim, is_quadratic = "log", 2, False
    exp_concavity = 1.0

    def __init__(
        self, likelihoods: Any, sample_weight: Any = None, *, counts: Any = None, prior: Any = None
    ) -> None:
        likelihoods, weights, counts, prior = map(
            arrays.as_leaf, (likelihoods, sample_weight, counts, prior)
        )
        if counts is not None or prior is not None:
            likelihoods, weights = _count_examples(likelihoods, weights, counts, prior)
        self._set(outputs=likelihoods, sample_weight=weights)

    @classmethod
    def from_rules(
        cls,
        rules: Sequence[Rule],
        x: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        counts: Any = None,
        prior: Any = None,
    ) -> Self:
        """The problem of mixing `rules` on the examples (x, y)."""
        probs = stack_probs(rules, x)
        chex.assert_shape(jnp.asarray(y), probs.shape[:1])
        return cls(arrays.pick(probs, y), sample_weight, counts=counts, prior=prior)

    @classmethod
    def from_probs(cls, probs: Any, labels: Any, sample_weight: Any = None) -> Self:
        """The problem for (m, s, K) probabilities and (m,) labels."""
        return cls(arrays.pick(probs, labels), sample_weight)

    @staticmethod
    def from_logs(
        log_likelihoods: Any, sample_weight: Any = None, *, counts: Any = None, prior: Any = None
    ) -> "LogProblem":
        """The problem for likelihoods that may be too small or too large for their float type.

        Args:
          log_likelihoods: (m, s), their logarithms. Minus infinity marks an impossible example.
          sample_weight, counts, prior: as for the constructor.

        Returns:
          A problem with the same loss, gap and derivatives. Each row of its `likelihoods` is
          scaled to a largest entry of 1.

        >>> round(float(LogProblem.from_logs([[-1000.0, -1000.0]]).loss([0.5, 0.5])))
        1000
        """
        return _ScaledLogProblem(log_likelihoods, sample_weight, counts, prior)

    @property
    def likelihoods(self) -> Any:
        return self.outputs

    def prepare(self) -> Self:
        likelihoods = arrays.as_float(self.outputs)
        chex.assert_rank(likelihoods, 2)
        shares = arrays.shares(self.sample_weight, like=likelihoods[:, 0])
        return self.replace(outputs=likelihoods, sample_weight=shares)

    def score(self, predictions: Array) -> Array:
        return -(self.sample_weight * jnp.log(self._guard(predictions))).sum()

    def own_losses(self) -> Array:
        uncounted = (self.sample_weight == 0).astype(self.outputs.dtype)[:, None]
        return -(self.sample_weight[:, None] * jnp.log(self.outputs + uncounted)).sum(0)

    def gap(self, weights: Array, gradient: Array) -> Array:
        # The weighted mean of r is exactly 1, so what it misses by is rounding: the gap pays for
        # whatever exceeds the last few digits.
        mean_ratio = -(weights * gradient).sum()
        rounding = jnp.abs(jnp.log(mean_ratio)) - 16 * jnp.finfo(weights.dtype).eps
        return jnp.maximum(jnp.log(-gradient.min() / mean_ratio), 0) + jnp.maximum(rounding, 0)

    def curvature_factor(self, predictions: Array) -> Array:
        root = jnp.sqrt(self.sample_weight)
        return self.outputs * (root / self._guard(predictions))[:, None] - root[:, None]

    def importance(self, predictions: Array, baseline: Array) -> Array:
        surprise = self.sample_weight * baseline / self._guard(predictions)
        return self.sample_weight + surprise / surprise.sum()

    def safe_length(self, predictions: Array, goal: Array) -> Array:
        # A parabola knows nothing of the pole at zero, and Newton's method climbs back from it
        # only by doubling. So no example may lose over 90% of its likelihood in one step.
        shrinkage = jnp.where(self.sample_weight > 0, 1 - goal / predictions, 0).max()
        return 0.9 / jnp.maximum(shrinkage, 0.9)

    def least_curvature(self, loss: Array, gradient: Array) -> Array:
        # Up to any Z >= 0, ln(1 + z) <= z - z^2 / (2 + 4 Z / 3).
        # The derivative of `min` tests for equality, which fused arithmetic can break.
        return 1 / (1 - 2 * gradient[gradient.argmin()] / 3)

    def smoothing_cost(self, share: Array, loss_of_equal: Array) -> Array:
        return -jnp.log1p(-share)

    def rescaled(self) -> Self:
        scales = self.outputs.max(-1, keepdims=True)  # Scaling a row moves no optimum and no gap.
        return self.replace(outputs=self.outputs / (scales + (scales == 0)))

    def _guard(self, predictions: Array) -> Array:
        """Keeps rows of weight zero from turning a sum or a derivative into NaN."""
        return jnp.where((self.sample_weight == 0) & (predictions == 0), 1, predictions)


class _ScaledLogProblem(LogProblem):
    """Keeps its rows' scales out of `score`, where they would cost a line search its digits."""

    log_scales: Any

    def __init__(self, logs: Any, sample_weight: Any, counts: Any, prior: Any) -> None:
        logs = arrays.as_leaf(logs)
        xp: Any = jnp if isinstance(logs, jax.Array) else np
        logs = arrays.as_float(logs) if xp is jnp else logs + 0.0
        top = (jax.lax.stop_gradient(logs) if xp is jnp else logs).max(-1)
        top = xp.where(xp.isfinite(top), top, 0)
        super().__init__(xp.exp(logs - top[..., None]), sample_weight, counts=counts, prior=prior)
        of_prior = self.outputs.shape[-2] - top.shape[-1]
        self._set(log_scales=xp.pad(top, [(0, 0)] * (top.ndim - 1) + [(0, of_prior)]))

    def loss(self, weights: ArrayLike) -> Array:
        return super().loss(weights) - self._mean_log_scale()

    def certify(self, weights: Array) -> tuple[Array, Array]:
        loss, gap = super().certify(weights)
        return loss - self._mean_log_scale(), gap

    def shift(self, epsilon: ArrayLike, num_labels: int) -> Self:
        raise ValueError(
            "A problem from logs cannot be shifted, as Descent needs. Give LogProblem the "
            "probabilities themselves."
        )

    def _mean_log_scale(self) -> Array:
        dtype = arrays.as_float(self.outputs).dtype
        return arrays.average(jnp.asarray(self.log_scales).astype(dtype), self.sample_weight)


class QuadraticProblem(Problem):
    """Minimise the mean quadratic loss of the mixture.

    With g the gradient, the gap is g @ weights - min_i g_i.

    Args:
      probs: (m, s, K), each rule's probability of each label.
      labels: (m,), in 0..K-1.
      sample_weight: (m,), not negative.

    >>> float(QuadraticProblem([[[1.0, 0.0], [0.0, 1.0]]], [0]).loss([0.5, 0.5]))
    0.5
    """

    loss_name, ndim, is_quadratic = "quadratic", 3, True
    exp_concavity = 0.25

    labels: Any

    def __init__(self, probs: Any, labels: Any, sample_weight: Any = None) -> None:
        probs, labels, sample_weight = map(arrays.as_leaf, (probs, labels, sample_weight))
        # Anything but an array is an `in_axes` for vmap, or is refused by `prepare`.
        outputs = probs.swapaxes(-1, -2) if getattr(probs, "ndim", 0) > 1 else probs
        self._set(outputs=outputs, labels=labels, sample_weight=sample_weight)

    @classmethod
    def from_rules(cls, rules: Sequence[Rule], x: Any, y: Any, sample_weight: Any = None) -> Self:
        """The problem of mixing `rules` on the examples (x, y)."""
        return cls(stack_probs(rules, x), y, sample_weight)

    @classmethod
    def from_probs(cls, probs: Any, labels: Any, sample_weight: Any = None) -> Self:
        """The problem for (m, s, K) probabilities and (m,) labels."""
        return cls(probs, labels, sample_weight)

    @property
    def probs(self) -> Any:
        return self.outputs.swapaxes(-1, -2)

    def prepare(self) -> Self:
        probs, labels = arrays.as_float(self.outputs), arrays.as_index(self.labels)
        chex.assert_rank(probs, 3)
        chex.assert_shape(labels, probs.shape[:1])
        shares = arrays.shares(self.sample_weight, like=probs[:, 0, 0])
        return self.replace(outputs=probs, labels=labels, sample_weight=shares)

    def score(self, predictions: Array) -> Array:
        errors = losses.squared_errors(predictions, self.labels)
        return arrays.times(self.sample_weight, errors).sum()

    def own_losses(self) -> Array:
        seen = jax.nn.one_hot(self.labels, self.outputs.shape[1], dtype=self.outputs.dtype)
        shares = jnp.repeat(self.sample_weight, seen.shape[1])
        return (shares[:, None] * (self._table - seen.reshape(-1, 1)) ** 2).sum(0)

    def in_range(self) -> Array:
        rounding = checks.sum_rounding(self.outputs.shape[1])
        return super().in_range() & (jnp.abs(self.outputs.sum(1) - 1).max() <= rounding)

    def curvature_factor(self, predictions: Array) -> Array:
        root = jnp.sqrt(2 * self.sample_weight)[:, None, None]
        return (root * (self.outputs - predictions[..., None])).reshape(-1, self.num_rules)


def _count_examples(likelihoods: Any, weights: Any, counts: Any, prior: Any) -> tuple[Any, Any]:
    """The rows, the prior's included, and how many examples each stands for. Takes batches too."""
    given = (likelihoods, weights, counts, prior)
    # NumPy leaves stay so, since JAX may round them to float32 before `solve_batch` sees them.
    xp: Any = jnp if any(isinstance(leaf, jax.Array) for leaf in given) else np
    likelihoods = arrays.as_float(likelihoods) if xp is jnp else likelihoods + 0.0
    *batch, rows, rules = likelihoods.shape

    def spread(values: Any, *shape: int) -> Any:
        values = xp.asarray(1 if values is None else values).astype(likelihoods.dtype)
        return xp.broadcast_to(values, (*batch, *shape))

    counts = spread(counts, rows)
    if weights is not None:
        # Unequal weights carry less evidence: Kish's effective sample size.
        weights = spread(weights, rows)
        weights = weights / xp.abs(weights).max(-1, keepdims=True)
        sums = [(counts * weights**power).sum(-1, keepdims=True) for power in (1, 2)]
        counts = counts * weights * xp.abs(sums[0]) / sums[1]
    if prior is None:
        return likelihoods, counts
    table = xp.concatenate([likelihoods, spread(np.eye(rules), rules, rules)], -2)
    return table, xp.concatenate([counts, spread(prior, rules)], -1)


PROBLEMS: dict[str, type[LogProblem | QuadraticProblem]] = {
    kind.loss_name: kind for kind in (LogProblem, QuadraticProblem)
}
