"""`fit_rule`: any rule, trained on users' data."""

import copy
import dataclasses
from collections.abc import Callable, Sized
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import ArrayLike

from jaxrules import checks, text
from jaxrules.data import ambiguity, digest, frames, labels, weights
from jaxrules.data.alignment import require_aligned
from jaxrules.data.digest import Digest
from jaxrules.fit import ConvergenceWarning, Fit
from jaxrules.rules import Rule
from jaxrules.rules.base import MOST_TRACED_LEVELS, require_shallow
from jaxrules.rules.column import reads_outputs
from jaxrules.schema import stored
from jaxrules.solvers import Status
from jaxrules.training import loop, variables

_ADVICE = {
    Status.MAX_STEPS: "Raise max_steps or tol, or try another learning rate.",
    Status.INVALID: "The loss or its gradient stopped being finite. Lower the learning rate.",
}


@stored(
    "RuleFit",
    "rule loss residual steps status classes loss_name losses loss_steps columns",
    added="inner_columns digest",
)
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
            return _checked_probs(self.rule, self._inputs(x))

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

    def _inputs(self, x: Any) -> Any:
        def in_order(path: str, leaf: Any) -> Any:
            return frames.in_order(path, leaf, (self.inner_columns or {}).get(path))

        require_aligned(x=x)
        return _read_inputs(self.rule, _map_frames(in_order, frames.in_order("x", x, self.columns)))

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
      optimizer, loss, constraint, trainable, max_steps, batch_size: as in `train`.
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
    loop.require_rule(rule)
    require_shallow(rule, MOST_TRACED_LEVELS)
    goal = loop.DEFAULT_TOL if tol is None else checks.number("tol", tol)
    checks.non_negative("tol", np.array(goal))
    seed = checks.count("seed", seed, least=0, most=np.iinfo(np.int64).max)
    columns: dict[str, Any] = {}
    _map_frames(lambda path, frame: columns.setdefault(path, frames.names(path, frame)), x)

    with jax.enable_x64(True):
        rule = _read_rule(rule)
        given = _read_inputs(rule, x)
        x, y, shares, classes = _read_examples(rule, given, y, classes, sample_weight, counts)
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
            key=jax.random.key(seed),
        )
        training = jax.device_get(training)
        if training.loss == np.inf:
            _refuse_impossible(training.rule, x, y, shares)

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
        digest=digest.of(jax.tree.leaves(given)[0], y),
    )
    expected = fit.status is Status.MAX_STEPS and per_epoch > 1 and tol is None
    if not (fit.converged or expected):
        message = f"Not converged after {steps} steps: the residual is {fit.residual:.2g}."
        checks.warn(f"{message} {_ADVICE[fit.status]}", ConvergenceWarning)
    return fit


def _read_rule(rule: Rule) -> Rule:
    """The rule in float64, with its distributions checked and normalised."""

    def read(path: jax.tree_util.KeyPath, leaf: Any, is_distribution: bool) -> Any:
        name = f"rule{jax.tree_util.keystr(path)}"
        if is_distribution:
            probs = checks.distributions(name, checks.floats(name, leaf))
            return probs if variables.is_float(leaf) else leaf
        return np.asarray(leaf, float) if variables.is_float(leaf) else leaf

    marks = jax.tree.unflatten(jax.tree.structure(rule), variables.distributions(rule))
    return jax.tree.map_with_path(read, rule, marks)


def _map_frames(function: Callable[[str, Any], Any], x: Any) -> Any:
    """Applies `function` to the path and the value of each data frame in the tree `x`."""

    def apply(path: jax.tree_util.KeyPath, leaf: Any) -> Any:
        return function(f"x{jax.tree_util.keystr(path)}", leaf) if frames.is_frame(leaf) else leaf

    return jax.tree.map_with_path(apply, x, is_leaf=lambda node: isinstance(node, list))


def _read_inputs(rule: Rule, x: Any) -> Any:
    def read(leaf: Any) -> np.ndarray:
        leaf = np.asarray(leaf)
        if leaf.ndim == 0:
            raise ValueError(f"x must have one row per example; got {leaf.item()!r}.")
        return leaf if leaf.dtype.kind in "biu" else checks.floats("x", leaf)

    try:
        leaves = loop.as_inputs(x)
    except ValueError as error:
        raise ValueError("x must be rectangular, but its rows differ in length.") from error
    x = jax.tree.map(read, leaves)
    if getattr(x, "ndim", 0) == 3 and reads_outputs(rule):
        # Training would favour the model whose probabilities were rounded up the most.
        sums = x.sum(-1, keepdims=True)
        x = x / np.where(np.abs(sums - 1) <= checks.MOST_ROUNDING, sums, 1)
    return x


def _read_examples(
    rule: Rule, x: Any, y: Any, classes: Any, sample_weight: Any, counts: Any
) -> tuple[Any, np.ndarray, np.ndarray | None, np.ndarray]:
    """The inputs, the encoded labels, the shares (None if equal) and the classes."""
    lengths = {len(leaf) for leaf in jax.tree.leaves(x)}
    if lengths != {rows := len(y) if isinstance(y, Sized) else 0} or rows == 0:
        raise ValueError(
            f"x and y must have the same number of rows, at least 1; got {sorted(lengths)} and "
            f"{rows}."
        )
    shares = None
    if sample_weight is not None or counts is not None:
        shares = weights.read(sample_weight, counts, rows).shares()
        # A row of weight zero may hold anything, so one that counts stands in for it.
        stand_ins = np.where(shares > 0, np.arange(rows), shares.argmax())
        x = jax.tree.map(lambda leaf: leaf[stand_ins], x)
    classes = None if classes is None else labels.read_classes(classes)
    probs = _checked_probs(rule, x)
    y, classes = labels.encode(y, classes, rows, probs.shape[1], name="y")
    ambiguity.check_rule_classes(rule, x, probs, y, classes)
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
    return checks.distributions("rule.probs(x)", probs)


def _refuse_impossible(rule: Rule, x: Any, y: np.ndarray, shares: np.ndarray | None) -> None:
    impossible = _checked_probs(rule, x)[np.arange(len(y)), y] == 0
    row = (impossible if shares is None else impossible & (shares > 0)).argmax()
    raise ValueError(
        f"The rule gives the label at row {row} probability zero, so its log loss is infinite. "
        "Shift the rule, give the row a sample_weight of 0, or use loss='quadratic'."
    )


@jax.jit
def _probs(rule: Rule, x: Any) -> jax.Array:
    return jnp.asarray(rule.probs(x))
