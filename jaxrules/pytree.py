"""The one way to declare a pytree."""

import dataclasses
from collections.abc import Iterable
from typing import Any, Self, dataclass_transform

import jax


def static(**options: Any) -> Any:
    """Declares a field that belongs to the tree's structure, so that changing it recompiles."""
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
        declared = dataclasses.dataclass(frozen=True, eq=False, init="__init__" not in vars(cls))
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

    def _set(self, **fields: Any) -> None:
        """Sets fields of a frozen instance. For constructors only."""
        vars(self).update(fields)
