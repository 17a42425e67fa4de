"""`influence`: how each example moves the mixture weights."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules import checks, text
from jaxrules.certificates.sensitivity import sample
from jaxrules.fit import ConvergenceWarning
from jaxrules.learners.mixture import MixtureFit
from jaxrules.schema import stored
from jaxrules.solvers import Problem, implicit

_SHOWN_EXAMPLES = 10


@stored("Influence", "values fit", axes={"fit.weights": "s", "values": "m s"})
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Influence(text.Summarised):
    """Each example's influence on the weights.

    Attributes:
      values: (m, s), the derivative of each rule's weight in each example's sample weight, on the
        scale where those average 1. Leaving out one such example of row j moves the weights by
        about -values[j].
      fit: the mixture at which the derivatives are taken.
    """

    values: np.ndarray
    fit: MixtureFit

    @property
    def sizes(self) -> np.ndarray:
        """(m,), the weight that each example moves between rules: half its absolute values' sum."""
        return np.abs(self.values).sum(1) / 2

    def summary(self) -> text.Report:
        """The most influential examples, and the rules that each raises and lowers most."""
        sizes, names = self.sizes, self.fit.names

        def row(j: int) -> list[str]:
            extremes = self.values[j].argmax(), self.values[j].argmin()
            return [
                str(j),
                f"{sizes[j]:.3g}",
                *(f"{names[i]} ({self.values[j, i]:+.3g})" for i in extremes),
            ]

        rows = [j for j in np.argsort(-sizes, stable=True)[:_SHOWN_EXAMPLES] if sizes[j] > 0]
        if np.isnan(sizes).all():
            return text.Report("The weights were not located, so the influence is unknown.")
        if not rows:
            return text.Report(f"None of the {len(sizes):,} examples has a measurable influence.")
        return text.Report(
            f"The {len(rows)} of {len(sizes):,} examples with the most influence on the weights:",
            text.Grid(["row", "moves", "raises", "lowers"], map(row, rows), left=(2, 3)),
        )

    def to_dataframe(self) -> Any:
        """A pandas data frame of `values`, with a column per rule. Needs the `tables` extra."""
        return checks.extra("pandas", "tables").DataFrame(self.values, columns=list(self.fit.names))

    def __repr__(self) -> str:
        return f"Influence(examples={len(self.values)}, rules={len(self.fit.names)})"


def influence(
    probs: Any,
    labels: Any = None,
    *,
    loss: str = "log",
    log: bool = False,
    classes: Any = None,
    sample_weight: Any = None,
    counts: Any = None,
    prior: Any = None,
    names: Any = None,
) -> Influence:
    """Fits a mixture, and differentiates its weights in every example's sample weight.

    Rules of weight zero have no derivative but zero, and exact copies share theirs equally. An
    example of weight zero that the mixture calls impossible gets NaN.

    Args:
      probs, labels, loss, log, classes, sample_weight, counts, prior, names: as in `fit_mixture`.

    Returns:
      The derivatives, with the fit.

    Warns:
      ConvergenceWarning: if the optimum was not located well enough. All values are then NaN.

    >>> print(influence([[0.8, 0.2]] * 6 + [[0.2, 0.8]] * 4).values[[0, -1], 0].round(4))
    [ 0.0667 -0.1   ]
    """
    checks.untraced((probs, labels, sample_weight, counts, prior), "influence", "solve")
    fit, data, problem, rows = sample.fit(
        probs, labels, loss, log, classes, sample_weight, counts, prior, names
    )
    used, given = np.flatnonzero(fit.weights), data.weights
    problem = problem.replace(outputs=problem.outputs[..., used])
    with jax.enable_x64(True):
        slopes = np.asarray(_differentiate(problem, fit.weights[used], fit.gap)).T[rows]
    examples = (given.shares() > 0) @ (
        np.ones(given.rows) if given.counts is None else given.counts
    )
    slopes = (
        slopes.reshape(given.rows, -1, len(used)) * problem.sample_weight[rows].sum() / examples
    )

    values = np.zeros((given.rows, len(fit.weights)))
    values[:, used] = np.einsum("mr,mrs->ms", data.row_parts, slopes)
    if np.isnan(values).any():
        message = f"At a gap of {fit.gap:.2g} the weights are not located, so the influence is NaN."
        checks.warn(message, ConvergenceWarning)
        values[:] = np.nan
    if not problem.is_quadratic:
        impossible = ~problem.outputs[rows].any(1).reshape(given.rows, -1)
        values[(impossible & (data.row_parts > 0)).any(1)] = np.nan
    return Influence(values, fit)


@jax.jit
def _differentiate(problem: Problem, weights: Array, gap: Array) -> Array:
    """The (s, m) derivative of the optimal `weights` in the sample weights."""

    def best_weights(sample_weight: Array) -> Array:
        weighted = problem.replace(sample_weight=sample_weight).prepare()
        optimal = gap <= implicit.max_gap(weights.dtype)
        return implicit.optimum(weighted, None, weights, weighted.loss(weights), optimal)[0]

    _, pull_back = jax.vjp(best_weights, problem.sample_weight)
    # One rule at a time, so that memory stays that of the table.
    return jax.lax.map(pull_back, jnp.eye(len(weights)))[0]
