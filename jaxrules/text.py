"""Summaries that are plain text in a terminal and tidy tables in a notebook, and progress bars."""

import abc
import heapq
import html
import sys
from collections.abc import Iterable, Sequence
from typing import Self

from tqdm import tqdm

_LONG, _SHOWN = 30, 20  # A table of over 30 rows is abridged to 20.


class Grid:
    """Cells in columns: flush right, but for the columns listed in `left`.

    Abridging keeps the rows of the highest `importance`, or without it those at both ends.
    """

    def __init__(
        self,
        header: Sequence[str],
        rows: Iterable[Sequence[str]],
        left: Sequence[int] = (),
        importance: Iterable[float] = (),
    ) -> None:
        self.lines = [header, *rows]
        self.left = left
        self.importance = list(importance)

    def abridged(self) -> "Grid":
        """The table itself if it is short, or else some rows and a count of the others."""
        header, *rows = self.lines
        if len(rows) <= _LONG:
            return self
        others = [f"({len(rows) - _SHOWN:,} more)", *[""] * (len(header) - 1)]
        if not self.importance:
            return Grid(header, [*rows[: _SHOWN // 2], others, *rows[-_SHOWN // 2 :]], self.left)
        kept = heapq.nlargest(_SHOWN, range(len(rows)), self.importance.__getitem__)
        return Grid(header, [*(rows[i] for i in sorted(kept)), others], self.left)

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.lines, strict=True)]

        def align(column: int, cell: str) -> str:
            return cell.ljust(widths[column]) if column in self.left else cell.rjust(widths[column])

        aligned = (map(align, range(len(line)), line) for line in self.lines)
        return "\n".join("  ".join(cells).rstrip() for cells in aligned)

    def to_html(self) -> str:
        def cell(tag: str, column: int, text: str) -> str:
            side = "left" if column in self.left else "right"
            return f'<{tag} style="text-align: {side}">{html.escape(text)}</{tag}>'

        def row(tag: str, line: Sequence[str]) -> str:
            return f"<tr>{''.join(cell(tag, *entry) for entry in enumerate(line))}</tr>"

        body = "".join(row("td", line) for line in self.lines[1:])
        return f"<table><thead>{row('th', self.lines[0])}</thead><tbody>{body}</tbody></table>"


class Report(str):
    """Paragraphs and tables, as text that a prompt shows as it prints."""

    _blocks: tuple[str | Grid, ...]

    def __new__(cls, *blocks: str | Grid) -> Self:
        report = super().__new__(cls, "\n\n".join(map(str, blocks)))
        report._blocks = blocks
        return report

    def abridged(self) -> "Report":
        return Report(*(b.abridged() if isinstance(b, Grid) else b for b in self._blocks))

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        def paragraph(text: str) -> str:
            return f"<p>{'<br>'.join(map(html.escape, text.splitlines()))}</p>"

        blocks = (b.to_html() if isinstance(b, Grid) else paragraph(b) for b in self._blocks)
        # The classes keep MathJax from reading the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


class Summarised(abc.ABC):
    """A result that a notebook or a prompt shows as its summary, with long tables abridged."""

    @abc.abstractmethod
    def summary(self) -> Report:
        """The result in a few lines."""

    def __repr__(self) -> str:
        return str(self.summary().abridged())

    def _repr_html_(self) -> str:
        return self.summary().abridged()._repr_html_()


def progress(total: int | None, unit: str) -> tqdm:
    """A bar with a time estimate. It appears after a second, and only on a terminal."""
    disable = True if sys.stderr is None else None  # As under pythonw, or in a frozen program.
    return tqdm(total=total, unit=unit, disable=disable, leave=False, delay=1)
