"""What a column of features holds, and its values as numbers that rules can test."""

import collections
import re
import reprlib
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from jaxrules import checks
from jaxrules.data import scalars
from jaxrules.data.labels import is_missing
from jaxrules.schema import stored

# The codes of a categorical column. Rare and unseen values share OTHER.
MISSING, OTHER, FIRST_CATEGORY = 0, 1, 2
TIMES = "date", "duration", "time"

_KINDS = {"b": "boolean", "i": "real", "u": "real", "f": "real", "M": "date", "m": "duration"}
_LEAST_SUPPORT = 3  # The rows that a category needs before a rule may name it.
_FEW = 10  # So many distinct values may be categories, or stray words among numbers.
_ZERO_PADDED = re.compile(r"0\d+")

CONSTANT = "holds a single value, so no rule tests it."
_RARE = (
    f"holds mostly values that occur in under {_LEAST_SUPPORT} rows, which no rule can name. "
    "Drop it if it is an identifier or free text, and convert it if it holds numbers or dates."
)
_ROUNDED = "holds integers beyond 2**53 that no rule can tell apart. Subtract the least of them."


@stored("DecisionListFit.Column", "name kind categories", added="is_text unit placeholders note")
class Feature(NamedTuple):
    """A column of the training table.

    Attributes:
      name: its name, or else its number.
      kind: "category", "boolean", "flag" (0 or 1), "integer", "real", "date", "duration" or
        "time" (of day).
      categories: the values that have codes of their own, from `FIRST_CATEGORY` on.
      is_text: whether its numbers or times were parsed from text.
      unit: the currency or per cent sign in that text.
      placeholders: the words among them that were read as missing.
      note: what rules cannot use of the column, and why.
    """

    name: Hashable
    kind: str
    categories: tuple[Hashable, ...] = ()
    is_text: bool = False
    unit: str = ""
    placeholders: tuple[str, ...] = ()
    note: str = ""

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    def encode(self, values: np.ndarray) -> np.ndarray:
        """New values of this column, which must be of its kind.

        Args:
          values: (m,), of any dtype.

        Returns:
          (m,), codes for categories. Otherwise float64, with NaN for missing and times in seconds.
        """
        if not self.is_category and self._accepts(_KINDS.get(values.dtype.kind)):
            return _floats(values)
        distinct, index = _factorize(self.name, values)
        encoded = self._encode(distinct, index)
        if self.categories and OTHER in encoded and encoded.max() < FIRST_CATEGORY:
            self._check_unseen([value for value in distinct if not is_missing(value)])
        return encoded

    def _accepts(self, kind: str | None) -> bool:
        return kind == self.kind if self.kind in TIMES else kind in ("real", "boolean")

    def _encode(self, distinct: list[Any], index: np.ndarray) -> np.ndarray:
        return self._codes(distinct)[index] if self.is_category else self._parse(distinct, index)

    def _codes(self, distinct: list[Any]) -> np.ndarray:
        known = {value: code for code, value in enumerate(self.categories, FIRST_CATEGORY)}
        similar: dict[Hashable, int] = {}
        for value, code in known.items():
            key = _normalise(value)
            similar[key] = OTHER if key in similar else code

        def code_of(value: Hashable) -> int:
            if is_missing(value):
                return MISSING
            return known.get(value) or similar.get(_normalise(value), OTHER)

        return np.fromiter(map(code_of, distinct), np.int32, len(distinct))

    def _parse(self, distinct: list[Any], index: np.ndarray) -> np.ndarray:
        has_words = not all(map(scalars.is_blank, self.placeholders))
        floats, valid = np.full(len(distinct), np.nan), np.ones(len(distinct), bool)
        for i, value in enumerate(distinct):
            if scalars.is_blank(value):
                continue
            is_date = self.kind == "date"
            parsed = scalars.parse_date(value) if is_date else scalars.parse(value, self.unit)
            if self._accepts(scalars.kind(parsed)):
                floats[i] = scalars.to_float(parsed)
            else:
                valid[i] = has_words and isinstance(value, str)
        demand = (
            f"must hold {self.kind if self.kind in TIMES else 'number'}s, as it did in training"
        )
        cells = np.fromiter(distinct, object, len(distinct))[index]
        checks.require(f"Column {self.name!r}", cells, valid[index], demand)
        return _floats(floats)[index]

    def _check_unseen(self, values: list[Hashable]) -> None:
        """Input with no known category may be in another coding, or may just be new."""
        message = (
            f"Column {self.name!r} holds {reprlib.repr(values)}, and none of the categories that "
            f"it held in training, {reprlib.repr(list(self.categories))}."
        )
        is_one_word = len(values) == 1 and isinstance(values[0], str)
        if not is_one_word and _kinds(values).isdisjoint(_kinds(self.categories)):
            raise ValueError(f"{message} Pass the categories themselves, not codes for them.")
        if len(values) > 1:
            checks.warn(f"{message} All count as unseen.")


def learn(
    name: Hashable, values: np.ndarray, repeats: np.ndarray, *, categorical: bool, all_values: bool
) -> tuple[Feature, np.ndarray]:
    """Finds what a column of the training table holds.

    Args:
      name: the column's name.
      values: (m,), of any dtype.
      repeats: (m,), how many examples each row stands for.
      categorical: whether the table declares the values to be categories.
      all_values: whether rare categories get codes too, unless the column is an identifier.

    Returns:
      The column's description, and its values as `Feature.encode` gives them.

    >>> prices = np.array(["$1,200", "?", "$15"])
    >>> feature, encoded = learn("price", prices, np.ones(3), categorical=False, all_values=False)
    >>> feature.kind, encoded.tolist()
    ('integer', [1200.0, nan, 15.0])
    """
    if values.dtype.kind in _KINDS and not categorical:
        feature, encoded = Feature(name, _KINDS[values.dtype.kind]), _floats(values)
    else:
        distinct, index = _factorize(name, values)
        feature = _as_categories(name, distinct, np.bincount(index, repeats), all_values)
        # Padding with zeros marks codes, such as postal ones, if they recur.
        padded = (isinstance(value, str) and _ZERO_PADDED.fullmatch(value) for value in distinct)
        if not categorical and (feature.note or not any(padded)):
            feature = _as_ordered(name, distinct) or feature
        encoded = feature._encode(distinct, index)

    if feature.kind == "real" and not (encoded > np.floor(encoded)).any():
        feature = feature._replace(
            kind="integer" if ((encoded < 0) | (encoded > 1)).any() else "flag"
        )
        large = np.abs(encoded) >= 2**53
        if len(set(values[large].tolist())) > len(np.unique(encoded[large])):
            feature = feature._replace(note=_ROUNDED)
    if not feature.note and ((encoded == encoded[0]).all() or np.isnan(encoded).all()):
        feature = feature._replace(note=CONSTANT)
    return feature, encoded


def notes(features: Iterable[Feature]) -> list[str]:
    """A sentence for each cause that keeps rules from using columns in full."""
    names = collections.defaultdict(list)
    for feature in features:
        names[feature.note].append(feature.name)
    return [
        f"Column {found[0]!r} {note}"
        if len(found) == 1
        else f"Each of the columns {', '.join(map(repr, found))} {note}"
        for note, found in names.items()
        if note
    ]


def _as_categories(
    name: Hashable, distinct: list[Any], support: np.ndarray, all_values: bool
) -> Feature:
    rows = {v: n for v, n in zip(distinct, support.tolist(), strict=True) if not is_missing(v)}
    rare = {value: n for value, n in rows.items() if n < _LEAST_SUPPORT}
    is_sparse = len(rare) > _FEW and 2 * sum(rare.values()) > sum(rows.values())
    is_identifier = is_sparse and 2 * sum(n <= 1 for n in rare.values()) > sum(rows.values())
    if (all_values and not is_identifier) or len(rows) <= _FEW:
        return Feature(name, "category", _sorted(rows))
    # A rare variant of a frequent spelling keeps its own code, so training rows match exactly.
    frequent = {_normalise(value) for value in rows.keys() - rare.keys()}
    named = [value for value in rows if frequent and _normalise(value) in frequent]
    return Feature(name, "category", _sorted(named), note=_RARE if is_sparse else "")


def _as_ordered(name: Hashable, distinct: list[Any]) -> Feature | None:
    """The column as numbers or times, if all but a few stray words are of one such kind."""
    texts = [value for value in distinct if isinstance(value, str)]
    units = scalars.UNITS.intersection("".join(texts))
    unit = min(units) if len(units) == 1 else ""
    by_kind = collections.defaultdict(list)
    for value in distinct:
        if not scalars.is_blank(value):
            by_kind[scalars.kind(scalars.parse(value, unit))].append(value)
            if len(by_kind.get("text", ())) > _FEW:
                return None
    words = by_kind.pop("text", [])
    if "real" in by_kind:
        by_kind["real"] += by_kind.pop("boolean", [])
    if len(by_kind) != 1 or "other" in by_kind:
        return None
    ((kind, parsed),) = by_kind.items()
    is_text = {isinstance(value, str) for value in parsed}
    if len(parsed) <= _FEW and (words or len(is_text) > 1):
        return None
    note = ""
    if words:
        held = "numbers" if kind == "real" else f"{kind}s"
        note = f"holds {held} but also {', '.join(map(repr, sorted(words)))}, read as missing."
    placeholders = tuple(sorted(map(str, {*words, *filter(scalars.is_blank, texts)})))
    return Feature(name, kind, (), bool(texts), unit, placeholders, note)


def _normalise(value: Hashable) -> Hashable:
    """What survives a change of case or padding, or a reader that parses "02" as 2.0."""
    parsed = scalars.parse(value)
    return parsed if scalars.kind(parsed) == "real" else str(value).strip().casefold()


def _kinds(values: Iterable[Hashable]) -> set[str]:
    return {scalars.kind(scalars.parse(value)) for value in values}


def _sorted(values: Iterable[Hashable]) -> tuple[Hashable, ...]:
    def key(value: Hashable) -> tuple[Any, ...]:
        is_number = scalars.kind(value) in ("real", "boolean")
        return (0, value) if is_number else (1, str(value), type(value).__name__)

    plain = (value.item() if isinstance(value, np.generic) else value for value in values)
    return tuple(sorted(plain, key=key))


def _factorize(name: Hashable, values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The distinct values, and the position among them of each row's."""
    items = values.tolist()
    try:
        positions = dict.fromkeys(items, 0)
    except TypeError as error:
        raise ValueError(f"Column {name!r} must hold one value per row: {error}.") from error
    # No NaN equals another, so each is a key of its own until here.
    distinct = [value for value in positions if not (isinstance(value, float) and value != value)]
    has_nan = len(distinct) < len(positions)
    positions.update((value, i) for i, value in enumerate(distinct, has_nan))
    index = np.fromiter(map(positions.__getitem__, items), np.intp, len(items))
    return [None] * has_nan + distinct, index


def _floats(values: np.ndarray) -> np.ndarray:
    floats = scalars.seconds(values) if values.dtype.kind in "mM" else values.astype(float)
    if values.dtype.kind in "iu":
        large = np.abs(floats) >= 2**53
        floats[large] = list(map(scalars.to_float, values[large].tolist()))
    # NaN and zero get one bit pattern each, so that equal rows hash alike.
    return np.where(np.isnan(floats), np.nan, floats + 0.0)
