"""`fit_mixture`: certified mixture weights from users' data."""

from typing import Any

import jax
import numpy as np

from jaxrules import checks
from jaxrules.data import digest, frames
from jaxrules.fit import ConvergenceWarning
from jaxrules.learners.mixture import copies, diagnosis, inputs, optima, tables
from jaxrules.learners.mixture.result import MixtureFit, RegressionFit, digested
from jaxrules.learners.mixture.tables import Inputs
from jaxrules.solvers import LogProblem, Problem, Solver, SquaredProblem, Status
from jaxrules.solvers.base import ExactSolver
from jaxrules.solvers.names import SolverLike, look_up, read_solver

_RESULTS = {SquaredProblem.loss_name: RegressionFit}


def fit_mixture(
    probs: Any,
    labels: Any = None,
    *,
    loss: str = "log",
    log: bool = False,
    classes: Any = None,
    sample_weight: Any = None,
    counts: Any = None,
    prior: Any = None,
    init: Any = None,
    solver: SolverLike = None,
    tol: float | None = None,
    max_steps: int | None = None,
    names: Any = None,
) -> MixtureFit:
    """Finds the convex combination of s rules with the least mean loss on m examples.

    It computes in float64, whatever JAX's setting, and leaves its inputs unchanged.

    Args:
      probs: the rules' outputs, as an array, a list, a data frame or a mapping from rule names.
        With `labels`: (m, s, K) class probabilities, or (m, s) holding P(label 1) for two labels.
        Without: (m, s) likelihoods, any numbers that are not negative, or the results of ArviZ's
        `loo`. Under squared loss: (m, s) predictions.
      labels: (m,), the observed labels or real targets; or (m, K), soft labels.
      loss: "log"; with `labels` also "quadratic", or "squared" for real targets.
      log: whether the likelihoods are given as natural logarithms.
      classes: the labels in column order. Needed unless they are Booleans or the integers 0..K-1,
        or the columns are named by class.
      sample_weight: (m,), relative weights, not negative. Their scale does not matter.
      counts: (m,), how many examples each row stands for.
      prior: pseudo-counts under log loss: one number for every rule, in order, or by name. Each
        counts as an example that its rule alone explains, and keeps that rule's weight positive.
      init: weights to start from, in order or by name, or an earlier fit.
      solver: a `Solver`, its name or an optax optimizer; by default "newton".
      tol: how close to the least loss to come; by default 1e-10, which under squared loss is
        relative to the rules' errors.
      max_steps: by default, more than the solver should need.
      names: the rules' names; by default the input's column names or keys.

    Returns:
      The weights, with a proved bound on how far their loss is from the least.

    Raises:
      ValueError: for bad input, naming the argument, row and column.

    Warns:
      ConvergenceWarning: if the solver stopped early. The fit's gap still holds.

    >>> fit = fit_mixture([[0.8, 0.2], [0.2, 0.8]], counts=[6, 4])
    >>> print(fit.weights.round(6), fit.gap < 1e-8)
    [0.666667 0.333333] True
    """
    probe = jax.lax.stop_gradient(0.0)  # Under jit, even constants are traced.
    arguments = probs, labels, sample_weight, counts, prior, init, solver, tol, probe
    checks.untraced(arguments, "fit_mixture", "solve")
    condense = look_up("solver", solver).scale_invariant  # Others check the rows themselves.
    data = inputs.read(probs, labels, loss, log, classes, sample_weight, counts, condense=condense)
    names = read_names(names, data.names, data.compact.num_rules)
    if init is not None:
        init = _by_rule("init", init.to_dict() if isinstance(init, MixtureFit) else init, names)
        init = checks.shares("init", init, len(names), per="rule")
    max_steps = checks.step_cap(max_steps)
    tol = None if tol is None else checks.number("tol", tol) / data.scale
    return fit_inputs(data, loss, names, read_prior(prior, names), solver, tol, init, max_steps)


def fit_inputs(
    data: Inputs,
    loss: str,
    names: tuple[Any, ...],
    prior: np.ndarray | None = None,
    solver: SolverLike = None,
    tol: float | None = None,
    init: np.ndarray | None = None,
    max_steps: int | None = None,
) -> MixtureFit:
    """`fit_mixture`, once its arguments are read."""
    method = _choose_solver(solver, tol, data.classes)
    unscaled = None if method.scale_invariant else _unscaled(data, method)
    if prior is not None and (unscaled or not isinstance(data.compact, LogProblem)):
        raise ValueError("prior needs loss='log', and a solver that does not shift the rules.")
    penalised = None if prior is None else tables.with_prior(data, prior)

    with jax.enable_x64(True):
        found = diagnosis.solve(data, penalised, unscaled, method, init, max_steps)
    gradient, shift = found.gradient, found.shift
    weights = copies.share_equally(found.weights, data.outputs, data.shares, prior)
    means = data.scale * found.means + data.offset
    slopes = np.where(False if prior is None else prior > 0, np.inf, gradient - weights @ gradient)
    exact = found.status == Status.CONVERGED and not shift

    fit = _RESULTS.get(loss, MixtureFit)(
        weights=weights,
        loss=found.loss if shift else float(means[0]),
        gap=data.scale * found.gap,
        steps=int(found.steps),
        status=Status(int(found.status)),
        shift=shift,
        names=names,
        classes=data.classes,
        loss_name=loss,
        own_losses=found.own_losses,
        average_loss=float(means[2]),
        gradient=data.scale * gradient,
        columns=data.names,
        headers=data.form.headers,
        ndim=data.form.ndim,
        log=data.log,
        prior=prior,
        gain_errors=data.scale * found.gain_errors,
        optima=optima.find(data.outputs, data.shares, weights, slopes) if exact else None,
        digest=digest.of(digested(data.given[:, weights.argmax()]), data.labels),
    )
    if not fit.converged:
        message = f"Not converged after {fit.steps} steps: the gap is {fit.gap:.2g}."
        checks.warn(f"{message} {fit.status.message}", ConvergenceWarning)
    return fit


def read_names(names: Any, own: tuple[Any, ...] | None, num_rules: int) -> tuple[Any, ...]:
    """The argument `names`; by default the input's `own`, or numbers."""
    if names is None:
        return own or tuple(range(num_rules))
    names = frames.distinct("names", [names] if isinstance(names, str) else names)
    if len(names) != num_rules:
        raise ValueError(f"names has {len(names)} entries, but there are {num_rules} rules.")
    return names


def read_prior(prior: Any, names: tuple[Any, ...]) -> np.ndarray | None:
    """The argument `prior` as (s,) pseudo-counts; None if there are none."""
    if prior is None:
        return None
    counts = checks.floats("prior", _by_rule("prior", prior, names))
    if counts.shape not in ((), (len(names),)):
        raise ValueError(
            f"prior must be one number, or one for each rule, ({len(names)},); got {counts.shape}."
        )
    checks.require("prior", counts, (counts >= 0) & (counts <= 2.0**53), "must lie in [0, 2^53]")
    return np.full(len(names), counts) if counts.any() else None


def _by_rule(name: str, values: Any, names: tuple[Any, ...]) -> Any:
    """Puts values that come by name in order. A rule that is left out gets zero."""
    if not hasattr(values, "keys"):
        return values
    by_name = dict(values)
    unknown = [key for key in by_name if key not in names]
    if not unknown:
        return [by_name.get(key, 0.0) for key in names]
    if len(by_name) != len(names) or frames.match_by_name(tuple(by_name), names):
        raise ValueError(f"{name} has a weight for {unknown[0]!r}, which is not a rule's name.")
    return list(by_name.values())


def _choose_solver(solver: SolverLike, tol: float | None, classes: np.ndarray | None) -> Solver:
    num_labels = None if classes is None else len(classes)
    solver = read_solver(solver, tol, num_labels)
    if isinstance(solver, ExactSolver) and solver.tol is None:
        # As a number, the default shares a compilation with every other tolerance.
        return solver.replace(tol=solver.tolerance(np.float64))
    return solver


def _unscaled(data: Inputs, solver: Solver) -> Problem:
    """The problem in the user's own numbers."""
    jax.eval_shape(solver.objective, data.compact)  # It may refuse the loss.
    table = data.outputs
    if data.log_scales is not None:
        with np.errstate(over="ignore", invalid="ignore"):
            table = table * np.exp(data.log_scales)[:, None]
    num_labels = None if data.classes is None else len(data.classes)
    solver.check_input("likelihoods", table, num_labels, data.names)
    return data.problem.replace(outputs=table)
