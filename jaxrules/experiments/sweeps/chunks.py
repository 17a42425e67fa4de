"""Runs trials in chunks, on every core and device of this process.

A chunk holds seeds of one cell. Its lanes then share the rules, and finish at similar times.
"""

import contextlib
import functools
import math
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, PartitionSpec

from jaxrules import machine
from jaxrules.experiments.sweeps.fingerprint import fingerprint
from jaxrules.experiments.sweeps.grid import Cell
from jaxrules.experiments.task import Outcome, Plan, Task

_FEWEST_LANES = 16
_SCALARS: dict[str, type] = dict.fromkeys(("excess", "standard_error", "gap"), float)
_SCALARS |= {"guaranteed": bool, "status": np.int32, "steps": int}

_compiled_code: dict[object, str] = {}


class Chunk(NamedTuple):
    """The outcomes at these positions on a cell's seed axis."""

    cell: int
    positions: np.ndarray
    outcomes: Outcome


@contextlib.contextmanager
def current_code(task: Task, plan: Plan) -> Iterator[None]:
    """Clears JAX's caches if a global or a closure that the task uses has changed since last time.

    JAX would keep the old value, and a store would then file its trials under the new one.
    """
    leaves, structure = jax.tree.flatten((task, plan))
    code = jax.tree.unflatten(structure, [0] * len(leaves))
    if structure in _compiled_code and _compiled_code[structure] != fingerprint(code):
        jax.clear_caches()
    try:
        yield
    finally:
        _compiled_code[structure] = fingerprint(code)  # What the task itself changed is no news.


def template(task: Task, cell: Cell, seed: int) -> Outcome:
    """An outcome, or its shapes and dtypes."""
    plan, stream = cell.plan.resized(cell.sample_size), cell.streams(np.array([seed]))[0]
    if task.traceable:
        return jax.eval_shape(_trial, task, plan, stream)
    return jax.tree.map(np.asarray, _trial(task, plan, stream))


def run(
    task: Task,
    cells: Sequence[Cell],
    seeds: np.ndarray,
    wanted: np.ndarray,
    chunk_size: int | None,
    workers: int | None,
) -> Generator[Chunk, None, None]:
    """Yields the trials marked in the (cell, seed) mask `wanted`, as they finish."""
    devices = jax.local_devices() if task.traceable else jax.local_devices()[:1]
    mesh = Mesh(devices, "trials") if len(devices) > 1 else None
    workers = workers or machine.workers(len(devices))
    task = jax.device_put(task) if task.traceable and mesh is None else task

    def lanes_for(plan: Plan) -> int:
        if not task.traceable:
            return 1
        fitting = len(devices) * machine.lanes(task.footprint(plan))
        # One cell may hold most of the work, so each is shared out, while the chunks stay wide.
        sharers = min(workers, len(seeds) // _FEWEST_LANES)
        chunks = max(math.ceil(len(seeds) / (chunk_size or fitting)), sharers)
        return len(devices) * math.ceil(len(seeds) / chunks / len(devices))

    def work(cell: int, plan: Plan, positions: np.ndarray, lanes: int) -> Chunk:
        # A short chunk repeats its trials, so that one shape serves all.
        streams = np.resize(cells[cell].streams(seeds[positions]), lanes)
        with jax.enable_x64(True):  # The setting belongs to a thread.
            if not task.traceable:
                return Chunk(cell, positions, _one_lane(task, plan, streams[0]))
            outcomes = _all_lanes(task, plan, streams, mesh)
        used = jax.tree.map(lambda leaf: np.asarray(leaf)[: len(positions)], outcomes)
        return Chunk(cell, positions, used)

    def jobs() -> Iterator[tuple[int, Plan, np.ndarray, int]]:
        for number, cell in enumerate(cells):
            plan, positions = cell.plan.resized(cell.sample_size), np.flatnonzero(wanted[number])
            lanes = lanes_for(plan)
            for start in range(0, len(positions), lanes):
                yield number, plan, positions[start : start + lanes], lanes

    return machine.in_parallel(work, jobs(), workers)


def _trial(task: Task, plan: Plan, stream: Array) -> Outcome:
    outcome = task.trial(jax.random.key(stream, impl="threefry2x32"), plan)
    if not isinstance(outcome, Outcome):
        raise TypeError(f"{type(task).__name__}.trial must return an Outcome; got {outcome!r}.")
    scalars = {name: jnp.asarray(getattr(outcome, name), kind) for name, kind in _SCALARS.items()}
    if outcome.examples is not None:
        scalars["examples"] = jnp.asarray(outcome.examples, int)
    weights = None if outcome.weights is None else jnp.asarray(outcome.weights, float)
    return outcome.replace(
        weights=weights, **{name: value.reshape(()) for name, value in scalars.items()}
    )


def _one_lane(task: Task, plan: Plan, stream: Array) -> Outcome:
    return jax.tree.map(lambda leaf: np.asarray(leaf)[None], _trial(task, plan, stream))


@functools.partial(jax.jit, static_argnames="mesh")
def _all_lanes(task: Task, plan: Plan, streams: Array, mesh: Mesh | None) -> Outcome:
    lanes = jax.vmap(_trial, (None, None, 0))
    if mesh is None:
        return lanes(task, plan, streams)
    shared, split = PartitionSpec(), PartitionSpec("trials")
    # Under plain jit the devices would wait for each other at every step of a loop.
    return jax.shard_map(
        lanes, mesh=mesh, in_specs=(shared, shared, split), out_specs=split, check_vma=False
    )(task, plan, streams)
