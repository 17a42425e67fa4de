"""Reads the rule and the examples that an entry point is to train on."""

from collections.abc import Callable, Mapping, Sized
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrules import arrays, checks
from jaxrules.data import ambiguity, frames, labels, weights
from jaxrules.rules import Rule
from jaxrules.rules.base import MOST_TRACED_LEVELS, require_shallow
from jaxrules.rules.column import reads_outputs
from jaxrules.training import loop, variables
from jaxrules.training.trainer import Penalty


def read_rule(rule: Rule) -> Rule:
    """The rule in float64, with its distributions checked and normalised."""
    loop.require_rule(rule)
    require_shallow(rule, MOST_TRACED_LEVELS)

    def read(path: jax.tree_util.KeyPath, leaf: Any, is_distribution: bool) -> Any:
        name = f"rule{jax.tree_util.keystr(path)}"
        if is_distribution:
            probs = checks.distributions(name, checks.floats(name, leaf))
            return probs if variables.is_float(leaf) else leaf
        return np.asarray(leaf, float) if variables.is_float(leaf) else leaf

    marks = jax.tree.unflatten(jax.tree.structure(rule), variables.distributions(rule))
    return jax.tree.map_with_path(read, rule, marks)


def read_key(seed: int) -> jax.Array:
    """The source of the mini batches."""
    return jax.random.key(checks.count("seed", seed, least=0, most=np.iinfo(np.int64).max))


def read_penalty(penalty: Penalty, rule: Rule) -> Penalty:
    """The argument `penalty`, which must be finite where training starts."""
    if penalty is None:
        return None
    if callable(penalty):
        if not np.isfinite(value := checks.number("penalty(rule)", penalty(rule))):
            raise ValueError(f"penalty(rule) must be finite at the start; got {value}.")
        return penalty
    checks.non_negative("penalty", np.array(strength := checks.number("penalty", penalty)))
    return strength


def _map_frames(function: Callable[[str, Any], Any], x: Any) -> Any:
    """Applies `function` to the path and the value of each data frame in the tree `x`."""

    def apply(path: jax.tree_util.KeyPath, leaf: Any) -> Any:
        return function(f"x{jax.tree_util.keystr(path)}", leaf) if frames.is_frame(leaf) else leaf

    return jax.tree.map_with_path(apply, x, is_leaf=lambda node: isinstance(node, list))


def read_inputs(rule: Rule, x: Any) -> Any:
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


def read_examples(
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
    probs = checked_probs(rule, x)
    y, classes = labels.encode(y, classes, rows, probs.shape[1], name="y")
    ambiguity.check_rule_classes(rule, x, probs, y, classes)
    return x, y, shares, classes


def checked_probs(rule: Rule, x: Any) -> np.ndarray:
    probs = np.array(_probs(*arrays.fresh((rule, x))), float)
    if probs.ndim != 2:
        raise ValueError(f"rule.probs(x) must have shape (examples, labels); got {probs.shape}.")
    if (rows := np.flatnonzero(np.isnan(probs).any(1))).size:
        raise ValueError(
            f"x: the rule's probabilities are NaN at row {rows[0]}. "
            "Look for a missing value, or a point outside the rule's domain."
        )
    return checks.distributions("rule.probs(x)", probs)


def frame_columns(x: Any) -> dict[str, frames.Names]:
    """The column names of each data frame in the tree `x`, by its path."""
    columns: dict[str, Any] = {}
    _map_frames(lambda path, frame: columns.setdefault(path, frames.names(path, frame)), x)
    return columns


def in_order(x: Any, columns: Mapping[str, frames.Names | None]) -> Any:
    """`x` with its data frames' columns in the order of `frame_columns`."""
    x = frames.in_order("x", x, columns.get("x"))
    return _map_frames(lambda path, frame: frames.in_order(path, frame, columns.get(path)), x)


def refuse_impossible(rule: Rule, x: Any, y: np.ndarray, shares: np.ndarray | None) -> None:
    """Raises at the example that makes the log loss infinite."""
    impossible = checked_probs(rule, x)[np.arange(len(y)), y] == 0
    row = (impossible if shares is None else impossible & (shares > 0)).argmax()
    raise ValueError(
        f"The rule gives the label at row {row} probability zero, so its log loss is infinite. "
        "Shift the rule, give the row a sample_weight of 0, or use loss='quadratic'."
    )


@jax.jit
def _probs(rule: Rule, x: Any) -> jax.Array:
    return jnp.asarray(rule.probs(x))
