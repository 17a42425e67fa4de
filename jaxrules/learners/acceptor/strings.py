"""Words, which are tuples of letter numbers, as padded arrays."""

from collections.abc import Iterator, Sequence

import jax
import numpy as np

from jaxrules import arrays
from jaxrules.data.strings import Word
from jaxrules.learners.acceptor import edits, tables
from jaxrules.rules.acceptor import PAD, Acceptor

LEAST_FILL = 1 / 3  # The share of a padded array that letters must fill.
LEAST_WIDTH = 16
CHUNK_ROWS = 256

_probs = jax.jit(Acceptor.probs)


def lengths(words: Sequence[Word]) -> np.ndarray:
    return np.fromiter(map(len, words), int, len(words))


def hashes(words: Sequence[Word]) -> np.ndarray:
    """A number for each word. Tuples of integers hash alike in every process."""
    return np.fromiter(map(hash, words), np.int64, len(words))


def pad(words: Sequence[Word], width: int | None = None, rows: int | None = None) -> np.ndarray:
    """The words as an array for `Acceptor`, with empty ones added to make up `rows`."""
    width = max(map(len, words), default=0) if width is None else width
    padded = np.full((len(words) if rows is None else rows, width), PAD, np.int32)
    for row, word in zip(padded, words, strict=False):
        row[: len(word)] = word
    return padded


def by_length(words: Sequence[Word]) -> Iterator[tuple[np.ndarray, int]]:
    """Groups the words so that padding costs at most a constant factor: (rows, padded width)."""
    sizes = lengths(words).clip(min=LEAST_WIDTH)
    order = np.argsort(-sizes, kind="stable")
    while len(order):
        width = arrays.bucket(int(sizes[order[0]]))
        fill = sizes[order].cumsum() / (width * np.arange(1, len(order) + 1))
        count = np.count_nonzero(fill >= LEAST_FILL)
        yield order[:count], width
        order = order[count:]


def chunks(words: Sequence[Word]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The words in padded arrays of few shapes, each with the rows that it begins with."""
    for rows, width in by_length(words):
        size = min(CHUNK_ROWS, max(arrays.bucket(len(rows)), CHUNK_ROWS * LEAST_WIDTH // width))
        for part in np.split(rows, range(size, len(rows), size)):
            yield part, pad([words[row] for row in part], width, size)


def likeliest_path(acceptor: Acceptor, word: Word) -> np.ndarray:
    """The start, and the state after each letter, on the most probable run (Viterbi)."""
    if _is_deterministic(acceptor):
        return tables.path(edits.nearest_table(acceptor), word)
    best, sources = np.eye(acceptor.num_states)[0], []
    for letter in word:
        probs = best[:, None] * acceptor.transitions[:, letter]
        sources.append(probs.argmax(0))
        best = probs.max(0) / probs.max()
    states = [best.argmax()]
    for source in reversed(sources):
        states.append(source[states[-1]])
    return np.array(states[::-1])


def _is_deterministic(acceptor: Acceptor) -> bool:
    return np.count_nonzero(acceptor.transitions) == acceptor.num_states * acceptor.num_letters


def evaluate(acceptor: Acceptor, words: Sequence[Word]) -> np.ndarray:
    """The (m, K) probabilities, in float64 and in time linear in the words' total length."""
    if _is_deterministic(acceptor):
        return acceptor.outputs[tables.ends(edits.nearest_table(acceptor), words)]
    probs = np.empty((len(words), acceptor.outputs.shape[1]))
    with jax.enable_x64(True):
        acceptor = jax.device_put(arrays.fresh(acceptor))
        for rows, x in chunks(words):
            probs[rows] = np.asarray(_probs(acceptor, x))[: len(rows)]
    return probs / probs.sum(1, keepdims=True)  # Rounding builds up along a string.
