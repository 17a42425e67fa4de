"""The flag that writes a result to a CSV file."""

import argparse
import pathlib
from typing import Any

from jaxrules import checks


def add_arguments(parser: argparse.ArgumentParser, row: str) -> None:
    about = f"write a row per {row} to this new file"
    parser.add_argument("--csv", type=_new_table, metavar="FILE", help=about)


def write(result: Any, options: argparse.Namespace) -> None:
    if options.csv:
        result.to_dataframe().to_csv(options.csv, index=False, mode="x")


def new_file(text: str) -> pathlib.Path:
    """Refuses before the work what would fail after it."""
    path = pathlib.Path(text)
    if path.exists() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{path} must be a new file in an existing directory")
    return path


def _new_table(text: str) -> pathlib.Path:
    checks.extra("pandas", "tables")
    return new_file(text)
