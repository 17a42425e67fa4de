"""`fit_mixture`: certified mixture weights from users' data."""

import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules import checks, machine
from jaxrules.data import frames
from jaxrules.fit import ConvergenceWarning
from jaxrules.learners.mixture import copies, inputs
from jaxrules.learners.mixture.inputs import Inputs
from jaxrules.learners.mixture.result import MixtureFit
from jaxrules.solvers import Problem, Solution, Solver, Status, slices, solve
from jaxrules.solvers.base import ExactSolver, uniform
from jaxrules.solvers.names import SolverLike, read_solver


def fit_mixture(
    probs: Any,
    labels: Any = None,
    *,
    loss: str = "log",
    log: bool = False,
    classes: Any = None,
    sample_weight: Any = None,
    counts: Any = None,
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
        Without: (m, s) likelihoods, any numbers that are not negative.
      labels: (m,), the observed labels.
      loss: "log", or with `labels` also "quadratic".
      log: whether the likelihoods are given as natural logarithms.
      classes: the labels in column order. Needed unless they are Booleans or the integers 0..K-1,
        or the columns are named by class.
      sample_weight: (m,), relative weights, not negative. Their scale does not matter.
      counts: (m,), how many examples each row stands for.
      init: weights to start from, in order or by name, or an earlier fit.
      solver: a `Solver`, its name or an optax optimizer; by default "newton".
      tol: how close to the least loss to come; by default 1e-10.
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
    checks.untraced(
        (probs, labels, sample_weight, counts, init, solver, tol, probe), "fit_mixture", "solve"
    )
    data = inputs.read(probs, labels, loss, log, classes, sample_weight, counts, condense=True)
    names = _read_names(names, data)
    method = _choose_solver(solver, tol, data.classes)
    init = None if init is None else _read_init(init, names)
    if max_steps is not None:
        max_steps = checks.count("max_steps", max_steps, least=0, most=np.iinfo(np.int64).max)
    offset = 0.0 if data.log_scales is None else -float((data.shares * data.log_scales).sum())
    unscaled = None if method.scale_invariant else _unscaled(data, method)

    with jax.enable_x64(True):
        problem, solution = data.compact, None
        if unscaled or slices.are_needed(method, problem.outputs.size, problem.num_rules):
            solution = slices.solve(unscaled or problem, method, init=init, max_steps=max_steps)
        packed = np.array(_solve_and_diagnose(problem, solution, method, init, max_steps))
    weights, own_losses, gradient = packed[: 3 * len(names)].reshape(3, -1)
    least_loss, gap, steps, status, shift, average_loss = packed[3 * len(names) :].tolist()

    fit = MixtureFit(
        weights=copies.share_equally(weights, data.outputs, data.shares > 0),
        loss=least_loss + (0 if unscaled else offset),
        gap=gap,
        steps=int(steps),
        status=Status(int(status)),
        shift=shift,
        names=names,
        classes=data.classes,
        loss_name=loss,
        own_losses=own_losses + offset if data.own_losses is None else data.own_losses,
        average_loss=average_loss + offset,
        gradient=gradient,
        columns=data.names,
        headers=data.form.headers,
        ndim=data.form.ndim,
    )
    if not fit.converged:
        message = f"Not converged after {fit.steps} steps: the gap is {fit.gap:.2g}."
        warnings.warn(f"{message} {fit.status.message}", ConvergenceWarning, stacklevel=2)
    return fit


def _read_names(names: Any, data: Inputs) -> tuple[Any, ...]:
    num_rules = data.compact.num_rules
    if names is None:
        return data.names or tuple(range(num_rules))
    names = frames.distinct("names", [names] if isinstance(names, str) else names)
    if len(names) != num_rules:
        raise ValueError(f"names has {len(names)} entries, but there are {num_rules} rules.")
    return names


def _read_init(init: Any, names: tuple[Any, ...]) -> np.ndarray:
    init = init.to_dict() if isinstance(init, MixtureFit) else init
    if hasattr(init, "keys"):
        by_name = dict(init)
        unknown = [name for name in by_name if name not in names]
        if not unknown:
            init = [by_name.get(name, 0.0) for name in names]
        elif len(by_name) != len(names) or frames.match_by_name(tuple(by_name), names):
            raise ValueError(f"init has a weight for {unknown[0]!r}, which is not a rule's name.")
        else:
            init = list(by_name.values())
    return checks.shares("init", init, len(names), per="rule")


def _choose_solver(solver: Any, tol: Any, classes: np.ndarray | None) -> Solver:
    num_labels = None if classes is None else len(classes)
    tol = None if tol is None else checks.number("tol", tol)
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


@machine.outermost_jit
def _solve_and_diagnose(
    problem: Problem, solution: Solution | None, solver: Solver, init: Any, max_steps: Any
) -> Array:
    """One program with one result, since on a small table each costs more than the arithmetic."""
    solution = solution or solve(problem, solver, init=init, max_steps=max_steps)
    problem = problem.prepare()
    vectors = (
        solution.weights,
        problem.own_losses(),
        problem.gradient(problem.predict(solution.weights)),
    )
    scalars = solution.loss, solution.gap, solution.steps, solution.status, solution.shift
    average_loss = problem.score(problem.predict(uniform(problem)))
    return jnp.hstack([part.astype(float) for part in (*vectors, *scalars, average_loss)])
