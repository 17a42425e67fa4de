"""Stopwatches for the benchmarks."""

import contextlib
import importlib
import io
import multiprocessing
import pathlib
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any
from unittest import mock

import jax

ROOT = pathlib.Path(__file__).resolve().parents[1]
RELEASE = "203fb89"  # The commit of 0.2.0.


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    jax.block_until_ready(call())
    return time.perf_counter() - started


def warm(call: Callable[[], object], budget: float = 1.0) -> float:
    """The median time of further calls: at least 3, and as many as fill the budget."""
    time.sleep(0.2)  # A BLAS that the last contestant used spins for a while, and holds the cores.
    _settle(call)
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while len(times) < 3 or time.perf_counter() < deadline:
        times.append(seconds(call))
    return statistics.median(times)


def _settle(call: Callable[[], object]) -> None:
    """Repeats the call until jaxrules has moved on from its quick builds."""
    for _ in range(2):
        seconds(call)
    deadline = time.perf_counter() + 0.5
    while time.perf_counter() < deadline:
        seconds(call)
    for thread in threading.enumerate():
        if thread.name == "jaxrules.builds":  # By name, since a release may lack the module.
            thread.join()


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """For first calls and peak memory, which earlier work would disturb."""
    with futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@contextlib.contextmanager
def release() -> Iterator[str]:
    """A directory that holds the package as of 0.2.0, from the Git history."""
    command = ["git", "archive", "--format=zip", RELEASE, "jaxrules"]
    packed = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    with tempfile.TemporaryDirectory() as directory:
        zipfile.ZipFile(io.BytesIO(packed)).extractall(directory)
        yield directory


def in_release(function: Callable[..., Any], *arguments: Any) -> Any:
    """As `in_new_process`, but there `import jaxrules` finds 0.2.0."""
    # The child inherits the path.
    with release() as directory, mock.patch.object(sys, "path", [directory, *sys.path]):
        source, result = in_new_process(_with_source, function, *arguments)
    if not source.startswith(directory):
        raise RuntimeError(f"The child imported {source}, not the release.")
    return result


def _with_source(function: Callable[..., Any], *arguments: Any) -> tuple[str, Any]:
    return str(importlib.import_module("jaxrules").__file__), function(*arguments)


def peak_bytes() -> int:
    """The most memory that this process has held. Linux only."""
    with open("/proc/self/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def optional(module: str) -> Any:
    """A peer, or None with a word of explanation."""
    with contextlib.suppress(ImportError):
        return importlib.import_module(module)
    print(f"Skipping {module}, which is not installed.")
    return None
