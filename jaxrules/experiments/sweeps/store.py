"""A directory of finished trials. docs/formats.md describes its files."""

import collections
import contextlib
import os
import pathlib
import re
import time
import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxrules import archive, checks
from jaxrules.experiments.sweeps.arms import Arm, Labels, as_labels
from jaxrules.experiments.sweeps.experiment import Experiment
from jaxrules.experiments.sweeps.fingerprint import fingerprint
from jaxrules.experiments.sweeps.grid import Cell, CellKey
from jaxrules.experiments.sweeps.results import Columns, Results, join, join_padded
from jaxrules.experiments.sweeps.verification import Witnesses

_KIND, _VERSION = "jaxrules sweep", 2
_FILES, _FIRST_FILE = "trials-*.npz", "trials-first.npz"
_CELL_COLUMNS = ("epsilon", "delta", "sample_size")
_PLAIN_SETTINGS = ("loss", "max_steps", "history")  # Version 1's other digests covered bytecode.
_LONGEST_WAIT = 5.0
_ARMS = ("", "task=*/", "solver=*/", "task=*/solver=*/")  # Where the files of an arm may lie.


def read_store(directory: str | os.PathLike) -> dict[str, np.ndarray]:
    """Reads every trial in a store, finished or not. It needs no task, and changes nothing.

    Args:
      directory: the `store` of a sweep.

    Returns:
      Columns with a row per trial: any task and solver, then epsilon, delta, sample_size and seed,
      by which the rows are sorted; and the fields of `Outcome`, such as "metrics.train_loss".

    >>> import tempfile, jaxrules
    >>> task = jaxrules.MixtureTask([1.0], [[0.3, 0.7]], [[[0.9, 0.1], [0.1, 0.9]]])
    >>> with tempfile.TemporaryDirectory() as store:
    ...     trials = jaxrules.sweep(task, 0.1, 0.05, seeds=20, store=store)
    ...     len(read_store(store)["excess"])
    20
    """
    arms: dict[tuple[Any, ...], list[Columns]] = collections.defaultdict(list)
    for path in sorted(p for arm in _ARMS for p in pathlib.Path(directory).glob(arm + _FILES)):
        try:
            header, table = archive.read(path, _KIND, _VERSION)
        except archive.DamagedFileError:
            checks.warn(f"{path} is damaged. Its trials are left out.", RuntimeWarning)
            continue
        if table:
            arms[tuple(header.get("labels", {}).items())].append(table)
    if not arms:
        raise ValueError(f"{directory} holds no trials.")
    tables, labels = list(map(join, arms.values())), list(map(dict, arms))
    lengths = [len(table["seed"]) for table in tables]
    axes = {axis: as_labels(arm[axis] for arm in labels).repeat(lengths) for axis in labels[0]}
    table = axes | join_padded(tables)
    keys = np.rec.fromarrays([table[name] for name in (*axes, *_CELL_COLUMNS, "seed")])
    _, rows = np.unique(keys, return_index=True)
    return {name: column[rows] for name, column in table.items()}


def claim(directory: str | os.PathLike, arm: Arm) -> None:
    """Keeps the directory for sweeps that share what this arm shares with the others.

    A sweep with labelled axes writes a first file without trials, and gives each arm a store below.
    """
    directory = _made(directory)
    settings = _fingerprints(arm) | dict.fromkeys(arm.labels, "an axis")
    if not any(directory.glob(_FILES)):
        header = {"settings": settings, "plans": {}, "lanes": []}
        archive.create(directory / _FIRST_FILE, _KIND, _VERSION, header, {})
    for path in sorted(directory.glob(_FILES)):
        try:
            theirs = archive.read(path, _KIND, _VERSION)[0]["settings"]
        except (archive.DamagedFileError, FileNotFoundError):
            _set_aside(path)
            return claim(directory, arm)
        if changed := [name for name in settings if theirs.get(name) != settings[name]]:
            raise _refusal(directory, f"another {changed[0]}")
    archive.remove_partial_files(directory)


class Store:
    """Reads the trials that an arm needs from a directory, and adds the ones that it runs.

    It refuses a directory whose data or settings differ, or whose trials no longer repeat.
    """

    def __init__(self, directory: str | os.PathLike, experiment: Experiment, arm: Arm) -> None:
        self._directory = _made(pathlib.Path(directory, *_subdirectories(arm.labels)))
        self._settings = _fingerprints(arm)
        self._plans = {_promise(cell): fingerprint(cell.plan) for cell in arm.cells}
        self._experiment, self._arm = experiment, arm
        self._unsaved: list[Columns] = []
        self._promises: set[str] = set()
        self._lanes: set[int] = set()
        self._claimed = False
        self._opened = self._saved = time.monotonic()

    def restore(self, results: Results) -> None:
        """Fills in the stored trials, once they are verified, and tidies up after a kill."""
        self._claimed = self._verify(results)
        archive.remove_partial_files(self._directory)

    def add(self, cell: Cell, seeds: np.ndarray, outcomes: Columns, lanes: int) -> None:
        """Quick chunks share a file, so that writing stays a small part of the work."""
        keys = {name: np.full(len(seeds), getattr(cell, name)) for name in _CELL_COLUMNS}
        self._unsaved.append(keys | {"seed": seeds} | outcomes)
        self._promises.add(_promise(cell))
        self._lanes.add(lanes)
        now = time.monotonic()
        if not self._claimed or now - self._saved >= min((now - self._opened) / 20, _LONGEST_WAIT):
            self.flush()

    def flush(self) -> None:
        parts, self._unsaved = self._unsaved, []
        if not parts:
            return
        plans = {promise: self._plans[promise] for promise in sorted(self._promises)}
        header = {"settings": self._settings, "plans": plans, "lanes": sorted(self._lanes)}
        header |= {"labels": self._arm.labels} if self._arm.labels else {}
        self._promises, self._lanes = set(), set()
        content = _KIND, _VERSION, header, join(parts)
        # Of sweeps that found the directory empty, only one can write the first file.
        while not self._claimed:
            if archive.create(self._directory / _FIRST_FILE, *content):
                self._claimed, self._saved = True, time.monotonic()
                return
            self._claimed = self._verify(None)
        archive.create(self._directory / _FILES.replace("*", uuid.uuid4().hex), *content)
        self._saved = time.monotonic()

    def _verify(self, results: Results | None) -> bool:
        """Checks the directory, copies its trials to `results`, and says whether it has any."""
        numbers = collections.defaultdict(list)
        for number, cell in enumerate(self._arm.cells):
            numbers[cell.key].append(number)
        witnesses, damaged, has_digests = Witnesses(), [], []
        for path in sorted(self._directory.glob(_FILES)):
            try:
                header, table = archive.read(path, _KIND, _VERSION)
            except (archive.DamagedFileError, FileNotFoundError):  # Another host may have moved it.
                damaged.append(path)
                continue
            has_digests.append(self._require_same(header))
            if results and (name := results.misfit(table)):
                raise _refusal(self._directory, f"another shape of {name}")
            for key, trials in _by_cell(table):
                witnesses.add(key, trials, header.get("lanes", ()))
                for number in numbers.get(key, ()) if results else ():
                    results.fill_by_seed(number, trials)  # type: ignore[union-attr]
        if change := witnesses.find_change(self._experiment, self._arm, numbers, all(has_digests)):
            raise _refusal(self._directory, f"another task or other code: {change}")
        for path in damaged:
            _set_aside(path)
        return bool(has_digests)

    def _require_same(self, header: Any) -> bool:
        """Compares the fingerprints, and says whether the file has them all."""
        ours, theirs = self._settings | self._plans, header["settings"] | header["plans"]
        complete = "lanes" in header
        for name in theirs if complete else _PLAIN_SETTINGS:
            if ours.get(name, theirs[name]) != theirs[name]:
                what = name if name in self._settings else f"solver or plan at {name}"
                raise _refusal(self._directory, f"another {what}")
        return complete


def _made(directory: str | os.PathLike) -> pathlib.Path:
    path = pathlib.Path(directory)
    if path.is_file():
        raise ValueError(f"store must be a directory; {directory} is a file.")
    path.mkdir(parents=True, exist_ok=True)
    return path


def _subdirectories(labels: Labels) -> Iterator[str]:
    """Names that any file system takes, and that differ wherever the labels do."""
    for axis, label in labels.items():
        yield f"{axis}={re.sub(r'[^A-Za-z0-9.]+', '_', str(label))[:40]}-{fingerprint(label)[:8]}"


def _fingerprints(arm: Arm) -> dict[str, str]:
    # A function is judged by the solvers that it returns, which are in the plans.
    solver = "function" if callable(arm.options.solver) else arm.options.solver or "newton"
    # What a task of the user's prepares may come from a file, which its fields only name.
    is_ours = type(arm.given).__module__.startswith("jaxrules.")
    task = arm.given if is_ours else (arm.given, arm.task)
    settings = {"task": task, **arm.options._replace(solver=solver)._asdict()}
    return {name: fingerprint(value) for name, value in settings.items()}


def _set_aside(path: pathlib.Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        path.replace(path.with_suffix(".damaged"))
    checks.warn(
        f"{path} is damaged. It is set aside, and its trials are run again.", RuntimeWarning
    )


def _refusal(directory: pathlib.Path, cause: str) -> ValueError:
    return ValueError(
        f"The store {directory} was made with {cause}. Go back to that, or give a new directory. "
        "read_store still reads it."
    )


def _by_cell(table: Columns) -> Iterator[tuple[CellKey, Columns]]:
    """The stretches of rows that belong to one cell."""
    keys = np.stack([table[name] for name in _CELL_COLUMNS], 1)
    starts = np.flatnonzero((keys[1:] != keys[:-1]).any(1)) + 1
    for start, stop in zip([0, *starts], [*starts, len(keys)], strict=True):
        epsilon, delta, size = keys[start].tolist()
        yield (epsilon, delta, int(size)), {name: x[start:stop] for name, x in table.items()}


def _promise(cell: Cell) -> str:
    return f"epsilon {cell.epsilon!r}, delta {cell.delta!r}"
