"""Users' strings and sequences of tokens, as tuples of letter numbers."""

import reprlib
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any

import jax
import numpy as np

from jaxrules.data import frames, labels

Alphabet = tuple[Hashable, ...]
Word = tuple[int, ...]
Strings = Iterable[Iterable[Hashable]]

UNSEEN = ("error", "reject", "skip")


def read_training(
    strings: Strings, alphabet: Iterable[Hashable] | None
) -> tuple[list[Word], Alphabet]:
    """A learner's arguments of these names, as words and their letters."""
    rows = read("strings", strings)
    if not rows:
        raise ValueError("strings has no rows.")
    letters = find_alphabet(rows) if alphabet is None else read_alphabet(alphabet)
    return encode("strings", rows, letters), letters


def column_names(strings: Strings) -> frames.Names | None:
    """The columns to match at prediction, if each row of a data frame is a sequence."""
    columns = frames.names("strings", strings)
    return columns if columns and len(columns) > 1 else None


def read_rows(x: Strings, columns: frames.Names | None) -> list[Sequence[Hashable]]:
    """New strings, for a fit that remembers these `columns`."""
    return read("x", frames.in_order("x", x, columns))


def read_words(
    x: Strings, alphabet: Alphabet, columns: frames.Names | None, unseen: str
) -> list[Word]:
    """`read_rows`, encoded."""
    return encode("x", read_rows(x, columns), alphabet, unseen)


def read_one(string: Iterable[Hashable], alphabet: Alphabet, unseen: str) -> Word:
    """One string whose path is wanted. A letter that would reject it has none, and is an error."""
    rows = [_read_row("string", 0, string)]
    return encode("string", rows, alphabet, "skip" if unseen == "skip" else "error")[0]


def without_foreign(words: Sequence[Word], alphabet: Alphabet) -> tuple[list[Word], np.ndarray]:
    """The words, with an empty one in place of each that has a rejected letter; and which had."""
    is_foreign = np.array([len(alphabet) in word for word in words], bool)
    return [() if bad else word for word, bad in zip(words, is_foreign, strict=True)], is_foreign


def read(name: str, strings: Any) -> list[Sequence[Hashable]]:
    """The checked rows of a list, array, series or data frame of strings or token sequences."""
    is_table = isinstance(strings, np.ndarray | jax.Array)
    is_table = is_table or frames.is_frame(strings) or frames.is_arrow(strings)
    is_list = isinstance(strings, Iterable) and not isinstance(strings, str | bytes | Mapping | Set)
    if not (is_table or is_list):
        raise ValueError(f"{name} must be a list of strings; got {reprlib.repr(strings)}.")
    if is_table:
        table = frames.as_array(strings)
        is_column = table.ndim == 2 and table.shape[1] == 1 and table.dtype.kind in "OSUT"
        if frames.is_frame(strings) and not is_column and _holds_text(table):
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
    return frames.distinct("alphabet", ordered)


def read_alphabet(alphabet: Any) -> Alphabet:
    """The argument `alphabet`, in its own order if it has one."""
    if not isinstance(alphabet, Iterable):
        raise ValueError(f"alphabet must list the letters; got {alphabet!r}.")
    if isinstance(alphabet, Set):
        return find_alphabet([tuple(alphabet)])
    return frames.distinct("alphabet", _read_row("alphabet", 0, alphabet))


def encode(
    name: str, rows: Sequence[Sequence[Hashable]], alphabet: Alphabet, unseen: str = "error"
) -> list[Word]:
    """Each letter's place in the alphabet. By `unseen`, another raises, is A, or is left out."""
    places = {token: place for place, token in enumerate(alphabet)}
    words: list[Word] = []
    for row in rows:
        try:
            words.append(tuple(map(places.__getitem__, row)))
        except KeyError:
            for token in row:
                if token not in places and (unseen == "error" or labels.is_missing(token)):
                    raise _foreign(name, len(words), token, alphabet) from None
            kept = (token for token in row if unseen == "reject" or token in places)
            words.append(tuple(places.get(token, len(alphabet)) for token in kept))
    return words


def _foreign(name: str, row: int, token: Hashable, alphabet: Alphabet) -> ValueError:
    problem = f"is not in the alphabet {reprlib.repr(list(alphabet))}. Add it to alphabet="
    if name == "x":
        problem += ", or see the option unseen="
    if labels.is_missing(token):
        problem = "is a missing value"
    return ValueError(f"{name} has the letter {token!r} at row {row}, which {problem}.")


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
