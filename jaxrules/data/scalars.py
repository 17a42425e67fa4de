"""Single cells of a table: the kind of each, what text spells, and their place on the real line."""

import contextlib
import datetime
import decimal
import math
import numbers
import re

import numpy as np

from jaxrules.data.labels import is_missing

UNITS = frozenset("$€£¥₹%")

_TYPES: dict[str, tuple[type, ...]] = {
    "boolean": (bool, np.bool_),
    "date": (datetime.date, np.datetime64),
    "duration": (datetime.timedelta, np.timedelta64),
    "time": (datetime.time,),
    "real": (float, int, numbers.Real, decimal.Decimal),
    "text": (str,),
}
_BLANKS = frozenset(["", "?", "-", ".", "na", "n/a", "#n/a", "nan", "nat", "null", "none"])
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_MONTH = re.compile(r"\d{4}-\d\d")
_CLOCK = re.compile(r"\d?\d:\d\d(:\d\d(\.\d+)?)?")
_EPOCH = np.datetime64(0, "us")


def kind(value: object) -> str:
    """One of "boolean", "date", "duration", "time", "real", "text" and "other"."""
    found = (name for name, types in _TYPES.items() if isinstance(value, types))
    return next(found, "date" if _is_period(value) else "other")


def is_blank(value: object) -> bool:
    """Whether the value is missing, or is text that files commonly write for that."""
    return value.strip().lower() in _BLANKS if isinstance(value, str) else is_missing(value)


def parse(value: object, unit: str = "") -> object:
    """The number, ISO 8601 date or time of day that text spells, or else the value itself."""
    if not isinstance(value, str):
        return value
    text = value.replace(unit, "").strip()
    with contextlib.suppress(ValueError):
        digits = text.replace(",", "") if _THOUSANDS.fullmatch(text) else text
        return int(digits) if digits.lstrip("+-").isdecimal() else float(digits)
    if _CLOCK.fullmatch(text):
        with contextlib.suppress(ValueError):
            return datetime.time.fromisoformat("0" * (text[1] == ":") + text)
    return parse_date(value)


def parse_date(value: object) -> object:
    """As `parse`, where a date is expected, so that "20200101" is one."""
    if isinstance(value, str):
        text = value.strip()
        with contextlib.suppress(ValueError):
            return datetime.datetime.fromisoformat(text + "-01" * bool(_MONTH.fullmatch(text)))
    return value


def to_float(value: object) -> float:
    """A number as itself. Times are in seconds: since 1970 in UTC, or since midnight."""
    if isinstance(value, float):
        return value
    if _is_period(value):
        value = value.start_time  # type: ignore[attr-defined]
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date(1970, 1, 1), value, tzinfo=None)
    if isinstance(value, datetime.date | np.datetime64):
        return float(seconds(np.array(value, "M8[us]")))
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return float(seconds(np.array(value, "m8[us]")))
    if isinstance(value, numbers.Integral):
        # Rounded up, an integer is at most a float just when it was so before.
        nearest = float(value)
        return nearest if nearest >= int(value) else math.nextafter(nearest, math.inf)
    return float(value)  # type: ignore[arg-type]


def seconds(times: np.ndarray) -> np.ndarray:
    """NumPy's dates or durations, to the microsecond."""
    spans = times.astype("M8[us]") - _EPOCH if times.dtype.kind == "M" else times.astype("m8[us]")
    return spans / np.timedelta64(1, "s")


def _is_period(value: object) -> bool:
    return hasattr(type(value), "start_time")
