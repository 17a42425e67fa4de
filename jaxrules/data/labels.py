"""Labels of any type, as indices into the last axis of a table of probabilities."""

import enum
import itertools
import reprlib
from collections.abc import KeysView
from typing import Any

import numpy as np

from jaxrules import checks

# Column names, such as ("p_home", "p_away"), that are not labels and were read by position.
Headers = tuple[tuple[Any, ...], ...]


def read_classes(classes: Any) -> np.ndarray:
    """The classes as an array, if they are distinct and come in an order."""
    if isinstance(classes, set | frozenset | str):
        raise ValueError(f"classes must list the labels in column order; got {classes!r}.")
    classes = _vector("classes", list(classes) if isinstance(classes, KeysView) else classes)
    if len(set(classes)) < len(classes):
        raise ValueError(f"classes must be distinct; got {_show(classes)}.")
    return classes.copy()


def encode(
    labels: Any, classes: np.ndarray | None, rows: int, num_labels: int, hint: str = ""
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each label's index, and the classes. `hint` is added to errors about their number."""
    labels = _vector("labels", labels)
    if len(labels) != rows:
        raise ValueError(
            f"labels has {len(labels)} entries, but probs has {rows} rows. "
            "Arrays are ordered (examples, rules, labels)."
        )
    if classes is not None:
        if len(classes) != num_labels:
            raise ValueError(
                f"classes has {len(classes)} entries, but probs is for {num_labels} labels{hint}."
            )
        demand = f"must be among the classes {_show(classes)}"
    else:
        is_boolean = isinstance(labels[0], bool | np.bool_) and num_labels == 2
        classes = np.arange(num_labels).astype(bool if is_boolean else int)
        demand = (
            f"must be Booleans or integers from 0 to {num_labels - 1}{hint}, "
            "unless classes= lists the labels in column order"
        )

    if labels.dtype.kind in "biuf" and classes.dtype.kind in "biuf":
        order = classes.argsort()
        index = order[np.searchsorted(classes[order], labels).clip(max=num_labels - 1)]
        known = classes[index] == labels
    else:
        lookup = {label: position for position, label in enumerate(classes)}
        try:
            index = np.fromiter(map(lookup.get, labels, itertools.repeat(-1)), int, rows)
        except TypeError as error:
            raise ValueError(f"labels must hold one label per example: {error}.") from error
        known = index >= 0
    checks.require("labels", labels, known, demand)
    return index, classes


def infer(labels: Any, rows: int, classes: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """As `encode`, for learners that make their own columns: by default, the sorted labels."""
    labels = _vector("labels", labels)
    if len(labels) != rows:
        raise ValueError(f"labels has {len(labels)} entries, but there are {rows} examples.")
    classes = _distinct(labels) if classes is None else read_classes(classes)
    return encode(labels, classes, rows, len(classes))


def is_missing(value: Any) -> bool:
    """Whether `value` is None, NaN, NaT or pandas' NA."""
    return value is None or str(value != value) != "False"


def find_columns(header: tuple[Any, ...], classes: np.ndarray) -> list[int] | None:
    """Where each class is among the column names, if those are the classes or spell them."""
    for names, wanted in (header, list(classes)), (list(map(str, header)), list(map(str, classes))):
        position = {name: i for i, name in enumerate(names)}
        if len(position) == len(wanted) and position.keys() == set(wanted):
            return [position[label] for label in wanted]
    return None


def check_positional(
    name: str, header: tuple[Any, ...], classes: np.ndarray, earlier: tuple[Any, ...], stated: bool
) -> None:
    """Columns that are not labels follow the `stated` classes, unless anything says otherwise."""
    unrelated = set(map(str, header)).isdisjoint(map(str, classes))
    if not (stated and (unrelated or header == tuple(range(len(header))))):
        raise ValueError(
            f"{name} has the columns {list(header)}, but the classes are {_show(classes)}."
        )
    if header != earlier:
        raise ValueError(
            f"{name} has the columns {list(header)}, which elsewhere came in the order "
            f"{list(earlier)}. Keep one order, or name the columns by their labels."
        )


def _distinct(labels: np.ndarray) -> np.ndarray:
    """The labels that occur: sorted, or by their type and text where they have no order."""
    try:
        seen = list(set(labels)) if labels.dtype == object else np.unique(labels)
    except TypeError as error:
        raise ValueError(f"labels must hold one label per example: {error}.") from error
    if any(map(is_missing, seen)):
        missing = np.fromiter(map(is_missing, labels), bool, len(labels))
        checks.require("labels", labels, ~missing, "must not be missing")
    if isinstance(seen, np.ndarray):
        return seen
    try:
        seen.sort()
    except TypeError:
        seen.sort(key=lambda label: (type(label).__name__, repr(label)))
    return np.fromiter(seen, object, len(seen))


def _vector(name: str, values: Any) -> np.ndarray:
    if isinstance(values, list | tuple):
        # NumPy would turn [1, "a"] into strings, mangle enums, and make tuples a second axis.
        kinds = set(map(type, values))
        if len(kinds) > 1 or any(issubclass(kind, tuple | enum.Enum) for kind in kinds):
            return np.fromiter(values, object, len(values))
    if np.ma.is_masked(values):
        values = values.astype(object).filled(np.nan)
    vector = np.asarray(values)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional; got shape {vector.shape}.")
    return vector


def _show(classes: np.ndarray) -> str:
    return reprlib.repr(classes.tolist())
