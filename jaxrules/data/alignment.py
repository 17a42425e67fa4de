"""Rows are paired by position, so indexes that say otherwise are refused."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

_PLAIN = (np.ndarray, type(None))


def require_aligned(**arguments: object) -> None:
    """Refuses two pandas or xarray indexes that hold the same keys in different orders.

    Indexes with different keys, such as a test set's beside a fresh 0, 1, ..., say nothing.

    Args:
      arguments: the entry point's arguments that have a row per example, under their own names.
    """
    distinct: dict[str, Any] = {}
    for name, data in arguments.items():
        for place, index in () if isinstance(data, _PLAIN) else _indexes(name, data):
            if any(map(index.equals, distinct.values())):
                continue
            if other := next((key for key in distinct if _same_keys(index, distinct[key])), None):
                raise ValueError(
                    f"The indexes of {other} and {place} hold the same keys in another order. To "
                    "pair rows by key, reorder one with .loc[other.index]; to pair them by "
                    "position, drop the index with .to_numpy() or .reset_index(drop=True)."
                )
            distinct[place] = index


def require_same_axes(name: str, array: Any, first: Any) -> None:
    """Refuses an xarray that has the axes or keys of the `first` in another order."""
    if not (hasattr(array, "dims") and hasattr(first, "dims")):
        return
    shared = [(array.indexes[d], first.indexes[d]) for d in array.indexes if d in first.indexes]
    is_transposed = array.dims != first.dims and set(array.dims) == set(first.dims)
    if is_transposed or any(not a.equals(b) and _same_keys(a, b) for a, b in shared):
        raise ValueError(
            f"{name} has the first rule's axes or keys in another order. To pair entries by key, "
            "use .transpose() and .reindex_like(); to pair them by position, pass .values."
        )


def _indexes(place: str, data: Any) -> Iterator[tuple[str, Any]]:
    """The row index of `data`, or of each of its parts."""
    if isinstance(data, Mapping):
        for key, part in data.items():
            yield from _indexes(f"{place}[{key!r}]", part)
    elif isinstance(data, list | tuple):
        # A long list is one of rows, unless it begins with a series or a frame.
        if len(data) <= 100 or hasattr(data[0], "iloc"):
            for key, part in enumerate(data):
                yield from _indexes(f"{place}[{key}]", part)
    elif hasattr(data, "iloc"):
        yield place, data.index
    elif hasattr(data, "dims") and hasattr(data, "indexes"):
        yield from ((place, data.indexes[dim]) for dim in data.dims[:1] if dim in data.indexes)


def _same_keys(index: Any, other: Any) -> bool:
    if len(index) != len(other) or index.nlevels != other.nlevels:
        return False
    return index.isin(other).all() and other.isin(index).all()
