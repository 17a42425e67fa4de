"""What `sweep` returns."""

import dataclasses
from typing import Any

import numpy as np

from jaxrules import bounds, checks, text
from jaxrules.schema import stored
from jaxrules.solvers import History, Status


@stored(
    "Trials",
    "loss_name epsilons deltas seeds sample_size theorem_size shift step_bound guaranteed "
    "excess standard_error gap steps status weights history",
    added="examples estimated_size",
)
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Trials(text.Summarised):
    """A grid of trials, in NumPy arrays.

    A cell is an (epsilon, delta), or with given sample sizes an (epsilon, delta, size). Fields of
    trials have the cells' axes and then the seed's.

    Attributes:
      loss_name: the loss.
      epsilons, deltas, seeds: the axes.
      sample_size, shift: of each cell.
      theorem_size: of each (epsilon, delta), the theorem's sample size; NaN if there is none.
      step_bound: of each cell, the proved limit on the steps; NaN if there is none.
      guaranteed: whether a theorem applies: the sample sizes are its own, and in every trial the
        learner did all that it asks.
      excess, standard_error, gap, steps, status: of each trial, as in `Outcome`.
      weights, history: of each trial, with further axes, or None.
      examples: how many each trial drew, if the learner stops by itself; otherwise None.
        `sample_size` is then the most that it may draw.
      estimated_size: of each (epsilon, delta), what will probably do, with no guarantee; NaN or
        None if there is no estimate.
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
    examples: np.ndarray | None = None
    estimated_size: np.ndarray | None = None

    @property
    def sample_sizes(self) -> np.ndarray | None:
        """The axis of given sample sizes, if there is one."""
        return self.sample_size[0, 0] if self.sample_size.ndim == 3 else None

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

    def failure_interval(self, confidence: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The exact (Clopper-Pearson) lower and upper limits of each cell's true failure rate."""
        level = checks.fractions("confidence", confidence, allow_one=False)
        return bounds.clopper_pearson(self.failed.sum(-1), len(self.seeds), 1 - level)

    def excess_quantile(self, q: Any) -> np.ndarray:
        """Each cell's `q` quantile; a list of them adds a first axis.

        A trial that did not converge ranks last, as infinity.
        """
        excess = np.where(self.converged & ~np.isnan(self.excess), self.excess, np.inf)
        return np.quantile(excess, q, axis=-1, method="inverted_cdf")

    def sample_complexity(self, confidence: float | None = None) -> np.ndarray:
        """For each (epsilon, delta), the least of `sample_sizes` from which the promise holds.

        It holds where the failure rate is at most delta or, given a `confidence`, where the rate's
        upper limit is. The result is infinite if it fails at the largest size.
        """
        if self.sample_sizes is None:
            raise ValueError("sample_complexity needs a sweep with sample_sizes=.")
        rates = self.failure_rate() if confidence is None else self.failure_interval(confidence)[1]
        broken = np.where(rates > self.deltas[:, None], self.sample_size, 0).max(-1, keepdims=True)
        return np.where(self.sample_size > broken, self.sample_size, np.inf).min(-1)

    def summary(self) -> text.Report:
        """One line per cell with the failure rate beside delta, and the sample complexities."""
        grid, (lower, upper) = self._grid(), self.failure_interval()
        median, tail, worst = self.excess_quantile([0.5, 0.99, 1])
        limits = np.char.add(np.char.mod("%.4f to ", lower), np.char.mod("%.4f", upper))
        columns = {
            "epsilon": (grid["epsilon"][..., 0], "g"),
            "delta": (grid["delta"][..., 0], "g"),
            "failure rate": (self.failure_rate(), ".4f"),
            "95% interval": (limits, ""),
            **self._sizes(),
            "median excess": (median, ".1e"),
            "99%": (tail, ".1e"),
            "worst": (worst, ".1e"),
        }
        if self.standard_error.any():
            columns["std. error"] = self.standard_error.mean(-1), ".1e"
        if self.steps.any():
            columns["mean steps"] = self.steps.mean(-1), ",.1f"
        if np.isfinite(self.step_bound).any():
            columns["most steps"] = self.steps.max(-1), ","
            columns["step bound"] = self.step_bound, ".1e"
        columns["unconverged"] = (~self.converged).sum(-1), ","

        verdict = "The theorem applies" if self.guaranteed else "No theorem applies"
        title = f"{self.excess.size:,} trials under {self.loss_name} loss. {verdict}."
        if broken := int((lower > columns["delta"][0]).sum()):
            title += f" The promise is broken in {broken} of {lower.size} cells."
        return text.Report(title, _table(columns), *self._complexities())

    def to_dataframe(self) -> Any:
        """A pandas data frame with one row per trial. Needs the `tables` extra."""
        columns = self._grid() | self._measures()
        frame = {name: values.ravel() for name, values in columns.items()}
        return checks.extra("pandas", "tables").DataFrame(frame)

    def to_xarray(self) -> Any:
        """An xarray data set of the trials and their cells. Needs the `tables` extra."""
        sizes = {} if self.sample_sizes is None else {"sample_size": self.sample_sizes}
        axes = {"epsilon": self.epsilons, "delta": self.deltas, **sizes, "seed": self.seeds}
        names = ("sample_size", "theorem_size", "shift", "step_bound")
        fields = {name: getattr(self, name) for name in names if name not in axes}
        fields |= {"failure_rate": self.failure_rate(), **self._measures()}
        variables = {name: (list(axes)[: x.ndim], x) for name, x in fields.items()}
        if self.weights is not None:
            variables["weights"] = [*axes, "rule"], self.weights
        for name, x in vars(self.history).items() if self.history else ():
            variables[f"history_{name}"] = [*axes, "slot", "rule"][: x.ndim], x
        notes = {"loss": self.loss_name, "guaranteed": int(self.guaranteed)}
        return checks.extra("xarray", "tables").Dataset(variables, axes, notes)

    def _sizes(self) -> dict[str, tuple[np.ndarray, str]]:
        if self.examples is None:
            return {"examples": (self.sample_size, ",")}
        return {
            "median examples": (np.median(self.examples, -1), ",.0f"),
            "most": (self.examples.max(-1), ","),
            "limit": (self.sample_size, ","),
        }

    def _complexities(self) -> list[str | text.Grid]:
        if self.sample_sizes is None:
            return []
        epsilon, delta = np.meshgrid(self.epsilons, self.deltas, indexing="ij")
        columns = {"epsilon": (epsilon, "g"), "delta": (delta, "g")}
        columns["by experiment"] = self.sample_complexity(), ",.0f"
        if np.isfinite(self.theorem_size).any():
            columns["by the theorem"] = self.theorem_size, ",.0f"
        return ["The least sample size from which the promise held:", _table(columns)]

    def _measures(self) -> dict[str, np.ndarray]:
        names = ("excess", "gap", "steps", "converged", "failed", "standard_error", "examples")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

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


def _table(columns: dict[str, tuple[np.ndarray, str]]) -> text.Grid:
    cells = [[format(value, spec) for value in data.flat] for data, spec in columns.values()]
    return text.Grid(list(columns), zip(*cells, strict=True))
