"""Reads what `compare` is given: the problems and the solvers."""

import functools
import inspect
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import optax

from jaxrules import checks
from jaxrules.data import outputs
from jaxrules.learners.mixture import inputs
from jaxrules.solvers import Descent, LogProblem, Optax, Problem, QuadraticProblem, Solver
from jaxrules.solvers.base import ExactSolver
from jaxrules.solvers.names import DESCENT_STEPS, SOLVER_NAMES, read_solver

_OPTAX = {
    "sgd": Optax(optax.sgd),
    "adam": Optax(optax.adam),
    "adam-softmax": Optax(optax.adam, constraint="softmax"),
    "lbfgs-softmax": Optax(optax.lbfgs, constraint="softmax"),
}
_DEFAULTS = ("exponentiated-gradient", "sgd", "adam", "lbfgs")
NAMES = sorted({*SOLVER_NAMES, *_OPTAX})
DESCENT_EPSILON = 0.1


def read_problems(problem: Any) -> tuple[Problem, bool]:
    """The checked problems in float64, stacked on a first axis, and whether they were a batch."""
    batched = isinstance(problem, list | tuple)
    parts = list(problem) if batched else [problem]
    if not parts or not all(isinstance(part, LogProblem | QuadraticProblem) for part in parts):
        raise ValueError(
            "problem must be a LogProblem, a QuadraticProblem or a list of either; "
            f"got {type(problem).__name__}."
        )
    if not batched and np.ndim(problem.outputs) == (3 if isinstance(problem, LogProblem) else 4):
        batched, parts = True, _unstack(problem)
    checked = [_check(part, f"problem {i}: " if batched else "") for i, part in enumerate(parts)]
    if len({part.outputs.shape for part in checked}) != 1:
        raise ValueError("The problems of a batch must be of one kind and shape, and at least one.")
    return jax.tree.map(lambda *leaves: np.stack(leaves), *checked), batched


def read_solvers(solvers: Any, problems: Problem, tol: float) -> dict[str, Solver]:
    """The solvers by name, each set to stop at `tol` if it can be."""
    is_log = isinstance(problems, LogProblem)
    if solvers is None:
        solvers = ["newton", "em" if is_log else "find-nearest", *_DEFAULTS]
    if not isinstance(solvers, Mapping):
        listed = solvers if type(solvers) in (list, tuple) else [solvers]
        names = outputs.distinct("the solvers' names (give a dict)", map(_name, listed))
        solvers = dict(zip(names, listed, strict=True))
    if not solvers:
        raise ValueError("solvers is empty.")

    built = {}
    for name, entry in solvers.items():
        solver = _build(f"solvers[{name!r}]", entry)
        if isinstance(solver, Descent) and is_log:
            solver.check_input(
                "likelihoods", problems.outputs.reshape(-1, problems.num_rules), None
            )
        built[str(name)] = solver.with_tolerance(tol) if isinstance(solver, ExactSolver) else solver
    return built


def by_name(name: str, epsilon: float | None = None, num_labels: int | None = None) -> Solver:
    """The solver that races under one of `NAMES`. The other arguments are Descent's."""
    if name not in DESCENT_STEPS:
        return _OPTAX.get(name) or read_solver(name)
    # An epsilon as small as a race's tolerance would take for ever. Descent's guarantee holds with
    # any number of labels, and two give the longest step.
    return Descent(
        DESCENT_EPSILON if epsilon is None else epsilon,
        2 if num_labels is None else num_labels,
        step=DESCENT_STEPS[name],
    )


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


def _build(place: str, entry: Any) -> Solver:
    if isinstance(entry, Solver):
        return entry
    if isinstance(entry, str):
        checks.choice(place, entry, NAMES)
        return by_name(entry)
    if inspect.isclass(entry) or not (
        callable(entry) or isinstance(entry, optax.GradientTransformation)
    ):
        raise ValueError(
            f"{place} must be a name, a built solver such as Newton(), or an optax optimizer or "
            f"its constructor; got {entry!r}."
        )
    return Optax(entry)
