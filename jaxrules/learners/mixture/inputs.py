"""Turns each of `fit_mixture`'s three input forms into a checked problem."""

import gc
from typing import Any, NamedTuple

import numpy as np

from jaxrules import checks
from jaxrules.learners import outputs
from jaxrules.learners.labels import Headers
from jaxrules.solvers import LogProblem, Problem, QuadraticProblem

# XLA flushes subnormal numbers to zero, so rows must stay well away from both ends of float64.
_SAFE_SCALE = 1e100


class Inputs(NamedTuple):
    """A problem with NumPy leaves, and what is needed to report on it in the user's terms.

    The user's likelihoods are the problem's, times exp(log_scales) row by row.
    """

    problem: Problem
    names: tuple[Any, ...] | None
    classes: np.ndarray | None = None
    log_scales: np.ndarray | None = None
    own_losses: np.ndarray | None = None  # Given where the problem's entries may have underflowed.
    headers: Headers = ()


def from_probs(probs: Any, labels: Any, classes: Any, sample_weight: Any, loss: str) -> Inputs:
    examples = outputs.read_examples(probs, labels, classes)
    probs, labels = examples.probs, examples.labels
    shares = outputs.example_shares(sample_weight, len(probs))
    if loss == "quadratic":
        problem = QuadraticProblem(outputs.per_label(probs), labels, shares)
        problem = problem.replace(outputs=_aligned(problem.outputs))
        return Inputs(problem, examples.names, examples.classes, headers=examples.headers)
    if probs.ndim == 3:
        likelihoods = probs[np.arange(len(probs)), :, labels]
    else:
        likelihoods = np.where(labels[:, None] == 1, probs, 1 - probs)
    inputs = _from_table("probs", likelihoods, shares, examples.names)
    return inputs._replace(classes=examples.classes, headers=examples.headers)


def from_likelihoods(likelihoods: Any, sample_weight: Any, log: bool) -> Inputs:
    name = "log_likelihoods" if log else "likelihoods"
    table, names, *_ = outputs.read(name, likelihoods)
    if table.ndim == 3:
        raise ValueError(
            f"{name} must have shape (examples, rules); got {table.shape}. "
            "Probabilities of every label need labels= too."
        )
    outputs.require_rows(name, table)
    shares = outputs.example_shares(sample_weight, len(table))
    if not log:
        if table[0].max() < 0:
            checks.require(name, table, table >= 0, "must not be negative without log=True", names)
        return _from_table(name, table, shares, names)

    log_scales = table.max(1)
    if not log_scales.max() < np.inf:
        checks.require(name, table, table < np.inf, "must not be NaN or plus infinity", names)
    log_scales = _possible(name, log_scales, shares)
    scaled = _aligned(table)
    with np.errstate(over="ignore"):
        np.exp(np.subtract(scaled, log_scales[:, None], out=scaled), out=scaled)
    counted = slice(None) if shares.all() else shares > 0
    own_losses = -np.einsum("m,ms->s", shares[counted], table[counted])
    return Inputs(LogProblem(scaled, shares), names, None, log_scales, own_losses)


def _from_table(name: str, table: np.ndarray, shares: np.ndarray, names: Any) -> Inputs:
    table = _aligned(table)
    sums = checks.non_negative(name, table, names)
    if sums.min() > 1 / _SAFE_SCALE and sums.max() < _SAFE_SCALE:
        return Inputs(LogProblem(table, shares), names)
    scales = table.max(1)
    with np.errstate(divide="ignore"):
        log_scales = _possible(name, np.log(scales), shares)
    table /= np.where(scales > 0, scales, 1)[:, None]
    return Inputs(LogProblem(table, shares), names, log_scales=log_scales)


def _possible(name: str, log_scales: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Refuses a row that counts and that no rule allows. Gives the others a finite scale."""
    impossible = log_scales == -np.inf
    if (rows := np.flatnonzero(impossible & (shares > 0))).size:
        raise ValueError(
            f"{name}: every rule gives row {rows[0]} probability zero, so every mixture has "
            "infinite log loss. Give the row a sample_weight of 0, or add a rule that allows it."
        )
    return np.where(impossible, 0, log_scales)


def _aligned(values: np.ndarray) -> np.ndarray:
    """A copy on a 64-byte boundary: JAX on a CPU adopts it, where its own copy is far slower."""
    # JAX lets go of the last fit's copy only at a collection; without one, two would be alive.
    gc.collect(0)
    buffer = np.empty(values.size + 8)
    start = -buffer.ctypes.data % 64 // 8
    copy = buffer[start : start + values.size].reshape(values.shape)
    copy[...] = values
    return copy
