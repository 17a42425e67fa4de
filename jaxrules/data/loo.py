"""Reads the results of ArviZ's `loo` and `waic`, without importing it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxrules import checks
from jaxrules.data.alignment import require_same_axes

_POINTWISE = ("elpd_i", "loo_i", "waic_i")  # ArviZ 1's name, and those before it.
_SCALES = {"log": 1, "negative_log": -1, "deviance": -2}


def holds_results(data: Any) -> bool:
    """Whether `data` is a mapping or a list of ArviZ's results."""
    parts = data.values() if isinstance(data, Mapping) else data
    return isinstance(data, Mapping | list | tuple) and _is_result(next(iter(parts), None))


def log_densities(name: str, results: Any) -> dict[Any, np.ndarray]:
    """Each model's pointwise log predictive densities, as a vector.

    Warns:
      UserWarning: if ArviZ flagged an estimate as unreliable.
    """
    results = results if isinstance(results, Mapping) else dict(enumerate(results))
    parts = {key: _pointwise(f"{name}[{key!r}]", result) for key, result in results.items()}
    first = next(iter(parts.values()))
    for key, part in parts.items():
        if dict(part.sizes) != dict(first.sizes):
            raise ValueError(
                f"{name}[{key!r}] is for the observations {dict(part.sizes)}, but the first is "
                f"for {dict(first.sizes)}. Every model must predict the same ones."
            )
        require_same_axes(f"{name}[{key!r}]", part, first)
    if flagged := [key for key, result in results.items() if getattr(result, "warning", False)]:
        checks.warn(
            f"ArviZ flags the estimates of {flagged} as unreliable, and the gap takes them as "
            "exact. See their Pareto k values."
        )
    return {key: np.ravel(part) for key, part in parts.items()}


def _is_result(value: object) -> bool:
    return any(cls.__name__ == "ELPDData" for cls in type(value).__mro__)


def _pointwise(name: str, result: Any) -> Any:
    if not _is_result(result):
        raise ValueError(f"{name} must be a result of ArviZ's loo, as the first is.")
    for field in _POINTWISE:
        if (values := getattr(result, field, None)) is not None:
            return values / _SCALES[getattr(result, "scale", "log")]
    raise ValueError(f"{name} has no pointwise values. Call loo with pointwise=True.")
