"""Takes data frames, mappings, arrays and lists of rows apart into columns."""

import collections
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxrules.data.alignment import require_aligned

Names = tuple[Hashable, ...]


class Frame(NamedTuple):
    """The user's own columns, not yet converted. Unnamed ones are numbered."""

    columns: dict[Any, Any]
    rows: int


def is_frame(table: object) -> bool:
    """Whether `table` is a data frame of pandas, polars, Arrow or their like."""
    return hasattr(type(table), "columns") and _narwhals().dependencies.is_into_dataframe(table)


def names(name: str, table: Any) -> Names | None:
    """The column names or keys of the argument `name`; None if it has none."""
    if isinstance(table, np.ndarray):
        return table.dtype.names
    if is_frame(table):
        keys = table.column_names if is_arrow(table) else table.columns
        return distinct(f"The column names of {name}", keys)
    if hasattr(type(table), "collect"):
        raise ValueError(f"{name} is a lazy frame. Pass {name}.collect().")
    return distinct(f"The keys of {name}", table) if isinstance(table, Mapping) else None


def read(name: str, table: Any) -> Frame:
    """Reads the argument `name`."""
    if (keys := names(name, table)) is not None:
        require_aligned(**{name: table})
        columns = {key: table[key] for key in keys}
    else:
        array = _from_rows(table)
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
        is_vector = isinstance(column, list | tuple | range) or is_arrow(column)
        if not is_vector and len(getattr(column, "shape", ())) != 1:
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
    if np.ma.is_masked(column):
        return np.where(column.mask, np.array(None), column.data)
    if hasattr(getattr(column, "dtype", None), "pyarrow_dtype"):
        column = _narwhals().from_native(column, series_only=True).to_arrow()
    if is_arrow(column) and hasattr(column.type, "index_type"):
        column = column.cast(column.type.value_type)  # Or a null would become some category.
    if getattr(getattr(column, "dtype", None), "kind", None) == "M":
        return np.asarray(column, "datetime64[us]")  # A time zone would make it objects.
    return np.asarray(column.to_numpy() if hasattr(column, "iloc") else column)


def as_array(data: Any) -> np.ndarray:
    """A whole frame, column or list as an array."""
    if not is_arrow(data):
        return np.asarray(data)
    return np.stack(list(map(values, data.columns)), 1) if is_frame(data) else values(data)


def is_categorical(column: Any) -> bool:
    """Whether the column declares its values to be categories, even if they are numbers."""
    nw = _narwhals()
    if not nw.dependencies.is_into_series(column):
        return False
    return nw.from_native(column, series_only=True).dtype in (nw.Categorical, nw.Enum)


def in_order(name: str, table: Any, columns: Sequence[Hashable] | None) -> Any:
    """The argument `name` with just the `columns` that a fit saw, in their order.

    Named columns come back as a data frame or an array. Anything else is left to its positions.
    """
    given = None if columns is None else names(name, table)
    if given is None or columns is None or not match_by_name(given, tuple(columns)):
        return table
    if missing := [key for key in columns if key not in given]:
        raise ValueError(f"{name} lacks the column {missing[0]!r}; it has {list(given)}.")
    if is_frame(table):
        return select(table, columns)
    chosen = read(name, {key: table[key] for key in columns})
    return np.stack([np.asarray(column) for column in chosen.columns.values()], 1)


def select(frame: Any, columns: Sequence[Hashable]) -> Any:
    """These columns of a data frame."""
    return frame.select(columns) if is_arrow(frame) else frame[list(columns)]


def match_by_name(given: Names, known: Names) -> bool:
    """Whether to match by name. A mere numbering 0, 1, ... on either side means by position."""
    numbered = any(keys == tuple(range(len(known))) for keys in (given, known))
    return not numbered or set(given) == set(known)


def distinct(what: str, keys: Iterable[Any]) -> Names:
    """The keys as plain Python values, if none occurs twice."""
    plain = tuple(key.item() if isinstance(key, np.generic) else key for key in keys)
    for key, times in collections.Counter(plain).items():
        if times > 1:
            raise ValueError(f"{what} must be distinct; {key!r} occurs {times} times.")
    return plain


def is_arrow(data: object) -> bool:
    """Whether `data` is an Arrow table or array, which have no `shape` or `columns` of names."""
    return type(data).__module__.startswith("pyarrow")


def _from_rows(table: Any) -> np.ndarray:
    # Left to itself, NumPy would turn a row such as [1.5, "a"] into strings.
    array = np.array(table, object) if isinstance(table, list | tuple) else np.asanyarray(table)
    return np.asarray(array) if isinstance(array, np.matrix) else array


def _narwhals() -> Any:
    import narwhals.stable.v2  # Slow to import, and arrays never need it.

    return narwhals.stable.v2
