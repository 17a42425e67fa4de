"""Refuses tables of rules' outputs that would give an answer, but probably to another question."""

import re
import reprlib
from typing import Any

import numpy as np

from jaxrules import checks
from jaxrules.data import frames, headers
from jaxrules.data.frames import Names
from jaxrules.rules.column import reads_outputs

_NARROW = 7  # Up to this many columns, a table of fewer rows may well have been typed in.
_GLANCE = 16  # So many rows clear most columns of suspicion.
_IDENTIFIER = re.compile(
    r"(|unnamed: \d+|level_\d+|index|idx|id|.*[_ .]id|row|rowid|\.\.\.1)", re.I
)
_BOOKKEEPING = re.compile(
    r"((sample|case)[_ .]?)?weights?|counts?|freq(uency)?|labels?|y_true", re.I
)


def check_orientation(name: str, data: Any, rows: int | None, rules: int | None) -> None:
    """Refuses a table whose first axis may be the rules', unless a known size rules that out."""
    if isinstance(data, list | tuple) and data:
        first = data[0]
        is_nested, is_series = isinstance(first, list | tuple), hasattr(first, "to_frame")
        if not (is_nested or np.ndim(first)):
            return
        height, width = len(data), len(first)
        is_settled = height != width and (height == rows or width == rules)
        if is_series or not (is_settled or (is_nested and width <= max(height, _NARROW))):
            kind = "lists" if is_nested else "series" if is_series else "arrays"
            raise ValueError(
                f"{name} is a list of {kind}, {height} of length {width}, which could be rows or "
                f"rules. If each is a rule, pass a mapping from the rules' names, or "
                f"np.stack({name}, 1); if each is an example, np.stack({name})."
            )
    elif rows is None and rules is None and hasattr(data, "loc") and np.ndim(data) == 2:
        frame = data if frames.is_frame(data) else data.to_pandas()  # An xarray.
        height, width = frame.shape
        has_names = height and all(isinstance(key, str) for key in frame.index[:_GLANCE])
        if has_names and width > max(height, _NARROW) and frame.columns.dtype.kind in "iuM":
            raise ValueError(
                f"{name} has {height} named rows and {width} numbered columns, so its rows could "
                f"be the rules. If they are, pass {name}.T; if not, {name}.to_numpy()."
            )


def find_identifier(table: np.ndarray, names: Names | None) -> int | None:
    """The first column of whole numbers that its name, its order or its neighbours give away."""

    def is_whole(values: np.ndarray) -> np.ndarray:
        return ((values == np.floor(values)) & (values >= 0) & (values < 2.0**63)).all(0)

    whole = [i for i in np.flatnonzero(is_whole(table[:_GLANCE])) if is_whole(table[:, i])]
    for i in whole:
        column, name = table[:, i], "a rule" if names is None else str(names[i]).strip()
        counts_up = len(column) > 3 and (np.diff(column) == 1).all()
        # Among fractions, only a rule that is certain has whole numbers, and those are 0 and 1.
        stands_out = len(whole) < table.shape[1] and (
            len(set(column)) > 2 or column.max(initial=0) > 5
        )
        if counts_up or stands_out or _IDENTIFIER.fullmatch(name):
            return int(i)
    return None


def find_bookkeeping(names: Names) -> int | None:
    """The first column whose name says that it holds weights, counts or labels."""
    return next((i for i, key in enumerate(names) if _BOOKKEEPING.fullmatch(str(key))), None)


def check_all_rules(name: str, table: np.ndarray, names: Names | None) -> None:
    """Refuses a column such as "Unnamed: 0" or "weight", which would pass for a rule."""
    if names is None:
        # An array is taken at its word, unless its first column counts the rows.
        begins_so = table[:4, 0].tolist() in ([0, 1, 2, 3], [1, 2, 3, 4])
        if begins_so and (np.diff(table[:, 0]) == 1).all() and (table != table.round()).any():
            raise ValueError(f"Column 0 of {name} holds row numbers. Pass {name}[:, 1:].")
    elif (i := find_bookkeeping(names)) is not None:
        raise ValueError(
            f"Column {names[i]!r} of {name} would count as a rule. Pass it as sample_weight=, "
            "counts= or labels=, or drop it. If it is a rule, pass an array and names=."
        )
    elif (i := find_identifier(table, names)) is not None:
        raise ValueError(
            f"Column {names[i]!r} of {name} holds whole numbers, like row numbers or identifiers. "
            "Drop it, or make it the index. If it is a rule, pass an array and names=."
        )


def check_pointwise(name: str, densities: Any, logs: np.ndarray) -> None:
    """Refuses one rule's log densities if their further axes are not those of the examples."""
    if {"chain", "draw"} & set(getattr(densities, "dims", ())):
        raise ValueError(
            f"{name} holds posterior draws. Pass one log predictive density for each example, "
            "such as ArviZ's elpd_i."
        )
    with np.errstate(over="ignore"):
        sums_to_one = np.abs(np.exp(logs).sum(-1) - 1).max(initial=0) <= checks.MOST_ROUNDING
    if frames.is_frame(densities) or (logs.size and sums_to_one):
        raise ValueError(
            f"{name} seems to hold the log probability of every label. Pass that of the observed "
            "label alone, as a vector; or the probabilities themselves, with labels."
        )


def check_not_classes(name: str, table: np.ndarray, names: Names, classes: np.ndarray) -> None:
    """Refuses an (m, s) table whose columns would pass for rules, but are named for classes."""
    if len(classes) < 2:
        return
    mentioned = headers.mentions(names, classes)
    is_complete = headers.find_columns(names, classes) is not None or (
        set(mentioned) == set(range(len(classes))) and len(names) > len(classes)
    )
    errors = table.sum(1) * len(classes) / len(names) - 1 if is_complete else np.inf
    if np.abs(errors).max(initial=0) <= checks.MOST_ROUNDING:
        raise ValueError(
            f"The columns of {name}, {reprlib.repr(list(names))}, are the classes, so they are not "
            "rules but one model's probabilities, or several's. Pass a mapping from each model's "
            "name to its table."
        )
    if (
        None not in mentioned
        and 0 in mentioned
        and isinstance(classes[0], str)
        and len(classes) == 2
    ):
        raise ValueError(
            f"A two-dimensional {name} holds the probability of classes[1], {classes.item(1)!r}, "
            f"but {names[mentioned.index(0)]!r} is named for the other class. Pass that of "
            "classes[1], or a mapping from each model's name to its whole table."
        )


def check_positive_class(
    name: str, positives: np.ndarray, index: np.ndarray, classes: np.ndarray
) -> None:
    """Refuses P(classes[1]) if it is likelier to be P(classes[0]), as after `classes=y.unique()`.

    Numbers, and words such as "yes", say which class is positive. For other words in descending
    order the data say so, if the rules' mean is significantly higher on the first class.
    """
    first, second = map(headers.truth, classes)
    if isinstance(first, float) and isinstance(second, float):
        is_reversed = first > second
    elif str(first) > str(second) and np.ptp(index) and np.ptp(mean := positives.mean(1)):
        is_reversed = np.corrcoef(mean, index)[0, 1] * np.sqrt(len(index)) < -2.5
    else:
        is_reversed = False
    if is_reversed:
        negative, positive = classes.tolist()
        raise ValueError(
            f"A two-dimensional {name} holds the probability of classes[1], here {positive!r}, but "
            f"{negative!r} seems to be the positive class. If so, pass "
            f"classes={[positive, negative]}. If not, give both columns: (examples, rules, 2)."
        )


def check_rule_classes(
    model: object, x: Any, probs: np.ndarray, index: np.ndarray, classes: np.ndarray
) -> None:
    """As `check_positive_class`, where `Column` rules make the (m, K) `probs` of an (m, s) `x`."""
    if reads_outputs(model) and len(classes) == 2 and np.ndim(x) == 2:
        check_positive_class("x", probs[:, 1:], index, classes)
