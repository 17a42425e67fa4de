"""Traceable code that suits the platform and the mesh that it is compiled for."""

import functools
import math
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
from jax.sharding import PartitionSpec

P = ParamSpec("P")
T = TypeVar("T")


def choose(*operands: Any, cpu: Callable[..., T], default: Callable[..., T]) -> T:
    """`cpu(*operands)` in a program for one CPU; on an accelerator or a mesh, `default`'s.

    Code for a CPU walks through the rows in blocks, which on a mesh would gather them.
    """
    if jax.sharding.get_abstract_mesh().auto_axes:
        return default(*operands)
    return jax.lax.platform_dependent(*operands, cpu=cpu, default=default)


def on_any_mesh(function: Callable[P, T]) -> Callable[P, T]:
    """Lets the compiler partition a function of sharded arrays. Every device gets its result.

    Apply it inside `jit`. Keyword arguments pass as they are.
    """

    @functools.wraps(function)
    def partitioned(*arguments: P.args, **options: P.kwargs) -> T:
        meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(arguments))
        mesh = next((mesh for mesh in meshes if not mesh.empty), None)
        if mesh is None or mesh.manual_axes:
            return function(*arguments, **options)
        inner: Callable[..., T] = functools.partial(function, **options)
        if mesh.explicit_axes:
            inner = jax.sharding.auto_axes(inner, out_sharding=PartitionSpec())
        with jax.sharding.use_abstract_mesh(mesh):
            return inner(*arguments)

    return partitioned


def placeholder() -> float:
    """What an unused entry of a result holds: NaN, or infinity where JAX is set to raise at NaN."""
    return math.inf if jax.debug_nans.value else math.nan
