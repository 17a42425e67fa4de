"""Mixes the rules' outputs on new rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxrules import checks, machine
from jaxrules.data import outputs
from jaxrules.data.outputs import Form
from jaxrules.learners.mixture import inputs
from jaxrules.solvers.online import MISSING


def probabilities(x: Any, form: Form, weights: np.ndarray, missing: str) -> np.ndarray:
    """The (m, K) probabilities of the mixture."""

    def read(rules: np.ndarray, may_lack: bool) -> np.ndarray:
        return outputs.read_like("x", x, form, len(weights), rules, may_lack)

    mixed = np.minimum(mix(x, form, weights, missing, read), 1)
    return outputs.per_label(mixed)[:, 0] if mixed.shape[1] == 1 else mixed


def mix(
    x: Any,
    form: Form,
    weights: np.ndarray,
    missing: str,
    read: Callable[[np.ndarray, bool], np.ndarray],
) -> np.ndarray:
    """The weighted mean, (m, K) or (m, 1), of what `read` gives for the rules that are needed."""
    checks.untraced(x, "predict_proba", "Rule.probs, as fit.rule.probs(x),")
    checks.choice("missing", missing, MISSING)
    if missing == "error":
        used = np.flatnonzero(weights)
        table = np.atleast_3d(read(used, False))
        return np.concatenate(machine.map_blocks(lambda at: weights[used] @ table[at], table))
    rules = inputs.present_rules("x", x, form, len(weights))
    return mean_of_present(read(rules, True), weights[rules])


def mean_of_present(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of the rules that are not NaN, or their plain mean if none has weight."""
    table = np.atleast_3d(table)
    present = ~np.isnan(table[..., 0])
    shares = present * weights
    shares = np.where(shares.any(1, keepdims=True), shares, present)
    return np.einsum("ms,msk->mk", shares / shares.sum(1, keepdims=True), np.nan_to_num(table))
