"""`bootstrap`: intervals for the mixture weights."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules import checks, sampling, text
from jaxrules.certificates.sensitivity import sample
from jaxrules.data import labels as labelling
from jaxrules.data.alignment import require_aligned
from jaxrules.data.weights import Weights
from jaxrules.fit import ConvergenceWarning
from jaxrules.learners.mixture import MixtureFit, copies
from jaxrules.pytree import static
from jaxrules.runner import Runner
from jaxrules.schema import stored
from jaxrules.solvers import Newton, Problem, Solution, slices

_MOST_RESAMPLES = 10**7


@stored(
    "Bootstrap",
    "lower upper level samples gaps fit",
    axes={"fit.weights": "s", "lower": "s", "upper": "s", "samples": "n s", "gaps": "n"},
)
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(text.Summarised):
    """Confidence intervals for the weights.

    Attributes:
      lower, upper: (s,), the ends of each weight's interval.
      level: the intervals' nominal coverage.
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
        if self.fit.unique is False:
            title += " The weights are not unique, and the intervals span all the optima."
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
    groups: Any = None,
    sample_size: int | None = None,
    loss: str = "log",
    log: bool = False,
    classes: Any = None,
    sample_weight: Any = None,
    counts: Any = None,
    prior: Any = None,
    names: Any = None,
) -> Bootstrap:
    """Fits a mixture, and fits it again to resamples of the examples, as one batched program.

    No resample can hold a kind of example that the sample missed, so percentile intervals are too
    short for small weights. Each end is therefore moved out, in quadrature, by the effect of as
    many examples for or against its rule as could have gone unseen.

    Args:
      probs, labels, loss, log, classes, sample_weight, counts, prior, names: as in `fit_mixture`.
      resamples: how many to fit.
      level: the intervals' nominal coverage, in (0, 1).
      seed: the source of the resamples.
      groups: (m,). Rows of one group may depend on each other, and are drawn together.
      sample_size: makes a resample this many draws, in proportion to the rows' weights. By default
        it is as many groups, or examples, as there are, and each keeps its `sample_weight`.

    Returns:
      The intervals, with every refit.

    Warns:
      ConvergenceWarning: if some fits did not converge.
      UserWarning: if the sample weights look like counts.

    >>> intervals = bootstrap([[0.8, 0.2], [0.2, 0.8]], counts=[6000, 4000])
    >>> print(intervals.lower.round(2), intervals.upper.round(2))
    [0.65 0.32] [0.68 0.35]
    """
    checks.untraced((probs, labels, sample_weight, counts, prior), "bootstrap", "solve")
    resamples = checks.count("resamples", resamples, most=_MOST_RESAMPLES)
    seed = checks.count("seed", seed, least=0, most=2**63 - 1)
    level = float(checks.fractions("level", checks.number("level", level), allow_one=False))
    if groups is not None:
        require_aligned(
            probs=probs, labels=labels, sample_weight=sample_weight, counts=counts, groups=groups
        )
    fit, data, problem, rows = sample.fit(
        probs, labels, loss, log, classes, sample_weight, counts, prior, names
    )
    size, tail = len(fit.weights), (1 - level) / 2
    checks.affordable("resamples", resamples, 32 * resamples * size)
    scheme = _read_scheme(data.weights, groups, sample_size)

    extended = _with_unseen(problem, fit.weights)
    units = np.full(len(extended.outputs), -1)
    units[rows] = scheme.units.repeat(len(data.shares) // data.weights.rows)
    # With chance `tail`, none is seen of a kind of example that is expected -ln(tail) times.
    unseen = -np.log(tail) / scheme.effective_size(data.weights.shares())
    is_plain = scheme.size == len(scheme.chances) and not np.ptp(scheme.chances)
    scheme = _Scheme(units, scheme.chances, float(scheme.size))
    job = _Refit(extended, fit.weights, scheme, seed, unseen, bool(is_plain))
    found = Runner(resamples + 2 * size).map(job, np.arange(-2 * size, resamples))
    samples, gaps, converged = (part[2 * size :] for part in found)
    if not converged.all():
        message = f"{(~converged).sum()} of {resamples} fits did not converge; see gaps."
        checks.warn(message, ConvergenceWarning)

    samples = np.stack(
        [copies.share_equally(row, data.outputs, data.shares, fit.prior) for row in samples]
    )
    pushed = found[0][: 2 * size].reshape(2, size, size).diagonal(axis1=1, axis2=2)
    return Bootstrap(
        *_intervals(fit, samples, pushed, tail), level, samples, data.scale * gaps, fit
    )


class _Scheme(NamedTuple):
    """A resample is `size` draws of units, with these `chances`. Row i is in unit `units[i]`."""

    units: np.ndarray
    chances: np.ndarray
    size: float

    def effective_size(self, shares: np.ndarray) -> float:
        """Kish's, where the rows have these shares of the loss."""
        totals = np.bincount(self.units[shares > 0], shares[shares > 0])
        return self.size / (totals**2 / self.chances).sum()


def _read_scheme(given: Weights, groups: Any, sample_size: int | None) -> _Scheme:
    shares = given.shares()
    counted, units = shares > 0, np.full(given.rows, -1)
    units[counted] = np.arange(counted.sum())
    if sample_size is not None:
        if groups is not None:
            raise ValueError("Pass groups or sample_size, not both. Repeats go in counts=.")
        return _Scheme(units, shares[counted], checks.count("sample_size", sample_size, most=2**53))
    given.evidence()  # For its warning.
    sizes = np.ones(counted.sum()) if given.counts is None else given.counts[counted]
    if groups is not None:
        index, _ = labelling.infer(groups, given.rows, name="groups")
        names, units[counted] = np.unique(index[counted], return_inverse=True)
        if len(names) < 2:
            raise ValueError("groups must have at least two groups of positive weight; got one.")
        sizes = np.ones(len(names))
    return _Scheme(units, sizes / sizes.sum(), max(round(sizes.sum()), 1))


def _with_unseen(problem: Problem, weights: np.ndarray) -> Problem:
    """The problem, and 2 s more rows of weight zero: one against each rule, then one for each."""
    right = np.vstack([1 - np.eye(len(weights)), np.eye(len(weights))])
    rows = np.zeros((len(right), *problem.outputs.shape[1:]))
    if problem.is_quadratic:
        # A wrong rule errs by its typical distance from the others: the size-biased mean square.
        others = (weights + 1e-9) * right[: len(weights)]
        contrasts = np.eye(len(weights)) - others / others.sum(1, keepdims=True).clip(1e-300)
        squares = (problem.outputs @ contrasts.T) ** 2
        squares = squares.reshape(len(squares), -1, len(weights)).sum(1)
        moments = [problem.sample_weight @ squares**power for power in (2, 1)]
        errors = np.tile(np.sqrt(moments[0] / moments[1].clip(1e-300)), 2)[:, None] * (1 - right)
        # The padded label or target is 0, and the first class's probability should then be 1.
        rows.reshape(len(right), -1, len(weights))[:, 0] = errors + (problem.ndim == 3)
    else:
        rows[:] = right
    padded = jax.tree.map(lambda leaf: np.pad(leaf, (0, len(rows))), problem.replace(outputs=None))
    return padded.replace(outputs=np.concatenate([problem.outputs, rows]))


def _intervals(
    fit: MixtureFit, samples: np.ndarray, pushed: np.ndarray, tail: float
) -> tuple[np.ndarray, np.ndarray]:
    """The lower and upper ends. `pushed` holds each weight after unseen examples, (2, s)."""
    ends = np.tile(np.vstack([fit.weights, samples]), (2, 1, 1))
    if fit.optima is not None:  # What varies is then the ends of each weight's range of optima.
        free = fit.optima.rules
        ends[..., free] = ends[..., free] @ fit.optima.ends(fit.weights).mT

    def beyond(side: int, sign: int) -> np.ndarray:
        centre = ends[side, 0]
        # With this method a further resample lies beyond with chance `tail`, on average.
        spread = np.quantile(sign * (ends[side, 1:] - centre), 1 - tail, 0, method="weibull")
        distance = np.hypot(*np.fmax([spread, sign * (pushed[side] - centre)], 0))
        return np.clip(centre + sign * distance, 0, 1)

    return beyond(0, -1), beyond(1, 1)


class _Refit(slices.SolverJob):
    """Fits the resample whose number is the item: the same table, with other sample weights.

    A negative item is the sample itself, with the share `unseen` on that row from the end. A row
    in the unit -1 is never resampled.
    """

    problem: Problem
    init: np.ndarray
    scheme: _Scheme
    seed: int
    unseen: float
    is_plain: bool = static()  # Whether there are as many draws as units, and all are alike.

    @property
    def sliced(self) -> bool:
        return slices.are_needed(Newton(), self.footprint(), self.problem.num_rules)

    def footprint(self) -> int:
        return self.problem.outputs.size

    def draw(self, item: Array) -> Array:
        (units, chances, size), weights = self.scheme, self.problem.sample_weight
        key = jax.random.fold_in(jax.random.key(self.seed), item)
        if self.is_plain:
            draws = jax.random.randint(key, chances.shape, 0, len(chances), jnp.int32)
            counts = jnp.zeros_like(chances).at[draws].add(1)
        else:
            counts = sampling.draw_counts(key, size, jnp.asarray(chances))
        own = jnp.where(units < 0, 0, weights)
        drawn = own * (counts / chances)[units]
        resampled = jnp.where(units < 0, weights, drawn * own.sum() / drawn.sum())
        return jnp.where(item < 0, weights.at[item].set(self.unseen * own.sum()), resampled)

    def arguments(self, sample: Array) -> dict[str, Any]:
        problem = self.problem.replace(sample_weight=sample)
        return {"problem": problem, "solver": Newton(), "init": self.init}

    def judge(self, sample: Array, solution: Solution) -> tuple[Array, Array, Array]:
        return solution.weights, solution.gap, solution.converged
