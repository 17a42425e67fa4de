"""Conditions in the user's own column names and values, for people and for databases."""

import datetime
import functools
import itertools
import math
import numbers
from collections.abc import Hashable, Sequence

import numpy as np

from jaxrules.data.columns import FIRST_CATEGORY, MISSING, OTHER, TIMES, Feature
from jaxrules.learners.decision_list.terms import Among, Between, Condition


class Plain:
    """How a summary spells each part of a condition."""

    conjunction, unequal = " and ", "{} != {}"
    inside, outside = "{} in {{{}}}", "{} not in {{{}}}"
    missing, present, or_missing = "{} is missing", "{} is not missing", "({} or {} is missing)"
    interval = "{1} < {0} <= {2}"

    def name(self, column: Feature) -> str:
        if isinstance(column.name, int):
            return f"x[{column.name}]"
        return str(column.name) if str(column.name).isprintable() else repr(column.name)

    def category(self, value: Hashable) -> str:
        return repr(value) if isinstance(value, str) else str(value)

    def threshold(self, value: float, kind: str) -> str:
        """With every digit that it has, so that the printed rule is the rule."""
        if kind == "date":
            return str(np.datetime_as_string(_instant(value), "auto"))
        if kind in TIMES:
            return str(datetime.timedelta(seconds=value))
        return str(int(value)) if 2**53 <= abs(value) < 2**64 else repr(value).removesuffix(".0")


class Sql(Plain):
    """Standard SQL, in which NULL fails a comparison just as a missing value fails a test."""

    conjunction, unequal = " AND ", "{} <> {}"
    inside, outside = "{} IN ({})", "{} NOT IN ({})"
    missing, present, or_missing = "{} IS NULL", "{} IS NOT NULL", "({} OR {} IS NULL)"
    interval = "{0} > {1} AND {0} <= {2}"

    def name(self, column: Feature) -> str:
        """The column, parsed as in training if it held text."""
        cell = _quote(str(column.name), '"')
        for word in column.placeholders:
            cell = f"NULLIF({cell}, {self.category(word)})"
        if not column.is_text:
            return cell
        if column.kind in TIMES:
            return f"REPLACE({cell}, 'T', ' ')"
        for symbol in f",{column.unit}":
            cell = f"REPLACE({cell}, {self.category(symbol)}, '')"
        return f"CAST({cell} AS NUMERIC)"

    def category(self, value: Hashable) -> str:
        is_number = isinstance(value, numbers.Real) and math.isfinite(value)
        return str(value) if is_number else _quote(str(value), "'")

    def threshold(self, value: float, kind: str) -> str:
        if kind not in TIMES:
            return super().threshold(value, kind)
        if kind == "duration":
            return f"INTERVAL '{value:f}' SECOND"
        # In full, so that it also compares rightly with times that are stored as text.
        day, _, clock = str(_instant(value)).partition("T")
        return f"'{day} {clock}'" if kind == "date" else f"'{clock}'"


PLAIN, SQL = Plain(), Sql()


def describe(condition: Condition, columns: Sequence[Feature], style: Plain = PLAIN) -> str:
    """The terms joined by "and". A missing value meets only those that say so."""
    phrases = []
    for index, group in itertools.groupby(condition, lambda term: term.column):
        term = functools.reduce(lambda a, b: a.merge(b), group)  # type: ignore[arg-type]
        column = columns[index]
        name = style.name(column)
        if isinstance(term, Among):
            test, missing = _membership(name, term, column, style), MISSING in term.codes
        else:
            test, missing = _comparison(name, term, column.kind, style), term.missing
        if test and missing:
            phrases.append(style.or_missing.format(test, name))
        else:
            phrases.append(test or style.missing.format(name))
    return style.conjunction.join(phrases)


def _membership(name: str, term: Among, column: Feature, style: Plain) -> str | None:
    negated, codes = OTHER in term.codes, set(term.codes)
    categories = enumerate(column.categories, FIRST_CATEGORY)
    listed = [style.category(value) for code, value in categories if (code in codes) != negated]
    if not listed:
        return style.present.format(name) if negated else None
    if len(listed) == 1:
        return (style.unequal if negated else "{} = {}").format(name, *listed)
    return (style.outside if negated else style.inside).format(name, ", ".join(listed))


def _comparison(name: str, term: Between, kind: str, style: Plain) -> str | None:
    has_low, has_high = term.low > -math.inf, term.high < math.inf
    if term.low >= term.high:
        return None
    if not (has_low or has_high):
        return style.present.format(name)
    if kind in ("boolean", "flag"):
        return f"{name} = {has_low if kind == 'boolean' else int(has_low)}"
    if has_low and has_high:
        low, high = style.threshold(term.low, kind), style.threshold(term.high, kind)
        return style.interval.format(name, low, high)
    return f"{name} {'>' if has_low else '<='} {style.threshold(term.cut, kind)}"


def _instant(seconds: float) -> np.datetime64:
    return np.datetime64(round(seconds * 1e6), "us")


def _quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(
            f"SQL cannot hold the NUL character in {text!r}. Remove it, and fit again."
        )
    return mark + text.replace(mark, 2 * mark) + mark
