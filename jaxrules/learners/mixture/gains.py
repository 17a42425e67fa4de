"""Differences in mean loss, with their standard errors."""

import numpy as np

from jaxrules.data.weights import Weights


def compare(losses: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Each model's mean loss, and the standard errors of the first's gains over the others.

    `losses` is (models, m). An error that is unknown is not finite.
    """
    shares = weights.shares()
    means = np.einsum("nm,m->n", losses, shares)
    shares *= shares if weights.counts is None else shares / np.where(shares, weights.counts, 1)
    with np.errstate(all="ignore"):
        deviations = losses[1:] - losses[0]
        deviations -= means[1:, None] - means[0]
        variances = np.einsum("nm,m->n", np.square(deviations, out=deviations), shares)
        return means, np.sqrt(variances / (1 - shares.sum()))


def describe(baseline: str, gain: float, error: float) -> str:
    """One line of a summary."""
    known = f" (standard error {error:.2g})" if np.isfinite(error) else ""
    return f"Gain over {baseline}: {number(gain)}{known}"


def number(value: float) -> str:
    """Six decimals, unless those would hide the value or run long."""
    return f"{value:.6f}" if 1e-4 <= abs(value) < 1e6 or value == 0 else f"{value:.3e}"
