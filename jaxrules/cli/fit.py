"""Find the best mixture weights for your own table of likelihoods or probabilities."""

import argparse
import math
import re
import reprlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxrules import MixtureFit, checks, fit_mixture, save
from jaxrules.cli import output, tables
from jaxrules.data import headers
from jaxrules.losses import LOG, LOSSES

if TYPE_CHECKING:
    import pandas as pd


class _Weights(NamedTuple):
    """What `--csv` writes."""

    fit: MixtureFit

    def to_dataframe(self) -> "pd.DataFrame":
        columns = {
            "rule": self.fit.names,
            "weight": self.fit.weights,
            "own_loss": self.fit.own_losses,
        }
        return checks.extra("pandas", "tables").DataFrame(columns)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the command's flags."""
    about = "a row per example and a column per rule, in delimited text or an .npy file"
    parser.add_argument("file", metavar="FILE", help=about)
    group = parser.add_argument_group("what the numbers are", "By default, likelihoods.")
    add = group.add_mutually_exclusive_group().add_argument
    add("--log", action="store_true", help="natural logarithms of likelihoods")
    add("--log10", action="store_true", help="base-10 logarithms, as language models write them")
    about = (
        "probabilities, with the labels in this column: each rule's of the positive class, or of "
        "every class in columns such as forest_cat, forest_dog"
    )
    add("--label", metavar="COLUMN", help=about)
    about = "all the labels, the positive one last (default: those that occur)"
    group.add_argument("--classes", nargs="+", metavar="LABEL", help=about)
    tables.add_arguments(parser.add_argument_group("how to read text"))

    add = parser.add_argument
    add("--loss", choices=LOSSES, default="log", help="default: log; others need --label")
    add("--tol", type=float, metavar="GAP", help="the gap to reach (default: 1e-10)")
    add("--save", type=output.new_file, metavar="FILE", help="write the fit to this new file")
    output.add_arguments(parser, "rule")


def run(options: argparse.Namespace) -> str:
    """Fits the table, and returns the summary."""
    if options.label is None and options.classes:
        raise ValueError("--classes needs --label.")
    table = tables.read(options.file, label=options.label, **tables.flags(options))
    try:
        fit = fit_mixture(
            **(_likelihoods(table, options) if table.labels is None else _probs(table, options)),
            loss=options.loss,
            sample_weight=table.sample_weight,
            counts=table.counts,
            tol=options.tol,
        )
    except ValueError as error:
        raise tables.in_terms_of_flags(error, options.file, "--log or --log10") from error
    output.write(_Weights(fit), options)
    if options.save:
        save(fit, options.save)

    about = f"{options.file}: {len(table.values):,} rows"
    if fit.classes is not None:
        about += f" with the labels {', '.join(map(str, fit.classes))}"
        about += f"; each column is P({fit.classes[1]})" if fit.ndim == 2 else ""
    return "\n".join([f"{about}.", fit.summary(), *_perplexity(fit), ""])


def _perplexity(fit: MixtureFit) -> list[str]:
    if fit.loss_name != LOG.name:
        return []
    with np.errstate(over="ignore"):
        mixed, best, average = np.exp([fit.loss, fit.own_losses.min(), fit.average_loss])
    return [f"Perplexity: {mixed:.6g} (best single rule {best:.6g}, plain average {average:.6g})"]


def _likelihoods(table: tables.Table, options: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `fit_mixture` that a table without labels gives."""
    values = table.values * math.log(10) if options.log10 else table.values
    by_name = dict(zip(table.names, values.T, strict=True)) if table.names else values
    return {"probs": by_name, "log": options.log or options.log10}


def _probs(table: tables.Table, options: argparse.Namespace) -> dict[str, Any]:
    """The same for a table with labels."""
    assert table.labels is not None
    seen, index = np.unique(table.labels, return_inverse=True)
    typed = _typed([*seen.tolist(), *(options.classes or ())])
    labels, stated = typed[: len(seen)][index], typed[len(seen) :].tolist()
    classes = stated or np.unique(labels).tolist()
    names = table.names or [str(i + 1) for i in range(table.values.shape[1])]
    columns = dict(zip(names, table.values.T, strict=True))
    groups = _group(names, classes)

    totals = [sum(map(columns.__getitem__, g.values())) for g in groups.values() if len(g) > 1]
    sums_to_one = any(np.abs(total - 1).max() <= checks.MOST_ROUNDING for total in totals)
    if len(classes) <= 2 and not (sums_to_one or (len(totals) > 1 and not stated)):
        return {"probs": columns, "labels": labels, "classes": stated or _ordered(classes, groups)}

    if any(len(group) < len(classes) for group in groups.values()) or len(groups) * len(
        classes
    ) != len(names):
        raise ValueError(
            f"each rule needs a column for each of the classes {reprlib.repr(classes)}, such as "
            f"forest_{classes[0]}, and no other. If the classes are not these, or each column is "
            "a rule's probability of the last, give --classes."
        )
    probs = {
        rule: np.stack([columns[group[label]] for label in classes], 1)
        for rule, group in groups.items()
    }
    return {"probs": probs, "labels": labels, "classes": classes}


def _typed(texts: list[str]) -> np.ndarray:
    """The labels as integers, if all of them are, or else as the text."""
    if all(re.fullmatch(r"[+-]?\d{1,15}([.,]0*)?", text) for text in texts):
        return np.array([int(re.split("[.,]", text)[0]) for text in texts])
    return np.array(texts)


def _group(names: Sequence[str], classes: Sequence[Any]) -> dict[str, dict[Any, str]]:
    """The columns whose names end or begin with a class, as in forest_cat, by rule and class."""
    groups: dict[str, dict[Any, str]] = {}
    longest_first = sorted(classes, key=lambda label: -len(str(label)))
    for name in names:
        for label in longest_first:
            word = re.escape(str(label))
            pattern = rf"(.+?)[\W_]+{word}\W*|{word}[\W_]+(.+)"
            if found := re.fullmatch(pattern, name, re.I):
                groups.setdefault(found[1] or found[2], {})[label] = name
                break
    return groups


def _ordered(classes: list[Any], groups: dict[str, dict[Any, str]]) -> list[Any]:
    """Two classes with the positive one last, if the labels and the columns' names agree on it."""
    named = {label for group in groups.values() for label in group}
    numbers: dict[Any, Any] = {label: headers.truth(label) for label in classes}
    if len(set(numbers.values())) == 2 and all(isinstance(n, float) for n in numbers.values()):
        classes = sorted(classes, key=numbers.__getitem__)
        is_numbering = isinstance(classes[0], int) and len(groups) == 1  # As model_0, model_1.
        if classes[0] not in named or is_numbering:
            return classes
    elif len(classes) == 2 and len(named) == 1 and len(groups) > 1:
        return sorted(classes, key=named.__contains__)
    raise ValueError(
        f"the labels are {classes}, and nothing says which the probabilities are of. Give "
        "--classes with both, and that one last."
    )
