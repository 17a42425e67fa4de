"""What files hold of each class. The class may move or change; its tag and its fields may not."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Fields = dict[str, Any]
ClassT = TypeVar("ClassT", bound=type)


class Schema(NamedTuple):
    """The arguments of `stored`, with the class that they describe."""

    cls: type
    tag: str
    fields: tuple[str, ...]
    added: tuple[str, ...]
    upgrade: Callable[[Fields], Fields]
    axes: dict[str, str]

    def complete(self, found: Fields) -> Fields:
        """A file's fields as the class has them today. One that it lacks takes its default."""
        return _defaults(self.cls) | self.upgrade(found)


BY_TAG: dict[str, Schema] = {}
BY_CLASS: dict[type, Schema] = {}


def stored(
    tag: str,
    fields: str = "",
    *,
    added: str = "",
    upgrade: Callable[[Fields], Fields] = dict,
    axes: dict[str, str] | None = None,
) -> Callable[[ClassT], ClassT]:
    """Lets `save` and `load` take a dataclass, a named tuple or an enum.

    Args:
      tag: what files call the class.
      fields: the attributes that every file holds, separated by spaces.
      added: attributes that files of earlier releases lack. Each needs a default, or `upgrade`.
      upgrade: turns the fields that a file holds into the class's, where the two have parted.
      axes: the shapes that `load` checks, by field, with axes named as in einsum. "*" marks an
        axis of probabilities, and "+" adds 1 to its size.
    """

    def register(cls: ClassT) -> ClassT:
        schema = Schema(cls, tag, tuple(fields.split()), tuple(added.split()), upgrade, axes or {})
        BY_TAG[tag] = BY_CLASS[cls] = schema
        return cls

    return register


def _defaults(cls: type) -> Fields:
    if not dataclasses.is_dataclass(cls):
        return getattr(cls, "_field_defaults", {})
    fields = dataclasses.fields(cls)
    return {
        field.name: field.default for field in fields if field.default is not dataclasses.MISSING
    }
