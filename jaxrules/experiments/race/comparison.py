"""What `compare` and `compare_optimizers` return."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks, text
from jaxrules.pytree import static
from jaxrules.schema import stored
from jaxrules.solvers import History, Status

_COSTS = {"steps": "step", "passes": "passes", "seconds": "seconds"}
MEASURES = ("gap", "excess", "loss", "held_out")
_BAND_POINTS = 200
_ENDINGS = {
    Status.CONVERGED: "converged by its own test (for Descent, lower epsilon)",
    Status.MAX_STEPS: "out of steps",
    Status.STALLED: "stalled",
    Status.INVALID: "diverged",
}


class Band(NamedTuple):
    """The quartiles of an error over a batch, at each cost in `x`."""

    x: np.ndarray
    lower: np.ndarray
    median: np.ndarray
    upper: np.ndarray

    @classmethod
    def of(cls, costs: ArrayLike, errors: ArrayLike) -> Self:
        """The band of some runs.

        Args:
          costs, errors: (runs, n), or (n,) for one run. A run that has ended repeats its last.

        Returns:
          Their quartiles at common costs.
        """
        costs, errors = np.atleast_2d(costs, errors)
        # However the costs are thinned, they keep those at which each quarter of the runs ends.
        x, ends = np.unique(costs), np.quantile(costs[:, -1], [0.25, 0.5, 0.75, 1], method="higher")
        x = np.union1d(x[:: math.ceil(len(x) / _BAND_POINTS)], ends)
        # Each run counts with the last error that it had noted by that cost, or else its first.
        runs = zip(costs, errors, strict=True)
        held = [error[np.searchsorted(cost[1:], x, side="right")] for cost, error in runs]
        return cls(x, *_quartiles(np.array(held)))


def _with_defaults(fields: dict[str, Any]) -> dict[str, Any]:
    """A curve may lack its loss and its slope, as those of 0.2.0 do."""
    unknown = np.full(np.shape(fields["gap"]), np.nan)
    return {"loss": unknown, "slope": unknown, "valid": np.ones(unknown.shape, bool)} | fields


@stored(
    "Curve",
    "name step passes seconds gap excess weights reached status floor compile_seconds "
    "learning_rate",
    added="loss slope valid held_out",
    upgrade=_with_defaults,
)
class Curve(History):
    """One solver's `History` in a race, at n roughly log-spaced steps, with its times and its end.

    `weights` are what the solver would return after so many steps, and `loss` and `gap` are theirs
    on the unshifted rules, or in a race to an excess with the solver's shift. After divergence the
    gap is infinite. For a batch every array gains a leading axis, and a run that has ended repeats
    its last entry. From `compare_optimizers` there are no weights, and `gap` is `train`'s residual.

    Attributes:
      name: the solver's name in the race.
      seconds: (n,), the time so far, measured at both ends and interpolated between.
      excess: (n,), the loss less the least loss.
      held_out: (n,), the loss on held-out examples, if there are any.
      reached: whether the error came within the race's tolerance.
      status: the integer value of a `Status`: why the run ended.
      floor: no weights that Descent's slack allows have a smaller gap. Zero for other solvers.
      compile_seconds: the time to compile `solve` for this solver, which `seconds` leaves out.
      learning_rate: the rate that tuning chose, if any.
    """

    _: dataclasses.KW_ONLY
    name: str = static()
    seconds: np.ndarray
    excess: np.ndarray
    reached: np.ndarray
    status: np.ndarray
    floor: np.ndarray
    compile_seconds: float = static()
    learning_rate: float | None = static()
    held_out: np.ndarray | None = None

    def __init__(
        self,
        name: str,
        step: ArrayLike,
        passes: ArrayLike,
        seconds: ArrayLike,
        gap: ArrayLike,
        excess: ArrayLike,
        weights: ArrayLike,
        reached: ArrayLike,
        status: ArrayLike,
        floor: ArrayLike,
        compile_seconds: float,
        learning_rate: float | None,
        **others: ArrayLike | None,
    ) -> None:
        fields: dict[str, Any] = {"name": name, "step": step, "passes": passes, "gap": gap}
        fields |= {"excess": excess, "weights": weights, "reached": reached, "status": status}
        fields |= {"floor": floor, "compile_seconds": compile_seconds, "seconds": seconds}
        self._set(
            **_with_defaults(fields | {"held_out": None} | others), learning_rate=learning_rate
        )

    @property
    def is_certified(self) -> bool:
        """Whether `gap` is a proved bound on the excess, and not a residual."""
        return bool(np.size(self.weights))

    def member(self, index: int) -> Self:
        """One problem's curve.

        Args:
          index: its place in the batch.

        Returns:
          The curve, without the leading axis.
        """
        return jax.tree.map(lambda leaf: leaf[index], self)

    def band(self, against: str = "steps", measure: str = "gap") -> Band:
        """The quartiles over a batch, at common costs.

        Args:
          against: "steps", "passes" or "seconds".
          measure: "gap", "excess", "loss" or "held_out".

        Returns:
          The costs, and the three quartiles at each.
        """
        checks.choice("against", against, _COSTS)
        checks.choice("measure", measure, MEASURES)
        if getattr(self, measure) is None:
            raise ValueError("measure='held_out' needs compare_optimizers(held_out=(x, y)).")
        return Band.of(getattr(self, _COSTS[against]), getattr(self, measure))

    def summary(self) -> text.Report:
        """The costs and the errors at each recorded step. For a batch: their medians."""
        columns = np.atleast_2d(self.step, self.passes, self.seconds, self.gap, self.excess)
        rows = (
            [_whole(step), _whole(passes), _milliseconds(seconds), f"{gap:.1e}", f"{excess:.1e}"]
            for step, passes, seconds, gap, excess in np.median(columns, 1).T
        )
        medians = f": medians of {len(self.step)} problems" if self.step.ndim > 1 else ""
        header = ["steps", "passes", "ms", "gap" if self.is_certified else "residual", "excess"]
        return text.Report(f"{self.name}{medians}", text.Grid(header, rows))

    def _repr_html_(self) -> str:
        return self.summary().abridged()._repr_html_()

    def __repr__(self) -> str:
        last = {name: np.median(values) for name, values in _last(self).items()}
        return (
            f"Curve(name={self.name!r}, reached={np.sum(self.reached)}/{np.size(self.reached)}, "
            f"steps={last['steps']:.0f}, gap={last['gap']:.1e})"
        )


@stored("Comparison", "runs tol learning_rates", added="measure least_loss")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison(text.Summarised):
    """A race between solvers or optimizers.

    Attributes:
      runs: each solver's `Curve`, in the order given.
      tol, measure: the "gap" or the "excess" to reach.
      learning_rates: those that tuning tried.
      least_loss: for optimizers, the least that any run saw, from which the excess is measured.
    """

    runs: tuple[Curve, ...]
    tol: float
    learning_rates: np.ndarray
    measure: str = "gap"
    least_loss: float | None = None

    @property
    def curves(self) -> dict[str, Curve]:
        """The curves by name."""
        return {curve.name: curve for curve in self.runs}

    def summary(self) -> text.Report:
        """What each solver spent, and where it ended. For a batch: medians, then quartiles."""
        count = np.size(self.runs[0].reached)

        losses = (
            [] if self.least_loss is None else [n for n in MEASURES[2:] if n in _last(self.runs[0])]
        )

        def spent(values: np.ndarray, show: Callable[[float], str]) -> str:
            lower, median, upper = map(show, _quartiles(values))
            return median if lower == upper else f"{median} ({lower} to {upper})"

        def row(curve: Curve) -> list[str]:
            last = _last(curve)
            return [
                curve.name,
                "" if curve.learning_rate is None else f"{curve.learning_rate:.2g}",
                f"{np.sum(curve.reached)}/{count}",
                spent(last["steps"], _whole),
                _whole(np.median(last["passes"])),
                spent(last["seconds"], _milliseconds),
                _milliseconds(curve.compile_seconds),
                f"{np.median(last[self.measure]):.1e}",
                *(f"{last[name].item():.4f}" for name in losses),
                self._note(curve),
            ]

        rows = list(map(row, self.runs))
        note = "note" if any(cells[-1] for cells in rows) else ""
        batch = f" Medians of {count} problems; quartiles in brackets." if count > 1 else ""
        header = ["solver", "rate", "reached", "steps", "passes", "ms", "compile ms", self.measure]
        header += [*(name.replace("_", " ") for name in losses), note]
        goal = f"{'a gap' if self.measure == 'gap' else 'an excess'} of {self.tol:g}"
        if self.least_loss is not None:
            goal += f" over the least loss seen, {self.least_loss:.6f}"
        return text.Report(f"Race to {goal}.{batch}", text.Grid(header, rows, (0, len(header) - 1)))

    def to_dataframe(self) -> Any:
        """A pandas data frame with a row per solver. Needs the `tables` extra.

        `reached` is a share of the problems. For a batch the costs and the errors are medians, with
        their quartiles in columns that end in `_lower` and `_upper`.
        """

        def row(curve: Curve) -> dict[str, Any]:
            cells = {"solver": curve.name, "reached": np.mean(curve.reached)}
            for name, values in _last(curve).items():
                lower, cells[name], upper = _quartiles(values)
                if np.ndim(curve.reached):
                    cells |= {f"{name}_lower": lower, f"{name}_upper": upper}
            return cells | {
                "floor": np.median(curve.floor),
                "compile_seconds": curve.compile_seconds,
                "learning_rate": curve.learning_rate or np.nan,
            }

        return checks.extra("pandas", "tables").DataFrame(map(row, self.runs))

    def _note(self, curve: Curve) -> str:
        missed = np.unique(np.extract(~curve.reached, curve.status))
        notes = [_ENDINGS[Status(status)] for status in missed]
        if (floor := np.median(curve.floor)) > 0:
            notes.append(f"floor {floor:.1e}")
        if len(self.learning_rates) > 1 and curve.learning_rate in self.learning_rates[[0, -1]]:
            notes.append("rate at the grid's edge")
        return "; ".join(notes)


def _whole(count: float) -> str:
    return f"{count:,.0f}"


def _milliseconds(seconds: float) -> str:
    """To two digits, which is all that a clock repeats."""
    return f"{float(f'{1000 * seconds:.2g}'):,.10g}"


def _last(curve: Curve) -> dict[str, np.ndarray]:
    """The costs and the errors at the end of each problem's run."""
    fields = _COSTS | {name: name for name in MEASURES if getattr(curve, name) is not None}
    return {name: np.atleast_2d(getattr(curve, field))[:, -1] for name, field in fields.items()}


def _quartiles(values: np.ndarray) -> tuple[Any, Any, Any]:
    """Along the first axis. The outer two are not interpolated, since gaps may be infinite."""
    lower = np.quantile(values, 0.25, axis=0, method="lower")
    return lower, np.median(values, 0), np.quantile(values, 0.75, axis=0, method="higher")
