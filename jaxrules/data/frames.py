"""Takes data frames, mappings, arrays and lists of rows apart into columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxrules.data import outputs


class Frame(NamedTuple):
    """The user's own columns, not yet converted. Unnamed ones are numbered."""

    columns: dict[Any, Any]
    rows: int


def read(name: str, table: Any) -> Frame:
    """Reads the argument `name`."""
    if hasattr(table, "columns") or isinstance(table, Mapping):
        keys = table if isinstance(table, Mapping) else table.columns
        columns = {key: table[key] for key in outputs.distinct(f"The columns of {name}", keys)}
    elif isinstance(table, np.ndarray) and table.dtype.names:
        columns = {key: table[key] for key in table.dtype.names}
    else:
        array = _as_array(table)
        if array.ndim != 2:
            got = f"shape {array.shape}" if array.ndim else type(table).__name__
            raise ValueError(
                f"{name} must be a data frame, a mapping of columns, or a dense array of shape "
                f"(rows, columns); got {got}."
            )
        columns = dict(enumerate(array.T))
    if not columns:
        raise ValueError(f"{name} has no columns.")

    for key, column in columns.items():
        is_list = isinstance(column, list | tuple | range)
        if not is_list and len(getattr(column, "shape", ())) != 1:
            raise ValueError(f"Column {key!r} of {name} must hold one value per row.")
    lengths = {len(column): key for key, column in columns.items()}
    if len(lengths) > 1:
        found = " and ".join(f"{key!r} has {rows}" for rows, key in lengths.items())
        raise ValueError(f"The columns of {name} must have equally many rows, but {found}.")
    return Frame(columns, *lengths)


def values(column: Any) -> np.ndarray:
    """One of a frame's columns as an array, which may share the user's memory."""
    if isinstance(column, list | tuple):
        return np.fromiter(column, object, len(column))
    dtype = getattr(column, "dtype", None)
    if getattr(dtype, "kind", None) == "M":
        return np.asarray(column, "datetime64[us]")  # A time zone would make it objects.
    if np.ma.is_masked(column):
        return np.where(column.mask, np.array(None), column.data)
    return np.asarray(column.to_numpy() if hasattr(column, "to_numpy") else column)


def is_categorical(column: Any) -> bool:
    """Whether pandas declares the column's values to be categories, even if they are numbers."""
    return getattr(getattr(column, "dtype", None), "name", None) == "category"


def _as_array(table: Any) -> np.ndarray:
    # Left to itself, NumPy would turn a row such as [1.5, "a"] into strings.
    array = np.array(table, object) if isinstance(table, list | tuple) else np.asanyarray(table)
    return np.asarray(array) if isinstance(array, np.matrix) else array
