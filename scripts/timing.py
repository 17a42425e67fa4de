"""Stopwatches for the benchmarks."""

import contextlib
import importlib
import multiprocessing
import statistics
import threading
import time
from collections.abc import Callable
from concurrent import futures
from typing import Any

import jax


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
    deadline = time.perf_counter() + 0.5
    for _ in range(2):
        seconds(call)
    while time.perf_counter() < deadline:
        seconds(call)
    for thread in threading.enumerate():
        if thread.name == "jaxrules.builds":  # By name, since a release may lack the module.
            thread.join()


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """For first calls and peak memory, which earlier work would disturb."""
    with futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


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
