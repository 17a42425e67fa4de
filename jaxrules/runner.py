"""The one runner of batches: a job under `vmap`, in chunks, on every core and device."""

import abc
import functools
import math
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxrules import arrays, machine, programs
from jaxrules.pytree import Pytree

_FEWEST_LANES = 16
_SLICE_SECONDS = 0.25
_FIRST_SLICE_WORK = 2**22  # Numbers read, before any slice has been timed.


class Job(Pytree, abc.ABC):
    """What to do with one item of a batch. Its fields are what all items share.

    A job that is `sliced` also does the work of `whole` in three parts: `start(item)` gives a
    carry; `advance(carry, steps)` gives the next, whether more is to come, and the steps so far;
    and `finish(carry)` gives the result.
    """

    @property
    def traceable(self) -> bool:
        """Whether it runs under `jit` and `vmap`. If not, it gets one concrete item at a time."""
        return True

    @property
    def sliced(self) -> bool:
        """Whether it may run too long to be left uninterrupted."""
        return False

    @property
    def stable(self) -> bool:
        """Whether rounding barely changes its result, so that a quick build may serve."""
        return False

    def footprint(self) -> int:
        """Roughly how many numbers it works on for one item."""
        return sum(map(np.size, jax.tree.leaves(self)))

    @abc.abstractmethod
    def whole(self, item: Any) -> Any:
        """The result for one item."""


class Pace:
    """Learns how many steps of a loop take a fraction of a second.

    Args:
      footprint: roughly how many numbers a step works on.
      report: is told after each slice how many steps a run has taken.
    """

    def __init__(self, footprint: int, report: Callable[[int], object] | None = None) -> None:
        self.report = report or (lambda steps: None)
        self._steps = max(_FIRST_SLICE_WORK // (footprint + 256), 1)

    def slices(self) -> Iterator[int]:
        """Endless numbers of steps. Take them, and wait for them, before asking for the next."""
        while True:
            machine.stop_if_cancelled()
            steps, started = self._steps, time.perf_counter()
            yield steps
            growth = _SLICE_SECONDS / max(time.perf_counter() - started, _SLICE_SECONDS / 8)
            self._steps = min(max(int(steps * growth), 1), 2**30)


class Chunk(NamedTuple):
    """The results for these `rows` of the items of a `batch`, computed `lanes` at a time."""

    batch: int
    rows: slice
    results: Any
    lanes: int


class Runner:
    """Runs jobs in float64, on the default device if one is set, and otherwise on all local ones.

    Args:
      count: the most items that a job will be given.
      lanes: how many items a thread runs at once; by default what suits the job and the device.
        Fewer run at once if so many do not fit in memory.
      workers: the number of threads; by default what keeps the devices busy.
      compiler: the source of programs, which runners may share.
      batches: how many jobs will share each program.
    """

    def __init__(
        self,
        count: int,
        lanes: int | None = None,
        workers: int | None = None,
        compiler: programs.Compiler | None = None,
        batches: int = 1,
    ) -> None:
        self._count, self._lanes, self._batches = count, lanes, batches
        self._devices = machine.devices()
        self._workers = workers or machine.workers(len(self._devices))
        self._mesh = Mesh(self._devices, "lanes") if len(self._devices) > 1 else None
        self._compiler = compiler or programs.Compiler()
        self._most_lanes: dict[Any, int] = {}
        self._one_at_a_time = threading.Lock()

    def map(self, job: Job, items: Any) -> Any:
        """The results for a tree of arrays with a first axis of items, in NumPy and in order."""
        chunks = sorted(self.stream([(job, items)]), key=lambda chunk: chunk.rows.start)
        return _join([chunk.results for chunk in chunks])

    def stream(
        self, batches: Iterable[tuple[Job, Any]], report: Callable[[int], object] | None = None
    ) -> Generator[Chunk, None, None]:
        """Yields chunks of these jobs on their items, as they finish. `report` is as for `Pace`."""

        def work(job: Job, pace: Pace, items: Any, chunk: Chunk) -> Chunk:
            with jax.enable_x64(True):  # The setting belongs to a thread.
                items = _take(items, chunk.rows)
                if not job.traceable:
                    result = jax.device_get(job.whole(_take(items, 0)))
                    return chunk._replace(results=_take(jax.tree.map(np.asarray, result), None))
                results, lanes = self._within_memory(job, pace, items, chunk.lanes)
            return chunk._replace(results=results, lanes=lanes)

        def chunks() -> Iterator[tuple[Job, Pace, Any, Chunk]]:
            for number, (job, items) in enumerate(batches):
                with jax.enable_x64(True):
                    lanes = self.lanes(job)
                    pace = Pace(lanes * job.footprint() if job.sliced else 0, report)
                    job = self._place(job)
                for start in range(0, _length(items), lanes):
                    yield job, pace, items, Chunk(number, slice(start, start + lanes), None, lanes)

        return machine.in_parallel(work, chunks(), self._workers)

    def lanes(self, job: Job) -> int:
        """How many items make a chunk."""
        if not job.traceable:
            return 1
        devices = len(self._devices)
        fitting = self._lanes or devices * machine.lanes(job.footprint())
        # One job may hold most of the work, so each is shared out, while the chunks stay wide.
        sharers = min(self._workers, self._count // _FEWEST_LANES)
        chunks = max(math.ceil(self._count / fitting), sharers)
        return devices * math.ceil(self._count / chunks / devices)

    def _place(self, job: Job) -> Job:
        everywhere = self._mesh and NamedSharding(self._mesh, PartitionSpec())
        place = everywhere or self._devices[0]
        return jax.device_put(arrays.fresh(job), place) if job.traceable else job

    def _within_memory(self, job: Job, pace: Pace, items: Any, lanes: int) -> tuple[Any, int]:
        """The results, and how many were computed at once."""
        kind, devices = jax.tree.structure(job), len(self._devices)
        while True:
            lanes = min(lanes, self._most_lanes.get(kind, lanes))
            try:
                parts = (_take(items, slice(i, i + lanes)) for i in range(0, _length(items), lanes))
                return _join([self._run(job, pace, part, lanes) for part in parts]), lanes
            except (_TooWideError, jax.errors.JaxRuntimeError) as error:
                if isinstance(error, _TooWideError):
                    excess = error.args[0]
                elif "RESOURCE_EXHAUSTED" in str(error) and lanes > devices:
                    excess = 2
                else:
                    raise
                self._most_lanes[kind] = devices * max(int(lanes / devices / excess), 1)

    def _run(self, job: Job, pace: Pace, items: Any, lanes: int) -> Any:
        length = _length(items)
        if length < lanes:  # A short chunk repeats its items, so that one shape serves all.
            items = _take(items, np.arange(lanes) % length)
        call = functools.partial(self._call, job, lanes)
        if job.sliced:
            carry = call("start", items)
            for steps in pace.slices():
                carry, running, taken = call("advance", carry, steps)
                if not np.asarray(running).any():
                    break
                pace.report(int(np.asarray(taken).max()))
        results = call("finish", carry) if job.sliced else call("whole", items)
        return jax.tree.map(lambda leaf: np.asarray(leaf)[:length], results)

    def _call(self, job: Job, lanes: int, method: str, *arguments: Any) -> Any:
        # Two builds round differently, and some jobs would amplify that.
        work = self._batches * self._count * job.footprint() if job.stable else math.inf

        def build(vectorised: bool) -> programs.Program:
            form = method, self._mesh, vectorised
            return self._compiler.build(_each_lane, form, job, arguments, work=work)

        program = build(True)
        program = build(False) if program.may_deadlock else program
        excess = 2 * self._workers * program.bytes_needed / machine.device_memory(self._devices[0])
        if excess > 1 and lanes > len(self._devices):
            raise _TooWideError(excess)
        if jax.debug_nans.value:  # Only `jit` itself can point to the source of a NaN.
            with self._compiler.tracing(), self._one_at_a_time:
                return _each_lane((method, self._mesh, False), job, arguments)
        if not program.may_deadlock:
            return program.run(job, arguments)
        with self._one_at_a_time:
            return jax.block_until_ready(program.run(job, arguments))


class _TooWideError(Exception):
    """A program needs so many times its share of the memory."""


@functools.partial(jax.jit, static_argnums=0)
def _each_lane(form: tuple[str, Mesh | None, bool], job: Job, arguments: tuple[Any, ...]) -> Array:
    """A method of the job, over the first axis of its first argument."""
    method, mesh, vectorised = form

    def on_one_device(job: Job, lanes: Any, shared: Any) -> Any:
        def one(lane: Any) -> Any:
            return getattr(job, method)(lane, *shared)

        return (
            jax.vmap(one)(lanes) if vectorised and _length(lanes) > 1 else jax.lax.map(one, lanes)
        )

    if mesh is None:
        return on_one_device(job, arguments[0], arguments[1:])
    whole, split = PartitionSpec(), PartitionSpec("lanes")
    # Under plain jit the devices would wait for each other at every step of a loop.
    return jax.shard_map(
        on_one_device, mesh=mesh, in_specs=(whole, split, whole), out_specs=split, check_vma=False
    )(job, arguments[0], arguments[1:])


def _length(items: Any) -> int:
    return len(jax.tree.leaves(items)[0])


def _take(tree: Any, rows: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[rows], tree)


def _join(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *trees) if trees[1:] else trees[0]
