"""The table that a sweep fills in, and its exchange between hosts."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from concurrent import futures

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxrules.experiments.task import Outcome

Columns = dict[str, np.ndarray]

_PAUSE = 60
_LATER_COLUMNS = {"history.passes"}  # Stores of version 1 lack them, and they are then NaN.


def columns(outcomes: Outcome) -> Columns:
    """The leaves by name, such as "excess" and "history.loss"."""
    leaves = jax.tree.leaves_with_path(outcomes)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


def join(tables: Sequence[Columns]) -> Columns:
    """The rows of all the tables, in the columns that they share."""
    names = (name for name in tables[0] if all(name in table for table in tables))
    return {name: np.concatenate([table[name] for table in tables]) for name in names}


class Results:
    """An array for each leaf of an outcome, with the axes (cell, seed) in front."""

    def __init__(self, template: Outcome, num_cells: int, seeds: np.ndarray) -> None:
        self._structure = jax.tree.structure(template)
        self._done = np.zeros((num_cells, len(seeds)), bool)
        self._columns = {
            name: np.zeros((num_cells, len(seeds), *leaf.shape), leaf.dtype)
            for name, leaf in columns(template).items()
        }
        self._order = seeds.argsort()
        self._sorted_seeds = seeds[self._order]

    def misfit(self, values: Columns) -> str | None:
        """The name of a column that `values` lacks, or holds in another shape."""
        for name, column in self._columns.items():
            fits = values[name].shape[1:] == column.shape[2:] if name in values else None
            if not (name in _LATER_COLUMNS if fits is None else fits):
                return name
        return None

    def fill(self, cell: int, positions: np.ndarray, values: Columns) -> None:
        if name := self.misfit(values):
            shape = self._columns[name].shape[2:]
            raise ValueError(f"Every trial's {name} must have the shape {shape}.")
        for name, column in self._columns.items():
            column[cell, positions] = values.get(name, np.nan)
        self._done[cell, positions] = True

    def fill_by_seed(self, cell: int, trials: Columns) -> None:
        """Takes those of the trials whose seeds are the sweep's."""
        found = self._sorted_seeds.searchsorted(trials["seed"]).clip(max=len(self._order) - 1)
        used = self._sorted_seeds[found] == trials["seed"]
        self.fill(cell, self._order[found[used]], {name: x[used] for name, x in trials.items()})

    def wanted(self) -> np.ndarray:
        """The trials that are missing and fall to this host. Hosts take them in turn."""
        mine = np.zeros_like(self._done)
        mine.reshape(-1)[jax.process_index() :: jax.process_count()] = True
        return mine & ~self._done

    def gather(self, shape: tuple[int, ...]) -> Outcome:
        """Every host's outcomes, with `shape` in place of the first two axes."""
        leaves = [column.reshape(-1, *column.shape[2:]) for column in self._columns.values()]
        if jax.process_count() > 1:
            leaves = list(map(_exchange, leaves))
        shaped = [leaf.reshape(shape + leaf.shape[1:]) for leaf in leaves]
        return jax.tree.unflatten(self._structure, shaped)


@contextlib.contextmanager
def with_all_hosts() -> Iterator[None]:
    """A block that ends when every host has finished it.

    A collective gives up on a late host: the first after 30 s, and later ones after half an hour.
    So the hosts connect on entering, and then ask each other every minute whether all are done.
    """
    if jax.process_count() == 1:
        yield
        return
    done, answer = threading.Event(), futures.Future[None]()

    def ask_until_done() -> None:
        try:
            while not multihost_utils.process_allgather(np.array(done.wait(_PAUSE))).all():
                pass
            answer.set_result(None)
        except Exception as error:
            answer.set_exception(error)

    multihost_utils.process_allgather(np.array(False))
    threading.Thread(target=ask_until_done, daemon=True).start()
    try:
        yield
    finally:
        done.set()
    answer.result()


def _exchange(column: np.ndarray) -> np.ndarray:
    hosts = jax.process_count()
    mine = np.arange(0, len(column), hosts) + jax.process_index()
    shares = multihost_utils.process_allgather(column.take(mine, 0, mode="clip"))
    return shares.swapaxes(0, 1).reshape(-1, *column.shape[1:])[: len(column)]
