"""Reads what `compare` is given: the problems and the solvers."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxrules.data import outputs
from jaxrules.learners.mixture import inputs
from jaxrules.solvers import Optax, Problem, QuadraticProblem, Solver
from jaxrules.solvers.base import NAMED, ExactSolver
from jaxrules.solvers.names import look_up

_DEFAULTS = ("newton", "em", "find-nearest", "exponentiated-gradient", "sgd", "adam", "lbfgs")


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


def read_solvers(solvers: Any, problems: Problem, tol: float) -> dict[str, Solver]:
    """The solvers by name, each set to stop at `tol` if it can be."""
    if solvers is None:
        solvers = [name for name in _DEFAULTS if NAMED[name].minimises(problems.loss_name)]
    if not isinstance(solvers, Mapping):
        listed = solvers if type(solvers) in (list, tuple) else [solvers]
        names = outputs.distinct("the solvers' names (give a dict)", map(_name, listed))
        solvers = dict(zip(names, listed, strict=True))
    if not solvers:
        raise ValueError("solvers is empty.")

    built = {}
    for name, entry in solvers.items():
        solver = look_up(f"solvers[{name!r}]", entry)
        jax.eval_shape(solver.with_rate(1.0).objective, problems)  # It may refuse the loss.
        solver.check_input("likelihoods", problems.outputs.reshape(-1, problems.num_rules), None)
        built[str(name)] = solver.with_tolerance(tol) if isinstance(solver, ExactSolver) else solver
    return built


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
