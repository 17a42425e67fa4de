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


def join_padded(tables: Sequence[Columns]) -> Columns:
    """The rows of all the tables, in all their columns. NaN or zero fills in what a table lacks."""

    def whole(name: str) -> np.ndarray:
        parts = [table[name] for table in tables if name in table]
        if len({part.ndim for part in parts}) > 1:
            raise ValueError(f"{name} must have the same number of axes in every task.")
        shape = np.max([part.shape for part in parts], 0)[1:]
        blank = np.nan if parts[0].dtype.kind == "f" else 0
        column = np.full((starts[-1], *shape), blank, parts[0].dtype)
        for start, table in zip(starts, tables, strict=False):
            if name in table:
                column[start:][tuple(map(slice, table[name].shape))] = table[name]
        return column

    starts = np.cumsum([0, *(len(table["excess"]) for table in tables)])
    names = dict.fromkeys(name for table in tables for name in table)
    return {name: whole(name) for name in names} if tables[1:] else tables[0]


class Results:
    """An array for each leaf of an outcome, with the axes (cell, seed) in front."""

    def __init__(self, template: Outcome, num_cells: int, seeds: np.ndarray) -> None:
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

    def gather(self) -> Columns:
        """Every host's outcomes, with a row for each trial."""
        rows = {name: x.reshape(self._done.size, *x.shape[2:]) for name, x in self._columns.items()}
        return {name: _exchange(x) for name, x in rows.items()} if jax.process_count() > 1 else rows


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
