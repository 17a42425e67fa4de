"""Every traceable program, with small arguments: to lower for a GPU, or to run on one.

Each entry takes a dtype, and gives a function followed by its arguments.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import jaxrules
from jaxrules import Acceptor, DecisionList, Mixture, Table
from jaxrules.solvers.base import NAMED
from jaxrules.solvers.problems import PROBLEMS

Call = tuple[Any, ...]


def problem(dtype: type, loss: str = "log", rows: int = 30, rules: int = 4) -> Any:
    rng = np.random.default_rng(0)
    probs, labels = rng.dirichlet([1, 1], (rows, rules)).astype(dtype), rng.integers(2, size=rows)
    return jax.device_get(PROBLEMS[loss].from_probs(probs, labels))


def named(name: str, dtype: type) -> Call:
    solver = NAMED[name].with_rate(0.05)
    return jaxrules.solve, problem(dtype, "log" if solver.minimises("log") else "quadratic"), solver


def examples(dtype: type, kind: str) -> Call:
    """A rule, its inputs and their labels."""
    rng = np.random.default_rng(0)
    table, y = rng.dirichlet([1, 1], 3).astype(dtype), rng.integers(2, size=20)
    moves = rng.dirichlet([1, 1, 1], (3, 2)).astype(dtype)
    mixture = Mixture([Table(table), Table(table[::-1]).shift(0.1)], np.array([0.3, 0.7], dtype))
    return {
        "mixture": (mixture, rng.integers(3, size=20), y),
        "gated": (jaxrules.Gated(mixture.rules, Table(table)), rng.integers(3, size=20), y),
        "list": (DecisionList([(0, True), (1, False)], table), rng.random((20, 2)), y),
        "acceptor": (Acceptor(moves, table), rng.integers(2, size=(20, 5)), y),
    }[kind]


def scores(rule: jaxrules.Rule, x: Any, y: Any) -> Any:
    losses = jaxrules.log_loss, jaxrules.quadratic_loss, jaxrules.zero_one_loss
    distances = jaxrules.kl_divergence, jaxrules.hellinger_distance, jaxrules.variation_distance
    return (
        [loss(rule, x, y) for loss in losses],
        [distance(rule, rule.shift(0.1), x) for distance in distances],
        jax.grad(jaxrules.log_loss)(rule, x, y),
    )


def trial(task: jaxrules.Task, dtype: type) -> Call:
    loss = task.losses[0]
    with jax.enable_x64(True):
        task = task.prepare(loss)
        plan = task.plan(0.1, 0.1, jaxrules.Options(loss)).resized(1000)
    return lambda task, plan: task.trial(jax.random.key(0), plan).excess, task, plan


def first_weight(problem: Any) -> jax.Array:
    return jaxrules.solve(problem).weights[0]


def from_logs(logs: Any) -> jax.Array:
    return jaxrules.solve(jaxrules.LogProblem.from_logs(logs)).loss


def best_list(like: DecisionList, x: Any, y: Any) -> jax.Array:
    counts = jax.nn.one_hot(y, 2, dtype=like.leaves.dtype)
    return jaxrules.best_decision_list(x > 0.5, counts, 2).probs(x)


_TASK = jaxrules.make_task("interior", points=6, rules=3)
_PARITY = Acceptor.from_dfa([[1, 0], [0, 1]], [0.9, 0.1])
_LIST = DecisionList([(1, True)], [[0.9, 0.1], [0.3, 0.7]])
_TASKS = {
    "trial": _TASK,
    "trial, finite": jaxrules.FiniteTask(_TASK.domain, _TASK.target, _TASK.rules),
    "trial, reduction": jaxrules.ReductionTask(_TASK),
    "trial, list": jaxrules.DecisionListTask.from_rule(_LIST, 3),
    "trial, list of many variables": jaxrules.DecisionListTask.from_rule(_LIST, 50, max_rules=2),
    "trial, acceptor": jaxrules.AcceptorTask(_PARITY, 3, restarts=2, steps=10),
}
PROGRAMS: dict[str, Callable[[type], Call]] = {
    **{f"solve, {name}": functools.partial(named, name) for name in NAMED},
    "solve, long and wide": lambda dtype: (jaxrules.solve, problem(dtype, rows=8192, rules=30)),
    "solve, quadratic": lambda dtype: (jaxrules.solve, problem(dtype, "quadratic")),
    "history": lambda dtype: (functools.partial(jaxrules.solve, history=20), problem(dtype)),
    "derivative": lambda dtype: (jax.grad(first_weight), problem(dtype)),
    "solve, from logs": lambda dtype: (from_logs, np.log(problem(dtype).outputs)),
    "best list": lambda dtype: (best_list, *examples(dtype, "list")),
    "online": lambda dtype: (jaxrules.run_online, problem(dtype)),
    "train": lambda dtype: (jaxrules.train, *examples(dtype, "mixture")),
    **{
        f"losses, {kind}": lambda dtype, kind=kind: (scores, *examples(dtype, kind))
        for kind in ("mixture", "gated", "list", "acceptor")
    },
    **{name: functools.partial(trial, task) for name, task in _TASKS.items()},
}
