"""Tells whether stored trials are those of the present code, by running some of them again."""

import collections
from collections.abc import Collection, Iterable

import numpy as np

from jaxrules.experiments.sweeps.arms import Arm
from jaxrules.experiments.sweeps.experiment import Experiment
from jaxrules.experiments.sweeps.grid import Cell, CellKey
from jaxrules.experiments.sweeps.results import Columns, columns, join

_FEWEST_TRIALS, _MOST_TRIALS = 4, 256  # Of each cell.
_CHEAP_STEPS = 100_000
_ROUNDING = {"rtol": 1e-6, "atol": 1e-9}


class Witnesses:
    """A few trials of each cell of a store, and the widths of the chunks that computed them."""

    def __init__(self) -> None:
        self._parts: dict[CellKey, list[Columns]] = collections.defaultdict(list)
        self._lanes: dict[CellKey, set[int]] = collections.defaultdict(set)

    def add(self, key: CellKey, trials: Columns, lanes: Iterable[int]) -> None:
        self._parts[key].append(_spread(trials, _MOST_TRIALS))
        self._lanes[key].update(lanes)

    def find_change(
        self, experiment: Experiment, arm: Arm, wanted: Collection[CellKey], same_data: bool
    ) -> str | None:
        """Describes a stored trial that now gives another result, if it finds one.

        It reruns a chunk of each `wanted` cell, or of the cheapest cell if none is stored.
        `same_data` says that fingerprints have shown the data and the settings to be the same.
        """
        stored = {key: join(parts) for key, parts in self._parts.items()}
        if not stored:
            return None
        cheapest = min(stored, key=lambda key: (stored[key]["steps"].max(), key[2]))
        keys = [key for key in stored if key in wanted] or [cheapest]
        # Without users' code only a new release can have changed the trials, and it changes most.
        trusted = same_data and experiment.is_builtin
        if trusted:
            keys = [cheapest] if stored[cheapest]["steps"].max() <= _CHEAP_STEPS else []
        for key in keys:
            cell = arm.cell(*key)
            trials = _spread(stored[key], max(experiment.lanes(cell), _FEWEST_TRIALS))
            changes = _rerun(experiment, cell, trials)
            # The width of a chunk changes the rounding, which some learners amplify.
            for lanes in self._lanes[key] - {experiment.lanes(cell)}:
                if changes:
                    again = _rerun(experiment, cell, trials, lanes)
                    changes = {seed: changes[seed] for seed in changes if seed in again}
            if len(changes) > (len(trials["seed"]) / 2 if trusted else 0):
                seed, change = next(iter(changes.items()))
                epsilon, delta, size = key
                place = f"epsilon {epsilon:g}, delta {delta:g}, {size:,} examples and seed {seed}"
                return f"at {place}, {change}"
        return None


def _spread(trials: Columns, count: int) -> Columns:
    """Trials at evenly spaced ranks of the excess, so that the rare ones at its ends are there."""
    order = trials["excess"].argsort()
    rows = order[np.linspace(0, len(order) - 1, min(count, len(order))).round().astype(int)]
    return {name: column[rows] for name, column in trials.items()}


def _rerun(
    experiment: Experiment, cell: Cell, trials: Columns, lanes: int | None = None
) -> dict[int, str]:
    """What has changed, by seed."""
    changes: dict[int, str] = {}
    for chunk in experiment.run([(cell, trials["seed"])], lanes=lanes):
        seeds = trials["seed"][chunk.rows].tolist()
        for name, new in columns(chunk.results).items():
            if name in trials:
                old = trials[name][chunk.rows]
                same = np.isclose(old, new, **_ROUNDING)  # type: ignore[call-overload]
                same |= ~(np.isfinite(old) | np.isfinite(new))
                for at in zip(*np.nonzero(~same), strict=True):
                    changes.setdefault(seeds[at[0]], f"{name} was {old[at]} and is now {new[at]}")
    return changes
