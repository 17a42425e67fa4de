"""`fit_rule`: any rule, trained on users' data."""

import copy
import dataclasses
from typing import Any

import jax
import numpy as np
import optax
from numpy.typing import ArrayLike

from jaxrules import checks, text
from jaxrules.data import digest, frames
from jaxrules.data.alignment import require_aligned
from jaxrules.data.digest import Digest
from jaxrules.fit import ConvergenceWarning, Fit
from jaxrules.rules import Rule
from jaxrules.schema import stored
from jaxrules.solvers import Status
from jaxrules.training import inputs, loop
from jaxrules.training.trainer import Penalty

_ADVICE = {
    Status.MAX_STEPS: "Raise max_steps or tol, or try another learning rate.",
    Status.INVALID: "The loss or its gradient stopped being finite. Lower the learning rate.",
}


@stored(
    "RuleFit",
    "rule loss residual steps status classes loss_name losses loss_steps columns",
    added="inner_columns digest penalty",
    axes={"classes": "K", "losses": "n", "loss_steps": "n"},
)
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class RuleFit(Fit):
    """A trained rule. It holds NumPy arrays, and none of the data.

    Attributes:
      rule, loss, penalty, residual, steps: as in `Training`.
      status: why training stopped.
      classes: the labels in column order.
      loss_name: "log" or "quadratic".
      losses: the loss on all examples, with any penalty, at the start and after each epoch.
      loss_steps: the number of steps behind each of `losses`.
      columns: the column names of x, if it was a data frame.
      inner_columns: those of the data frames inside x, by their paths, if it was a tree.
    """

    rule: Rule
    loss: float
    residual: float
    steps: int
    status: Status
    classes: np.ndarray
    loss_name: str
    losses: np.ndarray
    loss_steps: np.ndarray
    columns: frames.Names | None
    inner_columns: dict[str, frames.Names] | None = None
    digest: Digest | None = None
    penalty: float = 0.0

    @property
    def gap(self) -> None:
        """Unknown for a rule in general. `residual` is one where the loss is convex."""

    @property
    def converged(self) -> bool:
        """Whether the residual came within the tolerance."""
        return self.status is Status.CONVERGED

    def predict_proba(self, x: Any) -> np.ndarray:
        """The rule's (m, K) probabilities. A data frame's columns are matched by name."""
        checks.untraced(x, "predict_proba", "Rule.probs, as fit.rule.probs(x),")
        with jax.enable_x64(True):
            return inputs.checked_probs(self.rule, self._inputs(x))

    def summary(self) -> text.Report:
        """The loss before and after, and why training stopped."""
        verdict = "Converged in" if self.converged else "Stopped after"
        penalty = f" plus a penalty of {self.penalty:.6f}" if self.penalty else ""
        return text.Report(
            f"{type(self.rule).__name__}: {self.loss_name} loss {self.loss:.6f}{penalty}, "
            f"from {self.losses[0]:.6f} at the start.\n"
            f"{verdict} {self.steps:,} steps, with residual {self.residual:.1e}."
        )

    def __repr__(self) -> str:
        return (
            f"RuleFit(rule={type(self.rule).__name__}, loss={self.loss:.6f}, "
            f"residual={self.residual:.1e}, converged={self.converged})"
        )

    def _inputs(self, x: Any) -> Any:
        require_aligned(x=x)
        columns = {"x": self.columns, **(self.inner_columns or {})}
        return inputs.read_inputs(self.rule, inputs.in_order(x, columns))

    def _digested(self, x: Any) -> np.ndarray:
        return jax.tree.leaves(self._inputs(x))[0]


def fit_rule(
    rule: Rule,
    x: Any,
    y: ArrayLike,
    optimizer: optax.GradientTransformation = loop.DEFAULT_OPTIMIZER,
    *,
    loss: str = "log",
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    penalty: Penalty = None,
    constraint: str = "softmax",
    trainable: Any = None,
    tol: float | None = None,
    max_steps: int = loop.DEFAULT_STEPS,
    batch_size: int | None = None,
    seed: int = 0,
) -> RuleFit:
    """Trains any rule with any optax optimizer, in float64 whatever JAX's setting.

    Args:
      rule: where to start.
      x: m inputs, as an array, a list, a data frame or a tree of these.
      y: (m,), the observed labels.
      optimizer, loss, penalty, constraint, trainable, max_steps, batch_size: as in `train`.
      classes: the labels in column order. Needed unless they are Booleans or the integers 0..K-1.
      sample_weight: (m,), relative weights, not negative. Their scale does not matter.
      counts: (m,), how many examples each row stands for.
      tol: the residual at which to stop; by default 1e-5.
      seed: the source of the mini batches.

    Returns:
      The trained rule, with its loss and why training stopped.

    Raises:
      ValueError: for bad input, naming the argument and row.

    Warns:
      ConvergenceWarning: if the residual stayed above `tol`. The noise of mini batches usually
        keeps it there, so with them only a `tol` that was given, or divergence, warns.

    >>> from jaxrules import Table
    >>> fit = fit_rule(Table([[0.5, 0.5]]), [0] * 4, list("nnny"), classes=["n", "y"])
    >>> print(fit.predict_proba([0]).round(3), fit.predict([0]))
    [[0.75 0.25]] ['n']
    """
    checks.untraced((rule, x, y, sample_weight, counts, tol), "fit_rule", "train")
    require_aligned(x=x, y=y, sample_weight=sample_weight, counts=counts)
    goal = loop.DEFAULT_TOL if tol is None else checks.number("tol", tol)
    checks.non_negative("tol", np.array(goal))
    columns = inputs.frame_columns(x)

    with jax.enable_x64(True):
        rule = inputs.read_rule(rule)
        given = inputs.read_inputs(rule, x)
        x, y, shares, classes = inputs.read_examples(rule, given, y, classes, sample_weight, counts)
        training = loop.train_in_slices(
            rule,
            x,
            y,
            optimizer,
            loss=loss,
            sample_weight=shares,
            penalty=inputs.read_penalty(penalty, rule),
            constraint=constraint,
            trainable=trainable,
            tol=goal,
            max_steps=max_steps,
            batch_size=batch_size,
            key=inputs.read_key(seed),
        )
        training = jax.device_get(training)
        if training.loss == np.inf:
            inputs.refuse_impossible(training.rule, x, y, shares)

    steps, per_epoch = int(training.steps), loop.steps_per_epoch(len(y), batch_size)
    loss_steps = np.append(np.arange(0, steps, per_epoch), steps)
    fit = RuleFit(
        rule=jax.tree.map(copy.copy, training.rule),  # Frozen leaves may be the caller's own.
        loss=float(training.loss),
        residual=float(training.residual),
        steps=steps,
        status=Status(int(training.status)),
        classes=classes,
        loss_name=loss,
        losses=np.array(training.losses[: len(loss_steps)]),
        loss_steps=loss_steps,
        columns=columns.pop("x", None),
        inner_columns=columns or None,
        penalty=float(training.penalty),
        digest=digest.of(jax.tree.leaves(given)[0], y),
    )
    expected = fit.status is Status.MAX_STEPS and per_epoch > 1 and tol is None
    if not (fit.converged or expected):
        message = f"Not converged after {steps} steps: the residual is {fit.residual:.2g}."
        checks.warn(f"{message} {_ADVICE[fit.status]}", ConvergenceWarning)
    return fit
