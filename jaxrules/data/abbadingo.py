"""The Abbadingo file format, in which the field exchanges labelled strings."""

import os
import pathlib
import re

UNLABELLED = ("-1", "?")


def read_abbadingo(
    path: str | os.PathLike[str],
) -> tuple[list[tuple[str, ...]], list[int | None]]:
    r"""Reads the strings and labels of a UTF-8 file, ready for `fit_acceptor`.

    Args:
      path: the file. Its first line is `strings alphabet_size`, and each other is
        `label length symbol ...`. Blank lines are skipped.

    Returns:
      The strings, as tuples of symbols in text, and their labels. The label -1 or ?, of a test
      string, becomes None.

    Raises:
      ValueError: naming the first line that is malformed or at odds with the first.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = (path := pathlib.Path(directory, "train.dat")).write_text("2 2\n1 2 a b\n0 0")
    ...     read_abbadingo(path)
    ([('a', 'b'), ()], [1, 0])
    """
    try:
        content = pathlib.Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: {error}.") from error
    lines = [(n, line.split()) for n, line in enumerate(content.split("\n"), 1) if line.strip()]
    if not lines:
        raise ValueError(f"{path} is empty.")

    (first, header), *body = lines
    header = [field.removesuffix(":0") for field in header]  # flexfringe's "no attributes".
    if len(header) != 2 or not all(map(_is_count, header)):
        raise _error(path, first, header, "must give the numbers of strings and of symbols")
    count, alphabet_size = map(int, header)
    strings: list[tuple[str, ...]] = []
    labels: list[int | None] = []
    alphabet: set[str] = set()
    for number, fields in body:
        label, length, symbols = fields[0], "".join(fields[1:2]), tuple(fields[2:])
        if not ((_is_count(label) or label in UNLABELLED) and _is_count(length)):
            raise _error(path, number, fields, "must begin with a label and a length")
        if int(length) != len(symbols):
            problem = f"gives the length {length}, but has {len(symbols)} symbols"
            raise _error(path, number, fields, problem)
        alphabet.update(symbols)
        if len(alphabet) > alphabet_size:
            problem = f"brings more symbols than the {alphabet_size} that line {first} announces"
            raise _error(path, number, fields, problem)
        strings.append(symbols)
        labels.append(None if label in UNLABELLED else int(label))
    if len(strings) != count:
        raise _error(path, first, header, f"announces {count} strings, but {len(strings)} follow")
    return strings, labels


def _is_count(field: str) -> bool:
    return re.fullmatch("[0-9]{1,18}", field) is not None


def _error(path: object, number: int, fields: list[str], problem: str) -> ValueError:
    return ValueError(f"{path}, line {number}, {problem}: {' '.join(fields)[:60]!r}.")
