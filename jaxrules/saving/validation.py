"""Checks that a model's fields suit one another, since `load` runs no constructor."""

import functools
import operator
import typing
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxrules import checks, schema
from jaxrules.fit import Fit
from jaxrules.rules import FunctionRule, Rule
from jaxrules.rules.base import require_shallow

# The classes whose inner rules have the same labels as they do.
_WRAPPERS = {"RuleFit", "FiniteFit", "PacFit", "ReductionFit", "Mixture", "Shifted", "BayesRule"}
_NUMBER = (int, float, np.number, np.ndarray, jax.Array)
_STAND_INS = {int: _NUMBER, float: _NUMBER, np.ndarray: (np.ndarray, jax.Array)}


def validate(
    value: Any, place: str = "model", in_fit: bool = False, num_labels: int | None = None
) -> None:
    """Raises an error at the first field of the wrong type, shape or range.

    A rule on its own may be a batch from `vmap`, a gradient or a mask. So it may have leading
    axes, and only a rule inside a fit must hold probabilities, of that fit's `num_labels`.
    """
    ours = schema.BY_CLASS.get(type(value))
    if isinstance(value, Rule):
        require_shallow(value)
    if ours and isinstance(value, Fit | Rule):
        _check_types(value, ours, place)
    if isinstance(value, Fit):
        in_fit, num_labels = True, None if value.classes is None else len(value.classes)
    inherited = num_labels if ours is None or ours.tag in _WRAPPERS else None
    for part_place, part in _parts(value, place):
        validate(part, part_place, in_fit, inherited)
    if ours is None:
        return
    sizes = {"4": 4} | ({"K": num_labels} if num_labels and isinstance(value, Rule) else {})
    _check_axes(value, ours.axes, sizes, place, in_fit)
    shift = getattr(value, "shift" if isinstance(value, Fit) else "epsilon", 0)
    if in_fit and not 0 <= shift <= 1:
        raise ValueError(f"{place} must have a shift from 0 to 1; got {shift}.")
    if isinstance(value, Fit):
        value.summary()  # It follows every index that the fit holds.


def _parts(value: Any, place: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, FunctionRule):  # Its parameters may be anything.
        return
    if ours := schema.BY_CLASS.get(type(value)):
        yield from ((f"{place}.{name}", getattr(value, name)) for name in ours.fields + ours.added)
    elif isinstance(value, list | tuple | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        yield from ((f"{place}[{key!r}]", item) for key, item in items)


_hints = functools.cache(typing.get_type_hints)


def _check_types(model: Fit | Rule, ours: schema.Schema, place: str) -> None:
    """Holds each field to its annotation, where that is one class."""
    for name in ours.fields + ours.added:
        cls, value = _hints(ours.cls).get(name), getattr(model, name)
        if cls in (Any, jax.Array) or not isinstance(cls, type):
            continue
        is_scalar = cls not in (int, float) or np.ndim(value) == 0
        if not (isinstance(value, _STAND_INS.get(cls, cls)) and is_scalar):
            raise ValueError(f"{place}.{name} must be of type {cls.__name__}; got {value!r}.")


def _check_axes(
    model: object, axes_of: dict[str, str], sizes: dict[str, int], place: str, in_fit: bool
) -> None:
    for name, axes in axes_of.items():
        value, axis_names = operator.attrgetter(name)(model), axes.split()
        is_mask = isinstance(value, bool) and not in_fit
        if is_mask or (value is None and not isinstance(model, Rule)):
            continue
        shape = (len(value),) if isinstance(value, tuple) else np.shape(value)
        is_batch = isinstance(model, Rule) and not in_fit and len(shape) > len(axis_names)
        core = shape[len(shape) - len(axis_names) :] if is_batch else shape
        if len(core) != len(axis_names) or any(
            sizes.setdefault(axis.rstrip("*+"), size - ("+" in axis)) != size - ("+" in axis)
            for axis, size in zip(axis_names, core, strict=True)
        ):
            raise ValueError(f"{place}.{name} has shape {shape}, which does not suit its class.")
        if in_fit and axes.endswith("*"):
            probs = checks.floats(f"{place}.{name}", value)
            if isinstance(model, Rule):  # NaN marks a point outside a rule's domain.
                probs = probs[~np.isnan(probs).any(-1)]
            checks.distributions(f"{place}.{name}", probs)
