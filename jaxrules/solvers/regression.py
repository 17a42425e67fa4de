"""The mixture weights of least mean squared error on real targets: the Super Learner."""

from typing import Self

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays
from jaxrules.solvers.problems import Problem


class SquaredProblem(Problem):
    """Minimise the mean of (predictions @ weights - targets)^2.

    The gap, and so a solver's `tol`, is in the targets' units, squared.

    Args:
      predictions: (m, s), each rule's prediction.
      targets: (m,).
      sample_weight: (m,), not negative.

    >>> from jaxrules import solve
    >>> print(f"{solve(SquaredProblem([[1.0, 5.0]], [2.0])).weights[0]:.3f}")
    0.750
    """

    loss_name, ndim, is_quadratic = "squared", 2, True

    targets: Array

    def __init__(
        self, predictions: ArrayLike, targets: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> None:
        outputs, targets, weights = map(arrays.as_leaf, (predictions, targets, sample_weight))
        self._set(outputs=outputs, targets=targets, sample_weight=weights)

    def prepare(self) -> Self:
        predictions = arrays.as_float(self.outputs)
        targets = jnp.asarray(self.targets).astype(predictions.dtype)
        chex.assert_rank(predictions, 2)
        chex.assert_shape(targets, predictions.shape[:1])
        # Weights sum to 1, so mixing the errors is the same, and loses no digits to an offset.
        return self.replace(
            outputs=predictions - targets[:, None],
            targets=jnp.zeros_like(targets),
            sample_weight=arrays.shares(self.sample_weight, like=targets),
        )

    def score(self, predictions: Array) -> Array:
        return (self.sample_weight * (predictions - self.targets) ** 2).sum()

    def own_losses(self) -> Array:
        return (self.sample_weight[:, None] * (self.outputs - self.targets[:, None]) ** 2).sum(0)

    def in_range(self) -> Array:
        return jnp.isfinite(self.outputs).all()

    def curvature_factor(self, predictions: Array) -> Array:
        return jnp.sqrt(2 * self.sample_weight)[:, None] * (self.outputs - predictions[:, None])
