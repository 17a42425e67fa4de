"""Solves a fit's problem, and measures what its summary needs, in one program."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules import solvers
from jaxrules.builds import Tiered
from jaxrules.learners.mixture import padding
from jaxrules.learners.mixture.tables import Inputs
from jaxrules.solvers import Problem, Solution, Solver, slices
from jaxrules.solvers.base import uniform


class Diagnosis(NamedTuple):
    """A solution for the user's own rules. All but `own_losses` are in the problem's scale.

    Attributes:
      losses: (3, m), on each example, of the weights, the best single rule and equal weights.
    """

    weights: np.ndarray
    own_losses: np.ndarray
    gradient: np.ndarray
    losses: np.ndarray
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
    objective, order, solution, equal = (
        unscaled or penalised or problem,
        np.arange(rules),
        None,
        None,
    )
    if unscaled or slices.are_needed(solver, objective.outputs.size, rules):
        solution = slices.solve(objective, solver, init=init, max_steps=max_steps)
    # Copies of rules would change the first steps.
    elif init is None and max_steps is None and padding.is_cheap_to_widen(problem):
        order = padding.rule_order(rules)
        equal = (np.arange(len(order)) < rules) / rules
        problem = padding.with_rules(problem, order)
        penalised = penalised and padding.with_rules(penalised, order)
    known = None if own is None else own[order]
    packed, losses = _diagnose(problem, penalised, solution, solver, init, max_steps, known, equal)

    vectors, scalars = np.split(np.array(packed), [3 * len(order)])
    weights, measured, gradient = vectors.reshape(3, -1)
    weights = np.bincount(order, weights)
    own = data.scale * measured[:rules] + data.offset if own is None else own
    if data.row_losses:
        best = np.arange(rules) == own.argmin()
        losses = data.row_losses(np.stack([weights, best, np.full(rules, 1 / rules)]))
    return Diagnosis(weights, own, gradient[:rules], data.by_example(losses), *scalars.tolist())


@Tiered
def _diagnose(
    problem: Problem,
    penalised: Problem | None,
    solution: Solution | None,
    solver: Solver,
    init: Array | None,
    max_steps: Array | None,
    own_losses: Array | None,
    equal: Array | None,
) -> tuple[Array, Array]:
    """Few results, since on a small table each costs more than the arithmetic."""
    objective = penalised or problem
    solution = solution or solvers.solve(objective, solver, init=init, max_steps=max_steps)
    problem, objective = problem.prepare(), objective.prepare()
    own_losses = problem.own_losses() if own_losses is None else own_losses
    gradient = objective.gradient(objective.predict(solution.weights))
    predictions = (
        problem.predict(solution.weights),
        problem.outputs[..., own_losses.argmin()],
        problem.predict(uniform(problem) if equal is None else equal),
    )
    scalars = solution.loss, solution.gap, solution.steps, solution.status, solution.shift
    parts = solution.weights, own_losses, gradient, *scalars
    packed = jnp.hstack([part.astype(float) for part in parts])
    return packed, jax.vmap(problem.row_losses)(jnp.stack(predictions))
