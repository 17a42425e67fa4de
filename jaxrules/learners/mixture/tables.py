"""Lays checked examples out as a problem, under each loss."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrules import checks, machine
from jaxrules.data import absent, outputs
from jaxrules.data.outputs import Examples, Form
from jaxrules.data.weights import Weights
from jaxrules.learners.mixture import gram, padding
from jaxrules.solvers import LogProblem, Problem, QuadraticProblem, SquaredProblem
from jaxrules.solvers.blockwise import BlockwiseProblem

# XLA flushes subnormal numbers to zero, so rows must stay well away from both ends of float64.
_SAFE_SCALE = 1e100
# Past 400 rules, or with under 20 predictions a rule, Newton's models of a few rules are cheaper
# than the Gram matrix of all.
_MOST_CONDENSED, _PREDICTIONS_PER_RULE = 400, 20
_MANY_LOGARITHMS = 2**18
_LEAST_UNCOPIED = 2**24


class Inputs(NamedTuple):
    """A problem with NumPy leaves, and what is needed to report on it in the user's terms.

    Attributes:
      compact: so that tables of similar length share a compilation, it ends in rows of weight
        zero. If the rows need not stay, it may be condensed to one, or read them where they lie.
      outputs: its true rows, with the rules on the last axis. A soft label makes K of them.
      shares: the share of the mean loss that each of those has.
      weights, form: the examples' weights, and what the input said of its axes.
      given, labels: the user's checked table, and the labels' indices if there are any.
      log: whether that table holds logarithms.
      log_scales: the user's likelihoods are the problem's, times exp(log_scales) row by row.
      scale, offset: the user's loss is `scale` times the problem's, plus `offset`.
      own_losses: each rule's loss, where it was found while the table was read.
      row_losses: if the problem has no rows of its own, the losses of n mixtures on a slice.
      absent: (m, s), the forecasts that are missing, if any may be. Others stand in for them.
    """

    compact: Problem
    outputs: np.ndarray
    shares: np.ndarray
    weights: Weights
    form: Form
    given: np.ndarray
    labels: np.ndarray | None = None
    log: bool = False
    log_scales: np.ndarray | None = None
    scale: float = 1.0
    offset: float = 0.0
    own_losses: np.ndarray | None = None
    row_losses: Callable[[np.ndarray, slice], np.ndarray] | None = None
    absent: np.ndarray | None = None

    @property
    def names(self) -> tuple[Any, ...] | None:
        """The names that the input gave the rules, if any."""
        return self.form.names

    @property
    def classes(self) -> np.ndarray | None:
        """The labels in column order; None for likelihoods and real targets."""
        return self.form.classes

    @property
    def problem(self) -> Problem:
        """The problem without its padding."""
        return jax.tree.map(lambda leaf: leaf[: len(self.shares)], self.compact)

    @property
    def row_parts(self) -> np.ndarray:
        """(m, rows of an example), the part of its example that each row is."""
        shares = self.shares.reshape(self.weights.rows, -1)
        shares = shares + ~shares.any(1, keepdims=True)
        return shares / shares.sum(1, keepdims=True)

    def by_example(self, losses: np.ndarray) -> np.ndarray:
        """Adds the losses of n mixtures on the problem's rows up to (n, m)."""
        losses = losses[:, : len(self.shares)]
        if len(self.shares) == self.weights.rows:
            return losses
        losses = np.where(self.shares > 0, losses, 0).reshape(len(losses), self.weights.rows, -1)
        return (losses * self.row_parts).sum(2)


def table_name(log: bool) -> str:
    """What errors call a table that comes without labels."""
    return "log_likelihoods" if log else "likelihoods"


def likelihoods(values: np.ndarray, given: Weights, form: Form, log: bool, missing: bool) -> Inputs:
    """The inputs for (m, s) likelihoods or their logarithms, whose values it checks."""
    outputs.require_rows(table_name(log), values)
    patched, mask = absent.patch(table_name(log), values) if missing else (values, None)
    inputs = _around(padding.allocate(*values.shape), given.shares(), given, form, values)
    inputs = inputs._replace(log=log, absent=mask)
    return (_fill_from_logs if log else _fill)(table_name(log), patched, inputs)


def in_place(values: np.ndarray, given: Weights, form: Form, mapped: bool) -> Inputs | None:
    """The inputs for likelihoods that are not to be copied; None if a copy is fine, or needed."""
    if values.size < _LEAST_UNCOPIED or not (machine.uses_cpu() and values.flags.c_contiguous):
        return None
    if not mapped and 8 * values.size < machine.memory() / 4:
        return None
    shares = given.shares()

    def scan(at: slice) -> tuple[bool, np.ndarray]:
        part, counted = values[at].astype(float), shares[at] > 0
        with np.errstate(all="ignore"):
            return _is_safe(part), np.einsum("m,ms->s", shares[at][counted], np.log(part[counted]))

    def row_losses(mixtures: np.ndarray, at: slice) -> np.ndarray:
        return -np.log(np.einsum("ms,ns->nm", values[at], mixtures))

    safe, sums = zip(*machine.map_blocks(scan, values), strict=True)
    if not all(safe):
        return None
    problem = BlockwiseProblem(values, shares if np.ptp(shares) else None)
    inputs = Inputs(problem, values, shares, given, form, values)
    return inputs._replace(own_losses=-np.sum(sums, 0), row_losses=row_losses)


def labelled(
    examples: Examples, given: Weights, loss: str, condense: bool, missing: bool
) -> Inputs:
    """The inputs for probabilities, with single labels or soft ones."""
    hard, soft = _LABELLED[loss]
    if examples.labels.ndim == 2:
        rows = outputs.per_label(examples.probs).swapaxes(1, 2)
        return soft(rows.reshape(-1, rows.shape[2]), examples, given)
    probs, mask = absent.patch("probs", examples.probs) if missing else (examples.probs, None)
    inputs = hard(examples._replace(probs=probs), given, condense)
    return inputs._replace(labels=examples.labels, absent=mask)


def with_prior(data: Inputs, prior: np.ndarray) -> LogProblem:
    """The padded problem, after a row for each positive pseudo-count."""
    favoured, rows = np.flatnonzero(prior), len(data.shares)
    table = padding.allocate(len(favoured) + rows, len(prior))
    # They come first, where every sample of rows for the Hessian finds them.
    table[: len(favoured)] = favoured[:, None] == np.arange(len(prior))
    table[len(favoured) :][:rows] = data.outputs
    counts = np.r_[prior[favoured], data.shares * data.weights.evidence().sum()]
    return LogProblem(table, padding.pad(counts, table))


def _log(examples: Examples, given: Weights, condense: bool) -> Inputs:
    probs, table = examples.probs, padding.allocate(*examples.probs.shape[:2])

    def fill(block: slice) -> None:
        part = outputs.per_label(probs[block])
        table[block] = part[np.arange(len(part)), :, examples.labels[block]]

    machine.map_blocks(fill, probs)
    inputs = _around(table, given.shares(), given, examples.form, probs)
    return _fill("probs", table[: len(probs)], inputs)


def _soft_log(rows: np.ndarray, examples: Examples, given: Weights) -> Inputs:
    shares = (given.shares()[:, None] * examples.labels).ravel()
    inputs = _around(padding.allocate(*rows.shape), shares, given, examples.form, examples.probs)
    return _fill("probs", rows, inputs)


def _quadratic(examples: Examples, given: Weights, condense: bool) -> Inputs:
    probs, labels, num_labels = examples.probs, examples.labels, len(examples.classes)
    (rows, rules), shares = probs.shape[:2], given.shares()
    rest = probs.swapaxes(1, -1), shares, given, examples.form, probs
    if condense and rules <= min(rows * num_labels / _PREDICTIONS_PER_RULE, _MOST_CONDENSED):
        problem = gram.condense(gram.moments(probs, labels, shares if np.ptp(shares) else None))
        return Inputs(problem, *rest, row_losses=functools.partial(gram.row_losses, probs, labels))
    table = padding.allocate(rows, num_labels, rules).swapaxes(1, 2)
    machine.map_blocks(lambda at: np.copyto(table[at], outputs.per_label(probs[at])), probs)
    padded = padding.pad(labels, table), padding.pad(shares, table)
    return Inputs(QuadraticProblem(table, *padded), *rest)


def _soft_quadratic(rows: np.ndarray, examples: Examples, given: Weights) -> Inputs:
    """The expected loss: the squared distance from the soft label, plus the label's own noise."""
    soft, shares, width = examples.labels, given.shares(), len(examples.classes)
    spread = np.repeat(shares / width, width)
    inputs = squared(rows, soft.ravel(), spread, given, examples.form, examples.probs)
    return inputs._replace(scale=width * inputs.scale, offset=1 - shares @ (soft**2).sum(1))


def squared(
    rows: np.ndarray,
    observed: np.ndarray,
    shares: np.ndarray,
    given: Weights,
    form: Form,
    values: np.ndarray,
) -> Inputs:
    """The inputs for `rows` of predictions, which come from the user's `values`."""
    table = padding.allocate(*rows.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        errors = np.subtract(rows, observed[:, None], out=table[: len(rows)])
        sizes = np.sqrt(np.einsum("m,ms,ms->s", shares, errors, errors))
    if not sizes.max() < np.inf:
        raise ValueError("The squared errors overflow. Scale the predictions and the targets down.")
    # The gradient is about the best rule's error times the worst's, and `tol` is relative to that.
    scale = sizes.max() * max(sizes.min(), 1e-8 * sizes.max()) or 1.0
    errors /= np.sqrt(scale)
    problem = SquaredProblem(table, np.zeros(len(table)), padding.pad(shares, table))
    return Inputs(problem, errors, shares, given, form, values, scale=scale)


def _fill_from_logs(name: str, given: np.ndarray, inputs: Inputs) -> Inputs:
    """Fills the inputs' table with the likelihoods, each row scaled by its largest."""
    table, shares = inputs.outputs, inputs.shares
    log_scales = given.max(1).astype(float, copy=False)
    if not log_scales.max() < np.inf:
        check_logs(name, given, inputs.names)
    inputs = _scaled(name, log_scales, inputs)

    def fill(block: slice) -> np.ndarray:
        counted = shares[block] > 0
        with np.errstate(over="ignore"):
            np.exp(given[block] - log_scales[block, None], out=table[block])
        return -np.einsum("m,ms->s", shares[block][counted], given[block][counted])

    return inputs._replace(own_losses=np.sum(machine.map_blocks(fill, given), 0))


def _fill(name: str, given: np.ndarray, inputs: Inputs) -> Inputs:
    """Copies `given` into the inputs' table, scaling its rows if they need it."""
    table, shares = inputs.outputs, inputs.shares
    by_products = table.size > _MANY_LOGARITHMS and not np.ptp(shares)

    def fill(block: slice) -> tuple[bool, np.ndarray | None]:
        part = table[block]
        part[...] = given[block]
        return _is_safe(part), _sum_logs(part) if by_products else None

    safe, sums = zip(*machine.map_blocks(fill, given), strict=True)
    if by_products:
        with np.errstate(invalid="ignore"):  # Bad values are refused below.
            inputs = inputs._replace(own_losses=-np.sum(sums, 0) / len(table))
    if all(safe):
        return inputs
    check_likelihoods(name, given, inputs.names)
    scales = table.max(1)
    table /= np.where(scales > 0, scales, 1)[:, None]
    with np.errstate(divide="ignore"):
        return _scaled(name, np.log(scales), inputs)


def _is_safe(rows: np.ndarray) -> bool:
    """Whether they hold likelihoods, of which no row needs scaling."""
    least, most = rows.min(), rows.max()
    if 0 <= least < 1 / _SAFE_SCALE:
        least = np.einsum("ms->m", rows).min()
    return least > 1 / _SAFE_SCALE and most < _SAFE_SCALE


def _sum_logs(values: np.ndarray) -> np.ndarray:
    """Over the rows. A logarithm costs ten products, so rows are first multiplied, if they fit."""
    with np.errstate(all="ignore", over="raise", under="raise"):
        for factors in 64, 8:
            whole = len(values) - len(values) % factors
            with contextlib.suppress(FloatingPointError):
                products = values[:whole].reshape(factors, -1, values.shape[1]).prod(0)
                values = np.concatenate([products, values[whole:]])
                break
        return np.einsum("ms->s", np.log(values))


def check_logs(name: str, logs: np.ndarray, names: checks.Names) -> None:
    """Refuses what cannot be the logarithms of likelihoods."""
    checks.require(name, logs, logs < np.inf, "must not be NaN or plus infinity", names)


def check_likelihoods(name: str, values: np.ndarray, names: checks.Names) -> None:
    """Refuses what cannot be likelihoods."""
    if len(values) and values[0].max() < 0:
        checks.require(name, values, values >= 0, "must not be negative without log=True", names)
    checks.non_negative(name, values, names)


def _scaled(name: str, log_scales: np.ndarray, inputs: Inputs) -> Inputs:
    """Refuses a row that counts and that no rule allows. Makes the others' scales finite."""
    impossible = log_scales == -np.inf
    if (rows := np.flatnonzero(impossible & (inputs.shares > 0))).size:
        raise ValueError(
            f"{name}: every rule gives row {rows[0] * inputs.weights.rows // len(impossible)} "
            "probability zero, so every mixture has infinite log loss. Give the row a "
            "sample_weight of 0, or add a rule that allows it."
        )
    log_scales[impossible] = 0
    return inputs._replace(log_scales=log_scales, offset=-float((inputs.shares * log_scales).sum()))


def _around(
    table: np.ndarray, shares: np.ndarray, given: Weights, form: Form, values: np.ndarray
) -> Inputs:
    """The inputs that share the memory of a padded table of likelihoods."""
    rows, padded = len(shares), padding.pad(shares, table)
    return Inputs(LogProblem(table, padded), table[:rows], padded[:rows], given, form, values)


# For each loss of probabilities, its tables for single labels and for soft ones.
_LABELLED = {"log": (_log, _soft_log), "quadratic": (_quadratic, _soft_quadratic)}
