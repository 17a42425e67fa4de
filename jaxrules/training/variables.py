"""The leaves of a rule that training changes, and which of them are distributions."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrules import arrays
from jaxrules.rules import Rule

Mask = tuple[bool, ...]  # One entry per leaf of a rule.


def read_mask(rule: Rule, trainable: Any) -> Mask:
    """The leaves that `trainable` marks: by default, those that the rule declares."""
    marks = rule.trainable() if trainable is None else trainable
    try:
        flags = jax.tree.leaves(jax.tree.broadcast(marks, rule))
        if not all(isinstance(flag, bool | np.bool_) for flag in flags):
            raise ValueError(f"got {marks!r}")
    except ValueError as error:
        raise ValueError(
            f"trainable must be True, or a tree of Booleans like rule.trainable(): {error}"
        ) from error
    return tuple(map(bool, flags))


def split(rule: Rule, mask: Mask) -> tuple[Any, Any]:
    """The rule with None at its frozen leaves, and that tree with True at each distribution.

    Marked leaves that hold no floats, such as indices, are frozen unless they are distributions.
    """
    leaves, structure = jax.tree.flatten(rule)
    variables, on_simplex = [], []
    for leaf, marked, is_distribution in zip(leaves, mask, distributions(rule), strict=True):
        varies = marked and (is_distribution or is_float(leaf))
        # Without its weak type, a Python number keeps one type through a loop.
        variables.append(jnp.array(x := arrays.as_float(leaf), x.dtype) if varies else None)
        on_simplex.append(is_distribution if varies else None)
    if all(variable is None for variable in variables):
        raise ValueError(f"This {type(rule).__name__} has no trainable leaf that holds floats.")
    return jax.tree.unflatten(structure, variables), jax.tree.unflatten(structure, on_simplex)


def merge(variables: Any, rule: Rule) -> Rule:
    """The rule with these values at its trainable leaves."""
    return jax.tree.map(
        lambda new, old: old if new is None else new, variables, rule, is_leaf=_is_frozen
    )


def project(rule: Rule, variables: Any) -> Any:
    """The nearest values that the rule allows."""
    return jax.tree.map(
        lambda old, new: None if old is None else new,
        variables,
        merge(variables, rule).project(),
        is_leaf=_is_frozen,
    )


def distributions(rule: Rule) -> Mask:
    """Which leaves hold distributions: those that `project` makes sum to 1 along the last axis.

    Asking `project` spares every rule class a second declaration of its constraints. It is asked
    from above and from below, since a ball or a box can also bring large entries to a sum of 1.
    """

    def filled(value: float, leaf: Any) -> Any:
        shape, dtype = jnp.shape(leaf), jnp.result_type(leaf)
        if not isinstance(dtype, np.dtype):
            return jnp.zeros(shape, dtype)
        return np.full(shape, value if is_float(leaf) else 2, dtype)

    def sum_to_one(*leaves: Any) -> bool:
        has_choices = jnp.ndim(leaves[0]) > 0 and leaves[0].shape[-1] > 1
        return has_choices and is_float(leaves[0]) and np.allclose(np.sum(leaves, -1), 1, 1e-3)

    with jax.ensure_compile_time_eval():
        probes = (jax.tree.map(functools.partial(filled, value), rule) for value in (2, 1e-4))
        return tuple(map(sum_to_one, *(jax.tree.leaves(_projected(probe)) for probe in probes)))


def is_float(leaf: Any) -> bool:
    return jnp.issubdtype(jnp.result_type(leaf), jnp.floating)


@jax.jit
def _projected(rule: Rule) -> Rule:
    return rule.project()


def _is_frozen(leaf: Any) -> bool:
    return leaf is None
