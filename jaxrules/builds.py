"""The one place that decides how long to compile for.

Optimising takes XLA two to four times as long, for code about twice as fast. So a light job starts
on a quick build. Once that has run for long enough, the optimised one is made in the background.
The two differ only in rounding.
"""

import functools
import os
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import jax
import numpy as np

from jaxrules import machine

MOST_KEPT = 24  # A program holds 20 MB, and 300 of the 65,530 memory mappings that Linux allows.
_PATIENCE = 0.25  # The quick build runs for this share of its own compile time.
_QUICK: dict[str, Any] = {"xla_backend_optimization_level": 0}
_HEAVY_WORK = 2**22  # Numbers read. A heavier job repays optimising at once.
if jax.__version_info__ < (0, 11):  # The older code generator loses far less by being quick.
    _QUICK |= {"xla_cpu_use_fusion_emitters": False, "xla_cpu_parallel_codegen_split_count": 2}
    _HEAVY_WORK = 2**26

T = TypeVar("T")


class Builds:
    """The compiled forms of a lowered function."""

    def __init__(self, lowered: jax.stages.Lowered) -> None:
        self._lowered = lowered
        self._quick: jax.stages.Compiled | None = None
        self._optimised: jax.stages.Compiled | None = None
        self._optimiser: threading.Thread | None = None
        self._jobs, self._credit = 0, 0.0
        self._lock = threading.Lock()

    def choose(self, work: float) -> jax.stages.Compiled:
        """The build for a job that reads this many numbers."""
        with self._lock:
            self._jobs += 1
            if self._optimised is None and (work >= _HEAVY_WORK or not _may_be_quick()):
                self._optimised, self._quick = self._lowered.compile(), None
            if self._optimised is None and self._quick is None:
                started = time.perf_counter()
                self._quick = self._lowered.compile(_QUICK)
                self._credit = _PATIENCE * (time.perf_counter() - started)
            return self._optimised or self._quick  # type: ignore[return-value]

    def call(self, build: jax.stages.Compiled, *arguments: Any) -> Any:
        """Runs a chosen build, and starts optimising if later jobs go on using the quick one."""
        if build is self._optimised:
            return build(*arguments)
        started = time.perf_counter()
        result = jax.block_until_ready(build(*arguments))
        with self._lock:
            self._credit -= time.perf_counter() - started
            if self._jobs > 1 and self._credit < 0 and self._optimiser is None:
                self._optimiser = threading.Thread(target=self._optimise, name=__name__)
                self._optimiser.start()
        return result

    def _optimise(self) -> None:
        optimised = self._lowered.compile()
        with self._lock:
            self._optimised, self._quick = optimised, None


class Tiered(Generic[T]):
    """`jax.jit` for the outermost program of an entry point, with `Builds` in place of one build.

    Only the most recently used programs are kept.
    """

    def __init__(self, function: Callable[..., T]) -> None:
        self._function = function
        functools.update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> T:
        if jax.debug_nans.value:  # Only `jit` itself can point to the source of a NaN.
            return jax.jit(self._function)(*arguments)
        leaves, structure = jax.tree.flatten(arguments)
        settings = jax.enable_x64.value, jax.default_device.value, jax.sharding.get_abstract_mesh()
        builds, work = _lower(self._function, structure, tuple(map(jax.typeof, leaves)), settings)
        return builds.call(builds.choose(work), *leaves)


def wait() -> None:
    """Returns once no build is being optimised in the background."""
    for thread in threading.enumerate():
        if thread.name == __name__:
            thread.join()


@functools.lru_cache(MOST_KEPT)
def _lower(
    function: Callable[..., Any], structure: Any, types: tuple[Any, ...], settings: Hashable
) -> tuple[Builds, int]:
    # A function of its own, so that JAX forgets the program when this cache does.
    flat = jax.jit(lambda *leaves: function(*structure.unflatten(leaves)))
    blanks = (jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) for x in types)
    return Builds(flat.lower(*blanks)), max(int(np.prod(x.shape)) for x in types)


def _may_be_quick() -> bool:
    """Not on an accelerator, nor where the user has chosen a level."""
    chosen = "xla_backend_optimization_level" in os.environ.get("XLA_FLAGS", "")
    return machine.uses_cpu() and not chosen
