"""Reads a user's table of numbers, from an .npy file or from delimited text."""

import array
import csv
import fileinput
import itertools
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from jaxrules import checks

_SEPARATORS = "\t;,"
_LINES_TO_JUDGE_BY = 20


class Numbers(NamedTuple):
    """A table, with its columns' names if it has any."""

    values: np.ndarray
    names: list[str] | None = None


def read(path: str, header: bool | None = None, decimal: str = ".") -> Numbers:
    """Reads an .npy file, or UTF-8 text, perhaps in a .gz or .bz2 file.

    Args:
      path: the file.
      header: whether the text's first row names the columns; by default, if it holds no number.
        A first column with an empty name labels the rows, as pandas and R write it, and is skipped.
      decimal: the text's decimal mark.
    """
    try:
        if path.lower().endswith(".npy"):
            with open(path, "rb") as binary:
                return Numbers(checks.floats("it", np.lib.format.read_array(binary)))
        with fileinput.hook_compressed(path, "r", encoding="utf-8-sig") as text:
            return _parse(_rows(text, decimal), header, decimal)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} must be an .npy file or UTF-8 text, such as CSV.") from error
    except (ValueError, EOFError, csv.Error, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from error


def _rows(text: Iterable[str], decimal: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each line that is neither blank nor a comment, with the line's number."""
    lines = ("" if line.startswith("# ") else line.strip(" \r\n") for line in text)
    start = list(itertools.islice(lines, _LINES_TO_JUDGE_BY))
    # Names may hold any punctuation, so the last of these lines tells the separator.
    last = next((line for line in reversed(start) if line.strip()), "")
    marks = (mark for mark in _SEPARATORS if mark in last and (mark != decimal or '"' in last))
    separator = next(marks, " ")
    whole = itertools.chain(start, lines)
    reader = csv.reader(whole, delimiter=separator, skipinitialspace=True, strict=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def _parse(rows: Iterator[tuple[int, list[str]]], header: bool | None, decimal: str) -> Numbers:
    start, first = next(rows, (0, []))
    if header is None:
        header = _is_header(start, first)
    skipped = int(header and first[:1] == [""])
    values = array.array("d")
    for line, cells in rows if header else itertools.chain([(start, first)], rows):
        if len(cells) != len(first):
            raise ValueError(
                f"line {line} has {len(cells)} columns, but line {start} has {len(first)}."
            )
        numbers = [_number(cell, decimal) for cell in cells[skipped:]]
        if None in numbers:
            column = skipped + numbers.index(None)
            advice = _advice(cells[column], decimal, is_first=line == start)
            raise ValueError(
                f"line {line}, column {column + 1}: {cells[column]!r} is not a number.{advice}"
            )
        values.extend(numbers)  # type: ignore[arg-type]
    if not values:
        raise ValueError("it holds no numbers.")
    table = np.frombuffer(values).reshape(-1, len(first) - skipped)
    if len(table) > 2 and table[0, 0] in (0, 1) and (np.diff(table[:, 0]) == 1).all():
        raise ValueError(
            f"column {skipped + 1} counts the rows. Remove it, or give it an empty name."
        )
    return Numbers(table, first[skipped:] if header else None)


def _is_header(line: int, cells: list[str]) -> bool:
    if all(_number(cell, mark) is None for cell in cells for mark in ".,"):
        return True
    numberings = [list(map(str, range(first, first + len(cells)))) for first in (0, 1)]
    if cells[1:] == numberings[0][:-1] and not cells[0]:  # As pandas writes an array.
        return True
    if not cells[0] or (len(cells) > 1 and cells in numberings):
        raise ValueError(f"line {line} may name the columns. Give --header or --no-header.")
    return False


def _number(cell: str, decimal: str) -> float | None:
    if decimal == ",":  # The marks trade places, so that 1.234,5 is refused and never misread.
        cell = cell.translate(str.maketrans(",.", ".,"))
    try:
        return float(cell)
    except ValueError:
        return None


def _advice(cell: str, decimal: str, is_first: bool) -> str:
    other = "," if decimal == "." else "."
    if _number(cell, other) is not None:
        return f" If {other!r} is the decimal mark, give --decimal {other}"
    if is_first:
        return " If this line names the columns, give --header."
    return " Below the first line, every cell must hold one."
