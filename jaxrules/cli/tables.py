"""Reads a user's table of numbers, from an .npy file or from delimited text."""

import argparse
import contextlib
import csv
import fileinput
import io
import re
import zlib
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxrules import checks
from jaxrules.data import ambiguity, frames

if TYPE_CHECKING:
    import pandas as pd

TEXT_FLAGS = (
    "header",
    "decimal",
    "separator",
    "encoding",
    "ignore",
    "weight_column",
    "count_column",
)
_SWAP_MARKS = str.maketrans(",.", ".,")  # So that 1.234,5 is refused, and never misread.
_TOTAL = re.compile(r"(grand )?(totals?|sums?|means?|averages?|all)\W*", re.I)


class Table(NamedTuple):
    """The rules' columns, with their names if they have any, and the columns that flags name."""

    values: np.ndarray
    names: list[str] | None = None
    sample_weight: np.ndarray | None = None
    counts: np.ndarray | None = None
    labels: np.ndarray | None = None


def add_arguments(group: argparse._ArgumentGroup) -> None:
    """Adds the flags that say how to read text."""
    add = group.add_argument
    add("--weight-column", metavar="NAME", help="a column of relative sample weights")
    add("--count-column", metavar="NAME", help="a column that says how often each row occurs")
    about = "a column that is no rule, by name or, without a header, by number; may be repeated"
    add("--ignore", action="append", metavar="NAME", help=about)
    about = "whether the first row names the columns (default: if it holds no number)"
    add("--header", action=argparse.BooleanOptionalAction, help=about)
    add("--decimal", choices=(".", ","), metavar="MARK", help="a point (the default) or a comma")
    add("--separator", metavar="MARK", help="default: a tab, a semicolon, a comma or spaces")
    add("--encoding", metavar="NAME", help="such as utf-16 or cp1252 (default: utf-8)")


def read(
    path: str,
    header: bool | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    ignore: Sequence[str] | None = None,
    weight_column: str | None = None,
    count_column: str | None = None,
    label: str | None = None,
) -> Table:
    """Reads an .npy file, or text, perhaps in a .gz or .bz2 file. The arguments are the flags."""
    special = [weight_column, count_column, label]
    named = [name for name in (*special, *(ignore or ())) if name is not None]
    try:
        frames.distinct("the columns that flags name", named)
        if path.lower().endswith(".npy"):
            return _read_array(path, named)
        decimal = decimal or "."
        cells = _read_cells(path, encoding or "utf-8-sig", separator, decimal)
        header = cells.empty or (_has_header(cells, named) if header is None else header)
        if len(cells) <= header:
            raise ValueError("it holds no numbers.")
        cells = _name_columns(cells, header, named)
        numeric = cells.drop(columns=["", label, *(ignore or ())], errors="ignore")
        numbers = _as_numbers(numeric, decimal, header)
        rules = numbers.drop(columns=special, errors="ignore")
        _refuse_totals(cells.iloc[:, 0], rules)
        values, names = rules.to_numpy(float), tuple(rules.columns)
        _require_rules(values, names)
        sample_weight, counts = (None if n is None else numbers[n].to_numpy() for n in special[:2])
        labels = None if label is None else _as_labels(cells[label])
        return Table(values, list(names) if header else None, sample_weight, counts, labels)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is neither an .npy file nor {encoding or 'UTF-8'} text. Give its --encoding, "
            "such as cp1252 or utf-16."
        ) from error
    except (ValueError, LookupError, EOFError, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from error


def flags(options: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `read` that `add_arguments` asked for."""
    return {name: getattr(options, name) for name in TEXT_FLAGS}


def in_terms_of_flags(error: ValueError, place: str, log_flag: str) -> ValueError:
    """The library's error, for the user of the command."""
    reason = str(error).replace("log=True", log_flag).replace("classes=", "--classes ")
    return ValueError(f"{place}{', counting from 0' * (' row ' in reason)}: {reason}")


def _read_array(path: str, named: Collection[str]) -> Table:
    if named:
        raise ValueError(f"an array has no column named {min(named)!r}.")
    with open(path, "rb") as file:
        values = checks.floats("it", np.lib.format.read_array(file))
    if values.ndim == 2 and (i := ambiguity.find_identifier(values, None)) is not None:
        checks.warn(f"{path}: column {i}, from 0, is read as a rule, but looks like row numbers.")
    return Table(values)


def _read_cells(path: str, encoding: str, separator: str | None, decimal: str) -> "pd.DataFrame":
    """The text of each cell, by line number, without comments and empty rows or columns."""
    pandas = checks.extra("pandas", "tables")
    with fileinput.hook_compressed(path, "r", encoding=encoding) as file:
        lines = file.read().split("\n")
    if "\0" in lines[0]:
        raise UnicodeError
    kept = {n: line for n, line in enumerate(lines, 1) if line.strip() and line[:2] != "# "}
    if not kept:
        return pandas.DataFrame()
    separator = separator or _sniff(lines[list(kept)[:20][-1] - 1], decimal)
    separator = separator.replace(r"\t", "\t")
    cells = pandas.read_csv(
        io.StringIO("\n".join(kept.values())),
        sep=r"\s+" if separator == " " else separator,
        names=range(max(len(line.split(separator.strip(" ") or None)) for line in kept.values())),
        dtype=str,
        na_filter=False,
        skipinitialspace=True,
    )
    cells = cells.apply(lambda column: column.str.strip()).set_axis(list(kept)[: len(cells)])
    filled = cells != ""
    return cells.loc[filled.any(axis=1), filled.any()]


def _sniff(row: str, decimal: str) -> str:
    """The separator of a row of data. pandas' own guess may be a digit, or a part of a name."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list("\t;, " if decimal == "." else "\t; ")
    try:
        return sniffer.sniff(row[:1000], "".join(sniffer.preferred) + "," * ('"' in row)).delimiter
    except csv.Error:  # One column.
        return "\t"


def _has_header(cells: "pd.DataFrame", named: Collection[str]) -> bool:
    first = cells.iloc[0].tolist()
    if all(_number(cell, mark) is None for cell in first for mark in ".,"):
        return True
    if not first[0] and first[1:] == list(map(str, range(len(first) - 1))):  # pandas' numbering.
        return True
    if any(name in first for name in named if not name.isdecimal()):
        return True
    is_whole = cells.head(20).map(lambda cell: cell.lstrip("-").isdecimal()).all(axis=1)
    numberings = [list(map(str, range(start, start + len(first)))) for start in (0, 1)]
    stands_out = is_whole.iloc[0] and len(cells) > 1 and not is_whole.iloc[1:].any()
    if not first[0] or (len(set(first)) == len(first) > 1 and (first in numberings or stands_out)):
        raise ValueError(
            f"line {cells.index[0]} may name the columns. Give --header or --no-header."
        )
    return False


def _name_columns(cells: "pd.DataFrame", header: bool, named: Collection[str]) -> "pd.DataFrame":
    """The rows of data, under their columns' names or numbers."""
    names = cells.iloc[0].tolist() if header else [str(i + 1) for i in cells.columns]
    if "" in names[1:]:
        raise ValueError(
            f"line {cells.index[0]} gives column {names.index('', 1) + 1} no name. Name it, or "
            "check --separator. If the line is a title, begin it with '# '."
        )
    cells = cells.iloc[int(header) :].set_axis(frames.distinct("the columns' names", names), axis=1)
    if missing := [name for name in named if name not in names]:
        raise ValueError(f"it has no column named {missing[0]!r}, only {', '.join(names)[:200]}.")
    return cells


def _refuse_totals(first_column: "pd.Series", rules: "pd.DataFrame") -> None:
    *labels, last = first_column
    with np.errstate(all="ignore"):
        ratios = rules.to_numpy(float)[-1] / rules.to_numpy(float)[:-1].sum(0)
    is_sum = len(labels) > 2 and ratios.size > 1 and np.allclose(ratios, 1, 1e-4)
    if is_sum or (_TOTAL.fullmatch(last) and last not in labels):
        raise ValueError(f"line {rules.index[-1]} is a summary, not an example. Remove it.")


def _require_rules(values: np.ndarray, names: frames.Names) -> None:
    if (i := ambiguity.find_bookkeeping(names)) is not None:
        raise ValueError(
            f"column {names[i]} would count as a rule. Name it in --weight-column, --count-column, "
            "--label or --ignore; or, if it is a rule, rename it."
        )
    if (i := ambiguity.find_identifier(values, names)) is not None:
        raise ValueError(
            f"column {names[i]} counts the rows, or holds identifiers: it has only whole numbers. "
            f"Give --ignore {names[i]!r}, --count-column or --weight-column."
        )


def _as_numbers(cells: "pd.DataFrame", decimal: str, header: bool) -> "pd.DataFrame":
    with contextlib.suppress(ValueError):
        pointed = cells if decimal == "." else cells.map(lambda cell: cell.translate(_SWAP_MARKS))
        return pointed.astype(object).astype(float)
    line, name, cell = next(
        (line, name, cell)
        for line, *row in cells.itertuples()
        for name, cell in zip(cells.columns, row, strict=True)
        if _number(cell, decimal) is None
    )
    other = "," if decimal == "." else "."
    if _number(cell, other) is not None:
        advice = f"If {other!r} is the decimal mark, give --decimal {other}"
    elif line == cells.index[0] and not header:
        advice = "If this line names the columns, give --header."
    else:
        advice = f"Every rule needs one in every row. If this is no rule, give --ignore {name!r}."
    raise ValueError(f"line {line}, column {name}: {cell!r} is not a number. {advice}")


def _as_labels(cells: "pd.Series") -> np.ndarray:
    if (missing := cells.isin(["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL"])).any():
        raise ValueError(f"line {missing.idxmax()} has no label. Remove it.")
    return cells.to_numpy(str)


def _number(cell: str, decimal: str) -> float | None:
    with contextlib.suppress(ValueError):
        return float(cell if decimal == "." else cell.translate(_SWAP_MARKS))
    return None
