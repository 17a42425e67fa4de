"""What a column holds, and its values as numbers that terms can test."""

import contextlib
import datetime
import decimal
import itertools
import numbers
import warnings
from typing import Any, NamedTuple

import numpy as np

from jaxrules import checks
from jaxrules.data import frames
from jaxrules.data.labels import is_missing
from jaxrules.schema import stored

# The codes of a categorical column. Rare and unseen values share OTHER.
MISSING, OTHER, FIRST_CATEGORY = 0, 1, 2

_TYPES: dict[str, tuple[type, ...]] = {
    "boolean": (bool, np.bool_),
    "date": (datetime.date, np.datetime64),
    "duration": (datetime.timedelta, np.timedelta64),
    "real": (float, int, np.bool_, numbers.Real, decimal.Decimal),
}
_BLANKS = frozenset(["", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none"])
_FEW_CATEGORIES, _MOST_STRAYS = 10, 3
_EPOCH = np.datetime64(0, "us")


@stored("DecisionListFit.Column", "name kind categories")
class Feature(NamedTuple):
    """A column of the training table.

    Attributes:
      name: its name, or else its number.
      kind: "category", "boolean", "flag" (0 or 1), "integer", "real", "date" or "duration".
      categories: the values that have codes of their own, from `FIRST_CATEGORY` on.
    """

    name: Any
    kind: str
    categories: tuple[Any, ...] = ()

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    def encode(self, column: Any) -> np.ndarray:
        """Codes for categories. Otherwise float64, with NaN for missing and times in seconds."""
        values = frames.values(column)
        if self.is_category:
            return self._codes(*_factorize(self.name, values))
        return _floats(self.name, values, self.kind)

    def _codes(self, distinct: list[Any], index: np.ndarray) -> np.ndarray:
        known = {value: code for code, value in enumerate(self.categories, FIRST_CATEGORY)}
        # Of a column that holds "02" and "more", a CSV reader may see only the number 2 or 2.0.
        spelled = {(isinstance(value, str), _meaning(value)): code for value, code in known.items()}

        def code(value: Any) -> int:
            if is_missing(value):
                return MISSING
            respelled = spelled.get((not isinstance(value, str), _meaning(value)), OTHER)
            return known.get(value, known.get(str(value), respelled))

        return np.fromiter(map(code, distinct), np.int16, len(distinct))[index]


def learn(name: Any, column: Any, weights: np.ndarray) -> tuple[Feature, np.ndarray]:
    """Finds what `column` holds in the rows of positive weight, and encodes those rows."""
    kept = weights > 0
    values = frames.values(column)[kept]
    kind = "category" if frames.is_categorical(column) else _kind(values)
    if kind == "category":
        distinct, index = _factorize(name, values)
        if not frames.is_categorical(column) and _are_measurements(name, distinct):
            kind = "real"
    if kind == "category":
        learned = Feature(name, kind, _frequent(distinct, np.bincount(index, weights[kept])))
        return learned, learned._codes(distinct, index)
    floats = _floats(name, values, kind)
    if kind == "real" and not (floats > np.floor(floats)).any():
        kind = "integer" if ((floats < 0) | (floats > 1)).any() else "flag"
    return Feature(name, kind), floats


def _kind(values: np.ndarray) -> str:
    """The first kind that every value present is of."""
    if values.dtype != object:
        plain = "real" if np.can_cast(values.dtype, float, "same_kind") else "category"
        return {"b": "boolean", "M": "date", "m": "duration"}.get(values.dtype.kind, plain)
    for kind, types in _TYPES.items():
        if all(isinstance(value, types) or is_missing(value) for value in values):
            return kind
    return "category"


def _meaning(value: Any) -> Any:
    """The number that a string spells, or else the value itself."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return int(value) if value.strip().isdecimal() else float(value)
    return value


def _is_blank(value: Any) -> bool:
    return is_missing(value) or (isinstance(value, str) and value.strip().lower() in _BLANKS)


def _are_measurements(name: Any, distinct: list[Any]) -> bool:
    """Whether these are numbers that became text, as one "?" in a file makes them.

    Strings of digits alone are identifiers.
    """
    words = (v for v in distinct if not (_is_blank(v) or isinstance(_meaning(v), _TYPES["real"])))
    strays = list(itertools.islice(words, _MOST_STRAYS + 1))
    if len(strays) > _MOST_STRAYS or len(distinct) - len(strays) <= _FEW_CATEGORIES:
        return False
    if strays:
        warnings.warn(
            f"Feature {name!r} holds numbers but also {strays[0]!r}, so it is read as categories. "
            "Replace that value, or make the column categorical.",
            stacklevel=5,
        )
        return False
    return not all(is_missing(v) or (isinstance(v, str) and v.isdecimal()) for v in distinct)


def _frequent(distinct: list[Any], weights: np.ndarray) -> tuple[Any, ...]:
    """The values that rules may name. An identifier has none, so it cannot memorise labels."""
    if len(distinct) > _FEW_CATEGORIES:
        least = max(5, weights.sum() / 500 if len(distinct) > 256 else 0)
        distinct = [distinct[i] for i in np.flatnonzero(weights >= least)]
    present = (v.item() if isinstance(v, np.generic) else v for v in distinct if not is_missing(v))
    return tuple(sorted(present, key=_sort_key))


def _sort_key(value: Any) -> tuple[Any, ...]:
    is_number = isinstance(value, _TYPES["real"])
    return (0, value) if is_number else (1, str(value), type(value).__name__)


def _factorize(name: Any, values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The distinct values, and the position among them of each row's."""
    items = values.tolist()
    try:
        positions = dict.fromkeys(items, 0)
    except TypeError as error:
        raise ValueError(f"Feature {name!r} must hold one value per row: {error}.") from error
    # No NaN equals another, so each is a key of its own until here.
    distinct = [value for value in positions if not (isinstance(value, float) and value != value)]
    has_nan = len(distinct) < len(positions)
    positions.update((value, i) for i, value in enumerate(distinct, has_nan))
    index = np.fromiter(map(positions.__getitem__, items), np.intp, len(items))
    return [None] * has_nan + distinct, index


def _floats(name: Any, values: np.ndarray, kind: str) -> np.ndarray:
    if values.dtype.kind in "OUT":
        present = [None if _is_blank(value) else _in_utc(value) for value in values]
        values = np.fromiter(present, object, len(values))
    if kind in ("date", "duration"):
        values = _seconds(name, values, kind)
    floats = checks.floats(f"Feature {name!r}", values)
    # NaN and zero get one bit pattern each, so that equal rows hash alike.
    return np.where(np.isnan(floats), np.nan, floats + 0.0)


def _in_utc(value: Any) -> Any:
    if isinstance(value, datetime.datetime) and value.tzinfo:
        return value.astimezone(datetime.UTC).replace(tzinfo=None)
    return value


def _seconds(name: Any, values: np.ndarray, kind: str) -> np.ndarray:
    demand = f"Feature {name!r} must hold {kind}s"
    if values.dtype.kind in "biuf" and not np.isnan(values).all():
        raise ValueError(f"{demand}; got {values.dtype}.")
    try:
        spans = values.astype("M8[us]") - _EPOCH if kind == "date" else values.astype("m8[us]")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{demand}: {error}") from error
    return spans / np.timedelta64(1, "s")


Column = Feature  # The name in classifiers that 0.2.0 pickled.
