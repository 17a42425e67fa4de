"""The cores and memory of this machine, and work spread over the cores."""

import itertools
import math
import os
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from typing import Any, TypeVar

import jax
import numpy as np

_CACHED_NUMBERS = 2**16

T = TypeVar("T")


def cores() -> int:
    """The cores that the process may use, which a batch scheduler may have limited."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory() -> float:
    """The bytes of physical memory; infinite on Windows, which does not say."""
    if not hasattr(os, "sysconf"):
        return math.inf
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def lanes(footprint: int) -> int:
    """How many jobs, each working on this many numbers, to run as one batch on one device."""
    # A core works best within its cache. An accelerator needs many lanes to be busy.
    most, numbers = (256, 2**18) if jax.default_backend() == "cpu" else (2**15, 2**26)
    return min(most, max(numbers // max(footprint, 1), 1))


def workers(devices: int = 1) -> int:
    """How many threads keep the devices busy, if each batch spans this many of them."""
    # An accelerator needs only a second thread, to fetch one batch while it runs the next.
    return math.ceil(cores() / devices) if jax.default_backend() == "cpu" else 2


def outermost_jit(function: Callable[..., T]) -> Callable[..., T]:
    """`jax.jit` for a program that no other contains, so that it can choose its compiler."""
    # On jax 0.10 the older CPU code generator takes half as long, for code a tenth slower.
    options = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else None
    return jax.jit(function, compiler_options=options)


def in_parallel(
    work: Callable[..., T], jobs: Iterable[tuple[Any, ...]], workers: int
) -> Generator[T, None, None]:
    """Yields each `work(*job)` as it finishes. Few jobs wait at a time, and an error drops them."""
    pool = futures.ThreadPoolExecutor(workers)
    try:
        submitted = (pool.submit(work, *job) for job in jobs)
        running = set(itertools.islice(submitted, 2 * workers))
        while running:
            finished, running = futures.wait(running, return_when=futures.FIRST_COMPLETED)
            running.update(itertools.islice(submitted, len(finished)))
            yield from (future.result() for future in finished)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def map_blocks(work: Callable[[slice], T], table: np.ndarray) -> list[T]:
    """`work` on slices of the table's rows that fit in a core's cache."""
    if table.size <= _CACHED_NUMBERS:
        return [work(slice(0, len(table)))]
    step = max(_CACHED_NUMBERS * len(table) // table.size, 1)
    blocks = [slice(start, min(start + step, len(table))) for start in range(0, len(table), step)]
    threads = min(cores(), math.ceil(len(blocks) / 8))
    # Each thread takes one stretch, so that no two wait for the same fresh page of memory.
    size = math.ceil(len(blocks) / threads)
    shares = [blocks[start : start + size] for start in range(0, len(blocks), size)]
    with futures.ThreadPoolExecutor(threads) as pool:
        parts = pool.map(lambda share: list(map(work, share)), shares)
        return list(itertools.chain.from_iterable(parts))
