"""Takes a model apart into JSON and arrays."""

import contextlib
import enum
import math
import reprlib
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxrules import schema
from jaxrules.saving import registry

_SCALAR_TAGS = {scalar.cls: tag for tag, scalar in registry.SCALARS.items()}
_COLLECTION_TAGS = {cls: tag for tag, cls in registry.COLLECTIONS.items()}
_MAPPING_TAGS = {cls: tag for tag, cls in registry.MAPPINGS.items()}
_DEFINED_OUTSIDE_NUMPY = 2  # The value of `dtype.isbuiltin` for bfloat16 and its like.


class Encoder:
    """Gives each value's JSON, and gathers the arrays and the user's code that it refers to.

    Types are matched exactly, since a subclass would come back as its base.
    """

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.code: dict[str, Any] = {}

    def encode(self, value: Any, place: str) -> Any:
        """`place` is where the value sits in the model, for errors."""
        cls = type(value)
        if value is None or cls in (bool, int, str) or (cls is float and math.isfinite(value)):
            return value
        if cls is tuple:
            return self._items(value, place)
        if cls in _COLLECTION_TAGS:
            return {_COLLECTION_TAGS[cls]: self._items(value, place)}
        if cls in _MAPPING_TAGS:
            keys = self._items(value, f"list({place})")
            values = [self.encode(item, f"{place}[{key!r}]") for key, item in value.items()]
            return {_MAPPING_TAGS[cls]: {"keys": keys, "values": values}}
        if cls in _SCALAR_TAGS:
            return _scalar(value, place)
        if (tag := f"{cls.__module__.partition('.')[0]}.{cls.__name__}") in registry.PANDAS:
            return {tag: self._items(_pandas_parts(tag, value, place), place)}
        if isinstance(value, jax.Array):
            return {"jax": self._jax_array(value, place)}
        if cls in (np.ndarray, np.memmap):
            return self._array(value, place)
        if isinstance(value, np.generic) and cls is value.dtype.type:
            return {"scalar": self._array(np.asarray(value), place)}
        return self._object(value, place)

    def _items(self, values: Any, place: str) -> list[Any]:
        return [self.encode(item, f"{place}[{i}]") for i, item in enumerate(values)]

    def _jax_array(self, array: jax.Array, place: str) -> Any:
        if isinstance(array, jax.core.Tracer):
            raise ValueError(f"save cannot run under jit, vmap or grad: {place} is being traced.")
        if jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
            raise ValueError(f"Cannot save {place}, a random key. Keep its jax.random.key_data.")
        return {"values": self._array(np.asarray(array), place), "weak": array.weak_type}

    def _array(self, array: np.ndarray, place: str) -> Any:
        if array.dtype in (np.dtype(object), np.dtypes.StringDType()):
            tag = "objects" if array.dtype == object else "strings"
            return {tag: {"shape": array.shape, "items": self._items(array.flat, place)}}
        if array.dtype.hasobject:
            raise _refusal(array, place)
        if array.dtype.isbuiltin == _DEFINED_OUTSIDE_NUMPY:  # A .npy file would forget the type.
            bits = self._array(array.view(f"u{array.itemsize}"), place)
            return {"view": {"bits": bits, "dtype": array.dtype.name}}
        name = str(len(self.arrays))
        self.arrays[name] = array
        return {"array": name}

    def _object(self, value: Any, place: str) -> Any:
        cls = type(value)
        if isinstance(value, enum.Enum) and value.name in type(value).__members__:
            return {self._tag(cls): value.name}
        if ours := schema.BY_CLASS.get(cls):
            return {ours.tag: self._fields(value, ours.fields + ours.added, place)}
        if (names := registry.field_names(cls)) is not None:
            if others := set(getattr(value, "__dict__", ())) - {*names, *dir(cls)}:
                raise ValueError(f"Cannot save {place}: {min(others)!r} is not a declared field.")
            return {self._own_tag(cls): self._fields(value, names, place)}
        # A callable pytree holds parameters, which its name would not bring back.
        if callable(value) and jax.tree_util.all_leaves([value]):
            return {self._own_tag(value): None}
        raise _refusal(value, place)

    def _fields(self, value: Any, names: Sequence[str], place: str) -> dict[str, Any]:
        return {name: self.encode(getattr(value, name), f"{place}.{name}") for name in names}

    def _tag(self, cls: type) -> str:
        return schema.BY_CLASS[cls].tag if cls in schema.BY_CLASS else self._own_tag(cls)

    def _own_tag(self, code: Any) -> str:
        """Different functions of one name, such as lambdas, are numbered as they are met."""
        name, number = registry.own_name(code), 1
        while self.code.setdefault(name, code) != code:
            number += 1
            name = f"{registry.own_name(code)}#{number}"
        return registry.OWN + name


def _scalar(value: Any, place: str) -> Any:
    tag = _SCALAR_TAGS[type(value)]
    _, write, read = registry.SCALARS[tag]
    if repr(read(write(value))) != repr(value):  # As for a time in a named zone.
        raise _refusal(value, place)
    return {tag: write(value)}


def _pandas_parts(tag: str, value: Any, place: str) -> tuple[Any, ...]:
    parts = registry.PANDAS[tag][0](value)
    with contextlib.suppress(KeyError, ValueError):  # A time zone may have no name to go by.
        if registry.from_parts(tag, parts) == value:
            return parts
    raise _refusal(value, place)


def _refusal(value: Any, place: str) -> ValueError:
    return ValueError(
        f"Cannot save {place}: the {type(value).__name__} {reprlib.repr(value)} would not come "
        "back exactly. Use strings or numbers for labels, names and categories, and dicts, lists "
        "and tuples of arrays for parameters."
    )
