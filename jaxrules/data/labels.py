"""Labels of any type, as indices into the last axis of a table of probabilities."""

import enum
import itertools
import reprlib
from collections.abc import KeysView
from typing import Any

import numpy as np

from jaxrules import checks
from jaxrules.data import frames


def read_classes(classes: Any) -> np.ndarray:
    """The classes as an array, if they are distinct and come in an order."""
    if isinstance(classes, set | frozenset | str):
        raise ValueError(f"classes must list the labels in column order; got {classes!r}.")
    classes = vector("classes", list(classes) if isinstance(classes, KeysView) else classes)
    if len(set(classes)) < len(classes):
        raise ValueError(f"classes must be distinct; got {_show(classes)}.")
    return classes.copy()


def encode(
    labels: Any,
    classes: np.ndarray | None,
    rows: int,
    num_labels: int,
    hint: str = "",
    *,
    name: str = "labels",
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each label's index, and the classes. `hint` is added to errors about their number."""
    labels = vector(name, labels)
    if len(labels) != rows:
        raise ValueError(
            f"{name} has {len(labels)} entries, but probs has {rows} rows. "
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
        if labels.dtype.kind in "biu" and labels.min() >= 0 and labels.max() < num_labels:
            return labels.astype(int), classes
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
            raise ValueError(f"{name} must hold one label per example: {error}.") from error
        known = index >= 0
    checks.require(name, labels, known, demand)
    return index, classes


def infer(
    labels: Any, rows: int, classes: Any = None, *, name: str = "labels"
) -> tuple[np.ndarray, np.ndarray]:
    """As `encode`, for learners that make their own columns: by default, the sorted labels."""
    labels = vector(name, labels)
    if len(labels) != rows:
        raise ValueError(f"{name} has {len(labels)} entries, but there are {rows} examples.")
    classes = distinct(name, labels) if classes is None else read_classes(classes)
    return encode(labels, classes, rows, len(classes), name=name)


def is_missing(value: Any) -> bool:
    """Whether `value` is None, NaN, NaT or pandas' NA."""
    return value is None or str(value != value) != "False"


def distinct(name: str, labels: np.ndarray) -> np.ndarray:
    """The labels that occur: sorted, or by their type and text where they have no order."""
    try:
        seen = list(set(labels)) if labels.dtype == object else np.unique(labels)
    except TypeError as error:
        raise ValueError(f"{name} must hold one label per example: {error}.") from error
    if any(map(is_missing, seen)):
        missing = np.fromiter(map(is_missing, labels), bool, len(labels))
        checks.require(name, labels, ~missing, "must not be missing")
    if isinstance(seen, np.ndarray):
        return seen
    try:
        seen.sort()
    except TypeError:
        seen.sort(key=lambda label: (type(label).__name__, repr(label)))
    return np.fromiter(seen, object, len(seen))


def vector(name: str, values: Any) -> np.ndarray:
    """The argument `name` as a one-dimensional array, with each label's type intact."""
    if type(values) is np.ndarray and values.ndim == 1:
        return values
    if isinstance(values, list | tuple):
        # NumPy would turn [1, "a"] into strings, mangle enums, and make tuples a second axis.
        kinds = set(map(type, values))
        if len(kinds) > 1 or any(issubclass(kind, tuple | enum.Enum) for kind in kinds):
            return np.fromiter(values, object, len(values))
    if np.ma.is_masked(values):
        values = values.astype(object).filled(np.nan)
    array = frames.as_array(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional; got shape {array.shape}.")
    return array


def _show(classes: np.ndarray) -> str:
    return reprlib.repr(classes.tolist())
