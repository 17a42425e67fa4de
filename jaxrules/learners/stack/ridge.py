"""Fits a log-linear pool under a ridge penalty, by a preconditioned Newton-CG method.

The penalty is strongly convex, so the gradient bounds the distance from the least objective. The
work is all matrix products, which NumPy runs as fast as XLA, with nothing to compile.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from jaxrules import machine

TOLERANCE = 1e-10
_MOST_STEPS = _MOST_CG_STEPS = 200
_BLOCK_ENTRIES = 2**18


class Penalty(NamedTuple):
    """Half of some weighted squares of the (K, n) parameters. Each field is (n,).

    Attributes:
      centre, common: what a column's mean over the labels is drawn to, and how strongly.
      specific: the weight on each label's departure from that mean.
      negative: a further weight on a mean below zero.
    """

    centre: np.ndarray
    common: np.ndarray
    specific: np.ndarray
    negative: np.ndarray

    def at(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The value and the gradient."""
        mean, departures = parameters.mean(0), _centre(parameters)
        offset, below = mean - self.centre, np.minimum(mean, 0)
        value = self.common @ offset**2 + self.negative @ below**2
        pull = (self.common * offset + self.negative * below) / len(parameters)
        return (
            value + (departures**2).sum(0) @ self.specific
        ) / 2, pull + self.specific * departures

    def gap(self, gradient: np.ndarray) -> float:
        """Half the square of an objective's gradient, in the inverse of the least curvature."""
        squares = (
            gradient.sum(0) ** 2 / self.common + (_centre(gradient) ** 2).sum(0) / self.specific
        )
        return float(squares.sum()) / 2


class Design(NamedTuple):
    """The linear map from a pool's coefficients and confusion matrix, side by side, to its scores.

    Attributes:
      features, context: (K, J, m) and (K, m), from `LogLinearPool.features`.
    """

    features: np.ndarray
    context: np.ndarray

    def scores(self, parameters: np.ndarray) -> np.ndarray:
        """(K, m)."""
        coefficients, confusion = np.split(parameters, [self.features.shape[1]], 1)
        return (coefficients[:, None] @ self.features)[:, 0] + confusion @ self.context

    def transposed(self, scores: np.ndarray) -> np.ndarray:
        """The adjoint of `scores`."""
        return np.hstack([(self.features @ scores[..., None])[..., 0], scores @ self.context.T])


def minimise(design: Design, counts: np.ndarray, penalty: Penalty) -> tuple[np.ndarray, float]:
    """The parameters of least summed log loss plus `penalty`, and their gap for one example.

    `counts` is (K, m), the examples of each label that each row stands for.
    """
    totals, parameters = counts.sum(0), np.tile(penalty.centre, (len(counts), 1))

    def objective(parameters: np.ndarray, scores: np.ndarray) -> float:
        return penalty.at(parameters)[0] - np.vdot(counts, scipy.special.log_softmax(scores, 0))

    for steps_left in reversed(range(_MOST_STEPS)):
        machine.stop_if_cancelled()
        scores = design.scores(parameters)
        probs = scipy.special.softmax(scores, 0)
        gradient = design.transposed(totals * probs - counts) + penalty.at(parameters)[1]
        gap = penalty.gap(gradient) / totals.sum()
        if gap <= TOLERANCE or not steps_left:
            break
        common = penalty.common + penalty.negative * (parameters.mean(0) < 0)
        hessian = _Hessian(design, probs, totals * probs, common, penalty.specific)
        move = hessian.solve(-gradient, rtol=min(gap**0.25, 0.1))

        # Backtracking. Near the optimum the gain is below the objective's rounding.
        change, ceiling = design.scores(move), objective(parameters, scores) * (1 + 1e-14)
        for length in 0.5 ** np.arange(40):
            value = objective(parameters + length * move, scores + length * change)
            if value <= ceiling + 0.01 * length * np.vdot(gradient, move):
                break
        parameters = parameters + length * move
    return parameters, float(gap)


class _Hessian(NamedTuple):
    """The objective's Hessian, which is never formed. `expected` is `probs` times the counts."""

    design: Design
    probs: np.ndarray
    expected: np.ndarray
    common: np.ndarray
    specific: np.ndarray

    def times(self, move: np.ndarray) -> np.ndarray:
        change = self.design.scores(move)
        change -= np.einsum("km,km->m", self.probs, change)
        change *= self.expected
        ridge = self.common * move.mean(0) / len(move) + self.specific * _centre(move)
        return self.design.transposed(change) + ridge

    def solve(self, target: np.ndarray, rtol: float) -> np.ndarray:
        def operator(
            apply: Callable[[np.ndarray], np.ndarray],
        ) -> "scipy.sparse.linalg.LinearOperator":
            shape = target.size, target.size
            return scipy.sparse.linalg.LinearOperator(
                shape, lambda x: apply(x.reshape(target.shape)), dtype=float
            )

        matrix, inverse = operator(self.times), operator(self._preconditioner())
        solution, _ = scipy.sparse.linalg.cg(
            matrix, target.ravel(), rtol=rtol, maxiter=_MOST_CG_STEPS, M=inverse
        )
        return solution.reshape(target.shape)

    def _preconditioner(self) -> Callable[[np.ndarray], np.ndarray]:
        """Block Jacobi: the mean coefficients, each label's own, and the confusion matrix."""
        labels, size, rows = self.design.features.shape
        common, confusion = np.diag(self.common[:size]), np.diag(self.specific[size:])
        specific = np.tile(np.diag(self.specific[:size]), (labels, 1, 1))
        step = max(_BLOCK_ENTRIES // (labels * size), 256)
        for start in range(0, rows, step):
            blocks = (*self.design, self.probs, self.expected)
            features, context, probs, expected = (x[..., start : start + step] for x in blocks)
            variances = expected * (1 - probs)
            spread = features - np.einsum("km,kjm->jm", probs, features)
            common += ((expected[:, None] * spread) @ spread.mT).sum(0)
            specific += (variances[:, None] * features) @ features.mT
            confusion += (variances.mean(0) * context) @ context.T
        common, specific, confusion = map(np.linalg.inv, (common, specific, confusion))

        def apply(residual: np.ndarray) -> np.ndarray:
            own, rest = np.split(_centre(residual), [size], 1)
            move = _centre(np.hstack([(specific @ own[..., None])[..., 0], rest @ confusion]))
            sums = residual.sum(0)
            return move + np.r_[common @ sums[:size], sums[size:] / self.common[size:]]

        return apply


def _centre(values: np.ndarray) -> np.ndarray:
    return values - values.mean(0)
