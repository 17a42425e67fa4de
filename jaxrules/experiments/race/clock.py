"""Times a solver in its own plain loop, one problem at a time, with compilation apart."""

import functools
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxrules.solvers import Solver

# Short runs repeat for this long, since a busy spell can slow all the runs of some milliseconds.
_SECONDS_FOR_REPEATS = 0.25
_LONGEST_RUN = 2.0

Run = Callable[[Any, Any, jax.Array], Any]  # Of a problem, a solver and a number of steps.


def measure(
    function: Run,
    problems: list[Any],
    solver: Solver,
    steps: np.ndarray,
    most_seconds: float,
    fewest_steps: int,
) -> tuple[float, np.ndarray]:
    """The seconds to compile, and those up to each of a problem's `steps`.

    Those are the least seen at both ends, interpolated. If a run may take `most_seconds`, too long
    to be left uninterrupted, its first steps are timed and the rest extrapolated. They are at least
    `fewest_steps`, since steps may differ in cost.
    """
    share = min(_LONGEST_RUN / most_seconds, 1)
    timed = np.minimum(steps[:, -1:], np.maximum(share * steps[:, -1:], fewest_steps).astype(int))
    solver, no_steps, *caps = jax.device_put((solver, np.int64(0), *timed[:, 0]))
    leaves, structure = jax.tree.flatten((problems[0], solver, no_steps))
    compiled, compile_seconds = _compile(function, structure, tuple(map(_blank, leaves)))
    jax.block_until_ready(compiled(problems[0], solver, no_steps))

    def run(problem: Any, cap: jax.Array) -> float:
        started = time.perf_counter()
        jax.block_until_ready(compiled(problem, solver, cap))
        return time.perf_counter() - started

    least = np.full((len(problems), 2), np.inf)
    deadline = time.perf_counter() + _SECONDS_FOR_REPEATS
    while np.isinf(least).any() or time.perf_counter() < deadline:
        times = [[run(p, no_steps), run(p, cap)] for p, cap in zip(problems, caps, strict=True)]
        least = np.minimum(least, times)
    start, end = least.min(1, keepdims=True), least[:, 1:]
    return compile_seconds, start + (end - start) * steps / np.maximum(timed, 1)


def _blank(leaf: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(
        leaf.shape, leaf.dtype, sharding=leaf.sharding, weak_type=jax.typeof(leaf).weak_type
    )


@functools.lru_cache(64)
def _compile(
    function: Run, structure: Any, leaves: tuple[jax.ShapeDtypeStruct, ...]
) -> tuple[Any, float]:
    """The function for such arguments, and the seconds that it took to compile."""
    started = time.perf_counter()
    # A new function, so that the compiler's time shows even if the user has solved such a problem.
    compiled = (
        jax.jit(lambda *arguments: function(*arguments))
        .lower(*jax.tree.unflatten(structure, leaves))
        .compile()
    )
    return compiled, time.perf_counter() - started
