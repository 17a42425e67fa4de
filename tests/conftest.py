import gc
import threading

import jax
import pytest

from jaxrules import builds

# A silent broadcast or change of dtype is a bug, and users may run with these settings on.
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")

# Tracing makes millions of objects, and the collector would keep walking over them.
gc.set_threshold(100_000, 20, 100)


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def compilations():
    """A list that gains an entry whenever a caller waits for XLA to compile."""
    events = []

    def listen(event, duration, **_):
        in_background = threading.current_thread().name == builds.__name__
        if event.endswith("backend_compile_duration") and not in_background:
            events.append(duration)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)
