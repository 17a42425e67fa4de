"""Checks of concrete values. Each failure is a `ValueError` that names the argument and place."""

import importlib
import inspect
import math
import numbers
import warnings
from collections.abc import Collection, Iterator, Mapping, MappingView, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrules import machine

Names = Sequence[Any] | None
MAX_PROBABILITY = 1 + 1e-6  # 1, with room for single-precision rounding.
_PLAIN = (np.ndarray, type(None), str, int, float)
MOST_STEPS = 2**53  # Entry points count in 64 bits, and report through floats.
MOST_ROUNDING = 0.02  # No distribution may sum to further from 1.
_NORMALISED = 1e-12  # Sums this close to 1 are as close as float64 gets.


def choice(name: str, value: Any, options: Collection[str]) -> None:
    if not (isinstance(value, str) and value in options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def count(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """Returns `value` as an int, if it is a whole number from `least` to `most`."""
    if isinstance(value, np.ndarray | jax.Array) and value.ndim == 0:
        value = value.item()
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and least <= value < np.inf and value % 1 == 0):
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    if value > most:
        raise ValueError(f"{name} must be at most {most:,}; got {value!r}.")
    return int(value)


def affordable(name: str, value: object, num_bytes: float) -> None:
    """Refuses the argument `name` if it would take more memory than the machine has."""
    if num_bytes > machine.memory():
        raise ValueError(
            f"{name}={value!r} needs more than this machine's {machine.memory() / 2**30:.0f} GiB "
            "of memory. Lower it."
        )


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the line that called into the package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("jaxrules."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def step_cap(max_steps: Any) -> int | None:
    """An entry point's argument `max_steps`, which may be None."""
    return None if max_steps is None else count("max_steps", max_steps, 0, MOST_STEPS)


def number(name: str, value: Any) -> float:
    array = floats(name, value)
    if array.ndim:
        raise ValueError(f"{name} must be a single number; got shape {array.shape}.")
    return float(array)


def extra(module: str, name: str) -> Any:
    """Imports an optional module, or says which of the package's extras brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"This needs {module}: install jaxrules' {name!r} extra.") from error


def untraced(arguments: Any, entry_point: str, core: str) -> None:
    try:
        parts = arguments if type(arguments) is tuple else (arguments,)
        is_traced = any(_is_traced(part) for part in parts if not isinstance(part, _PLAIN))
    except RecursionError:
        raise ValueError(f"An argument of {entry_point} is nested too deeply.") from None
    if is_traced:
        raise ValueError(
            f"{entry_point} checks values, so it cannot run under jit, vmap or grad. "
            f"Use jaxrules.{core} there."
        )


def _is_traced(tree: Any) -> bool:
    def is_leaf(node: object) -> bool:
        # JAX would sort a mapping's keys, warn of an iterator, and walk every number of a list.
        is_long = isinstance(node, list) and len(node) > 100
        return is_long or isinstance(node, Mapping | MappingView | Iterator)

    return any(
        _is_traced(tuple(leaf.values()))
        if isinstance(leaf, Mapping)
        else isinstance(leaf, jax.core.Tracer)
        for leaf in jax.tree.leaves(tree, is_leaf)
    )


def floats(name: str, values: Any, columns: Names = None) -> np.ndarray:
    """Converts to float64, without a copy where possible. A masked entry becomes NaN."""
    if type(values) is np.ndarray and values.dtype == float:
        return values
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
    return min(5e-4 * num_labels, MOST_ROUNDING) + 1e-6


def half_rounding(values: np.ndarray) -> np.ndarray:
    """Twice the epsilon of bfloat16 or float16 for each value that one of them holds; else zero.

    The values tell, since half-precision outputs are often widened before they arrive.
    """
    rounding = np.zeros(values.shape)
    with np.errstate(over="ignore"):
        for dtype in jnp.float16, jnp.bfloat16:
            rounding[values.astype(dtype) == values] = 2 * float(jnp.finfo(dtype).eps)
    return rounding


def distributions(name: str, probs: np.ndarray, columns: Names = None) -> np.ndarray:
    """Returns `probs` in float64, with its last axis normalised, if only rounding is amiss."""
    rows = probs.reshape(1, -1) if probs.ndim == 1 else probs

    def largest_error(out: np.ndarray | None) -> float:
        def scan(block: slice) -> float:
            part = rows[block].reshape(-1, probs.shape[-1]).astype(float, copy=False)
            with np.errstate(all="ignore"):
                sums = part @ np.ones(part.shape[1])  # Far quicker than `sum` on a short axis.
                if out is not None:
                    # NumPy is quickest with the longer axis innermost.
                    order: Any = "F" if part.shape[1] < 8 else "C"
                    np.multiply(
                        part, 1 / sums[:, None], out[block].reshape(part.shape), order=order
                    )
            error = max(sums.max(initial=1) - 1, 1 - sums.min(initial=1))
            return error if part.min(initial=0) >= 0 else math.inf

        return max(machine.map_blocks(scan, rows))

    if probs.dtype == float and largest_error(None) <= _NORMALISED:
        return probs
    normalised, rounding = np.empty(rows.shape), sum_rounding(probs.shape[-1])
    if largest_error(normalised) > rounding:
        non_negative(name, probs, columns)
        sums = np.asarray(probs.sum(-1, float))
        valid = np.abs(sums - 1) <= np.maximum(rounding, half_rounding(probs).min(-1))
        require(name, sums, valid, "must sum to 1 over the labels", columns)
    return normalised.reshape(probs.shape)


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
