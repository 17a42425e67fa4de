"""Conditions in the user's own column names and values."""

import datetime
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxrules.learners.decision_list.columns import FIRST_CATEGORY, MISSING, OTHER, Feature
from jaxrules.learners.decision_list.terms import Among, Between, Condition


def describe(condition: Condition, columns: Sequence[Feature]) -> str:
    """The terms joined by "and". A missing value meets only those that say so."""
    phrases = []
    for index, group in itertools.groupby(condition, lambda term: term.column):
        term = functools.reduce(lambda a, b: a.merge(b), group)  # type: ignore[arg-type]
        column = columns[index]
        name = f"x[{column.name}]" if isinstance(column.name, int) else _printable(column.name)
        if isinstance(term, Among):
            test, missing = _membership(name, term, column), MISSING in term.codes
        else:
            test, missing = _comparison(name, term, column.kind), term.missing
        if test and missing:
            phrases.append(f"({test} or {name} is missing)")
        else:
            phrases.append(test or f"{name} is missing")
    return " and ".join(phrases)


def _printable(name: Any) -> str:
    return str(name) if str(name).isprintable() else repr(name)


def _membership(name: str, term: Among, column: Feature) -> str | None:
    negated = OTHER in term.codes
    categories = enumerate(column.categories, FIRST_CATEGORY)
    listed = [_show(value) for code, value in categories if (code in term.codes) != negated]
    if not listed:
        return f"{name} is not missing" if negated else None
    if len(listed) == 1:
        return f"{name} {'!=' if negated else '='} {listed[0]}"
    return f"{name} {'not in' if negated else 'in'} {{{', '.join(listed)}}}"


def _show(category: Any) -> str:
    return repr(category) if isinstance(category, str) else str(category)


def _comparison(name: str, term: Between, kind: str) -> str | None:
    has_low, has_high = term.low > -math.inf, term.high < math.inf
    if term.low >= term.high:
        return None
    if not (has_low or has_high):
        return f"{name} is not missing"
    if kind in ("boolean", "flag"):
        return f"{name} = {has_low if kind == 'boolean' else int(has_low)}"
    if has_low and has_high:
        return f"{_threshold(term.low, kind)} < {name} <= {_threshold(term.high, kind)}"
    if has_low:
        return f"{name} > {_threshold(term.low, kind)}"
    return f"{name} <= {_threshold(term.high, kind)}"


def _threshold(value: float, kind: str) -> str:
    """With every digit that it has, so that the printed rule is the rule."""
    if kind == "date":
        return str(np.datetime_as_string(np.datetime64(round(value * 1e6), "us"), "auto"))
    if kind == "duration":
        return str(datetime.timedelta(seconds=value))
    return repr(value).removesuffix(".0")
