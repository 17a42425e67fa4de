"""Compiled work on tables of any length, through blocks of one shape that fit in the cache."""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array

from jaxrules import arrays
from jaxrules.rules import Rule

_BLOCK_ENTRIES, _FEWEST_ROWS = 2**15, 128


def map_rows(
    work: Callable[..., Array], rule: Rule | tuple[Rule, ...], *tables: np.ndarray
) -> np.ndarray:
    """`work(rule, *rows)` on all the tables' rows, in float64. Its last axis is the rows'."""
    total = len(tables[0])
    most = max(_BLOCK_ENTRIES // tables[0][0].size, _FEWEST_ROWS)
    size = arrays.bucket(min(max(total, _FEWEST_ROWS), most))
    with jax.enable_x64(True):
        rule = jax.device_put(arrays.fresh(rule))
        for start in range(0, total, size):
            rows = np.arange(start, start + size)  # Past the end, the last row repeats.
            part = np.asarray(work(rule, *(table.take(rows, 0, mode="clip") for table in tables)))
            if not start:
                result = np.empty((*part.shape[:-1], total))
            result[..., start : start + size] = part[..., : total - start]
    return result
