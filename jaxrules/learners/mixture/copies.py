"""Exact copies of a rule are interchangeable, so they share their weight equally."""

import collections

import numpy as np


def share_equally(
    weights: np.ndarray, outputs: np.ndarray, shares: np.ndarray, prior: np.ndarray | None = None
) -> np.ndarray:
    """Averages the weights of rules that agree on all rows with `shares`, and have no `prior`."""
    first = outputs[0 if shares[0] else shares.argmax()].reshape(-1, len(weights))[0]
    if len(set(first.tolist())) == len(weights):  # As a rule, one row tells them all apart.
        return weights
    rows = np.flatnonzero(shares)
    groups = [list(range(len(weights))) if prior is None else np.flatnonzero(prior == 0).tolist()]
    # A few rows tell most rules apart, so the blocks start small.
    start, size = 0, 4
    while groups and start < len(rows):
        block = outputs[rows[start : start + size]] + 0.0  # Minus zero becomes zero.
        split = collections.defaultdict(list)
        for number, group in enumerate(groups):
            for rule in group:
                split[number, block[..., rule].tobytes()].append(rule)
        groups = [group for group in split.values() if len(group) > 1 and weights[group].any()]
        start, size = start + size, min(4 * size, 4096)

    shared = weights.copy()
    for group in groups:
        shared[group] = weights[group].mean()
    return shared
