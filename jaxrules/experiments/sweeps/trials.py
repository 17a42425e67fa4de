"""What `sweep` returns."""

import dataclasses
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxrules import bounds, checks, text
from jaxrules.experiments.sweeps import complexity, tables
from jaxrules.schema import Fields, stored
from jaxrules.solvers import History, Status

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_SHARED = ("epsilons", "deltas", "seeds", "loss_name", "distance", "guaranteed", "tasks", "solvers")


def _upgrade(fields: Fields) -> Fields:
    """0.2.0 had no labelled axes, and counted a capped solver as a failure."""
    return {
        "capped": np.zeros(fields["excess"].shape, bool),
        "theorem_applies": np.asarray(fields["guaranteed"]),
        "no_data_excess": np.array(np.nan),
        "metrics": {},
    } | fields


@stored(
    "Trials",
    "loss_name epsilons deltas seeds sample_size theorem_size shift step_bound guaranteed "
    "excess standard_error gap steps status weights history",
    added="capped theorem_applies no_data_excess metrics examples estimated_size distance tasks "
    "solvers theorem_curve",
    upgrade=_upgrade,
)
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Trials(text.Summarised):
    """A grid of trials, in NumPy arrays.

    The axes are (task, solver, epsilon, delta, sample_size, seed), less those for which `sweep` got
    no mapping or no sizes. An arm is a (task, solver), and a cell is all but the seed.

    Attributes:
      loss_name: the loss.
      distance: the name of the distance that `excess` is in, if it is not the loss's own.
      tasks, solvers: the keys of `sweep`'s mappings, or None.
      epsilons, deltas, seeds: the other axes.
      sample_size, shift: of each cell.
      theorem_size: of each arm, epsilon and delta, the theorem's sample size; NaN if there is none.
      theorem_curve: with several `sample_sizes`, the same at each of `curve_epsilons`, or None.
      estimated_size: like `theorem_size`, what will probably do, with no guarantee; or NaN or None.
      step_bound: of each cell, the proved limit on the steps; NaN if there is none.
      no_data_excess: of each arm, the excess with no examples; NaN if it is unknown.
      theorem_applies: of each arm, whether the sample sizes are a theorem's, and in every trial
        the learner did all that it asks.
      guaranteed: whether that holds for all arms.
      excess, standard_error, gap, steps, status: of each trial, as in `Outcome`.
      capped: of each trial, whether its solver ran out of steps.
      weights, history: of each trial, with further axes, or None. NaN pads those of smaller tasks.
      metrics: by name, what each trial reported; NaN where its task has no such metric.
      examples: how many each trial drew, if the learner stops by itself; otherwise None.
        `sample_size` is then the most that it may draw.
    """

    loss_name: str
    epsilons: np.ndarray
    deltas: np.ndarray
    seeds: np.ndarray
    sample_size: np.ndarray
    theorem_size: np.ndarray
    shift: np.ndarray
    step_bound: np.ndarray
    guaranteed: np.bool_
    excess: np.ndarray
    standard_error: np.ndarray
    gap: np.ndarray
    steps: np.ndarray
    status: np.ndarray
    weights: np.ndarray | None
    history: History | None
    capped: np.ndarray
    theorem_applies: np.ndarray
    no_data_excess: np.ndarray
    metrics: dict[str, np.ndarray]
    examples: np.ndarray | None = None
    estimated_size: np.ndarray | None = None
    distance: str | None = None
    tasks: np.ndarray | None = None
    solvers: np.ndarray | None = None
    theorem_curve: np.ndarray | None = None

    @property
    def sample_sizes(self) -> np.ndarray | None:
        """The axis of given sample sizes, if there is one."""
        promises = self.theorem_size.ndim
        return self.sample_size[(0,) * promises] if self.sample_size.ndim > promises else None

    @property
    def curve_epsilons(self) -> np.ndarray:
        """Evenly spaced on a log scale, from 1 to the least of `epsilons`."""
        return complexity.curve_epsilons(self.epsilons)

    @property
    def axes(self) -> dict[str, np.ndarray]:
        """The labels of each axis, by its name and in order."""
        values = self.tasks, self.solvers, self.epsilons, self.deltas, self.sample_sizes, self.seeds
        return {name: x for name, x in zip(tables.AXES, values, strict=True) if x is not None}

    @property
    def converged(self) -> np.ndarray:
        """Whether each trial's solver converged."""
        return self.status == Status.CONVERGED

    @property
    def failed(self) -> np.ndarray:
        """Whether each trial's excess is above its epsilon, or its learner broke down."""
        return self._judged_excess() > tables.along(self.axes, "epsilon")

    def select(self, *, task: Any = None, solver: Any = None) -> Self:
        """The trials of one task, one solver or both, without those axes.

        Args:
          task, solver: keys of the mappings that `sweep` was given.

        Returns:
          The part of the grid.
        """
        keys = {"task": task, "solver": solver}
        index: list[int | slice] = []
        for name, key in keys.items():
            labels = self.axes[name].tolist() if name in self.axes else []
            if key is None:
                index += [slice(None)] * bool(labels)
            elif key in labels or str(key) in labels:
                index.append(labels.index(key if key in labels else str(key)))
            else:
                raise ValueError(f"{name} must be one of the sweep's, {labels}; got {key!r}.")
        dropped: dict[str, Any] = {
            f"{name}s": None for name, key in keys.items() if key is not None
        }
        fields = {name: value for name, value in vars(self).items() if name not in _SHARED}
        part = jax.tree.map(lambda x: x[(*index, ...)], fields)
        return dataclasses.replace(
            self, **part, **dropped, guaranteed=part["theorem_applies"].all()
        )

    def failure_rate(self) -> np.ndarray:
        """The share of each cell's trials that failed. The promise is that it is below delta."""
        return self.failed.mean(-1)

    def failure_interval(self, confidence: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The exact (Clopper-Pearson) interval of each cell's true failure rate.

        Args:
          confidence: the chance that it covers.

        Returns:
          The lower and the upper limits.
        """
        level = checks.fractions("confidence", confidence, allow_one=False)
        return bounds.clopper_pearson(self.failed.sum(-1), len(self.seeds), 1 - level)

    def excess_quantile(self, q: ArrayLike) -> np.ndarray:
        """Quantiles of the excess. A trial whose learner broke down ranks last, as infinity.

        Args:
          q: a level in [0, 1]. A list of them adds a first axis.

        Returns:
          The quantile of each cell.
        """
        return np.quantile(self._judged_excess(), np.asarray(q), -1, method="inverted_cdf")

    def sample_complexity(
        self, confidence: float | None = None, *, interpolate: bool = True
    ) -> np.ndarray:
        """The sample size from which the failure rate stays at most delta.

        Args:
          confidence: if given, the size from which the rate's upper limit does.
          interpolate: whether to join the 1 - delta quantiles of the excess at neighbouring sizes
            by a power law. If not, the result is one of `sample_sizes`.

        Returns:
          A size for each arm, epsilon and delta. It is the smallest that was tried if that
          sufficed, and infinite if the largest did not.

        Warns:
          UserWarning: if there are too few seeds to show a failure rate as low as delta.
        """
        _, upper, between = self._crossing(confidence, upper=True)
        if caution := complexity.too_few_seeds(len(self.seeds), self.deltas.min(), confidence):
            checks.warn(caution)
        return np.fmin(upper, between) if interpolate else upper

    def sample_complexity_interval(self, confidence: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The sizes at which the limits of the failure rate cross delta, interpolated.

        Args:
          confidence: as in `failure_interval`.

        Returns:
          The lower and the upper limits of `sample_complexity`. With too few seeds the upper is
          infinite.
        """
        failing, _, early = self._crossing(confidence, upper=False)
        _, sufficing, late = self._crossing(confidence, upper=True)
        return np.fmax(failing + 1, early), np.fmin(sufficing, late)

    def summary(self) -> text.Report:
        """The failure rates beside delta, the no-data excesses, and the sample complexities."""
        return tables.summary(self)

    def to_dataframe(self) -> "pd.DataFrame":
        """A pandas data frame with one row per trial. Needs the `tables` extra."""
        return tables.to_dataframe(self)

    def to_xarray(self) -> "xr.Dataset":
        """An xarray data set of the trials and their cells. Needs the `tables` extra."""
        return tables.to_xarray(self)

    def _judged_excess(self) -> np.ndarray:
        is_sound = (self.converged | self.capped) & ~np.isnan(self.excess)
        return np.where(is_sound, self.excess, np.inf)

    def _crossing(
        self, confidence: float | None, upper: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `complexity.bracket`, for the failure rate or one of its limits."""
        if self.sample_sizes is None:
            raise ValueError("sample_complexity needs a sweep with sample_sizes=.")
        if confidence is not None:
            checks.fractions("confidence", confidence, allow_one=False)
        rate = complexity.failure_rate(len(self.seeds), confidence, upper)
        quantiles = complexity.quantiles(self._judged_excess(), self.deltas, rate)
        return complexity.bracket(self.sample_sizes, quantiles, self.epsilons)
