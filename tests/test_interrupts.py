"""Ctrl-C stops every long entry point, and users' own LAPACK calls do not hang a sweep."""

import os
import signal
import sys
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import jaxrules
from jaxrules import Descent, LogProblem, Outcome, Task, runner
from tests import children
from tests.experiments.tasks import REALISABLE

ENDLESS, TABLE = Descent(1e-3, 2), [[0.9, 0.7, 0.1]]


def interrupt(call, is_ready=lambda: True):
    """Presses Ctrl-C once the call is well into a long run, and sees all work stop."""
    slices, pressed = runner.Pace.slices, []

    def press():
        pressed.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    def spy(pace):
        for count, steps in enumerate(slices(pace)):
            if count >= 6 and is_ready() and once.acquire(blocking=False):
                threading.Timer(0.05, press).start()
            yield steps

    once, before = threading.Lock(), set(threading.enumerate())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner.Pace, "slices", spy)
        with pytest.raises(KeyboardInterrupt):
            call()
    for thread in set(threading.enumerate()) - before:
        if not thread.daemon:
            thread.join(10)
    assert time.monotonic() - pressed[0] < 5  # Well under 1 s, unless the machine is busy.


def interrupt_each(store):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    coin, crawl = jaxrules.Table([[0.5, 0.5]]), optax.sgd(1e-12)
    interrupt(lambda: jaxrules.fit_mixture(TABLE, solver=ENDLESS))
    interrupt(lambda: jaxrules.solve_batch(LogProblem([TABLE]), ENDLESS))
    interrupt(lambda: jaxrules.compare(LogProblem(TABLE), ENDLESS))
    interrupt(lambda: jaxrules.fit_rule(coin, [0], [0], crawl, max_steps=10**8))
    interrupt(
        lambda: jaxrules.sweep(REALISABLE, [1, 0.01], 0.1, 2, solver="descent", store=store),
        is_ready=lambda: "trials-first.npz" in os.listdir(store),
    )
    assert jaxrules.read_store(store)["epsilon"].tolist() == [1, 1]


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_ctrl_c_stops_all_work_and_finished_trials_stay(tmp_path):
    children.run(f"from {__name__} import interrupt_each; interrupt_each({str(tmp_path)!r})")


class Linear(Task):
    def trial(self, key, plan):
        matrices = jax.random.normal(key, (2, 32, 32)) + 20 * jnp.eye(32)
        errors = [a @ jnp.linalg.solve(a, jnp.ones(32)) - 1 for a in matrices]
        return Outcome(excess=jnp.abs(jnp.stack(errors)).max())


class Untraceable(Task):
    traceable = False

    def trial(self, key, plan):
        matrices = jax.random.normal(key, (256, 32, 32)) + 20 * jnp.eye(32)[None]
        identities = jax.jit(jnp.linalg.solve)(matrices, matrices)
        return Outcome(excess=np.abs(np.asarray(identities) - np.eye(32)).max())


def solve_systems():
    assert jaxrules.sweep(Linear(), 0.1, 0.1, 5000, sample_sizes=1).excess.max() < 1e-10
    assert jaxrules.sweep(Untraceable(), 0.1, 0.1, 30, sample_sizes=1).excess.max() < 1e-10


@pytest.mark.compiler
def test_a_trial_that_solves_linear_systems_finishes():
    children.run(f"from {__name__} import solve_systems; solve_systems()")


@pytest.mark.usefixtures("x64")
def test_slices_change_neither_a_solution_nor_its_history(monkeypatch):
    monkeypatch.setattr(runner.Pace, "slices", lambda pace: iter(lambda: 777, None))
    sliced = jaxrules.sweep(REALISABLE, 1.0, 0.1, 2, solver="descent", history=8)

    class Whole(jaxrules.MixtureTask):
        def trial(self, key, plan):
            return super().trial(key, plan)

    whole = jaxrules.sweep(Whole(**vars(REALISABLE)), 1.0, 0.1, 2, solver="descent", history=8)
    assert sliced.steps.min() > 2 * 777
    assert np.array_equal(sliced.history.step, whole.history.step)
    assert_allclose(sliced.weights, whole.weights, atol=1e-12)
