"""Reads the outputs of several rules from arrays, lists, data frames and mappings."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxrules import checks
from jaxrules.data import labels
from jaxrules.data.labels import Headers


class Outputs(NamedTuple):
    """Float64 values, (m, s) or (m, s, K), with whatever the input says of the last two axes."""

    values: np.ndarray
    names: tuple[Any, ...] | None
    classes: np.ndarray | None
    headers: Headers


class Examples(NamedTuple):
    """Checked probabilities, (m, s, K) or (m, s) holding P(label 1), with encoded labels."""

    probs: np.ndarray
    labels: np.ndarray
    names: tuple[Any, ...] | None
    classes: np.ndarray
    headers: Headers


def read(name: str, data: Any, classes: np.ndarray | None = None, headers: Headers = ()) -> Outputs:
    """Reads the argument `name`. Columns named by class are put in the order of `classes`."""
    names = rule_names(name, data)
    first = data[0] if isinstance(data, list | tuple) and data else None
    if names is not None and _is_split(data):
        values, classes, headers = _stack(
            name, [data[key] for key in names], names, classes, headers
        )
    elif hasattr(first, "columns"):
        values, classes, headers = _stack(name, data, range(len(data)), classes, headers)
    elif hasattr(first, "to_frame"):
        raise ValueError(
            f"{name} is a list of series, which could be rows or rules. "
            "Pass a data frame, or a mapping from each rule's name to its series."
        )
    else:
        values = checks.floats(name, data, names)
    if values.ndim not in (2, 3):
        raise ValueError(
            f"{name} must have shape (examples, rules) or (examples, rules, labels); "
            f"got {values.shape}."
        )
    if 0 in values.shape[1:]:
        raise ValueError(f"{name} has no columns; its shape is {values.shape}.")
    return Outputs(values, names, classes, headers)


def read_examples(probs: Any, observed: Any, classes: Any) -> Examples:
    """Reads and checks class probabilities and the labels that were observed."""
    values, names, classes, headers = read(
        "probs", probs, None if classes is None else labels.read_classes(classes)
    )
    require_rows("probs", values)
    if values.ndim == 3 and values.shape[2] < 2:
        raise ValueError(f"probs must cover at least two labels; its shape is {values.shape}.")
    num_labels, hint = values.shape[-1], ""
    if values.ndim == 2:
        num_labels, hint = 2, " (a two-dimensional probs holds each rule's P(label 1))"
    index, classes = labels.encode(observed, classes, len(values), num_labels, hint)
    return Examples(check_probs("probs", values, names), index, names, classes, headers)


def example_shares(sample_weight: Any, rows: int) -> np.ndarray:
    """The checked sample weights, scaled to sum to 1."""
    if sample_weight is None:
        return np.full(rows, 1 / rows)
    return checks.shares("sample_weight", sample_weight, rows, per="example")


def require_rows(name: str, values: np.ndarray) -> None:
    if len(values) == 0:
        raise ValueError(f"{name} has no rows.")


def check_probs(name: str, probs: np.ndarray, names: checks.Names) -> np.ndarray:
    """Returns `probs`, if it holds distributions or, in two dimensions, P(label 1)."""
    if probs.ndim == 3:
        checks.distributions(name, probs, names)
        return probs
    checks.non_negative(name, probs, names)
    if probs.max(initial=0) <= 1:
        return probs
    checks.require(
        name, probs, probs <= checks.MAX_PROBABILITY, "must hold P(label 1), at most 1", names
    )
    return np.minimum(probs, 1)


def per_label(probs: np.ndarray) -> np.ndarray:
    """Expands (m, s) holding P(label 1) to (m, s, 2); leaves (m, s, K) as it is."""
    return probs if probs.ndim == 3 else np.stack([1 - probs, probs], -1)


def rule_names(name: str, data: Any) -> tuple[Any, ...] | None:
    """A mapping's keys or a data frame's column names; None for anything else."""
    if isinstance(data, Mapping):
        return tuple(data)
    if not hasattr(data, "columns"):
        return None
    if _is_split(data):
        return tuple(data.columns.unique(0))
    return distinct(f"the column names of {name}", data.columns)


def match_by_name(given: tuple[Any, ...], names: tuple[Any, ...]) -> bool:
    """Whether to match by name. A mere numbering 0, 1, ... on either side means by position."""
    numbered = any(keys == tuple(range(len(names))) for keys in (given, names))
    return not numbered or set(given) == set(names)


def select(data: Any, names: Sequence[Any]) -> Any:
    """The part of a mapping or data frame that holds these rules, in this order."""
    return {key: data[key] for key in names} if _is_split(data) else data[list(names)]


def distinct(what: str, names: Any) -> tuple[Any, ...]:
    names = tuple(name.item() if isinstance(name, np.generic) else name for name in names)
    for name, times in collections.Counter(names).items():
        if times > 1:
            raise ValueError(f"{what} must be distinct; {name!r} occurs {times} times.")
    return names


def _is_split(data: Any) -> bool:
    """Whether `data[name]` may be a whole table: a mapping, or columns named (rule, class)."""
    return isinstance(data, Mapping) or getattr(data.columns, "nlevels", 1) == 2


def _stack(
    name: str, parts: Sequence[Any], keys: Sequence[Any], classes: Any, headers: Headers
) -> tuple[np.ndarray, np.ndarray | None, Headers]:
    """Joins one vector or table per rule along a new second axis."""
    if not parts:
        raise ValueError(f"{name} holds no rules.")
    stated, framed = classes is not None, [hasattr(part, "columns") for part in parts]
    if not stated and any(framed):
        if not all(framed):
            raise ValueError(
                f"{name} mixes data frames with arrays, whose column order only classes= can give."
            )
        classes = labels.read_classes(list(parts[0].columns))

    tables: list[np.ndarray] = []
    orders = {frozenset(header): header for header in headers}
    for key, part, is_frame in zip(keys, parts, framed, strict=True):
        place = f"{name}[{key!r}]"
        header = distinct(f"the columns of {place}", part.columns) if is_frame else None
        table = checks.floats(place, part, header)
        if table.ndim == 0 or (tables and table.shape != tables[0].shape):
            raise ValueError(
                f"{place} has shape {table.shape}, but each rule needs one row per example "
                "and the shape of the first."
            )
        if header is not None:
            order = labels.find_columns(header, classes)
            if order is None:
                earlier = orders.setdefault(frozenset(header), header)
                labels.check_positional(place, header, classes, earlier, stated)
            else:
                table = table[:, order]
        tables.append(table)
    return np.stack(tables, 1), classes, tuple(orders.values())
