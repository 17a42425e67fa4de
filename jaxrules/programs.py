"""Programs compiled ahead of time, so that they can be inspected, and traced afresh on request."""

import contextlib
import dataclasses
import functools
import hashlib
import re
import threading
from collections.abc import Hashable
from typing import Any

import jax
import numpy as np

from jaxrules import machine
from jaxrules.builds import MOST_KEPT, Builds

# JAX keys its traces by this context, so a new value bypasses them all and clears none.
_generation = jax.make_user_context()
_BATCHED_LAPACK = re.compile(r'lapack_.*num_batch_dims ?= ?"[1-9]')
# Until this version, batched LAPACK calls wait on the thread pool that they occupy.
_LAPACK_CAN_HANG = jax.__version_info__ < (0, 11, 1)


@dataclasses.dataclass
class _Code:
    """A lowered function. Equal keys mean equal code."""

    key: Hashable
    lowered: jax.stages.Lowered = dataclasses.field(compare=False)
    builds: Builds = dataclasses.field(compare=False)

    def __hash__(self) -> int:
        return hash(self.key)

    @functools.cached_property
    def may_deadlock(self) -> bool:
        return _LAPACK_CAN_HANG and _BATCHED_LAPACK.search(self.lowered.as_text()) is not None


class Program:
    """A function that is compiled when first needed, and then keeps to that one build."""

    def __init__(self, code: _Code, work: float) -> None:
        self._code, self._work = code, work
        self._chosen: jax.stages.Compiled | None = None
        self._lock = threading.Lock()

    @property
    def may_deadlock(self) -> bool:
        """Whether it is unsafe to run beside itself."""
        return self._code.may_deadlock

    @functools.cached_property
    def bytes_needed(self) -> int:
        """The working memory and the results of one call, on each device."""
        sizes: Any = self._build.memory_analysis()
        return sizes.temp_size_in_bytes + sizes.output_size_in_bytes if sizes else 0

    def run(self, *arguments: Any) -> Any:
        return self._code.builds.call(self._build, *arguments)

    @property
    def _build(self) -> jax.stages.Compiled:
        with self._lock:  # From Python 3.12, a cached property may run on two threads at once.
            self._chosen = self._chosen or self._code.builds.choose(self._work)
            return self._chosen


class Compiler:
    """Builds each program once.

    JAX keeps the trace of a function, with whatever globals, attributes and files it read. A
    `fresh` compiler uses none of the traces from before its own creation. It still reuses a
    compiled program if the new trace gives the same code.
    """

    def __init__(self, fresh: bool = False) -> None:
        self._token = object() if fresh else None
        self._built: dict[Hashable, Program] = {}
        self._lock = threading.Lock()

    def tracing(self) -> contextlib.AbstractContextManager[Any]:
        """The context in which this compiler traces."""
        return tracing(self._token)

    def build(self, jitted: Any, static: Hashable, *arguments: Any, work: float) -> Program:
        """The program for `jitted(static, *arguments)`, to be run on the `arguments` alone.

        In all its runs it will read about `work` numbers.
        """
        leaves, structure = jax.tree.flatten(arguments)
        signature = jitted, static, structure, tuple(map(jax.typeof, leaves))
        with self._lock:
            if signature not in self._built:
                with self.tracing():
                    traced = jitted.trace(static, *arguments)
                    lowered = traced.lower()
                code = traced.jaxpr if self._token is None else _digest(traced, lowered)
                key = code, structure, tuple(machine.devices())
                self._built[signature] = Program(
                    _shared(_Code(key, lowered, Builds(lowered))), work
                )
            return self._built[signature]


def any_may_deadlock() -> bool:
    """Whether some program that this process has compiled is unsafe to run beside itself."""
    executables = machine.devices()[0].client.live_executables() if _LAPACK_CAN_HANG else ()
    modules = (module for executable in executables for module in executable.hlo_modules())
    return any(_BATCHED_LAPACK.search(module.to_string()) for module in modules)


def tracing(token: Hashable = None) -> contextlib.AbstractContextManager[Any]:
    """A context with the traces of this token, kept apart from those made without `debug_nans`."""
    return _generation((token,) if jax.debug_nans.value else token)


@functools.lru_cache(MOST_KEPT)
def _shared(code: _Code) -> _Code:
    """The first code that had this one's key."""
    return code


def _digest(traced: jax.stages.Traced, lowered: jax.stages.Lowered) -> Hashable:
    text = lowered.as_text()
    if "callback" in text:  # The text does not say which Python function it calls.
        return object()
    digest = hashlib.sha256(text.encode())
    for constant in traced.jaxpr.consts:  # Large ones may be left out of the text.
        is_key = jax.dtypes.issubdtype(jax.typeof(constant).dtype, jax.dtypes.prng_key)
        digest.update(np.asarray(jax.random.key_data(constant) if is_key else constant).tobytes())
    return digest.digest(), lowered.out_tree
