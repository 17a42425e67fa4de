"""How far a mixture's true loss can be above the best mixture's, from held-out examples."""

import dataclasses
import math
from typing import Any

import jax
from jax import Array
from numpy.typing import ArrayLike

from jaxrules import checks, text
from jaxrules.bounds import excess
from jaxrules.certificates import assumptions
from jaxrules.learners.mixture import MixtureFit, inputs
from jaxrules.losses import LOSSES
from jaxrules.schema import stored
from jaxrules.solvers import Problem, solve


@stored("ExcessCertificate", "upper mean delta sample_size loss_range loss_name")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ExcessCertificate(text.Summarised):
    """With probability at least 1 - delta, no mixture's expected loss is `upper` below the fit's.

    That is also the most by which the fit's KL or quadratic distance from the target exceeds the
    best mixture's.

    Attributes:
      upper: the bound.
      mean: the fit's mean loss on the examples, less the least of any mixture on them.
      delta: the chance that the bound is wrong.
      sample_size: the number of examples.
      loss_range: the most that the fit can lose to another mixture on one example.
      loss_name: "log" or "quadratic".
    """

    upper: float
    mean: float
    delta: float
    sample_size: int
    loss_range: float
    loss_name: str

    @property
    def vacuous(self) -> bool:
        """Whether the bound is `loss_range`, which takes no data to promise."""
        return self.upper >= self.loss_range > 0

    def summary(self) -> text.Report:
        """The promise in words, where it comes from, and what it assumes.

        Returns:
          A string, which a notebook shows as a report.
        """
        lines = [
            f"The expected {self.loss_name} loss is within {self.upper:.6f} of the best mixture's, "
            f"except with probability {self.delta:g}.",
            f"On {self.sample_size:,} held-out examples it is within {self.mean:.6f} of the best "
            "for them.",
            assumptions.in_words(anytime=True),
        ]
        if self.vacuous:
            lines.append("The bound is vacuous: it would hold with no data.")
        return text.Report("\n".join(lines))


def certify_excess(
    fit: MixtureFit,
    probs: Any,
    labels: ArrayLike | None = None,
    delta: float = 0.05,
    *,
    log: bool | None = None,
) -> ExcessCertificate:
    """Bounds how far a mixture's expected loss is above that of the best mixture of its rules.

    The examples must be i.i.d., and have played no part in the weights or the rules. The target is
    arbitrary, likelihoods may be densities, and no shift is needed. The bound holds however often
    you look as the examples accumulate.

    Args:
      fit: from `fit_mixture`. Under log loss every weight must be positive, as with `prior=1`.
      probs, labels: the held-out examples, for every rule, in the form that the fit was given.
      delta: the chance that the bound may be wrong, in (0, 1).
      log: whether the likelihoods are given as natural logarithms; by default, as the fit's were.

    Returns:
      The bound, as `upper`.

    Raises:
      ValueError: for bad input, a weight of zero under log loss, or the fit's own training rows.

    >>> import numpy as np
    >>> from jaxrules import fit_mixture
    >>> rows = [[0.8, 0.2], [0.2, 0.8]]
    >>> fit = fit_mixture(np.repeat(rows, [62, 38], 0))
    >>> certificate = certify_excess(fit, np.repeat(rows, [6000, 4000], 0))
    >>> print(f"{certificate.mean:.4f} {certificate.upper:.4f}")
    0.0008 0.0033
    """
    checks.untraced((probs, labels, delta), "certify_excess", "solve")
    delta = checks.number("delta", checks.fractions("delta", delta, allow_one=False))
    loss_range = _loss_range(fit)
    rules, as_logs = len(fit.weights), fit.log if log is None else log
    data = inputs.read_like(fit.form, rules, probs, labels, fit.loss_name, as_logs)
    if log is None and data.log and data.given.min() >= 0:
        raise ValueError("fit was given logarithms, but probs has no negative entry. Pass log=.")
    rows = len(data.shares)
    assumptions.require_held_out("fit", fit, probs, data.labels, rows)

    with jax.enable_x64(True):
        mean = max(float(_mean_regret(data.compact, fit.weights)), 0.0)
    upper = excess.upper(fit.loss_name, rows * mean, rows, delta, loss_range, rules)
    shift_cost = -math.log1p(-fit.shift)  # Descent's fits predict with a shift.
    return ExcessCertificate(
        upper + shift_cost, mean, delta, rows, loss_range + shift_cost, fit.loss_name
    )


def _loss_range(fit: MixtureFit) -> float:
    """The most that the weights can lose to any others on one example."""
    if not isinstance(fit, MixtureFit):
        raise ValueError(
            f"fit must be what fit_mixture returns; got {type(fit).__name__}. To compare other "
            "models, use certify_difference."
        )
    if fit.loss_name not in LOSSES:
        raise ValueError(
            f"fit has {fit.loss_name} loss, which is unbounded, so no sample bounds its excess."
        )
    loss_range = LOSSES[fit.loss_name].worst(fit.weights.min())
    if loss_range == math.inf:
        raise ValueError(
            f"fit gives rule {fit.names[fit.weights.argmin()]!r} a weight of 0, so an example too "
            "rare to be seen could cost it any amount. Fit again with prior=1, which keeps every "
            "weight positive."
        )
    return loss_range


@jax.jit
def _mean_regret(problem: Problem, weights: Array) -> Array:
    """An upper bound on the loss of `weights` less the least, whether or not Newton converges."""
    best = solve(problem, init=weights)
    return problem.loss(weights) - (best.loss - best.gap)
