"""Turns each of `fit_mixture`'s three input forms into a checked problem."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrules import checks, machine
from jaxrules.data import outputs, weights
from jaxrules.data.alignment import require_aligned
from jaxrules.data.outputs import Form
from jaxrules.data.weights import Weights
from jaxrules.learners.mixture import gram, padding
from jaxrules.losses import LOSSES
from jaxrules.solvers import LogProblem, Problem, QuadraticProblem

# XLA flushes subnormal numbers to zero, so rows must stay well away from both ends of float64.
_SAFE_SCALE = 1e100
# Past 400 rules, or with under 20 predictions a rule, Newton's models of a few rules are cheaper
# than the Gram matrix of all.
_MOST_CONDENSED, _PREDICTIONS_PER_RULE = 400, 20


class Inputs(NamedTuple):
    """A problem with NumPy leaves, and what is needed to report on it in the user's terms.

    So that tables of similar length share a compilation, `compact` ends in rows of weight zero, or
    is condensed to one row. `outputs`, whose last axis is the rules', and `shares` have the user's
    rows. The user's likelihoods are the problem's, times exp(log_scales) row by row.
    """

    compact: Problem
    outputs: np.ndarray
    shares: np.ndarray
    weights: Weights
    form: Form
    log_scales: np.ndarray | None = None
    own_losses: np.ndarray | None = None  # Given where the problem's entries may have underflowed.

    @property
    def names(self) -> tuple[Any, ...] | None:
        """The names that the input gave the rules, if any."""
        return self.form.names

    @property
    def classes(self) -> np.ndarray | None:
        """The labels in column order; None for likelihoods."""
        return self.form.classes

    @property
    def problem(self) -> Problem:
        """The problem without its padding."""
        return jax.tree.map(lambda leaf: leaf[: len(self.shares)], self.compact)


def read(
    probs: Any,
    labels: Any,
    loss: str,
    log: bool,
    classes: Any,
    sample_weight: Any,
    counts: Any = None,
    *,
    condense: bool = False,
) -> Inputs:
    """Checks `fit_mixture`'s arguments of these names. `condense` if the rows need not stay."""
    checks.choice("loss", loss, LOSSES)
    if labels is not None:
        if log:
            raise ValueError("log=True takes (examples, rules) log likelihoods, and no labels.")
        require_aligned(probs=probs, labels=labels, sample_weight=sample_weight, counts=counts)
        examples = outputs.read_examples(probs, labels, classes)
        given = weights.read(sample_weight, counts, len(examples.labels))
        return _log(examples, given) if loss == "log" else _quadratic(examples, given, condense)
    if loss == "quadratic":
        raise ValueError("loss='quadratic' needs labels, and the probability of every label.")
    if classes is not None:
        raise ValueError("classes= needs labels.")
    name = "log_likelihoods" if log else "likelihoods"
    require_aligned(**{name: probs}, sample_weight=sample_weight, counts=counts)
    values, form = outputs.read_likelihoods(name, probs, log)
    table = padding.allocate(*values.shape)
    inputs = _around(table, weights.read(sample_weight, counts, len(values)), form)
    return (_fill_from_logs if log else _fill)(name, values, inputs)


def _log(examples: outputs.Examples, given: Weights) -> Inputs:
    probs, table = examples.probs, padding.allocate(*examples.probs.shape[:2])

    def fill(block: slice) -> None:
        part = outputs.per_label(probs[block])
        table[block] = part[np.arange(len(part)), :, examples.labels[block]]

    machine.map_blocks(fill, probs)
    return _fill("probs", table[: len(probs)], _around(table, given, examples.form))


def _quadratic(examples: outputs.Examples, given: Weights, condense: bool) -> Inputs:
    probs, labels, num_labels = examples.probs, examples.labels, len(examples.classes)
    (rows, rules), shares = probs.shape[:2], given.shares()
    if condense and rules <= min(rows * num_labels / _PREDICTIONS_PER_RULE, _MOST_CONDENSED):
        problem = gram.condense(gram.moments(probs, labels, shares if np.ptp(shares) else None))
    else:
        table = padding.allocate(rows, num_labels, rules).swapaxes(1, 2)
        machine.map_blocks(lambda at: np.copyto(table[at], outputs.per_label(probs[at])), probs)
        problem = QuadraticProblem(table, padding.pad(labels, table), padding.pad(shares, table))
    return Inputs(problem, probs.swapaxes(1, -1), shares, given, examples.form)


def _fill_from_logs(name: str, given: np.ndarray, inputs: Inputs) -> Inputs:
    """Fills the inputs' table with the likelihoods, each row scaled by its largest."""
    table, shares, names = inputs.outputs, inputs.shares, inputs.names
    log_scales = given.max(1)
    if not log_scales.max() < np.inf:
        checks.require(name, given, given < np.inf, "must not be NaN or plus infinity", names)
    log_scales = _possible(name, log_scales, shares)

    def fill(block: slice) -> np.ndarray:
        counted = shares[block] > 0
        with np.errstate(over="ignore"):
            np.exp(given[block] - log_scales[block, None], out=table[block])
        return -np.einsum("m,ms->s", shares[block][counted], given[block][counted])

    own_losses = np.sum(machine.map_blocks(fill, given), 0)
    return inputs._replace(log_scales=log_scales, own_losses=own_losses)


def _fill(name: str, given: np.ndarray, inputs: Inputs) -> Inputs:
    """Copies `given` into the inputs' table, scaling its rows if they need it."""
    table, shares, names = inputs.outputs, inputs.shares, inputs.names

    def fill(block: slice) -> bool:
        part = table[block]
        part[...] = given[block]
        least, most = part.min(), part.max()
        if 0 <= least < 1 / _SAFE_SCALE:
            least = np.einsum("ms->m", part).min()
        return least > 1 / _SAFE_SCALE and most < _SAFE_SCALE

    if all(machine.map_blocks(fill, given)):
        return inputs
    if given[0].max() < 0:
        checks.require(name, given, given >= 0, "must not be negative without log=True", names)
    checks.non_negative(name, given, names)
    scales = given.max(1)
    with np.errstate(divide="ignore"):
        log_scales = _possible(name, np.log(scales), shares)
    table /= np.where(scales > 0, scales, 1)[:, None]
    return inputs._replace(log_scales=log_scales)


def _possible(name: str, log_scales: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Refuses a row that counts and that no rule allows. Gives the others a finite scale."""
    impossible = log_scales == -np.inf
    if (rows := np.flatnonzero(impossible & (shares > 0))).size:
        raise ValueError(
            f"{name}: every rule gives row {rows[0]} probability zero, so every mixture has "
            "infinite log loss. Give the row a sample_weight of 0, or add a rule that allows it."
        )
    return np.where(impossible, 0, log_scales)


def _around(table: np.ndarray, given: Weights, form: Form) -> Inputs:
    """The inputs that share the memory of a padded table of likelihoods."""
    rows, padded = given.rows, padding.pad(given.shares(), table)
    return Inputs(LogProblem(table, padded), table[:rows], padded[:rows], given, form)
