"""Race solvers to one certified gap, on a task or on your own table of likelihoods."""

import argparse
from typing import Any

import jax

from jaxrules import checks, compare
from jaxrules.cli import output, tables, tasks
from jaxrules.learners.mixture import inputs
from jaxrules.losses import LOSSES
from jaxrules.solvers import Problem
from jaxrules.solvers.base import NAMED

_TASK_ONLY = ("task", "points", "rules", "task_seed", "noise")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--solvers", nargs="+", choices=sorted(NAMED), metavar="NAME", help="any of %(choices)s")
    add("--tol", type=float, default=1e-6, metavar="GAP", help="the gap to reach (default: 1e-6)")
    add("--measure", choices=("gap", "excess"), default="gap", help="what --tol limits")
    add("--loss", choices=LOSSES, default="log", help="default: log")
    add("--max-steps", type=int, metavar="N", help="default: 10000, or for Descent its own cap")
    add("--learning-rates", type=float, nargs="+", metavar="R", help="those to try for optax")
    about = f"Descent's own (default: {vars(NAMED['descent'])['epsilon']})"
    add("--epsilon", type=float, metavar="E", help=about)
    output.add_arguments(parser, "solver")
    tasks.add_arguments(parser)
    parser.set_defaults(task=None)  # To tell whether it was given.

    group = parser.add_argument_group(
        "your own table, in place of a task",
        "A row per example and a column per rule, in an .npy file (three axes make a batch) or in "
        "text with commas, semicolons, tabs or spaces. Descent also reads --labels.",
    )
    add = group.add_mutually_exclusive_group().add_argument
    add("--likelihoods", metavar="FILE", help="each rule's probability of the seen label")
    add("--log-likelihoods", metavar="FILE", help="their natural logarithms")
    tables.add_arguments(group)


def run(options: argparse.Namespace) -> str:
    from_task = options.likelihoods is None and options.log_likelihoods is None
    problem, num_labels, about = (_read_task if from_task else _read_table)(options)
    report = compare(
        problem,
        _solvers(options, num_labels),
        tol=options.tol,
        measure=options.measure,
        max_steps=options.max_steps,
        learning_rates=options.learning_rates,
    )
    output.write(report, options)
    return f"{about}\n{report.summary()}\n"


def _read_task(options: argparse.Namespace) -> tuple[Any, int | None, str]:
    """The problem of least true loss, its number of labels, and a line about it."""
    _refuse(options, tables.TEXT_FLAGS, "applies only to a table of likelihoods")
    options.task = options.task or "interior"
    task = tasks.read(options).checked()
    with jax.enable_x64(True):
        problem = jax.device_get(task.population(options.loss))
    sizes = f"{len(task.domain):,} points, {task.num_rules:,} rules, {task.num_labels:,} labels"
    return problem, task.num_labels, f"{options.task}: {sizes}, {options.loss} loss."


def _read_table(options: argparse.Namespace) -> tuple[Any, int | None, str]:
    """The same for the user's table."""
    _refuse(options, _TASK_ONLY, "does not apply to a table of likelihoods")
    if options.loss != "log":
        raise ValueError("Likelihoods allow only log loss. Give --task probabilities and labels.")
    log = options.likelihoods is None
    path = options.log_likelihoods if log else options.likelihoods
    values, names, sample_weight, counts, _ = tables.read(path, **tables.flags(options))
    if values.ndim not in (2, 3) or not values.size:
        raise ValueError(f"{path} must have examples by rules; got the shape {values.shape}.")

    def check(table: Any, place: str) -> Problem:
        try:
            return inputs.read(table, None, "log", log, None, sample_weight, counts).problem
        except ValueError as error:
            raise tables.in_terms_of_flags(error, place, "--log-likelihoods") from error

    about = f"{path}: {values.shape[-2]:,} examples, {values.shape[-1]:,} rules"
    if names:
        about += f" from {names[0]!r} to {names[-1]!r}"
    if values.ndim == 2:
        return check(values, path), options.labels, f"{about}."
    batch = [check(table, f"{path}, table {i}") for i, table in enumerate(values)]
    return batch, options.labels, f"{about}."


def _solvers(options: argparse.Namespace, num_labels: int | None) -> dict[str, Any] | None:
    solvers = {name: NAMED[name] for name in options.solvers or ()}
    settings = {"epsilon": options.epsilon, "num_labels": num_labels}
    settings = {key: value for key, value in settings.items() if value is not None}
    takers = [name for name, solver in solvers.items() if hasattr(solver, "epsilon")]
    if not takers:
        _refuse(options, ("epsilon",), "applies only to descent and descent-adaptive")
    checks.fractions("epsilon", settings.get("epsilon", 1), allow_one=True)
    checks.count("num_labels", settings.get("num_labels", 2), least=2)
    return solvers | {name: solvers[name].replace(**settings) for name in takers} or None


def _refuse(options: argparse.Namespace, names: tuple[str, ...], reason: str) -> None:
    for name in names:
        if getattr(options, name) is not None:
            raise ValueError(f"--{name.replace('_', '-')} {reason}.")
