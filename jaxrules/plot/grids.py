"""Picks from a sweep's grid what a figure shows."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from jaxrules import checks
from jaxrules.experiments.sweeps import Trials

_SYMBOLS = {"epsilon": "ε = {:g}", "delta": "δ = {:g}", "sample_size": "m = {:,}"}


def series(
    axes: Mapping[str, np.ndarray], always: Collection[str] = ()
) -> Iterator[tuple[tuple[int, ...], str]]:
    """Each index into these axes, named by the labels that vary or are `always` shown."""
    for index in np.ndindex(*map(len, axes.values())):
        parts = (
            _SYMBOLS.get(axis, "{}" if labels.dtype.kind == "U" else f"{axis} {{}}").format(
                labels[i]
            )
            for (axis, labels), i in zip(axes.items(), index, strict=True)
            if len(labels) > 1 or axis in always or axis not in _SYMBOLS
        )
        yield index, ", ".join(parts)


def only_arm(trials: Trials) -> Trials:
    """The trials without labelled axes, which must have one label each."""
    _require_trials(trials)
    labels = {axis: x.tolist() for axis, x in trials.axes.items() if axis in ("task", "solver")}
    if any(len(values) > 1 for values in labels.values()):
        example = ", ".join(f"{axis}={values[0]!r}" for axis, values in labels.items())
        raise ValueError(f"This figure shows one task and solver. Give trials.select({example}).")
    return trials.select(**{axis: values[0] for axis, values in labels.items()})


def position(name: str, value: Any, axis: np.ndarray) -> int:
    """Where the argument `name` lies on its axis. It may be None if there is no choice."""
    if value is None and len(axis) == 1:
        return 0
    if value is not None and (near := np.abs(checks.number(name, value) / axis - 1)).min() < 1e-9:
        return int(near.argmin())
    raise ValueError(f"{name} must be one of the sweep's, {axis.tolist()}; got {value!r}.")


def require_sizes(trials: Trials) -> np.ndarray:
    """The sweep's sample sizes."""
    _require_trials(trials)
    if trials.sample_sizes is None:
        raise ValueError("This figure needs a sweep with sample_sizes=.")
    return trials.sample_sizes


def _require_trials(trials: object) -> None:
    if not isinstance(trials, Trials):
        raise ValueError(f"trials must be what sweep returns; got {type(trials).__name__}.")
