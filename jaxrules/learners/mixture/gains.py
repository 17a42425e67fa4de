"""Differences in mean loss, with their standard errors."""

from collections.abc import Callable

import numpy as np

from jaxrules.data.weights import Weights

_BLOCK_ROWS = 2**15


def compare(
    losses: Callable[[slice], np.ndarray], weights: Weights
) -> tuple[np.ndarray, np.ndarray]:
    """Each model's mean loss, and the standard errors of the first's gains over the others.

    `losses` gives (models, rows) for a slice of the examples. An unknown error is not finite.
    """
    shares, parts = weights.shares(), []
    with np.errstate(all="ignore"):
        for start in range(0, weights.rows, _BLOCK_ROWS):
            at = slice(start, start + _BLOCK_ROWS)
            share, values = shares[at].copy(), losses(at)
            square = share * (share if weights.counts is None else share / weights.counts[at])
            if not share.all():
                values, square = np.where(share, values, 0), np.where(share, square, 0)
            gains = values[1:] - values[0]
            weighted = gains * square
            moments = square.sum(), weighted.sum(1), np.einsum("nm,nm->n", weighted, gains)
            parts.append((np.einsum("nm,m->n", values, share), *moments))
        means, total, first, second = (np.add.reduce(part) for part in zip(*parts, strict=True))
        gain = means[1:] - means[0]
        variances = np.maximum(second - gain * (2 * first - gain * total), 0)
        return means, np.sqrt(variances / (1 - total))


def describe(baseline: str, gain: float, error: float) -> str:
    """One line of a summary."""
    known = f" (standard error {error:.2g})" if np.isfinite(error) else ""
    return f"Gain over {baseline}: {number(gain)}{known}"


def number(value: float) -> str:
    """Six decimals, unless those would hide the value or run long."""
    return f"{value:.6f}" if 1e-4 <= abs(value) < 1e6 or value == 0 else f"{value:.3e}"
