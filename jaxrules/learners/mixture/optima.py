"""The set of all optimal weights, which is one point unless some rules are linearly dependent.

Every loss here is strictly convex in the mixture's predictions. So the optima are the points of the
simplex that predict as the fit does, and they use only the rules of the least gradient.
"""

import contextlib
from typing import NamedTuple

import numpy as np
import scipy

from jaxrules import machine
from jaxrules.schema import stored

_FLAT = 3e-7  # Rules that agree up to single-precision rounding cannot be told apart.
_TIED = _NARROW = 1e-6


@stored("Optima", "rules constraints")
class Optima(NamedTuple):
    """The changes to a fit's weights that leave its predictions as they are.

    Attributes:
      rules: the numbers of the rules whose weights they move; empty if there are no such changes.
      constraints: orthonormal rows, whose null space they are.
    """

    rules: np.ndarray
    constraints: np.ndarray

    def is_point(self, weights: np.ndarray) -> bool:
        """Whether `weights` is the only optimum."""
        if not len(self.rules):
            return True
        # A set that is more than a point has some width in almost every direction.
        direction = np.random.default_rng(0).normal(size=len(self.rules))
        ends = self._least(weights, direction) + self._least(weights, -direction)
        return bool(-ends @ weights[self.rules] < _NARROW)

    def ends(self, weights: np.ndarray) -> np.ndarray:
        """Two matrices that take the weights of `rules` to the least and greatest that each has.

        They give one value at every optimum. By duality they bound the ends for other weights too.
        """
        maps = np.tile(np.eye(len(self.rules)), (2, 1, 1))
        for i, unit in enumerate(np.eye(len(self.rules))):
            least, most = self._least(weights, unit), -self._least(weights, -unit)
            if (most - least) @ weights[self.rules] >= _NARROW:
                maps[:, i] = least, most
        return maps

    def _least(self, weights: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """The dual solution of the linear program, as coefficients of the rules' weights."""
        levels = self.constraints @ weights[self.rules]
        program = scipy.optimize.linprog(
            direction, A_eq=self.constraints, b_eq=levels, options={"presolve": False}
        )
        return program.eqlin.marginals @ self.constraints


def find(
    outputs: np.ndarray, shares: np.ndarray, weights: np.ndarray, slopes: np.ndarray
) -> Optima:
    """The optima around `weights`.

    Args:
      outputs: (m, ..., s), the rules' outputs.
      shares: (m,), the rows' weights.
      weights: (s,), one optimum.
      slopes: (s,), the centred gradient there; infinite for a weight that a prior fixes.
    """
    # Rounding errors average out over the rows.
    tied = np.flatnonzero(slopes <= np.maximum(weights, _TIED / len(shares) ** 0.5))
    none = Optima(tied[:0], np.zeros((0, 0)))
    if len(tied) < 2:
        return none

    def equations(rows: slice) -> np.ndarray:
        block = (outputs[rows].T[tied] * np.sign(shares[rows])).reshape(len(tied), -1)
        return (block / np.abs(block).max(0, initial=1e-300)).T

    # A few rows usually tell all the rules apart. Waking BLAS's threads would cost far more.
    sample = equations(slice(None, None, max(len(shares) // (3 * len(tied)), 1)))
    gram = np.einsum("mi,mj->ij", sample, sample) + 1
    with contextlib.suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(gram - 1e-10 * gram.trace() * np.eye(len(tied)))
        return none

    factors = machine.map_blocks(lambda rows: np.linalg.qr(equations(rows), "r"), outputs)
    factor = np.asarray(np.linalg.qr(np.vstack([*factors, np.ones(len(tied))]), "r"))
    scales = np.linalg.norm(factor, axis=0)
    _, values, axes = np.linalg.svd(factor / scales, full_matrices=False)
    basis = np.linalg.qr((axes[values > _FLAT] * scales).T).Q
    free = (basis**2).sum(1) < 1 - 1e-10
    if not free.any():
        return none
    _, values, axes = np.linalg.svd(basis[free].T, full_matrices=False)
    return Optima(tied[free], axes[values > 0.5])
