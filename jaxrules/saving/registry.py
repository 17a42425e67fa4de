"""The tags under which files know Python's own types, and users' code."""

import collections
import dataclasses
import datetime
import decimal
import fractions
import operator
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxrules import checks

OWN = "own:"  # Begins the tag of a user's function or class.


class Scalar(NamedTuple):
    """A type that JSON lacks, with the way to JSON and the way back."""

    cls: type
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


SCALARS = {
    "bytes": Scalar(bytes, bytes.hex, bytes.fromhex),
    "complex": Scalar(complex, repr, complex),
    "date": Scalar(datetime.date, str, datetime.date.fromisoformat),
    "datetime": Scalar(datetime.datetime, str, datetime.datetime.fromisoformat),
    "decimal": Scalar(decimal.Decimal, str, decimal.Decimal),
    "float": Scalar(float, repr, float),
    "fraction": Scalar(
        fractions.Fraction,
        fractions.Fraction.as_integer_ratio,
        lambda ratio: fractions.Fraction(ratio[0], ratio[1]),
    ),
    "time": Scalar(datetime.time, str, datetime.time.fromisoformat),
    "timedelta": Scalar(
        datetime.timedelta,
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    "uuid": Scalar(uuid.UUID, str, uuid.UUID),
}
# pandas is optional, so its types go by name: the parts of a value, and the value from its parts.
PANDAS: dict[str, tuple[Callable[[Any], tuple[Any, ...]], Callable[..., Any]]] = {
    "pandas.Interval": (
        operator.attrgetter("left", "right", "closed"),
        lambda pd, left, right, closed: pd.Interval(left, right, closed),
    ),
    "pandas.Period": (
        operator.attrgetter("ordinal", "freqstr"),
        lambda pd, ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    "pandas.Timedelta": (lambda span: (span.asm8,), lambda pd, span: pd.Timedelta(span)),
    "pandas.Timestamp": (
        lambda time: (time.asm8, time.tz and str(time.tz)),
        lambda pd, utc, zone: pd.Timestamp(utc).tz_localize("UTC").tz_convert(zone),
    ),
}
COLLECTIONS: dict[str, type] = {"list": list, "frozenset": frozenset}
MAPPINGS: dict[str, type] = {"dict": dict, "ordered": collections.OrderedDict}


def from_parts(tag: str, parts: tuple[Any, ...]) -> Any:
    """The pandas value with this tag."""
    return PANDAS[tag][1](checks.extra("pandas", "tables"), *parts)


def own_name(code: Any) -> str:
    """What a file calls a user's function or class."""
    return getattr(code, "__name__", type(code).__name__)


def field_names(cls: Any) -> list[str] | None:
    """The fields of a dataclass or named tuple type; None for anything else."""
    if not isinstance(cls, type):
        return None
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return list(cls._fields) if issubclass(cls, tuple) and hasattr(cls, "_fields") else None
