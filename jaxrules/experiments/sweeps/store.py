"""A directory of finished trials. docs/formats.md describes its files."""

import collections
import contextlib
import os
import pathlib
import time
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from jaxrules import archive
from jaxrules.experiments.sweeps.chunks import Chunk
from jaxrules.experiments.sweeps.fingerprint import fingerprint
from jaxrules.experiments.sweeps.grid import Cell
from jaxrules.experiments.sweeps.results import Results, columns

_KIND, _VERSION = "jaxrules sweep", 1
_FILES = "trials-*.npz"
_CELL_COLUMNS = ("epsilon", "delta", "sample_size")
_LONGEST_WAIT = 5.0


def read_store(directory: str | os.PathLike) -> dict[str, np.ndarray]:
    """Every trial in a store, finished or not, as columns with a row per trial.

    The columns are epsilon, delta, sample_size, seed and the fields of `Outcome`, and the rows are
    sorted by the first four. It needs no task, and changes nothing.
    """
    parts = []
    for path in sorted(pathlib.Path(directory).glob(_FILES)):
        try:
            parts.append(archive.read(path, _KIND, _VERSION)[1])
        except archive.DamagedFileError:
            warnings.warn(
                f"{path} is damaged. Its trials are left out.", RuntimeWarning, stacklevel=2
            )
    if not parts:
        raise ValueError(f"{directory} holds no trials.")
    table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    keys = np.rec.fromarrays([table[name] for name in (*_CELL_COLUMNS, "seed")])
    _, rows = np.unique(keys, return_index=True)
    return {name: column[rows] for name, column in table.items()}


class Store:
    """Reads the trials that a sweep needs from a directory, and adds the ones that it runs."""

    def __init__(
        self, directory: Any, settings: Mapping[str, Any], cells: Sequence[Cell], seeds: np.ndarray
    ) -> None:
        self._directory = pathlib.Path(directory)
        if self._directory.is_file():
            raise ValueError(f"store must be a directory; {directory} is a file.")
        self._directory.mkdir(parents=True, exist_ok=True)
        self._settings = {name: fingerprint(value) for name, value in settings.items()}
        self._plans = {_promise(cell): fingerprint(cell.plan) for cell in cells}
        self._cells, self._seeds = cells, seeds
        self._unsaved: list[Chunk] = []
        self._opened = self._saved = time.monotonic()

    def restore(self, results: Results) -> None:
        numbers = collections.defaultdict(list)
        for number, cell in enumerate(self._cells):
            numbers[cell[:3]].append(number)
        order = self._seeds.argsort()
        ordered = self._seeds[order]
        for table in self._tables():
            keys = np.stack([table[name] for name in _CELL_COLUMNS], 1)
            starts = np.flatnonzero((keys[1:] != keys[:-1]).any(1)) + 1
            for rows in np.split(np.arange(len(keys)), starts):
                found = np.searchsorted(ordered, table["seed"][rows]).clip(max=len(order) - 1)
                used = ordered[found] == table["seed"][rows]
                for number in numbers[tuple(keys[rows[0]].tolist())]:
                    values = {name: column[rows[used]] for name, column in table.items()}
                    results.fill(number, order[found[used]], values)

    def add(self, chunk: Chunk) -> None:
        """Quick chunks share a file, so that writing stays a small part of the work."""
        self._unsaved.append(chunk)
        now = time.monotonic()
        if now - self._saved >= min((now - self._opened) / 20, _LONGEST_WAIT):
            self.flush()

    def flush(self) -> None:
        chunks, self._unsaved = self._unsaved, []
        if not chunks:
            return
        cells = [self._cells[chunk.cell] for chunk in chunks]
        lengths = [len(chunk.positions) for chunk in chunks]
        table = {
            name: np.repeat([getattr(cell, name) for cell in cells], lengths)
            for name in _CELL_COLUMNS
        }
        table["seed"] = self._seeds[np.concatenate([chunk.positions for chunk in chunks])]
        parts = [columns(chunk.outcomes) for chunk in chunks]
        table |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        plans = {promise: self._plans[promise] for promise in map(_promise, cells)}
        path = self._directory / _FILES.replace("*", uuid.uuid4().hex)
        archive.write(path, _KIND, _VERSION, {"settings": self._settings, "plans": plans}, table)
        self._saved = time.monotonic()

    def _tables(self) -> Iterator[dict[str, np.ndarray]]:
        damaged = []
        for path in sorted(self._directory.glob(_FILES)):
            try:
                header, table = archive.read(path, _KIND, _VERSION)
            except (archive.DamagedFileError, FileNotFoundError):  # Another host may have moved it.
                damaged.append(path)
            else:
                self._require_same(header)
                yield table
        for path in damaged:
            with contextlib.suppress(FileNotFoundError):
                path.rename(path.with_suffix(".damaged"))
            message = f"{path} is damaged. It is set aside, and its trials are run again."
            warnings.warn(message, RuntimeWarning, stacklevel=4)

    def _require_same(self, header: Any) -> None:
        ours, theirs = self._settings | self._plans, header["settings"] | header["plans"]
        for name, digest in theirs.items():
            if ours.get(name, digest) != digest:
                what = name if name in self._settings else f"solver or plan at {name}"
                raise ValueError(
                    f"The store {self._directory} was made with another {what}. "
                    "Restore that setting, or give a new directory."
                )


def _promise(cell: Cell) -> str:
    return f"epsilon {cell.epsilon!r}, delta {cell.delta!r}"
