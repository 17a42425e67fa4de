"""The cores, memory and devices of this machine, and work spread over the cores."""

import contextlib
import functools
import itertools
import math
import pathlib
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from typing import Any, TypeVar

import jax
import numpy as np

_CACHED_NUMBERS = 2**17
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

T = TypeVar("T")

_thread = threading.local()


@functools.cache
def cores() -> int:
    """The cores that the process may use, which a container or a scheduler may have limited."""
    import joblib  # Slow to import, and a small fit never asks.

    return joblib.cpu_count()


@functools.cache
def memory() -> float:
    """The bytes of physical memory, or the container's limit if that is less."""
    import psutil

    paths = filter(pathlib.Path.exists, map(pathlib.Path, _CONTAINER_LIMITS))
    limits = (path.read_text().strip() for path in paths)
    return min([psutil.virtual_memory().total, *map(int, filter(str.isdigit, limits))])


def devices() -> list[Any]:
    """The devices to work on: the one that `jax.default_device` names, or else all local ones."""
    chosen = jax.default_device.value
    if chosen is None or isinstance(chosen, str):
        return jax.local_devices(backend=chosen)
    return [chosen]


def device_memory(device: Any) -> float:
    """The bytes that programs on this device may use."""
    return (device.memory_stats() or {}).get("bytes_limit") or memory()


def on_cpu() -> contextlib.AbstractContextManager[Any]:
    """A context for work made of many tiny calls, each of which would wait for an accelerator."""
    return contextlib.nullcontext() if uses_cpu() else jax.default_device("cpu")


def lanes(footprint: int) -> int:
    """How many jobs, each working on this many numbers, to run as one batch on one device."""
    # A core works best within its cache. An accelerator needs many lanes to be busy.
    most, numbers = (256, 2**18) if uses_cpu() else (2**15, 2**26)
    return min(most, max(numbers // max(footprint, 1), 1))


def workers(devices: int = 1) -> int:
    """How many threads keep the devices busy, if each batch spans this many of them."""
    # An accelerator needs only a second thread, to fetch one batch while it runs the next.
    return math.ceil(cores() / devices) if uses_cpu() else 2


def in_parallel(
    work: Callable[..., T], jobs: Iterable[tuple[Any, ...]], workers: int
) -> Generator[T, None, None]:
    """Yields each `work(*job)` as it finishes, computed on the caller's default device.

    Few jobs wait at a time. An error or an interrupt drops them, and ends the running ones at
    their next `stop_if_cancelled`.
    """
    device, debug_nans = jax.default_device.value, jax.debug_nans.value
    cancelled = threading.Event()
    signals = (*getattr(_thread, "signals", ()), cancelled)

    def run(job: tuple[Any, ...]) -> T:
        _thread.signals = signals
        with jax.default_device(device), jax.debug_nans(debug_nans):  # They belong to a thread.
            return work(*job)

    pool = futures.ThreadPoolExecutor(workers)
    try:
        submitted = (pool.submit(run, job) for job in jobs)
        running = set(itertools.islice(submitted, 2 * workers))
        while running:
            # Without a timeout, Ctrl-C goes unseen if the system hands it to another thread.
            finished, running = futures.wait(running, 0.1, futures.FIRST_COMPLETED)
            running.update(itertools.islice(submitted, len(finished)))
            succeeded_first = sorted(finished, key=lambda future: future.exception() is not None)
            yield from (future.result() for future in succeeded_first)
    finally:
        cancelled.set()
        pool.shutdown(wait=False, cancel_futures=True)


def stop_if_cancelled() -> None:
    """Raises in a thread of `in_parallel` whose result nobody waits for any more."""
    if any(signal.is_set() for signal in getattr(_thread, "signals", ())):
        raise futures.CancelledError


def map_blocks(work: Callable[[slice], T], table: np.ndarray) -> list[T]:
    """`work` on slices of the table's rows that fit in a core's cache."""
    if table.size <= _CACHED_NUMBERS:
        return [work(slice(0, len(table)))]
    step = max(_CACHED_NUMBERS * len(table) // table.size, 1)
    blocks = [slice(start, min(start + step, len(table))) for start in range(0, len(table), step)]
    threads = min(cores(), math.ceil(len(blocks) / 4))
    # Each thread takes one stretch, so that no two wait for the same fresh page of memory.
    size = math.ceil(len(blocks) / threads)
    shares = [blocks[start : start + size] for start in range(0, len(blocks), size)]
    with futures.ThreadPoolExecutor(threads) as pool:
        others = pool.map(lambda share: list(map(work, share)), shares[1:])
        return [*map(work, shares[0]), *itertools.chain.from_iterable(others)]


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Memory on a 64-byte boundary: JAX on a CPU adopts it, where its own copy is far slower."""
    buffer = np.empty(math.prod(shape) + 64, dtype)
    start = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[start : start + math.prod(shape)].reshape(shape)


def adoptable(table: Any) -> Any:
    """A large NumPy array, copied on every core to where JAX can adopt it."""
    if type(table) is not np.ndarray or table.size < 32 * _CACHED_NUMBERS or not uses_cpu():
        return table
    copy = aligned(table.shape, jax.dtypes.canonicalize_dtype(table.dtype))
    map_blocks(lambda rows: np.copyto(copy[rows], table[rows], "unsafe"), table)
    return copy


def uses_cpu() -> bool:
    """Whether the devices to work on are CPUs."""
    return devices()[0].platform == "cpu"
