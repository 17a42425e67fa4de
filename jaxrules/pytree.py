"""The one way to declare a pytree, and how one is shown."""

import dataclasses
import reprlib
from collections.abc import Iterable
from typing import Any, Self, dataclass_transform

import jax
import numpy as np

from jaxrules import text

_MOST_NUMBERS = 8


def static(**options: Any) -> Any:
    """Declares a field that belongs to the tree's structure, so that changing it recompiles.

    Args:
      **options: those of `dataclasses.field`, such as `default`.

    Returns:
      The declaration, to assign to the field in the body of a `Rule`, a `Solver` or a `Task`.

    >>> class Power(Pytree):
    ...     scale: float
    ...     degree: int = static(default=2)
    >>> jax.tree.leaves(Power(0.5))
    [0.5]
    """
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(static,))
class Pytree:
    """Makes each subclass a frozen dataclass and a pytree whose children are its fields.

    JAX rebuilds instances without calling the constructor, so `__post_init__` sees only what a
    caller passed, never a placeholder.

    >>> class Line(Pytree):
    ...     slope: float
    ...     name: str = static(default="line")
    >>> jax.tree.map(lambda leaf: 2 * leaf, Line(1.5))
    Line(slope=3.0, name='line')
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A constructor that the class defines itself is kept.
        init = "__init__" not in vars(cls)
        declared = dataclasses.dataclass(frozen=True, eq=False, repr=False, init=init)
        fields = dataclasses.fields(declared(cls))  # type: ignore[arg-type]
        fixed = [field.name for field in fields if field.metadata.get("static")]
        traced = [field.name for field in fields if field.name not in fixed]
        keys = [jax.tree_util.GetAttrKey(name) for name in traced]

        def flatten(tree: Pytree) -> tuple[list[Any], tuple[Any, ...]]:
            values = vars(tree)
            return [values[name] for name in traced], tuple(values[name] for name in fixed)

        def flatten_with_keys(tree: Pytree) -> tuple[list[Any], tuple[Any, ...]]:
            children, structure = flatten(tree)
            return list(zip(keys, children, strict=True)), structure

        def unflatten(structure: tuple[Any, ...], children: Iterable[Any]) -> Pytree:
            tree = object.__new__(cls)
            vars(tree).update(zip(fixed + traced, (*structure, *children), strict=True))
            return tree

        # Not `register_dataclass`: with it, jit on jax 0.10 confuses classes of equal fields.
        jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)

    def replace(self, **changes: Any) -> Self:
        """Returns a copy with the given fields changed, without calling the constructor."""
        if unknown := changes.keys() - vars(self).keys():
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)!r}.")
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        return copy

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={shown}" for name, shown in self._shown().items())
        return f"{type(self).__name__}({fields})"

    def _shown(self) -> dict[str, str]:
        """Each field in a few characters. A transform may have put anything in a leaf's place."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: _Brief().repr(getattr(self, field.name, None)) for field in fields}

    def _set(self, **fields: Any) -> None:
        """Sets fields of a frozen instance. For constructors only."""
        vars(self).update(fields)


class Tabulated(Pytree):
    """A pytree that a notebook shows as a table."""

    def _table(self) -> text.Grid:
        rows = ([name, shown, _span(getattr(self, name))] for name, shown in self._shown().items())
        return text.Grid(["field", "value", "range"], rows, left=(0, 1, 2))

    def _repr_html_(self) -> str:
        return text.Report(type(self).__name__, self._table().abridged())._repr_html_()


def holds_numbers(leaf: Any) -> bool:
    """Whether a leaf is an array of numbers that can be read here and now."""
    if isinstance(leaf, jax.Array):
        if isinstance(leaf, jax.core.Tracer) or not isinstance(leaf.dtype, np.dtype):
            return False
        return not leaf.is_deleted() and leaf.is_fully_addressable
    return isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind in "biuf"


class _Brief(reprlib.Repr):
    """Shows a small array by its numbers, and any other by its type and shape."""

    def repr1(self, x: Any, level: int) -> str:
        if holds_numbers(x) and x.size <= _MOST_NUMBERS:
            shown = np.array2string(np.asarray(x), separator=", ", formatter={"all": _number})
            return " ".join(shown.split())
        if isinstance(x, np.ndarray | jax.Array | jax.ShapeDtypeStruct):
            return f"{x.dtype}{list(x.shape)}"
        if isinstance(x, Pytree):
            return repr(x)
        return getattr(x, "__name__", None) or super().repr1(x, level)


def _span(leaf: Any) -> str:
    """The least and the greatest entry of an array that is too large to show."""
    if not holds_numbers(leaf) or leaf.size <= _MOST_NUMBERS:
        return ""
    low, high = (extreme.reduce(np.asarray(leaf), None) for extreme in (np.fmin, np.fmax))
    return f"{_number(low)} to {_number(high)}"


def _number(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, np.floating) else str(value)
