"""`bootstrap`: intervals for the mixture weights."""

import dataclasses
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules import checks, sampling, text
from jaxrules.fit import ConvergenceWarning
from jaxrules.learners.mixture import MixtureFit, copies, fit_mixture, inputs
from jaxrules.runner import Runner
from jaxrules.schema import stored
from jaxrules.solvers import Newton, Problem, Solution, slices


@stored("Bootstrap", "lower upper level samples gaps fit")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(text.Summarised):
    """Percentile intervals for the weights.

    Attributes:
      lower, upper: (s,), the ends of each weight's interval.
      level: the share of the resamples that each interval spans.
      samples: (resamples, s), the weights fitted to each resample.
      gaps: (resamples,), the certificate of each of those fits.
      fit: the mixture fitted to the sample itself.
    """

    lower: np.ndarray
    upper: np.ndarray
    level: float
    samples: np.ndarray
    gaps: np.ndarray
    fit: MixtureFit

    def summary(self) -> text.Report:
        """Each weight with its interval, and the share of the resamples that use its rule."""
        columns = self._columns()
        rows = zip(self.fit.names, *columns.values(), strict=True)
        title = f"{100 * self.level:g}% intervals from {len(self.samples):,} resamples."
        # Even the whole range of n resamples holds a further one with chance (n - 1) / (n + 1).
        if len(self.samples) < (needed := round(2 / (1 - self.level)) - 1):
            title += f" They are too narrow: that level needs at least {needed:,}."
        return text.Report(
            title,
            text.Grid(
                ["rule", *columns],
                ([str(name), *(f"{value:.4f}" for value in values)] for name, *values in rows),
                left=[0],
                importance=self.upper,
            ),
        )

    def to_dataframe(self) -> Any:
        """The summary's table as a pandas data frame. Needs the `tables` extra."""
        return checks.extra("pandas", "tables").DataFrame(self._columns(), list(self.fit.names))

    def __repr__(self) -> str:
        return f"Bootstrap(resamples={len(self.samples)}, level={self.level:g})"

    def _columns(self) -> dict[str, np.ndarray]:
        used = (self.samples > 0).mean(0)
        return {"weight": self.fit.weights, "lower": self.lower, "upper": self.upper, "used": used}


def bootstrap(
    probs: Any,
    labels: Any = None,
    *,
    resamples: int = 1000,
    level: float = 0.95,
    seed: int = 0,
    sample_size: int | None = None,
    loss: str = "log",
    log: bool = False,
    classes: Any = None,
    sample_weight: Any = None,
    names: Any = None,
) -> Bootstrap:
    """Fits a mixture, and fits it again to resamples of the examples, as one batched program.

    The arguments are those of `fit_mixture`, and:

    Args:
      resamples: how many to fit.
      level: the intervals' nominal coverage, in (0, 1).
      seed: the source of the resamples.
      sample_size: if the sample weights count repeats of each row, their total. A resample is then
        this many draws in proportion to them. By default it is as many rows as have weight, drawn
        alike, and each keeps its weight.

    Warns:
      ConvergenceWarning: if some fits did not converge.
      UserWarning: if the sample weights look like counts, and `sample_size` is not given.

    >>> intervals = bootstrap([[0.8, 0.2], [0.2, 0.8]], sample_weight=[6, 4], sample_size=10_000)
    >>> print(intervals.lower.round(2), intervals.upper.round(2))
    [0.65 0.32] [0.68 0.35]
    """
    checks.untraced((probs, labels, sample_weight), "bootstrap", "solve")
    resamples, seed = checks.count("resamples", resamples), checks.count("seed", seed, least=0)
    level = float(checks.fractions("level", checks.number("level", level), allow_one=False))
    size = None if sample_size is None else float(checks.count("sample_size", sample_size))
    options = {"loss": loss, "log": log, "classes": classes, "sample_weight": sample_weight}
    fit = fit_mixture(probs, labels, names=names, **options)
    if sample_weight is not None and size is None:
        _warn_of_counts(checks.floats("sample_weight", sample_weight))
    problem = inputs.read(probs, labels, **options).problem
    if not (counted := problem.sample_weight > 0).all():
        problem = jax.tree.map(lambda leaf: leaf[counted], problem)

    job = _Refit(problem, fit.weights, size, seed)
    samples, gaps, converged = Runner(resamples).map(job, np.arange(resamples))
    if not converged.all():
        message = f"{(~converged).sum()} of {resamples} fits did not converge; see gaps."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)

    everywhere = np.ones(len(problem.outputs), bool)
    samples = np.stack([copies.share_equally(row, problem.outputs, everywhere) for row in samples])
    # With this method the interval holds a further resample with chance `level`, on average.
    lower, upper = np.quantile(samples, [(1 - level) / 2, (1 + level) / 2], 0, method="weibull")
    return Bootstrap(lower, upper, level, samples, gaps, fit)


def _warn_of_counts(weights: np.ndarray) -> None:
    if weights.max() > 1 and (weights % 1 == 0).all():
        warnings.warn(
            f"sample_weight holds whole numbers. If they count repeats, pass sample_size="
            f"{weights.sum():.0f}, or the intervals are too wide. If not, scale them to sum to 1.",
            stacklevel=3,
        )


class _Refit(slices.SolverJob):
    """Fits the resample whose number is the item: the same table, with other sample weights."""

    problem: Problem
    init: np.ndarray
    size: float | None
    seed: int

    @property
    def sliced(self) -> bool:
        return slices.are_needed(Newton(), self.footprint(), self.problem.num_rules)

    def footprint(self) -> int:
        return self.problem.outputs.size

    def draw(self, item: Array) -> Array:
        shares, rows = self.problem.sample_weight, len(self.problem.outputs)
        key = jax.random.fold_in(jax.random.key(self.seed), item)
        if self.size is not None:
            return sampling.draw_counts(key, self.size, shares)
        draws = jax.random.randint(key, (rows,), 0, rows, jnp.int32)
        return shares * jnp.zeros_like(shares).at[draws].add(1)

    def arguments(self, sample: Array) -> dict[str, Any]:
        problem = self.problem.replace(sample_weight=sample)
        return {"problem": problem, "solver": Newton(), "init": self.init}

    def judge(self, sample: Array, solution: Solution) -> tuple[Array, Array, Array]:
        return solution.weights, solution.gap, solution.converged
