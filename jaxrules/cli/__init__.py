"""The `jaxrules` command: flags in, a table out."""

import argparse
import contextlib
import os
import pathlib
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import jax

import jaxrules
from jaxrules.cli import bounds, compare, fit, sweep


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def console() -> int:
    """The command as a process of its own, which keeps its compiled programs for the next."""
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        caches = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        with contextlib.suppress(OSError):  # It only saves time.
            # Private, since whoever can write to it can run code as this user.
            (caches / "jaxrules").mkdir(0o700, parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(caches / "jaxrules"))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    return main()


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
