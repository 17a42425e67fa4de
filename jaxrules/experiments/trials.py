"""What `sweep` returns."""

import dataclasses
from typing import Any

import numpy as np

from jaxrules import text
from jaxrules.solvers import History, Status


@dataclasses.dataclass(frozen=True, eq=False)
class Trials:
    """A grid of trials, in NumPy arrays.

    A cell is an (epsilon, delta), or with given sample sizes an (epsilon, delta, size). Fields of
    trials have the cells' axes and then the seed's.

    Attributes:
      loss_name: "log" or "quadratic".
      epsilons, deltas, seeds: the axes.
      sample_size, shift: of each cell.
      guaranteed: whether the theorem applies: the sample sizes are its own, and every trial
        converged to a gap as small as it asks.
      excess, gap, steps, status: of each trial, as in `Trial`.
      weights: of each trial, with a last axis for the rules.
      history: of each trial, if it was asked for.
    """

    loss_name: str
    epsilons: np.ndarray
    deltas: np.ndarray
    seeds: np.ndarray
    sample_size: np.ndarray
    shift: np.ndarray
    guaranteed: np.bool_
    excess: np.ndarray
    gap: np.ndarray
    steps: np.ndarray
    status: np.ndarray
    weights: np.ndarray
    history: History | None

    @property
    def converged(self) -> np.ndarray:
        """Whether each trial's solver reached its stop test."""
        return self.status == Status.CONVERGED

    @property
    def failed(self) -> np.ndarray:
        """Whether each trial's excess is above its epsilon, or its solver did not converge."""
        return ~(self.converged & (self.excess <= self._grid()["epsilon"]))

    def failure_rate(self) -> np.ndarray:
        """The share of each cell's trials that failed. The promise is that it is below delta."""
        return self.failed.mean(-1)

    def summary(self) -> str:
        """One line per cell, with the failure rate beside delta."""
        grid = self._grid()
        columns = {
            "epsilon": (grid["epsilon"][..., 0], "g"),
            "delta": (grid["delta"][..., 0], "g"),
            "failure rate": (self.failure_rate(), ".4f"),
            "examples": (self.sample_size, ","),
            "mean excess": (self.excess.mean(-1), ".2e"),
            "worst excess": (self.excess.max(-1), ".2e"),
            "mean steps": (self.steps.mean(-1), ",.1f"),
            "unconverged": ((~self.converged).sum(-1), ","),
        }
        cells = [[format(value, spec) for value in data.flat] for data, spec in columns.values()]
        verdict = "The theorem applies" if self.guaranteed else "No theorem applies"
        title = f"{self.excess.size:,} trials under {self.loss_name} loss. {verdict}."
        return text.Report(title, text.Table(list(columns), zip(*cells, strict=True)))

    def to_dataframe(self) -> Any:
        """A pandas data frame with one row per trial. Needs the `tables` extra."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_dataframe needs pandas: install the 'tables' extra.") from error
        fields = ("excess", "gap", "steps", "converged", "failed")
        columns = self._grid() | {name: getattr(self, name) for name in fields}
        return pandas.DataFrame({name: values.ravel() for name, values in columns.items()})

    def __repr__(self) -> str:
        return str(self.summary())

    def _grid(self) -> dict[str, np.ndarray]:
        """Each trial's settings."""
        inner = (1,) * (self.excess.ndim - 2)
        settings = {
            "epsilon": self.epsilons.reshape(-1, 1, *inner),
            "delta": self.deltas.reshape(-1, *inner),
            "sample_size": self.sample_size[..., None],
            "seed": self.seeds,
        }
        return {name: np.broadcast_to(axis, self.excess.shape) for name, axis in settings.items()}
