"""Least squares on the simplex, which needs only the rules' Gram matrix and none of the rows."""

import math

import numpy as np

from jaxrules import arrays, machine
from jaxrules.data import outputs
from jaxrules.solvers import QuadraticProblem

_BLOCK_ENTRIES = 2**17
_FEWEST_ROWS = 2048  # Of a product, which is slow on fewer.
_FEW_LABELS = 8


def moments(probs: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The summed Gram matrix of the one-hot labels and then each rule's errors, (s + 1, s + 1).

    `probs` is (m, s, K), or (m, s) holding P(label 1). Those of several batches add up.
    """
    size, num_labels = probs.shape[1] + 1, outputs.per_label(probs[:1]).shape[2]
    step = math.ceil(max(_BLOCK_ENTRIES / size, _FEWEST_ROWS) / num_labels)
    total = np.zeros((size, size))
    # One block after another, since the product already runs on every core.
    for start in range(0, len(probs), step):
        block = slice(start, start + step)
        by_rule = outputs.per_label(probs[block]).transpose(1, 2, 0)
        vectors = np.empty((size, *by_rule.shape[1:]))
        vectors[0], vectors[1:] = labels[block] == np.arange(num_labels)[:, None], by_rule
        vectors[1:] -= vectors[0]
        if weights is not None:
            vectors *= np.sqrt(weights[block])
        vectors = vectors.reshape(size, -1)
        total += vectors @ vectors.T
    return total


def condense(moments: np.ndarray) -> QuadraticProblem:
    """A problem of one example, with the mean loss and the gradient of those behind `moments`.

    It is the same vectors in a basis whose first axis is the labels', so its label is 0.
    """
    moments = moments / moments[0, 0]
    along = moments[0, 1:]
    values, axes = np.linalg.eigh(moments[1:, 1:] - np.outer(along, along))
    vectors = np.column_stack([1 + along, axes * np.sqrt(np.maximum(values, 0))])
    # Labels that never occur make up one of a few sizes.
    vectors = np.pad(vectors, [(0, 0), (0, max(arrays.bucket(len(along)), 4) - len(along))])
    return QuadraticProblem(vectors[None], np.zeros(1, int), np.ones(1))


def row_losses(
    probs: np.ndarray, labels: np.ndarray, mixtures: np.ndarray, rows: slice = slice(None)
) -> np.ndarray:
    """The losses of n mixtures, (n, s), on these rows, which the Gram matrix does not keep."""
    probs, labels = probs[rows], labels[rows]
    num_labels, losses = probs.shape[-1], np.empty((len(mixtures), len(probs)))
    if probs.ndim == 2:
        return 2 * (mixtures @ probs.T - labels) ** 2
    # Among few labels, one wide product beats a tiny one for each row.
    spread = np.kron(mixtures, np.eye(num_labels)) if num_labels <= _FEW_LABELS else None

    def score(at: slice) -> None:
        block = probs[at]
        if spread is None:
            mixed = (mixtures @ block).transpose(1, 2, 0)
        else:
            mixed = spread @ block.reshape(len(block), -1).T
        errors = mixed.reshape(len(mixtures), num_labels, -1)
        errors -= labels[at] == np.arange(num_labels)[:, None]
        np.einsum("nkm,nkm->nm", errors, errors, out=losses[:, at])

    machine.map_blocks(score, probs)
    return losses
