"""Forecasts that some rules did not make, which `missing="share"` allows."""

import numpy as np

from jaxrules.data import frames
from jaxrules.data.frames import Names


def patch(name: str, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Replaces each forecast that is all NaN by another of its row, so that checks can pass it.

    Args:
      name: what the caller calls the table.
      values: (m, s) or (m, s, K).

    Returns:
      The patched values, and the (m, s) mask of absent forecasts.
    """
    absent = np.isnan(np.atleast_3d(values)).all(2)
    if (rows := np.flatnonzero(absent.all(1))).size:
        raise ValueError(f"{name} has no forecast at all in row {rows[0]}. Leave that row out.")
    rules = np.where(absent, absent.argmin(1)[:, None], np.arange(absent.shape[1]))
    return values[np.arange(len(values))[:, None], rules], absent


def find_present(given: Names | None, known: list[Names | None], size: int) -> np.ndarray:
    """The numbers of the rules that a table holds, by any of the `known` lists of their names.

    A name that is no rule's may be a misspelt one, so then every rule is required.
    """
    for names in known:
        if given and names and frames.match_by_name(given, names) and set(given) <= set(names):
            return np.flatnonzero([name in given for name in names])
    return np.arange(size)


def widen(values: np.ndarray, present: np.ndarray, size: int) -> np.ndarray:
    """The table of all `size` rules, with NaN for those that are not `present`."""
    if len(present) == size:
        return values
    whole = np.full((len(values), size, *values.shape[2:]), np.nan)
    whole[:, present] = values
    return whole
