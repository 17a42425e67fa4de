"""Solves a fit's problem, and measures what its summary needs, in one program."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules import solvers
from jaxrules.builds import Tiered
from jaxrules.learners.mixture import gains, padding
from jaxrules.learners.mixture.tables import Inputs
from jaxrules.solvers import Problem, Solution, Solver, slices
from jaxrules.solvers.base import uniform
from jaxrules.solvers.blockwise import BlockwiseProblem


class Diagnosis(NamedTuple):
    """A solution for the user's own rules. All but `own_losses` are in the problem's scale.

    Attributes:
      means: the losses of the weights, the best single rule and equal weights.
      gain_errors: the standard errors of the first's gains over the other two.
    """

    weights: np.ndarray
    own_losses: np.ndarray
    gradient: np.ndarray
    means: np.ndarray
    gain_errors: np.ndarray
    loss: float
    gap: float
    steps: float
    status: float
    shift: float


def solve(
    data: Inputs,
    penalised: Problem | None,
    unscaled: Problem | None,
    solver: Solver,
    init: np.ndarray | None,
    max_steps: int | None,
) -> Diagnosis:
    """Minimises the problem in the user's numbers or with the prior, if given, or else `data`'s."""
    problem, rules, own = data.compact, data.compact.num_rules, data.own_losses
    objective = unscaled or penalised or problem
    order, solution, equal = np.arange(rules), None, None
    is_slow = isinstance(objective, BlockwiseProblem)
    if unscaled or is_slow or slices.are_needed(solver, objective.size, rules):
        solution = slices.solve(objective, solver, init=init, max_steps=max_steps)
    # Copies of rules would change the first steps.
    elif init is None and max_steps is None and padding.is_cheap_to_widen(problem):
        order = padding.rule_order(rules)
        equal = (np.arange(len(order)) < rules) / rules
        problem = padding.with_rules(problem, order)
        penalised = penalised and padding.with_rules(penalised, order)
    known = None if own is None else own[order]
    measure = _measure_sums if data.row_losses else _measure_rows
    result, by_row = measure(problem, penalised, solution, solver, init, max_steps, known, equal)

    packed = np.array(result)
    weights, measured, gradient = packed[: 3 * len(order)].reshape(3, -1)
    weights, scalars = np.bincount(order, weights), packed[3 * len(order) :].tolist()
    own = data.scale * measured[:rules] + data.offset if own is None else own
    if data.row_losses:
        mixtures = np.stack([weights, np.arange(rules) == own.argmin(), np.full(rules, 1 / rules)])
        means, errors = gains.compare(functools.partial(data.row_losses, mixtures), data.weights)
    else:
        losses = data.by_example(np.asarray(by_row))
        means, errors = gains.compare(lambda at: losses[:, at], data.weights)
    return Diagnosis(weights, own, gradient[:rules], means, errors, *scalars)


def _measure(
    problem: Problem,
    penalised: Problem | None,
    solution: Solution | None,
    solver: Solver,
    init: Array | None,
    max_steps: Array | None,
    own_losses: Array | None,
    equal: Array | None,
    by_row: bool,
) -> tuple[Array, Array | None]:
    """Few results, since on a small table each costs more than the arithmetic."""
    objective = penalised or problem
    solution = solution or solvers.solve(objective, solver, init=init, max_steps=max_steps)
    problem, objective = problem.prepare(), objective.prepare()
    own_losses = problem.own_losses() if own_losses is None else own_losses
    gradient = objective.gradient(objective.predict(solution.weights))
    scalars = solution.loss, solution.gap, solution.steps, solution.status, solution.shift
    parts = solution.weights, own_losses, gradient, *scalars
    packed = jnp.hstack([part.astype(float) for part in parts])
    if not by_row:
        return packed, None
    predictions = (
        problem.predict(solution.weights),
        problem.outputs[..., own_losses.argmin()],
        problem.predict(uniform(problem) if equal is None else equal),
    )
    return packed, jax.vmap(problem.row_losses)(jnp.stack(predictions))


_measure_sums = Tiered(functools.partial(_measure, by_row=False))
_measure_rows = Tiered(functools.partial(_measure, by_row=True))
