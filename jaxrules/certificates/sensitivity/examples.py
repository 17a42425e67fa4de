"""`influence`: how each example moves the mixture weights."""

import dataclasses
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules import checks, text
from jaxrules.fit import ConvergenceWarning
from jaxrules.learners.mixture import MixtureFit, fit_mixture, inputs
from jaxrules.schema import stored
from jaxrules.solvers import Problem, implicit

_SHOWN_EXAMPLES = 10


@stored("Influence", "values fit")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Influence(text.Summarised):
    """Each example's influence on the weights.

    Attributes:
      values: (m, s), the derivative of each rule's weight in each example's sample weight. With
        unit sample weights, leaving example j out moves the weights by about -values[j].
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
    names: Any = None,
) -> Influence:
    """Fits a mixture, and differentiates its weights in every example's sample weight.

    The arguments are those of `fit_mixture`. Rules of weight zero have no derivative but zero, and
    exact copies share theirs equally. An example of weight zero that the mixture calls impossible
    gets NaN.

    Warns:
      ConvergenceWarning: if the optimum was not located well enough. All values are then NaN.

    >>> print(influence([[0.8, 0.2]] * 6 + [[0.2, 0.8]] * 4).values[[0, -1], 0].round(4))
    [ 0.0667 -0.1   ]
    """
    checks.untraced((probs, labels, sample_weight), "influence", "solve")
    options = {"loss": loss, "log": log, "classes": classes, "sample_weight": sample_weight}
    fit = fit_mixture(probs, labels, names=names, **options)
    problem = inputs.read(probs, labels, **options).problem
    used = np.flatnonzero(fit.weights)
    problem = problem.replace(outputs=problem.outputs[..., used])
    rows = len(problem.outputs)
    total = rows if sample_weight is None else checks.floats("sample_weight", sample_weight).sum()

    values = np.zeros((rows, len(fit.weights)))
    with jax.enable_x64(True):
        values[:, used] = np.asarray(_differentiate(problem, fit.weights[used], fit.gap)).T / total
    if np.isnan(values).any():
        message = f"At a gap of {fit.gap:.2g} the weights are not located, so the influence is NaN."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
        values[:] = np.nan
    if loss == "log":
        values[~problem.outputs.any(1)] = np.nan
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
