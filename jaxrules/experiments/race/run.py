"""`compare`: a fair race between solvers."""

import time
from collections.abc import Mapping, Sequence

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks, text
from jaxrules.experiments.race import clock, entries, following
from jaxrules.experiments.race.comparison import Comparison, Curve
from jaxrules.solvers import Problem, Solution, Solver, solve
from jaxrules.solvers.names import SolverLike

MAX_STEPS = 10_000
_FEWEST_TIMED_STEPS = 10_000


def compare(
    problem: Problem | Sequence[Problem],
    solvers: Mapping[str, SolverLike] | Sequence[SolverLike] | SolverLike = None,
    *,
    tol: float = 1e-6,
    measure: str = "gap",
    max_steps: int | None = None,
    learning_rates: ArrayLike | None = None,
) -> Comparison:
    """Races solvers to one certified gap, or to one excess loss.

    It computes in float64. Each solver is followed step by step for its curve, then timed apart,
    in `solve` itself, for as many steps. Neither tuning nor compilation counts towards that time.

    Args:
      problem: a `LogProblem` or `QuadraticProblem`; or a batch, as one with a leading axis or as a
        list of them.
      solvers: a dict from names, or a list. Each is a solver, a solver's name, or an optax
        optimizer. An optimizer's constructor, alone or in an `Optax`, has its learning rate tuned.
        By default: Newton, EM or FindNearest, the exponentiated gradient, SGD, Adam and L-BFGS.
        By name, Descent has two labels, and epsilon 0.1 or what promises an excess of `tol`.
      tol: the error to reach. It replaces the solvers' own.
      measure: "gap", that of a solver's weights on the given, unshifted rules; or "excess", the
        loss of what it predicts with, less the least loss. Descent promises only the second.
      max_steps: by default 10,000, or for Descent its own cap.
      learning_rates: those to try; by default two to each decade from 0.001 to 100.

    Returns:
      Each solver's curve of cost against error. It prints as a table.

    Raises:
      ValueError: for bad input, or a solver that cannot do the problem's loss.

    >>> import optax
    >>> from jaxrules import LogProblem
    >>> problem = LogProblem([[0.8, 0.2], [0.2, 0.8]], sample_weight=[6, 4])
    >>> report = compare(problem, {"em": "em", "sgd": optax.sgd})
    >>> print(report.curves["sgd"].learning_rate, report.curves["em"].gap[-1] <= 1e-6)
    1.0 True
    """
    checks.untraced((problem, tol, learning_rates), "compare", "solve")
    given, batched = entries.read_problems(problem)
    checks.choice("measure", measure, ("gap", "excess"))
    tol, rates = entries.read_tolerance(tol), entries.read_rates(learning_rates)
    methods = entries.read_solvers(solvers, given, tol, measure)
    max_steps = checks.step_cap(max_steps)

    with jax.enable_x64(True):
        judged = jax.device_put(given.rescaled())
        least_loss = np.asarray(_solve_each(judged).loss)
        curves = []
        with text.progress(len(methods), "solver") as progress:
            for name, solver in methods.items():
                own = judged if solver.scale_invariant else jax.device_put(given)
                goal = judged, least_loss
                if measure == "excess" and own is not judged:  # A shift depends on the rows' scale.
                    goal = own, np.asarray(_solve_each(own).loss)
                curve = _race(name, solver, own, *goal, measure, tol, max_steps, rates)
                curves.append(curve if batched else curve.member(0))
                progress.update()
    return Comparison(tuple(curves), tol, rates, measure)


def _race(
    name: str,
    solver: Solver,
    given: Problem,
    judged: Problem,
    least_loss: np.ndarray,
    measure: str,
    tol: float,
    max_steps: int | None,
    rates: np.ndarray,
) -> Curve:
    if max_steps is None:
        bound = solver.step_bound(given.num_rules)
        max_steps = MAX_STEPS if np.isnan(bound) else int(bound)
    rates, started = rates if solver.lacks_rate else rates[:1], time.perf_counter()
    baseline = least_loss if measure == "excess" else None
    settings = solver, rates, tol, min(max_steps, 2**53)
    runs, statuses = following.follow(given, judged, baseline, *settings)
    slowest = time.perf_counter() - started
    excess = np.nan_to_num(runs.loss - least_loss[:, None], nan=np.inf, posinf=np.inf).clip(0)
    errors = np.asarray(runs.gap if baseline is None else excess)[..., -1]
    best = following.best_run(errors, runs.passes[..., -1], tol)
    length = (runs.step[best] == runs.step[best, :, -1:]).all(0).argmax() + 1
    history, excess = jax.tree.map(lambda leaf: np.array(leaf[best, :, :length]), (runs, excess))
    rate = float(rates[best])
    members = [_member(given, index) for index in range(len(least_loss))]
    timed = _solve, members, solver.with_rate(rate), history.step
    compile_seconds, seconds = clock.measure(*timed, slowest, _FEWEST_TIMED_STEPS)
    return Curve(
        **vars(history),
        name=name,
        seconds=seconds,
        excess=excess,
        reached=errors[best] <= tol,
        status=statuses[best].astype(int),
        floor=_floor(judged, solver, least_loss) if baseline is None else 0 * least_loss,
        compile_seconds=compile_seconds,
        learning_rate=rate if solver.lacks_rate else None,
    )


def _floor(problems: Problem, solver: Solver, least_loss: np.ndarray) -> np.ndarray:
    """The least excess loss, and so the least gap, of any weights that the solver can return."""
    size = problems.num_rules
    if not (lowest := solver.least_weight(size)):
        return np.zeros_like(least_loss)
    # Such weights are the mixtures of the rules, each with that much of every rule mixed in.
    table = (1 - size * lowest) * problems.outputs + lowest * problems.outputs.sum(
        -1, keepdims=True
    )
    allowed = jax.device_get(_solve_each(problems.replace(outputs=table)))
    floor = allowed.loss - allowed.gap - least_loss
    return np.where(floor > 1e-12, floor, 0)


def _member(problems: Problem, index: int) -> Problem:
    return jax.tree.map(lambda leaf: leaf[index], problems)


def _solve(problem: Problem, solver: Solver, steps: jax.Array) -> Solution:
    return solve(problem, solver, max_steps=steps)


@jax.jit
def _solve_each(problems: Problem) -> Solution:
    return jax.lax.map(solve, problems)
