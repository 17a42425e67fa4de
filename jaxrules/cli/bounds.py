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


_THEOREMS = {
    "mixture": _Theorem(
        "convex combinations of fixed rules",
        bounds.mixture_sample_size,
        bounds.mixture_epsilon,
        ("rules", "labels"),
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

    def row(value: float, delta: float) -> list[str]:
        if options.epsilons:
            return [
                f"{value:g}",
                f"{delta:g}",
                f"{theorem.sample_size(value, delta, **settings):,}",
            ]
        return [f"{value:,.0f}", f"{delta:g}", f"{theorem.epsilon(value, delta, **settings):.6g}"]

    header = ["epsilon", "delta", "examples"][:: 1 if options.epsilons else -1]
    cells = itertools.product(options.epsilons or options.examples, options.deltas)
    return f"{text.Grid(header, itertools.starmap(row, cells))}\n"
