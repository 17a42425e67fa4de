"""The `jaxrules` command: flags in, a table out."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import jaxrules
from jaxrules.cli import bounds, compare, fit, sweep


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command. Bad input gives one line on standard error, and the exit status 2."""
    parser = _Parser(prog="jaxrules", description=jaxrules.__doc__)
    parser.add_argument("--version", action="version", version=jaxrules.__version__)
    commands = parser.add_subparsers(title="commands", dest="command", required=True)
    for name, module in {"fit": fit, "sweep": sweep, "compare": compare, "bounds": bounds}.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)

    try:
        options = parser.parse_args(arguments)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell(f"warning: {message}")
            sys.stdout.write(options.run(options))
    except (ValueError, OSError, ImportError) as error:
        _tell(str(error))
        return 2
    except KeyboardInterrupt:
        _tell("interrupted")
        os._exit(130)  # A store is flushed by now. Python would wait for the running chunks.
    return 0


def _tell(message: str) -> None:
    print("jaxrules:", " ".join(message.splitlines()), file=sys.stderr)
