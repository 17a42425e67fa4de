"""Users' strings as tuples of letter numbers, and as padded arrays."""

import reprlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import jax
import numpy as np

from jaxrules import arrays
from jaxrules.data import labels, outputs
from jaxrules.learners.acceptor import edits, tables
from jaxrules.rules.acceptor import PAD, Acceptor

Alphabet = tuple[Hashable, ...]
Word = tuple[int, ...]

LEAST_FILL = 1 / 3  # The share of a padded array that letters must fill.
LEAST_WIDTH = 16
CHUNK_ROWS = 256

_probs = jax.jit(Acceptor.probs)


def read(name: str, strings: Any) -> list[Sequence[Hashable]]:
    """The checked rows of a list, array, series or data frame of strings or token sequences."""
    if isinstance(strings, str | bytes | Mapping | Set) or not isinstance(strings, Iterable):
        raise ValueError(f"{name} must be a list of strings; got {reprlib.repr(strings)}.")
    if hasattr(strings, "columns") or isinstance(strings, np.ndarray | jax.Array):
        table = np.asarray(strings)
        is_column = table.ndim == 2 and table.shape[1] == 1 and table.dtype.kind in "OSUT"
        if hasattr(strings, "columns") and not is_column and _holds_text(table):
            raise ValueError(
                f"{name} has {table.shape[1]} columns, some of text. Pass the column of strings "
                "alone; or, if each cell is one token, pass the rows as an array."
            )
        return read(name, (table[:, 0] if is_column else table).tolist())
    return [_read_row(name, row, string) for row, string in enumerate(strings)]


def _holds_text(table: np.ndarray) -> bool:
    """Whether some column seems to hold whole strings: long ones, and nearly all different."""
    texts = (
        {cell for cell in column if isinstance(cell, str) and len(cell) > 1} for column in table.T
    )
    return any(len(distinct) > max(len(table) / 2, 20) for distinct in texts)


def find_alphabet(rows: Sequence[Sequence[Hashable]]) -> Alphabet:
    """The tokens that occur, sorted. Missing values are no tokens: `encode` will name them."""
    tokens = [token for token in set().union(*rows) if not labels.is_missing(token)]
    if not tokens:
        return ()
    _, ordered = labels.infer(np.fromiter(tokens, object, len(tokens)), len(tokens))
    return outputs.distinct("alphabet", ordered)


def read_alphabet(alphabet: Any) -> Alphabet:
    if not isinstance(alphabet, Iterable):
        raise ValueError(f"alphabet must list the letters; got {alphabet!r}.")
    if isinstance(alphabet, Set):
        return find_alphabet([tuple(alphabet)])
    return outputs.distinct("alphabet", _read_row("alphabet", 0, alphabet))


def encode(name: str, rows: Sequence[Sequence[Hashable]], alphabet: Alphabet) -> list[Word]:
    """Each letter's place in the alphabet."""
    number = {token: place for place, token in enumerate(alphabet)}.__getitem__
    words: list[Word] = []
    try:
        for row in rows:
            words.append(tuple(map(number, row)))
    except KeyError as error:
        token = error.args[0]
        problem = (
            "is a missing value"
            if labels.is_missing(token)
            else f"is not in the alphabet {reprlib.repr(list(alphabet))}"
        )
        raise ValueError(
            f"{name} has the letter {token!r} at row {len(words)}, which {problem}."
        ) from None
    return words


def lengths(words: Sequence[Word]) -> np.ndarray:
    return np.fromiter(map(len, words), int, len(words))


def pad(words: Sequence[Word], width: int, rows: int | None = None) -> np.ndarray:
    """The words as an array for `Acceptor`, with empty ones added to make up `rows`."""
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


def evaluate(acceptor: Acceptor, words: Sequence[Word]) -> np.ndarray:
    """The (m, K) probabilities, in float64 and in time linear in the words' total length."""
    if np.count_nonzero(acceptor.transitions) == acceptor.num_states * acceptor.num_letters:
        return acceptor.outputs[tables.ends(edits.nearest_table(acceptor), words)]  # A DFA.
    probs = np.empty((len(words), acceptor.outputs.shape[1]))
    with jax.enable_x64(True):
        acceptor = jax.device_put(acceptor)
        for rows, x in chunks(words):
            probs[rows] = np.asarray(_probs(acceptor, x))[: len(rows)]
    return probs / probs.sum(1, keepdims=True)  # Rounding builds up along a string.


def _read_row(name: str, row: int, string: Any) -> Sequence[Hashable]:
    if isinstance(string, str):
        return string
    if isinstance(string, Mapping | Set) or not isinstance(string, Iterable):
        raise ValueError(
            f"{name} must hold strings or sequences of tokens; got {string!r} at row {row}."
        )
    tokens = tuple(string.tolist() if hasattr(string, "tolist") else string)
    try:
        hash(tokens)
    except TypeError as error:
        raise ValueError(f"{name} must hold hashable tokens; row {row} has an {error}.") from None
    return tokens
