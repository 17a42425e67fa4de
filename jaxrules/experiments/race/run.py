"""`compare`: a fair race between solvers."""

from typing import Any

import jax
import numpy as np

from jaxrules import checks, text
from jaxrules.experiments.race import clock, entries, laps
from jaxrules.experiments.race.comparison import Comparison, Curve
from jaxrules.solvers import Descent, LogProblem, Problem, Solution, Solver, Status, solve

LEARNING_RATES = 10 ** np.linspace(-3, 2, 11)
MAX_STEPS = 10_000


def compare(
    problem: Any,
    solvers: Any = None,
    *,
    tol: float = 1e-6,
    max_steps: int | None = None,
    learning_rates: Any = None,
) -> Comparison:
    """Races solvers to one certified gap: that of their weights on the given, unshifted rules.

    It computes in float64. Each solver is followed step by step for its curve, then timed apart,
    in `solve` itself, for as many steps. Neither tuning nor compilation counts towards that time.

    Args:
      problem: a `LogProblem` or `QuadraticProblem`; or a batch, as one with a leading axis or as a
        list of them.
      solvers: a dict from names, or a list. Each is a solver, a solver's name, or an optax
        optimizer. An optimizer's constructor, alone or in an `Optax`, has its learning rate tuned.
        By default: Newton, EM or FindNearest, the exponentiated gradient, SGD, Adam and L-BFGS.
        By name, Descent has epsilon 0.1 and two labels.
      tol: the gap to reach. It replaces the solvers' own.
      max_steps: by default 10,000, or for Descent its own cap.
      learning_rates: those to try; by default two to each decade from 0.001 to 100.

    Raises:
      ValueError: for bad input, or a solver that cannot do the problem's loss.

    >>> import optax
    >>> problem = LogProblem([[0.8, 0.2], [0.2, 0.8]], sample_weight=[6, 4])
    >>> report = compare(problem, {"em": "em", "sgd": optax.sgd})
    >>> print(report.curves["sgd"].learning_rate, report.curves["em"].gap[-1] <= 1e-6)
    1.0 True
    """
    checks.untraced((problem, tol, learning_rates), "compare", "solve")
    given, batched = entries.read_problems(problem)
    tol = checks.number("tol", tol)
    checks.non_negative("tol", np.array(tol))
    solvers = entries.read_solvers(solvers, given, tol)
    max_steps = None if max_steps is None else checks.count("max_steps", max_steps, least=0)
    rates = LEARNING_RATES if learning_rates is None else _read_rates(learning_rates)

    with jax.enable_x64(True):
        judged = jax.device_put(_rescaled(given))
        for solver in solvers.values():  # A solver that does not suit should fail before any run.
            jax.eval_shape(laps.with_rate(solver, 1.0).objective, _member(judged, 0))
        least_loss = np.asarray(_solve_each(judged).loss)
        curves = []
        with text.progress(len(solvers), "solver") as progress:
            for name, solver in solvers.items():
                # Descent's shift does not commute with a change of scale.
                own = jax.device_put(given) if isinstance(solver, Descent) else judged
                curve = _race(name, solver, own, judged, least_loss, tol, max_steps, rates)
                curves.append(curve if batched else curve.member(0))
                progress.update()
    return Comparison(tuple(curves), tol, rates)


def _read_rates(learning_rates: Any) -> np.ndarray:
    rates = np.ravel(checks.floats("learning_rates", learning_rates))
    if not rates.size:
        raise ValueError("learning_rates is empty.")
    valid = np.isfinite(rates) & (rates > 0)
    checks.require("learning_rates", rates, valid, "must be positive and finite")
    return np.unique(rates)


def _rescaled(problems: Problem) -> Problem:
    """Scales each row of likelihoods to a largest entry of 1, which moves no optimum and no gap."""
    if not isinstance(problems, LogProblem):
        return problems
    scales = problems.outputs.max(-1, keepdims=True)
    return problems.replace(outputs=problems.outputs / np.where(scales > 0, scales, 1))


def _race(
    name: str,
    solver: Solver,
    given: Problem,
    judged: Problem,
    least_loss: np.ndarray,
    tol: float,
    max_steps: int | None,
    rates: np.ndarray,
) -> Curve:
    if max_steps is None:
        first = _member(given, 0)
        max_steps = (
            int(solver.default_max_steps(first)) if isinstance(solver, Descent) else MAX_STEPS
        )
    stops = laps.checkpoints(min(max_steps, 2**53))
    runs = jax.device_get(laps.follow(given, judged, solver, rates, tol, stops))
    best = _best_run(runs, tol)
    length = np.searchsorted(stops, runs.step[best].max()) + 1
    lap = jax.tree.map(lambda leaf: np.array(leaf[best, :, :length]), runs)
    rate = float(rates[best]) if laps.lacks_rate(solver) else None
    members = [_member(given, index) for index in range(len(least_loss))]
    timing = clock.measure(members, laps.with_rate(solver, rate), lap.step)
    reached = lap.gap[:, -1] <= tol
    return Curve(
        name=name,
        step=lap.step,
        passes=lap.passes,
        seconds=timing.seconds,
        gap=lap.gap,
        excess=np.nan_to_num(lap.loss - least_loss[:, None], nan=np.inf, posinf=np.inf).clip(0),
        weights=lap.weights,
        reached=reached,
        status=np.where(reached, Status.CONVERGED.value, timing.status),
        floor=_floor(judged, solver, least_loss),
        compile_seconds=timing.compile_seconds,
        learning_rate=rate,
    )


def _best_run(runs: laps.Lap, tol: float) -> int:
    """The rate that solves the most problems; then that of the fewest passes, or least gap."""
    gap = runs.gap[..., -1]
    passes = np.median(np.where(gap <= tol, runs.passes[..., -1], np.inf), 1)
    return int(np.lexsort((np.median(gap, 1), passes, (gap > tol).sum(1)))[0])


def _floor(problems: Problem, solver: Solver, least_loss: np.ndarray) -> np.ndarray:
    """The least excess loss, and so the least gap, of any weights that Descent's slack allows."""
    if not isinstance(solver, Descent):
        return np.zeros_like(least_loss)
    size = problems.num_rules
    lowest = solver.project(jax.nn.one_hot(0, size)).min()
    lowest *= 1 - solver.epsilon / 2 if solver.round_off else 1
    # Such weights are the mixtures of the rules, each with that much of every rule mixed in.
    table = (1 - size * lowest) * problems.outputs + lowest * problems.outputs.sum(
        -1, keepdims=True
    )
    allowed = jax.device_get(_solve_each(problems.replace(outputs=table)))
    floor = allowed.loss - allowed.gap - least_loss
    return np.where(floor > 1e-12, floor, 0)


def _member(problems: Problem, index: int) -> Problem:
    return jax.tree.map(lambda leaf: leaf[index], problems)


@jax.jit
def _solve_each(problems: Problem) -> Solution:
    return jax.lax.map(solve, problems)
