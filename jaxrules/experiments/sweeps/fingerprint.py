"""Digests that tell one task or setting from another, and are the same in every process."""

import contextlib
import dis
import functools
import hashlib
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from jaxrules.pytree import Pytree

_PLAIN = str | bytes | int | float | complex | np.generic | None


def fingerprint(value: Any) -> str:
    digest = hashlib.sha256()
    for part in _parts(value, {}):
        data = part.encode() if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little") + data)
    return digest.hexdigest()[:32]


def _parts(value: Any, seen: dict[int, Any]) -> Iterator[str | bytes]:
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    if isinstance(value, float):
        yield f"{value:.12g}"  # Another processor may round a derived setting differently.
    elif isinstance(value, _PLAIN):
        yield repr(value.item() if isinstance(value, np.generic) else value)
    elif isinstance(value, np.ndarray | jax.Array) and value.dtype.kind in "biuf":
        yield from (str(value.shape), np.asarray(value, "<f8").tobytes())
    else:
        children = [] if id(value) in seen else _children(value)
        yield f"{getattr(value, '__qualname__', type(value).__qualname__)}/{len(children)}"
        if children:
            seen[id(value)] = value
            for child in children:
                yield from _parts(child, seen)
            if not callable(value):  # Code counts once. Data counts wherever it is, shared or not.
                del seen[id(value)]


def _children(value: Any) -> list[Any]:
    """What else defines `value`. Code counts, with the data and the functions that it refers to."""
    match value:
        case Mapping():
            return [part for key in sorted(value, key=repr) for part in (key, value[key])]
        case list() | tuple():
            return list(value)
        case set() | frozenset():
            return sorted(map(fingerprint, value))
        case _ if hasattr(value, "__array__") and not isinstance(value, type):
            return [list(getattr(value, "columns", ())), np.asarray(value).tolist()]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case types.MethodType():
            return [value.__func__, value.__self__]
        case types.CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case types.ModuleType():
            return [value.__name__]
        case type():
            members = [
                vars(base).items() for base in value.__mro__ if not _is_library(base.__module__)
            ]
            return [item for items in members for item in items if _is_written(item[0])]
        case property():
            return [value.fget]
        case types.FunctionType():
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            if _is_library(value.__module__):  # Its name suffices, and outlasts an upgrade.
                return enclosed
            loaded = _names(value.__code__, "LOAD_GLOBAL")
            used = {name: value.__globals__.get(name) for name in loaded}
            inside = _module_members([*enclosed, *used.values()], _names(value.__code__, "LOAD_"))
            defaults = value.__defaults__, value.__kwdefaults__
            return [value.__code__, defaults, enclosed, used, inside]
        case _ if hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
        case _ if not isinstance(value, Pytree):
            # What pickle would keep, though nothing is pickled. It sees into slots and C types.
            with contextlib.suppress(Exception):  # Objects refuse with errors of any type.
                reduced = value.__reduce_ex__(4)
                return [list(part) if isinstance(part, Iterator) else part for part in reduced]
    return [type(value), getattr(value, "__dict__", {})]


def _names(code: types.CodeType, operation: str) -> set[str]:
    """The names that the code, or any nested in it, uses in such operations."""
    steps = (step for step in dis.get_instructions(code) if step.opname.startswith(operation))
    inner = (_names(item, operation) for item in code.co_consts if isinstance(item, types.CodeType))
    return {step.argval for step in steps if step.opcode in dis.hasname}.union(*inner)


def _module_members(values: list[Any], names: set[str]) -> dict[str, Any]:
    """What goes by these names in the user's own modules among `values`, and in those within."""
    members: dict[str, Any] = {}
    while values:
        module = values.pop()
        if isinstance(module, types.ModuleType) and not _is_library(module.__name__):
            for name in names & vars(module).keys():
                if (path := f"{module.__name__}.{name}") not in members:
                    members[path] = vars(module)[name]
                    values.append(members[path])
    return members


def _is_written(member: str) -> bool:
    return member == "__call__" or not member.startswith(("__", "_abc_"))


def _is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package == "jaxrules" or package in sys.stdlib_module_names:
        return True
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    return "site-packages" in path or "dist-packages" in path
