"""The table that a sweep fills in, and its exchange between hosts."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxrules.experiments.task import Outcome


def columns(outcomes: Outcome) -> dict[str, Any]:
    """The leaves by name, such as "excess" and "history.loss"."""
    leaves = jax.tree.leaves_with_path(outcomes)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


class Results:
    """An array for each leaf of an outcome, with the axes (cell, seed) in front."""

    def __init__(self, template: Outcome, num_cells: int, num_seeds: int) -> None:
        self._structure = jax.tree.structure(template)
        self._done = np.zeros((num_cells, num_seeds), bool)
        self._columns = {
            name: np.zeros((num_cells, num_seeds, *leaf.shape), leaf.dtype)
            for name, leaf in columns(template).items()
        }

    def fill(self, cell: int, positions: np.ndarray, values: Mapping[str, np.ndarray]) -> None:
        for name, column in self._columns.items():
            if name not in values or values[name].shape[1:] != column.shape[2:]:
                raise ValueError(f"Every trial's {name} must have the shape {column.shape[2:]}.")
            column[cell, positions] = values[name]
        self._done[cell, positions] = True

    def wanted(self) -> np.ndarray:
        """The trials that are missing and fall to this host. Hosts take them in turn."""
        mine = np.zeros_like(self._done)
        mine.reshape(-1)[jax.process_index() :: jax.process_count()] = True
        return mine & ~self._done

    def gather(self, shape: tuple[int, ...]) -> Outcome:
        """Every host's outcomes, with `shape` in place of the first two axes."""
        leaves = [column.reshape(-1, *column.shape[2:]) for column in self._columns.values()]
        if jax.process_count() > 1:
            # A collective gives up on a host that is 30 s late. This barrier waits for it.
            with multihost_utils.live_devices(jax.devices()):
                pass
            leaves = list(map(_exchange, leaves))
        shaped = [leaf.reshape(shape + leaf.shape[1:]) for leaf in leaves]
        return jax.tree.unflatten(self._structure, shaped)


def _exchange(column: np.ndarray) -> np.ndarray:
    hosts = jax.process_count()
    mine = np.arange(0, len(column), hosts) + jax.process_index()
    shares = multihost_utils.process_allgather(column.take(mine, 0, mode="clip"))
    return shares.swapaxes(0, 1).reshape(-1, *column.shape[1:])[: len(column)]
