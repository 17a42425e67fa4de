"""Plain-text tables for summaries."""

from collections.abc import Iterable, Sequence


class Report(str):
    """Text that a prompt or a notebook shows as it prints."""

    def __repr__(self) -> str:
        return str(self)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int] = ()) -> str:
    """Aligns the cells in columns: flush right, but for the columns listed in `left`."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]

    def align(column: int, cell: str) -> str:
        return cell.ljust(widths[column]) if column in left else cell.rjust(widths[column])

    return "\n".join("  ".join(map(align, range(len(line)), line)).rstrip() for line in lines)
