"""Arrays that are padded to one of a few lengths, and that JAX can take without a copy."""

import gc
import math

import numpy as np

from jaxrules import arrays, machine
from jaxrules.solvers import Problem

_LARGE = 2**20
_MANY_RULES = 64


def allocate(rows: int, *row_shape: int) -> np.ndarray:
    """A table whose first `rows` are to be filled in. The others hold harmless values."""
    large = rows * math.prod(row_shape) > _LARGE
    if large:
        gc.collect(0)  # JAX lets go of the last fit's table only at a collection.
    table = machine.aligned(
        (arrays.bucket(rows, per_doubling=128 if large else 2), *row_shape), float
    )
    table[rows:] = 0.5
    return table


def pad(values: np.ndarray, table: np.ndarray) -> np.ndarray:
    """One value for each row, and zero for the padding."""
    padded = machine.aligned((len(table),), values.dtype)
    padded[: len(values)], padded[len(values) :] = values, 0
    return padded


def is_cheap_to_widen(problem: Problem) -> bool:
    """Whether `with_rules` costs little. Among many rules the solve far outlasts a copy."""
    return problem.size <= (2 * _LARGE if problem.num_rules > _MANY_RULES else _LARGE // 2)


def rule_order(rules: int) -> np.ndarray:
    """The rules' numbers, then some again to make up one of a few counts.

    Copies change neither the least loss nor the gap, whichever the loss.
    """
    return np.arange(max(arrays.bucket(rules, 4 if rules > _MANY_RULES else 2), 4)) % rules


def with_rules(problem: Problem, order: np.ndarray) -> Problem:
    """The problem over the rules of `rule_order`."""
    if len(order) == problem.num_rules:
        return problem
    table = machine.aligned((*problem.outputs.shape[:-1], len(order)), float)
    return problem.replace(outputs=problem.outputs.take(order, -1, table, mode="clip"))
