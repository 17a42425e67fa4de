"""Finds the classes in column names, such as "yes", "Yes", "p_yes" or "P(yes)"."""

import contextlib
import enum
import itertools
import re
import reprlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from jaxrules.data.frames import Names

# Column names, such as ("first", "second"), that name no class and were read by position.
Headers = tuple[Names, ...]

_TRUTH = dict.fromkeys(["true", "yes", "y", "pos", "positive"], 1.0)
_TRUTH |= dict.fromkeys(["false", "no", "n", "neg", "negative"], 0.0)
_AUTOMATIC = ("column_", 0), ("f", 0), ("V", 1)  # How polars, Arrow and R number columns.


def find_columns(header: Names, classes: np.ndarray) -> list[int] | None:
    """Where each class is among the column names; None unless they name the classes one to one."""
    if len(header) != len(classes):
        return None
    if (order := _positions(header, list(classes))) is not None or _is_automatic(header):
        return order
    texts = list(map(_spelling, header))
    readings: list[Callable[[str], Hashable]] = [str, str.casefold, _number, _letters]
    meanings = [(read, [read(_spelling(label)) for label in classes]) for read in readings]
    for stems in _stems(texts):
        for read, wanted in [*meanings, (truth, list(classes))]:
            if order := _positions(list(map(read, stems)), wanted):
                return order
    return _positions(mentions(header, classes), range(len(classes)))


def check_positional(name: str, header: Names, classes: np.ndarray, earlier: Names) -> None:
    """Columns that do not name the classes follow their order, unless anything says otherwise."""
    found = () if _is_automatic(header) or _is_numbering(header) else mentions(header, classes)
    if any(mention not in (None, i) for i, mention in enumerate(found)):
        raise mismatch(name, header, classes)
    if header != earlier:
        raise ValueError(
            f"{name} has the columns {list(header)}, which elsewhere came in the order "
            f"{list(earlier)}. Keep one order, or name the columns by their labels."
        )


def mismatch(name: str, header: Names, classes: np.ndarray) -> ValueError:
    """The error for columns that match the classes neither by name nor by position."""
    return ValueError(
        f"{name} has the columns {list(header)}, but the classes are "
        f"{reprlib.repr(classes.tolist())}. Name each column by its class."
    )


def truth(label: Hashable) -> Hashable:
    """The number that a label is or spells, with 1 for "yes" and 0 for "no"."""
    text = _spelling(label)
    return _TRUTH.get(text.strip().casefold(), _number(text))


def _positions(keys: Sequence[Any], wanted: Sequence[Any]) -> list[int] | None:
    position = {key: i for i, key in enumerate(keys)}
    if len(position) == len(wanted) and position.keys() == set(wanted):
        return [position[key] for key in wanted]
    return None


def _spelling(label: Hashable) -> str:
    if isinstance(label, enum.Enum):
        return label.value if isinstance(label, str) else label.name
    return str(label)


def _number(text: str) -> Hashable:
    with contextlib.suppress(ValueError):
        return float(text)
    return text


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def _letters(text: str) -> str:
    """Without case and punctuation, which R and databases change in names."""
    return "".join(_words(text))


def _stems(texts: list[str]) -> Iterator[list[str]]:
    """The names without each part of their common prefix and suffix, the longest stems first."""
    prefix, suffix = _common_length(texts), _common_length([text[::-1] for text in texts])
    for start in range(prefix + 1):
        for end in range(suffix + 1):
            yield [text[start : len(text) - end] for text in texts]


def _common_length(texts: list[str]) -> int:
    places = zip(*texts, strict=False)
    return len(list(itertools.takewhile(lambda letters: len(set(letters)) == 1, places)))


def mentions(header: Names, classes: np.ndarray) -> list[int | None]:
    """For each column, the class whose words occur in its name: the longest, if that settles it."""
    texts, phrases = (
        [f" {' '.join(_words(_spelling(k)))} " for k in ks] for ks in (header, classes)
    )

    def mention(text: str) -> int | None:
        found = {i: phrase for i, phrase in enumerate(phrases) if phrase in text}
        longest = [i for i in found if all(phrase in found[i] for phrase in found.values())]
        return longest[0] if len(longest) == 1 else None

    return list(map(mention, texts))


def _is_automatic(header: Names) -> bool:
    return header == tuple(range(len(header))) or any(
        header == tuple(f"{prefix}{first + i}" for i in range(len(header)))
        for prefix, first in _AUTOMATIC
    )


def _is_numbering(header: Names) -> bool:
    """Whether the names count up from 0, as "p_0", "p_1" do."""
    *_, stems = _stems(list(map(str, header)))
    return stems == list(map(str, range(len(header))))
