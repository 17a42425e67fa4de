"""Reads what a race is given: the problems, the solvers and the settings."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import optax

from jaxrules import checks
from jaxrules.data import frames
from jaxrules.learners.mixture import inputs
from jaxrules.solvers import Optax, Problem, QuadraticProblem, Solver
from jaxrules.solvers.base import NAMED, ExactSolver
from jaxrules.solvers.names import look_up

_DEFAULTS = ("newton", "em", "find-nearest", "exponentiated-gradient", "sgd", "adam", "lbfgs")
LEARNING_RATES = 10 ** np.linspace(-3, 2, 11)


def read_problems(problem: Any) -> tuple[Problem, bool]:
    """The checked problems in float64, stacked on a first axis, and whether they were a batch."""
    batched = isinstance(problem, list | tuple)
    parts = list(problem) if batched else [problem]
    if not parts or not all(isinstance(part, Problem) for part in parts):
        raise ValueError(
            "problem must be a LogProblem, a QuadraticProblem or a list of either; "
            f"got {type(problem).__name__}."
        )
    if not batched and np.ndim(problem.outputs) == problem.ndim + 1:
        batched, parts = True, _unstack(problem)
    checked = [_check(part, f"problem {i}: " if batched else "") for i, part in enumerate(parts)]
    if len({part.outputs.shape for part in checked}) != 1:
        raise ValueError("The problems of a batch must be of one kind and shape, and at least one.")
    return jax.tree.map(lambda *leaves: np.stack(leaves), *checked), batched


def read_solvers(solvers: Any, problems: Problem, tol: float, measure: str) -> dict[str, Solver]:
    """The solvers by name, each set to stop at `tol` if it can be."""
    if solvers is None:
        solvers = [name for name in _DEFAULTS if NAMED[name].minimises(problems.loss_name)]
    built = {}
    for name, entry in _by_name("solvers", solvers).items():
        solver = look_up(f"solvers[{name!r}]", entry)
        jax.eval_shape(solver.with_rate(1.0).objective, problems)  # It may refuse the loss.
        solver.check_input("likelihoods", problems.outputs.reshape(-1, problems.num_rules), None)
        if isinstance(solver, ExactSolver) or (measure == "excess" and isinstance(entry, str)):
            solver = solver.within(tol, num_labels=2)
        built[name] = solver
    return built


def read_optimizers(optimizers: Any, constraint: str, full_batches: bool) -> dict[str, Optax]:
    """The optimizers by name, some of which may lack their learning rate."""
    if optimizers is None:
        optimizers = [optax.sgd, optax.adam, *[optax.lbfgs] * full_batches]
    built = {}
    for name, entry in _by_name("optimizers", optimizers).items():
        method = look_up(f"optimizers[{name!r}]", entry)
        if not isinstance(method, Optax):
            raise ValueError(
                f"optimizers[{name!r}] must be an optax optimizer or its constructor. "
                f"{type(method).__name__} finds only mixture weights: race it with compare."
            )
        if len(method.missing) > 1:
            raise ValueError(
                f"optimizers[{name!r}] needs {method.missing[1]}=. Give that in an Optax(...)."
            )
        built[name] = (
            method if isinstance(entry, Optax | str) else Optax(entry, constraint=constraint)
        )
    return built


def read_tolerance(tol: float) -> float:
    checks.non_negative("tol", np.array(tol := checks.number("tol", tol)))
    return tol


def read_rates(learning_rates: Any) -> np.ndarray:
    """The rates to try, in order."""
    if learning_rates is None:
        return LEARNING_RATES
    rates = np.ravel(checks.floats("learning_rates", learning_rates))
    if not rates.size:
        raise ValueError("learning_rates is empty.")
    valid = np.isfinite(rates) & (rates > 0)
    checks.require("learning_rates", rates, valid, "must be positive and finite")
    return np.unique(rates)


def _by_name(argument: str, entries: Any) -> dict[str, Any]:
    if not isinstance(entries, Mapping):
        listed = entries if type(entries) in (list, tuple) else [entries]
        names = frames.distinct(f"the {argument}' names (give a dict)", map(_name, listed))
        entries = dict(zip(names, listed, strict=True))
    if not entries:
        raise ValueError(f"{argument} is empty.")
    return {str(name): entry for name, entry in entries.items()}


def _unstack(batch: Problem) -> list[Problem]:
    """Labels and sample weights of one dimension are shared by the whole batch."""

    def spread(leaf: np.ndarray) -> np.ndarray:
        if leaf.ndim > 1 and len(leaf) != len(batch.outputs):
            raise ValueError(
                f"problem holds {len(batch.outputs)} tables, but labels or sample weights for "
                f"{len(leaf)}."
            )
        return leaf if leaf.ndim > 1 else np.broadcast_to(leaf, (len(batch.outputs), *leaf.shape))

    whole = jax.tree.map(lambda leaf: spread(np.asarray(leaf)), batch)
    return [jax.tree.map(lambda leaf, i=i: leaf[i], whole) for i in range(len(batch.outputs))]


def _check(problem: Any, place: str) -> Problem:
    read = functools.partial(
        inputs.read, log=False, classes=None, sample_weight=problem.sample_weight
    )
    try:
        if isinstance(problem, QuadraticProblem):
            return read(problem.probs, problem.labels, "quadratic").problem
        checked = read(problem.outputs, None, "log").problem
    except ValueError as error:
        raise ValueError(f"{place}{error}") from error
    return checked.replace(outputs=np.asarray(problem.outputs, float))


def _name(entry: Any) -> str:
    if isinstance(entry, Optax):
        entry = entry.optimizer
    return entry if isinstance(entry, str) else getattr(entry, "__name__", type(entry).__name__)
