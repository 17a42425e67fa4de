"""Finds mixture weights for a sample that comes in batches, in memory that does not grow with it.

Both losses come down to least squares on the simplex, which needs only an (s, s) Gram matrix:
quadratic loss exactly, and log loss at each of Newton's steps.
"""

import functools
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import jax
import numpy as np

from jaxrules import arrays
from jaxrules.certificates.oracle.sample import Batch
from jaxrules.certificates.pac import Recipe
from jaxrules.learners.mixture import gram
from jaxrules.rules.base import shift_probs
from jaxrules.solvers import LogProblem, Problem, Solution, Solver, solve

_BLOCK_ENTRIES = 2**21
_MAX_PASSES = 100


class SampleOptimum(NamedTuple):
    """Weights, with their loss and gap on the whole sample and the shifted rules."""

    weights: np.ndarray
    loss: float
    gap: float


def least_quadratic_loss(batches: Iterable[Batch], plan: Recipe) -> SampleOptimum:
    """One pass, which keeps none of the examples."""
    moments = functools.reduce(np.add, (gram.moments(*batch[:2]) for batch in batches))
    solution = _solve(gram.condense(moments), plan.solver)
    return SampleOptimum(np.array(solution.weights), float(solution.loss), float(solution.gap))


def least_log_loss(
    batches: Iterable[Batch], plan: Recipe, num_rules: int, num_labels: int
) -> SampleOptimum:
    """Runs the plan's solver on one block, then Newton's method on all, if the gap asks for it.

    A sample of more than one block waits in a temporary file.
    """
    block_bytes = 8 * num_rules * max(_BLOCK_ENTRIES // num_rules, 1)

    def blocks(file: IO[bytes]) -> Iterator[np.ndarray]:
        file.seek(0)
        while data := file.read(block_bytes):
            yield np.frombuffer(data).reshape(-1, num_rules)

    def measure(file: IO[bytes], weights: np.ndarray) -> tuple[SampleOptimum, np.ndarray]:
        shifted = (shift_probs(block, plan.whole_shift, num_labels) for block in blocks(file))
        return _pass(shifted, weights, plan.sample_size)

    with tempfile.SpooledTemporaryFile(block_bytes) as file:
        for probs, labels, _ in batches:
            file.write(probs[np.arange(len(labels)), :, labels].tobytes())
        problem = _merged(next(blocks(file)), plan.shift, num_labels)
        best, moments = measure(file, np.array(_solve(problem, plan.solver).weights))
        length = 1.0
        for _ in range(_MAX_PASSES):
            if best.gap <= plan.allowed_gap:
                break
            goal = _solve(gram.condense(moments), None).weights
            trial, trial_moments = measure(file, (1 - length) * best.weights + length * goal)
            if trial.loss < best.loss:
                best, moments, length = trial, trial_moments, 1.0
            else:
                length /= 2
    return best


def _pass(
    blocks: Iterable[np.ndarray], weights: np.ndarray, m: int
) -> tuple[SampleOptimum, np.ndarray]:
    """The log loss and gap at `weights`, and the moments of Newton's next step.

    With r an example's likelihoods over the mixture's, -ln(r @ w) is to second order
    ((r - 2) @ w)^2 / 2, less a constant. So r - 2 stands for the rules' errors.
    """
    loss, ratios = 0.0, np.zeros(len(weights))
    moments = np.diag([m] + [0.0] * len(weights))
    for likelihoods in blocks:
        predictions = likelihoods @ weights
        relative = likelihoods / predictions[:, None]
        loss -= np.log(predictions).sum()
        ratios += relative.sum(0)
        errors = relative - 2
        moments[1:, 1:] += errors.T @ errors
    return SampleOptimum(
        weights, float(loss / m), max(float(np.log(ratios.max() / m)), 0.0)
    ), moments


def _merged(likelihoods: np.ndarray, shift: float, num_labels: int) -> Problem:
    """Equal rows become one, so that on a small domain Descent's many steps are cheap."""
    as_bytes = likelihoods.view(f"V{likelihoods[0].nbytes}")[:, 0]
    _, rows, counts = np.unique(as_bytes, return_index=True, return_counts=True)
    padding = 0, arrays.bucket(len(rows)) - len(rows)
    distinct = shift_probs(likelihoods[np.pad(rows, padding)], shift, num_labels)
    return LogProblem(distinct, np.pad(counts, padding))


def _solve(problem: Problem, solver: Solver | None) -> Solution:
    with jax.enable_x64(True):
        return jax.device_get(solve(problem, solver))
