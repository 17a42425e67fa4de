"""Digests of a sweep's data and settings, which are the same in every process.

Code has no part in them. A store tells one version of a function from another by running it.
"""

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from jaxrules.pytree import Pytree

_PLAIN = str | bytes | int | complex | np.generic | None


def fingerprint(value: object) -> str:
    digest = hashlib.sha256()
    for part in _parts(value):
        data = part.encode() if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little") + data)
    return digest.hexdigest()[:32]


def _parts(value: Any) -> Iterator[str | bytes]:
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    if isinstance(value, float):
        yield f"{value:.12g}"  # Another processor may round a derived setting differently.
    elif isinstance(value, _PLAIN):
        yield repr(value.item() if isinstance(value, np.generic) else value)
    elif isinstance(value, np.ndarray | jax.Array) and value.dtype.kind in "biuf":
        yield from (str(value.shape), np.asarray(value, "<f8").tobytes())
    else:
        children = _children(value)
        yield f"[{len(children)}]"
        for child in children:
            yield from _parts(child)


def _children(value: Any) -> list[Any]:
    if isinstance(value, Pytree):
        fields = [f for f in dataclasses.fields(value) if f.compare]  # type: ignore[arg-type]
        # Without the fields that are None, a later release can add optional ones.
        given = {f.name: vars(value)[f.name] for f in fields if vars(value).get(f.name) is not None}
        return [type(value).__name__, given]
    if isinstance(value, Mapping):
        return [part for key in sorted(value, key=repr) for part in (key, value[key])]
    if isinstance(value, list | tuple):
        return list(value)
    if hasattr(value, "__array__") and not isinstance(value, type):
        return [np.asarray(value).tolist()]
    return [] if jax.tree_util.all_leaves([value]) else jax.tree.leaves(value)
