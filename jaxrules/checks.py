"""Checks of concrete values. Each failure is a `ValueError` that names the argument and place."""

import importlib
import numbers
from collections.abc import Collection, Sequence
from typing import Any

import jax
import numpy as np
import optax

from jaxrules import machine

Names = Sequence[Any] | None
MAX_PROBABILITY = 1 + 1e-6  # 1, with room for single-precision rounding.


def choice(name: str, value: Any, options: Collection[str]) -> None:
    if not (isinstance(value, str) and value in options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def count(name: str, value: Any, least: int = 1) -> int:
    """Returns `value` as an int, if it is a whole number of at least `least`."""
    if isinstance(value, np.ndarray | jax.Array) and value.ndim == 0:
        value = value.item()
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and least <= value < np.inf and value % 1 == 0):
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def number(name: str, value: Any) -> float:
    array = floats(name, value)
    if array.ndim:
        raise ValueError(f"{name} must be a single number; got shape {array.shape}.")
    return float(array)


def built(optimizer: Any) -> None:
    if not isinstance(optimizer, optax.GradientTransformation):
        raise ValueError(f"optimizer must be built, as optax.adam(0.1) is; got {optimizer!r}.")


def extra(module: str, name: str) -> Any:
    """Imports an optional module, or says which of the package's extras brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"This needs {module}: install jaxrules' {name!r} extra.") from error


def untraced(arguments: Any, entry_point: str, core: str) -> None:
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arguments, _is_data)):
        raise ValueError(
            f"{entry_point} checks values, so it cannot run under jit, vmap or grad. "
            f"Use jaxrules.{core} there."
        )


def _is_data(node: Any) -> bool:
    """Spares `untraced` a walk over every number of a long list."""
    return isinstance(node, list) and len(node) > 100


def floats(name: str, values: Any, columns: Names = None) -> np.ndarray:
    """Converts to float64, without a copy where possible. A masked entry becomes NaN."""
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, but its rows differ in length.") from error
    if array.dtype.kind in "cmM":
        raise ValueError(f"{name} must hold real numbers; got {array.dtype}.")
    try:
        return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except OverflowError as error:
        raise ValueError(f"{name} holds a number too large for float64.") from error
    except (TypeError, ValueError) as error:
        is_number = np.vectorize(_is_number, otypes=[bool])(array)
        require(name, array, is_number, "must hold numbers", columns)
        raise ValueError(f"{name} must hold numbers: {error}") from error


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def require(
    name: str, values: np.ndarray, valid: np.ndarray, demand: str, columns: Names = None
) -> None:
    """Raises at the first entry that is not `valid`, as "<name> <demand>; got <entry> at ..."."""
    if valid.all():
        return
    index = tuple(map(int, np.unravel_index(valid.argmin(), valid.shape)))
    axes = ("row", "column", "label")
    place = [f"{axis} {position}" for axis, position in zip(axes, index, strict=False)]
    if columns is not None and len(index) > 1:
        place[1] = f"column {columns[index[1]]!r}"
    where = f" at {', '.join(place)}" if place else ""
    raise ValueError(f"{name} {demand}; got {values.item(index)!r}{where}.")


def fractions(name: str, values: Any, *, allow_one: bool) -> np.ndarray:
    """Returns `values` in float64, if all lie in (0, 1), or in (0, 1] with `allow_one`."""
    array = floats(name, values)
    below_top = array <= 1 if allow_one else array < 1
    require(name, array, (array > 0) & below_top, f"must lie in (0, 1{']' if allow_one else ')'}")
    return array


def non_negative(name: str, values: np.ndarray, columns: Names = None) -> None:
    """Checks that every entry is finite and not negative."""
    # Two quick passes clear good input; only bad input pays for a mask.
    if not (values.min(initial=0) >= 0 and values.max(initial=0) < np.inf):
        valid = np.isfinite(values) & (values >= 0)
        require(name, values, valid, "must be finite and not negative", columns)


def sum_rounding(num_labels: int) -> float:
    """How far from 1 a distribution printed to three decimals may sum."""
    return min(5e-4 * num_labels, 0.02) + 1e-6


def distributions(name: str, probs: np.ndarray, columns: Names = None) -> None:
    """Checks that the last axis holds distributions, to three decimals."""
    rounding = sum_rounding(probs.shape[-1])
    rows = probs.reshape(1, -1) if probs.ndim == 1 else probs

    def is_valid(block: slice) -> bool:
        part = rows[block].reshape(-1, probs.shape[-1])
        with np.errstate(invalid="ignore", over="ignore"):
            sums = part @ np.ones(part.shape[1])  # Far quicker than `sum` on a short axis.
        error = max(sums.max(initial=1) - 1, 1 - sums.min(initial=1))
        return part.min(initial=0) >= 0 and error <= rounding

    if not all(machine.map_blocks(is_valid, rows)):
        non_negative(name, probs, columns)
        sums = np.asarray(probs.sum(-1))
        require(name, sums, np.abs(sums - 1) <= rounding, "must sum to 1 over the labels", columns)


def weights(name: str, values: Any, length: int, per: str) -> np.ndarray:
    """Returns `length` weights, one `per` item: none negative, and not all zero."""
    array = floats(name, values)
    if array.shape != (length,):
        raise ValueError(f"{name} must have one entry per {per}, ({length},); got {array.shape}.")
    non_negative(name, array)
    if not array.any():
        raise ValueError(f"{name} must have a positive entry; all are zero.")
    return array


def shares(name: str, values: Any, length: int, per: str) -> np.ndarray:
    """Returns such `weights`, scaled to sum to 1."""
    array = weights(name, values, length, per)
    array = array / array.max()
    return array / array.sum()
