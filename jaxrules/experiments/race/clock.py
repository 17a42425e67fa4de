"""Times a solver in `solve` itself, one problem at a time, with compilation apart."""

import functools
import time
from typing import Any

import jax
import numpy as np

from jaxrules.solvers import Problem, Solver, solve

# Short runs repeat for this long, since a busy spell can slow all the runs of some milliseconds.
_SECONDS_FOR_REPEATS = 0.25
_LONGEST_RUN = 2.0
_FEWEST_STEPS = 10_000  # That are timed. Among fewer, the steps may differ too much in cost.


def measure(
    problems: list[Problem], solver: Solver, steps: np.ndarray, most_seconds: float
) -> tuple[float, np.ndarray]:
    """The seconds to compile, and those up to each of a problem's `steps`.

    Those are the least seen at both ends, interpolated. If a run may take `most_seconds`, too long
    to be left uninterrupted, its first steps are timed and the rest extrapolated.
    """
    share = min(_LONGEST_RUN / most_seconds, 1)
    timed = np.minimum(steps[:, -1:], np.maximum(share * steps[:, -1:], _FEWEST_STEPS).astype(int))
    solver, no_steps, *caps = jax.device_put((solver, np.int64(0), *timed[:, 0]))
    leaves, structure = jax.tree.flatten((problems[0], solver, no_steps))
    compiled, compile_seconds = _compile(structure, tuple(map(_blank, leaves)))
    jax.block_until_ready(compiled(problems[0], solver, no_steps))

    def run(problem: Problem, cap: jax.Array) -> float:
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
        leaf.shape, leaf.dtype, sharding=leaf.sharding, weak_type=leaf.weak_type
    )


@functools.lru_cache(64)
def _compile(structure: Any, leaves: tuple[jax.ShapeDtypeStruct, ...]) -> tuple[Any, float]:
    """`solve` for such arguments, and the seconds that it took to compile."""
    started = time.perf_counter()
    # A new function, so that the compiler's time shows even if the user has solved such a problem.
    function = jax.jit(lambda problem, solver, cap: solve(problem, solver, max_steps=cap))
    compiled = function.lower(*jax.tree.unflatten(structure, leaves)).compile()
    return compiled, time.perf_counter() - started
