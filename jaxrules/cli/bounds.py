"""Print the sample size for each epsilon and delta, or the epsilon that a sample buys."""

import argparse
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxrules import bounds, checks, text
from jaxrules.losses import LOSSES


class _Theorem(NamedTuple):
    about: str
    sample_size: Callable[..., Any]
    epsilon: Callable[..., Any]
    sizes: tuple[str, ...]
    estimate: Callable[..., Any] | None = None


_THEOREMS = {
    "mixture": _Theorem(
        "convex combinations of fixed rules",
        bounds.mixture_sample_size,
        bounds.mixture_epsilon,
        ("rules", "labels"),
        bounds.mixture_sample_estimate,
    ),
    "decision-list": _Theorem(
        "lists of single literals",
        bounds.decision_list_sample_size,
        bounds.decision_list_epsilon,
        ("rules", "variables", "labels"),
    ),
    "acceptor": _Theorem(
        "probabilistic acceptors of strings",
        bounds.acceptor_sample_size,
        bounds.acceptor_epsilon,
        ("states", "letters", "length"),
    ),
    "finite": _Theorem(
        "the best of finitely many hypotheses, under 0-1 loss",
        bounds.erm_sample_size,
        bounds.erm_epsilon,
        ("hypotheses",),
    ),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    classes = parser.add_subparsers(title="classes", dest="rule_class", required=True)
    for name, theorem in _THEOREMS.items():
        command = classes.add_parser(name, help=theorem.about, description=theorem.about)
        add = command.add_mutually_exclusive_group(required=True).add_argument
        add("--epsilons", type=float, nargs="+", metavar="E", help="print the examples they need")
        add("--examples", type=float, nargs="+", metavar="M", help="print the epsilons they buy")
        add = command.add_argument
        add("--deltas", type=float, nargs="+", required=True, metavar="D", help="failure rates")
        for size in theorem.sizes:
            about = "of the longest string" if size == "length" else f"the number of {size}"
            add(f"--{size}", type=int, required=True, metavar="N", help=about)
        if name != "finite":
            add("--loss", choices=LOSSES, default="log", help="default: log")
        if name == "mixture":
            add("--rate", choices=("fast", "paper"), default="fast", help="default: fast")


def run(options: argparse.Namespace) -> str:
    theorem, given = _THEOREMS[options.rule_class], vars(options)
    settings = {name: given[name] for name in (*theorem.sizes, "loss", "rate") if name in given}
    if "hypotheses" in settings:
        settings = {"log_size": math.log(checks.count("hypotheses", options.hypotheses))}

    def size_row(epsilon: float, delta: float) -> dict[str, str]:
        row = {"epsilon": f"{epsilon:g}", "delta": f"{delta:g}"}
        if theorem.estimate:
            row["estimate (no guarantee)"] = f"{theorem.estimate(epsilon, delta, options.rules):,}"
        return row | {"examples": f"{theorem.sample_size(epsilon, delta, **settings):,}"}

    def epsilon_row(m: float, delta: float) -> dict[str, str]:
        epsilon = theorem.epsilon(m, delta, **settings)
        return {"examples": f"{m:,.0f}", "delta": f"{delta:g}", "epsilon": f"{epsilon:.6g}"}

    cells = itertools.product(options.epsilons or options.examples, options.deltas)
    rows = list(itertools.starmap(size_row if options.epsilons else epsilon_row, cells))
    return f"{text.Grid(list(rows[0]), [list(row.values()) for row in rows])}\n"
