"""`fit_rule`: any rule, trained on users' data."""

import dataclasses
import warnings
from collections.abc import Sized
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxrules import checks, text
from jaxrules.data import labels, outputs
from jaxrules.fit import ConvergenceWarning, Fit
from jaxrules.rules import Rule
from jaxrules.schema import stored
from jaxrules.solvers import Status
from jaxrules.training import loop, variables

_ADVICE = {
    Status.MAX_STEPS: "Raise max_steps or tol, or try another learning rate.",
    Status.INVALID: "The loss or its gradient stopped being finite. Lower the learning rate.",
}


@stored("RuleFit", "rule loss residual steps status classes loss_name losses loss_steps columns")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class RuleFit(Fit):
    """A trained rule. It holds NumPy arrays, and none of the data.

    Attributes:
      rule, loss, residual, steps: as in `Training`.
      status: why training stopped.
      classes: the labels in column order.
      loss_name: "log" or "quadratic".
      losses: the loss on all examples at the start and after each epoch.
      loss_steps: the number of steps behind each of `losses`.
      columns: the column names of x, if it was a data frame.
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
    columns: tuple[Any, ...] | None

    @property
    def converged(self) -> bool:
        """Whether the residual came within the tolerance."""
        return self.status is Status.CONVERGED

    def predict_proba(self, x: Any) -> np.ndarray:
        """The rule's (m, K) probabilities. A data frame's columns are matched by name."""
        checks.untraced(x, "predict_proba", "Rule.probs, as fit.rule.probs(x),")
        if self.columns is not None and hasattr(x, "columns"):
            if missing := [name for name in self.columns if name not in x.columns]:
                raise ValueError(f"x lacks the column {missing[0]!r}.")
            x = x[list(self.columns)]
        with jax.enable_x64(True):
            return _checked_probs(self.rule, _read_inputs(x))

    def summary(self) -> text.Report:
        """The loss before and after, and why training stopped."""
        verdict = "Converged in" if self.converged else "Stopped after"
        return text.Report(
            f"{type(self.rule).__name__}: {self.loss_name} loss {self.loss:.6f}, "
            f"from {self.losses[0]:.6f} at the start.\n"
            f"{verdict} {self.steps:,} steps, with residual {self.residual:.1e}."
        )

    def __repr__(self) -> str:
        return (
            f"RuleFit(rule={type(self.rule).__name__}, loss={self.loss:.6f}, "
            f"residual={self.residual:.1e}, converged={self.converged})"
        )


def fit_rule(
    rule: Rule,
    x: Any,
    y: Any,
    optimizer: optax.GradientTransformation = loop.DEFAULT_OPTIMIZER,
    *,
    loss: str = "log",
    classes: Any = None,
    sample_weight: Any = None,
    constraint: str = "softmax",
    trainable: Any = None,
    tol: float | None = None,
    max_steps: int = loop.DEFAULT_STEPS,
    batch_size: int | None = None,
    seed: int = 0,
) -> RuleFit:
    """Trains any rule with any optax optimizer, in float64 whatever JAX's setting.

    The arguments are those of `train`, and:

    Args:
      x: m inputs, as an array, a list, a data frame or a tree of these.
      y: (m,), the observed labels.
      classes: the labels in column order. Needed unless they are Booleans or the integers 0..K-1.
      tol: the residual at which to stop; by default 1e-5.
      seed: the source of the mini batches.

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
    checks.untraced((rule, x, y, sample_weight, tol), "fit_rule", "train")
    loop.require_rule(rule)
    goal = loop.DEFAULT_TOL if tol is None else checks.number("tol", tol)
    checks.non_negative("tol", np.array(goal))
    columns = tuple(x.columns) if hasattr(x, "columns") else None

    with jax.enable_x64(True):
        rule = _read_rule(rule)
        x, y, shares, classes = _read_examples(rule, x, y, classes, sample_weight)
        training = loop.train_in_slices(
            rule,
            x,
            y,
            optimizer,
            loss=loss,
            sample_weight=shares,
            constraint=constraint,
            trainable=trainable,
            tol=goal,
            max_steps=max_steps,
            batch_size=batch_size,
            key=jax.random.key(checks.count("seed", seed, least=0)),
        )
        training = jax.device_get(training)
        if training.loss == np.inf:
            _refuse_impossible(training.rule, x, y, shares)

    steps, per_epoch = int(training.steps), loop.steps_per_epoch(len(y), batch_size)
    loss_steps = np.append(np.arange(0, steps, per_epoch), steps)
    fit = RuleFit(
        rule=training.rule,
        loss=float(training.loss),
        residual=float(training.residual),
        steps=steps,
        status=Status(int(training.status)),
        classes=classes,
        loss_name=loss,
        losses=np.array(training.losses[: len(loss_steps)]),
        loss_steps=loss_steps,
        columns=columns,
    )
    expected = fit.status is Status.MAX_STEPS and per_epoch > 1 and tol is None
    if not (fit.converged or expected):
        message = f"Not converged after {steps} steps: the residual is {fit.residual:.2g}."
        warnings.warn(f"{message} {_ADVICE[fit.status]}", ConvergenceWarning, stacklevel=2)
    return fit


def _read_rule(rule: Rule) -> Rule:
    """The rule in float64, if its distributions are distributions."""
    named_leaves = jax.tree.leaves_with_path(rule)
    for (path, leaf), applies in zip(named_leaves, variables.distributions(rule), strict=True):
        if applies:
            name = f"rule{jax.tree_util.keystr(path)}"
            checks.distributions(name, checks.floats(name, leaf))
    return jax.tree.map(_widen, rule)


def _read_inputs(x: Any) -> Any:
    def read(leaf: Any) -> np.ndarray:
        leaf = np.asarray(leaf)
        if leaf.ndim == 0:
            raise ValueError(f"x must have one row per example; got {leaf.item()!r}.")
        return leaf if leaf.dtype.kind in "biu" else checks.floats("x", leaf)

    try:
        leaves = loop.as_inputs(x)
    except ValueError as error:
        raise ValueError("x must be rectangular, but its rows differ in length.") from error
    return jax.tree.map(read, leaves)


def _read_examples(
    rule: Rule, x: Any, y: Any, classes: Any, sample_weight: Any
) -> tuple[Any, np.ndarray, np.ndarray | None, np.ndarray]:
    """The inputs, the encoded labels, the shares (None if equal) and the classes."""
    x = _read_inputs(x)
    lengths = {len(leaf) for leaf in jax.tree.leaves(x)}
    if lengths != {rows := len(y) if isinstance(y, Sized) else 0} or rows == 0:
        raise ValueError(
            f"x and y must have the same number of rows, at least 1; got {sorted(lengths)} and "
            f"{rows}."
        )
    shares = None if sample_weight is None else outputs.example_shares(sample_weight, rows)
    if shares is not None:
        # A row of weight zero may hold anything, so one that counts stands in for it.
        stand_ins = np.where(shares > 0, np.arange(rows), shares.argmax())
        x = jax.tree.map(lambda leaf: leaf[stand_ins], x)
    classes = None if classes is None else labels.read_classes(classes)
    y, classes = labels.encode(y, classes, rows, _checked_probs(rule, x).shape[1])
    return x, y, shares, classes


def _checked_probs(rule: Rule, x: Any) -> np.ndarray:
    probs = np.array(_probs(rule, x), float)
    if probs.ndim != 2:
        raise ValueError(f"rule.probs(x) must have shape (examples, labels); got {probs.shape}.")
    if (rows := np.flatnonzero(np.isnan(probs).any(1))).size:
        raise ValueError(
            f"x: the rule's probabilities are NaN at row {rows[0]}. "
            "Look for a missing value, or a point outside the rule's domain."
        )
    checks.distributions("rule.probs(x)", probs)
    return probs


def _refuse_impossible(rule: Rule, x: Any, y: np.ndarray, shares: np.ndarray | None) -> None:
    impossible = _checked_probs(rule, x)[np.arange(len(y)), y] == 0
    row = (impossible if shares is None else impossible & (shares > 0)).argmax()
    raise ValueError(
        f"The rule gives the label at row {row} probability zero, so its log loss is infinite. "
        "Shift the rule, give the row a sample_weight of 0, or use loss='quadratic'."
    )


def _widen(leaf: Any) -> Any:
    return np.asarray(leaf, float) if variables.is_float(leaf) else leaf


@jax.jit
def _probs(rule: Rule, x: Any) -> jax.Array:
    return jnp.asarray(rule.probs(x))
