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
from jaxrules.learners.oracle.sample import Batch
from jaxrules.learners.pac import Plan
from jaxrules.rules.shifted import shift_probs
from jaxrules.solvers import LogProblem, Problem, QuadraticProblem, Solution, Solver, solve

_BLOCK_ENTRIES = 2**21
_MAX_PASSES = 100


class Result(NamedTuple):
    """Weights, with their loss and gap on the whole sample and the shifted rules."""

    weights: np.ndarray
    loss: float
    gap: float


def least_quadratic_loss(batches: Iterable[Batch], plan: Plan) -> Result:
    """One pass, which keeps none of the examples."""
    gram = functools.reduce(np.add, (_gram(_errors(batch)) for batch in batches))
    solution = _solve(_least_squares(gram / plan.sample_size), plan.solver)
    return Result(np.array(solution.weights), float(solution.loss), float(solution.gap))


def least_log_loss(batches: Iterable[Batch], plan: Plan, num_rules: int, num_labels: int) -> Result:
    """Runs the plan's solver on one block, then Newton's method on all, if the gap asks for it.

    A sample of more than one block waits in a temporary file.
    """
    block_bytes = 8 * num_rules * max(_BLOCK_ENTRIES // num_rules, 1)

    def blocks(file: IO[bytes]) -> Iterator[np.ndarray]:
        file.seek(0)
        while data := file.read(block_bytes):
            yield np.frombuffer(data).reshape(-1, num_rules)

    def measure(file: IO[bytes], weights: np.ndarray) -> tuple[Result, np.ndarray]:
        shifted = (shift_probs(block, plan.whole_shift, num_labels) for block in blocks(file))
        return _pass(shifted, weights, plan.sample_size)

    with tempfile.SpooledTemporaryFile(block_bytes) as file:
        for probs, labels, _ in batches:
            file.write(probs[np.arange(len(labels)), :, labels].tobytes())
        problem = _merged(next(blocks(file)), plan.shift, num_labels)
        best, gram = measure(file, np.array(_solve(problem, plan.solver).weights))
        length = 1.0
        for _ in range(_MAX_PASSES):
            if best.gap <= plan.allowed_gap:
                break
            goal = _solve(_least_squares(gram), None).weights
            trial, trial_gram = measure(file, (1 - length) * best.weights + length * goal)
            if trial.loss < best.loss:
                best, gram, length = trial, trial_gram, 1.0
            else:
                length /= 2
    return best


def _pass(blocks: Iterable[np.ndarray], weights: np.ndarray, m: int) -> tuple[Result, np.ndarray]:
    """The log loss and gap at `weights`, and the Gram matrix of Newton's next step.

    With r an example's likelihoods over the mixture's, -ln(r @ w) is to second order
    ((r - 2) @ w)^2 / 2, less a constant.
    """
    loss, ratios, gram = 0.0, np.zeros(len(weights)), np.zeros((len(weights),) * 2)
    for likelihoods in blocks:
        predictions = likelihoods @ weights
        relative = likelihoods / predictions[:, None]
        loss -= np.log(predictions).sum()
        ratios += relative.sum(0)
        gram += _gram(relative - 2)
    return Result(weights, float(loss / m), max(float(np.log(ratios.max() / m)), 0.0)), gram / m


def _errors(batch: Batch) -> np.ndarray:
    """Each rule's error in each label's probability, (n K, s). A mixture's is `errors @ w`."""
    seen = batch.labels[:, None, None] == np.arange(len(batch.classes))[:, None]
    return (batch.probs.swapaxes(1, 2) - seen).reshape(-1, batch.probs.shape[1])


def _gram(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows


def _least_squares(gram: np.ndarray) -> Problem:
    """A problem of one example whose loss is `w @ gram @ w`: its errors are a root of `gram`."""
    values, vectors = np.linalg.eigh(gram)
    errors = vectors * np.sqrt(values.clip(0))
    return QuadraticProblem(np.c_[np.ones(len(gram)), errors][None], [0])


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
