"""`fit_online`: mixture weights learned one example at a time, and their regret."""

import dataclasses
from typing import Any

import jax
import numpy as np

from jaxrules import checks, text
from jaxrules.fit import Fit
from jaxrules.learners.mixture import MixtureFit, fit_mixture, inputs
from jaxrules.rules import Rule
from jaxrules.schema import stored
from jaxrules.solvers import online
from jaxrules.solvers.base import positive

_LEARNERS = {
    "newton": online.OnlineNewton(),
    "exponentiated-gradient": online.OnlineExponentiatedGradient(),
}


@stored("OnlineFit", "weights path losses regret bound best")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class OnlineFit(Fit):
    """An online learner's record on m examples. It predicts with `weights`.

    Attributes:
      weights: (s,), the weights for the next example.
      path: (m, s), the weights that predicted each example before its label was seen.
      losses: (m,), the loss of each of those predictions.
      regret: (m,), the sum of `losses` up to each example, less that of the mixture `best`.
      bound: (m,), a proved upper bound on the regret against any fixed mixture.
      best: the best fixed mixture, in hindsight of all m examples.
    """

    weights: np.ndarray
    path: np.ndarray
    losses: np.ndarray
    regret: np.ndarray
    bound: np.ndarray
    best: MixtureFit

    @property
    def classes(self) -> np.ndarray | None:
        return self.best.classes

    @property
    def names(self) -> tuple[Any, ...]:
        return self.best.names

    @property
    def rule(self) -> Rule:
        """The mixture with `weights`, as a traceable rule."""
        return dataclasses.replace(self.best, weights=self.weights).rule

    def predict_proba(self, x: Any) -> np.ndarray:
        """As `MixtureFit.predict_proba`."""
        return dataclasses.replace(self.best, weights=self.weights).predict_proba(x)

    def summary(self) -> text.Report:
        """The regret beside its bound, and the weights beside the best fixed ones."""
        rows = zip(self.names, self.weights, self.best.weights, strict=True)
        return text.Report(
            f"Online mixture over {len(self.losses):,} examples: {self.best.loss_name} loss "
            f"{self.losses.mean():.6f}, against {self.best.loss:.6f} for the best fixed mixture.\n"
            f"Regret {self.regret[-1]:.4g}; its bound is {self.bound[-1]:.4g}.",
            text.Grid(
                ["rule", "next weight", "best fixed"],
                ([str(name), f"{weight:.6f}", f"{best:.6f}"] for name, weight, best in rows),
                left=[0],
                importance=np.maximum(self.weights, self.best.weights),
            ),
        )

    def __repr__(self) -> str:
        return (
            f"OnlineFit(examples={len(self.losses)}, regret={self.regret[-1]:.4g}, "
            f"bound={self.bound[-1]:.4g})"
        )


def fit_online(
    probs: Any,
    labels: Any = None,
    *,
    learner: online.OnlineLearner | str = "newton",
    smoothing: float = online.SMOOTHING,
    loss: str = "log",
    log: bool = False,
    classes: Any = None,
    names: Any = None,
) -> OnlineFit:
    """Predicts each example from those before it, and compares with the best fixed mixture.

    It computes in float64. The arguments are those of `fit_mixture`, and:

    Args:
      learner: "newton", "exponentiated-gradient" or a built learner.
      smoothing: as in `run_online`.

    Raises:
      ValueError: for bad input, or if without smoothing the learner rules out an example.

    >>> fit = fit_online([[0.8, 0.2], [0.8, 0.2], [0.2, 0.8]] * 100)
    >>> print(f"{fit.best.weights[0]:.2f}", fit.regret[-1] < fit.bound[-1] < 10)
    0.78 True
    """
    checks.untraced((probs, labels, learner, smoothing), "fit_online", "run_online")
    if not isinstance(learner, online.OnlineLearner):
        checks.choice("learner", learner, _LEARNERS)
        learner = _LEARNERS[learner]
    for path, value in jax.tree.leaves_with_path(learner):
        name = f"learner{jax.tree_util.keystr(path)}"
        positive(name, checks.number(name, value))
    if not 0 <= (smoothing := checks.number("smoothing", smoothing)) < 1:
        raise ValueError(f"smoothing must lie in [0, 1); got {smoothing!r}.")
    best = fit_mixture(probs, labels, loss=loss, log=log, classes=classes, names=names)
    data = inputs.read(probs, labels, loss, log, classes, None)

    with jax.enable_x64(True):
        problem = jax.device_put(data.problem.replace(sample_weight=None))
        run = jax.device_get(online.run_online(problem, learner, smoothing=smoothing))
        regret = np.cumsum(run.losses - np.asarray(online.example_losses(problem, best.weights)))
    if (rows := np.flatnonzero(np.isnan(run.bound))).size:
        raise ValueError(
            f"The learner had ruled out every rule that allows row {rows[0]}. Raise smoothing."
        )
    losses = run.losses if data.log_scales is None else run.losses - data.log_scales
    return OnlineFit(run.next_weights, run.weights, losses, regret, run.bound, best)
