"""Puts a model together from JSON and arrays."""

import enum
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrules import schema
from jaxrules.saving import registry


class MismatchError(Exception):
    """The file may be sound, but it does not suit the classes at hand."""


class Decoder:
    """Inverts `Encoder`. A tag only ever selects from the registry, or from the caller's code."""

    def __init__(self, arrays: Mapping[str, np.ndarray], code: Mapping[str, Any]) -> None:
        self._arrays = arrays
        self._known: dict[str, Any] = {tag: ours.cls for tag, ours in schema.BY_TAG.items()}
        self._known |= {registry.OWN + name: item for name, item in code.items()}

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return tuple(map(self.decode, node))
        if not isinstance(node, dict):
            return node
        [(tag, content)] = node.items()
        match tag:
            case "array":
                return self._arrays[content]
            case "scalar":
                return self.decode(content)[()]
            case "view":
                return self.decode(content["bits"]).view(content["dtype"])
            case "jax":
                return _on_device(self.decode(content["values"]), content["weak"])
            case "objects" | "strings":
                items = np.fromiter(self.decode(content["items"]), object).reshape(content["shape"])
                return items if tag == "objects" else items.astype(np.dtypes.StringDType())
            case _ if tag in registry.MAPPINGS:
                keys, values = self.decode(content["keys"]), self.decode(content["values"])
                return registry.MAPPINGS[tag](zip(keys, values, strict=True))
            case _ if tag in registry.COLLECTIONS:
                return registry.COLLECTIONS[tag](self.decode(content))
            case _ if tag in registry.SCALARS:
                return registry.SCALARS[tag].read(content)
            case _ if tag in registry.PANDAS:
                return registry.from_parts(tag, self.decode(content))
            case _ if tag in self._known:
                return self._object(tag, content)
        raise MismatchError(f"it holds a {tag!r}, which this jaxrules lacks. Upgrade jaxrules")

    def _object(self, tag: str, content: Any) -> Any:
        known, name = self._known[tag], tag.removeprefix(registry.OWN)
        if content is None and tag not in schema.BY_TAG:
            return known
        if isinstance(content, str):
            if not (isinstance(known, enum.EnumType) and content in known.__members__):
                raise MismatchError(f"its {name} is an enum with the member {content!r}")
            return known[content]
        ours = schema.BY_TAG.get(tag)
        names, optional = (ours.fields, ours.added) if ours else (registry.field_names(known), ())
        if names is None or set(names) != content.keys() - set(optional):
            raise MismatchError(
                f"its {name} is a class with the fields {list(content)}, unlike {known!r}"
            )
        fields = {key: self.decode(value) for key, value in content.items()}
        return _assemble(known, ours.complete(fields) if ours else fields)


def _assemble(cls: type, fields: Mapping[str, Any]) -> Any:
    """An instance with exactly these fields. No constructor runs, so none can change them."""
    names = registry.field_names(cls) or ()
    if issubclass(cls, tuple):
        return tuple.__new__(cls, (fields[name] for name in names))
    instance: Any = object.__new__(cls)
    for name in names:
        object.__setattr__(instance, name, fields[name])
    return instance


def _on_device(values: np.ndarray, weak: bool) -> jax.Array:
    """Type and weakness both decide the precision in which a user's function computes."""
    with jax.enable_x64(values.real.itemsize == 8):
        if not weak:
            return jnp.asarray(values)
        python_zero = values.dtype.type(0).item()
        return jnp.full(values.shape, python_zero).at[...].set(values)
