"""A multiset hash of examples, by which a fit recognises its own training rows in any order."""

import functools
import math
import zlib

import numpy as np
import scipy
from numpy.typing import ArrayLike

from jaxrules import machine

Digest = tuple[int, int]  # The number of rows, and the sum of their hashes.

_MOST_ENTRIES, _FEWEST_COLUMNS = 2**17, 4
_COINCIDENCE = 1e-6


def of(values: ArrayLike, labels: np.ndarray | None = None) -> Digest:
    """The digest of m examples. Of a large table, only a few columns are read.

    Args:
      values: (m, ...), numbers or anything else that prints the same in every process.
      labels: (m,), each label's index, if there are labels.

    Returns:
      Two integers, from which no row can be recovered.

    >>> of([0.1, 0.7], np.array([0, 1])) == of([0.7, 0.1], np.array([1, 0]))
    True
    """
    table = _some_columns(values)
    sums = machine.map_blocks(lambda rows: int(_hashes(table, labels, rows).sum()), table)
    return len(table), sum(sums) % 2**64


def matches(digest: Digest, values: ArrayLike, labels: np.ndarray | None = None) -> bool:
    """Whether these are the examples behind `digest`, beyond coincidence.

    On a small domain a fresh sample may hold the very same rows. So a match counts only if, under
    every distribution, and even for a split stratified by label, its chance is below 1e-6.

    Args:
      digest: what `of` returned.
      values, labels: as in `of`.

    Returns:
      True for the same rows. False says nothing of rows that only overlap.

    >>> matches(of(range(100)), range(99, -1, -1)), matches(of([0, 1] * 50), [0, 1] * 50)
    (True, False)
    """
    if of(values, labels) != tuple(digest):
        return False
    hashes = _hashes(_some_columns(values), labels, slice(None))
    rows = np.unique(hashes, return_counts=True)[1]
    strata = np.array([len(hashes)]) if labels is None else np.bincount(labels)
    # The multinomial probability of these counts, at the distribution that makes it greatest.
    within, among = (
        (scipy.special.xlogy(n, n) - scipy.special.gammaln(n + 1)).sum() for n in (rows, strata)
    )
    return bool(within - among < math.log(_COINCIDENCE))


def _some_columns(values: ArrayLike) -> np.ndarray:
    if hasattr(values, "tocsr"):
        values = scipy.sparse.csr_array(values) @ np.linspace(1, 2, np.shape(values)[1])
    table = np.asarray(values, object if isinstance(values, list | tuple) else None)
    table = table.reshape(len(table), math.prod(table.shape[1:]))
    columns = max(_MOST_ENTRIES // max(len(table), 1), _FEWEST_COLUMNS)
    return table[:, :: max(math.ceil(table.shape[1] / columns), 1)]


def _hashes(table: np.ndarray, labels: np.ndarray | None, rows: slice) -> np.ndarray:
    words = np.einsum("mc,c->m", _bits(table[rows]), _multipliers(table.shape[1]))
    if labels is not None:
        np.add(words, labels[rows], words, dtype=np.uint64, casting="unsafe")
    return _mix(words)


@functools.lru_cache(8)
def _multipliers(columns: int) -> np.ndarray:
    return _mix(np.arange(1, columns + 1, dtype=np.uint64)) | 1


def _bits(table: np.ndarray) -> np.ndarray:
    """32 bits for each entry. Single precision forgives the rounding of a conversion."""
    try:
        with np.errstate(over="ignore", under="ignore"):
            return table.astype(np.float32).view(np.uint32)
    except (TypeError, ValueError, OverflowError):
        checksums = (zlib.crc32(str(entry).encode(errors="replace")) for entry in table.flat)
        return np.fromiter(checksums, np.uint32, table.size).reshape(table.shape)


def _mix(words: np.ndarray) -> np.ndarray:
    """Multiply-xorshift rounds, in place, after which a sum keeps no trace of linear structure."""
    for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        words *= np.uint64(multiplier)
        words ^= words >> 32
    return words
