"""Reads the bounds' real arguments, as float64 arrays that broadcast together."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxrules import checks

Reader = Callable[[str, Any], np.ndarray]


def _where(test: Callable[[np.ndarray], np.ndarray], demand: str) -> Reader:
    def reader(name: str, values: Any) -> np.ndarray:
        array = checks.floats(name, values)
        checks.require(name, array, np.isfinite(array) & test(array), demand)
        return array

    return reader


def _whole_from(least: int) -> Reader:
    demand = f"must be a whole number of at least {least}"
    return _where(lambda n: (n >= least) & (n == np.floor(n)), demand)


finite = _where(np.isfinite, "must be finite")
positive = _where(lambda x: x > 0, "must be positive and finite")
non_negative = _where(lambda x: x >= 0, "must be finite and not negative")
probability = _where(lambda x: (x >= 0) & (x <= 1), "must lie in [0, 1]")

# A name means the same in every function, unless a call to `read` says otherwise.
_READERS: dict[str, Reader] = {
    "delta": lambda name, values: checks.fractions(name, values, allow_one=False),
    "epsilon": lambda name, values: checks.fractions(name, values, allow_one=True),
    "events": _whole_from(0),
    "gap": non_negative,
    "log_size": non_negative,
    "loss_range": positive,
    "m": _whole_from(1),
    "mean": probability,
    "p": probability,
    "q": probability,
    "quadratic_distance": non_negative,
    "rules": _whole_from(1),
    "shift": probability,
    "steps": _whole_from(1),
    "threshold": finite,
    "values": probability,
    "variance": non_negative,
}
_COUNTS = ("rules", "labels", "variables", "states", "letters", "length")


def read(readers: dict[str, Reader] | None = None, /, **arguments: Any) -> tuple[np.ndarray, ...]:
    """Checks each argument by its name, and returns them all in one shape."""
    checks.untraced(arguments, "jaxrules.bounds", "bounds beforehand, and its results")
    readers = _READERS | (readers or {})
    return _broadcast({name: readers[name](name, values) for name, values in arguments.items()})


def broadcasts_counts(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a function of single counts, such as `rules`, take arrays: one call for each value."""

    @functools.wraps(function)
    def broadcasting(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(function).bind(*args, **kwargs).arguments
        checks.untraced(given, "jaxrules.bounds", "bounds beforehand, and its results")
        numbers = (name for name in given if name in _READERS or name in _COUNTS)
        arrays = {
            name: checks.floats(name, given[name]) for name in numbers if np.iterable(given[name])
        }
        counts = [name for name in arrays if name in _COUNTS]
        if not counts:
            return function(*args, **kwargs)
        arrays = dict(zip(arrays, _broadcast(arrays), strict=True))
        stacked = np.stack([arrays.pop(name) for name in counts], -1)
        if stacked.size == 0:
            raise ValueError(f"{counts[0]} must not be empty, nor broadcast to an empty shape.")
        values, groups = np.unique(stacked.reshape(-1, len(counts)), axis=0, return_inverse=True)
        groups = groups.ravel()

        def call(group: int) -> Any:
            members = {name: array.ravel()[groups == group] for name, array in arrays.items()}
            result = function(**given | members | dict(zip(counts, values[group], strict=True)))
            return jax.tree.map(lambda leaf: np.broadcast_to(leaf, (groups == group).sum()), result)

        ranks = groups.argsort(kind="stable").argsort().reshape(stacked.shape[:-1])
        results = map(call, range(len(values)))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[ranks], *results)

    return broadcasting


def _broadcast(arrays: dict[str, np.ndarray]) -> tuple[np.ndarray, ...]:
    try:
        return tuple(np.broadcast_arrays(*arrays.values()))
    except ValueError as error:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise ValueError(f"These shapes must broadcast together: {shapes}.") from error


def plain(values: Any) -> Any:
    """A Python number for a scalar; an array as it is."""
    return values if np.ndim(values) else np.asarray(values).item()
