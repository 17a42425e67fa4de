import gc
import os
import weakref

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxrules import LogProblem, builds, machine, solve_batch

pytestmark = pytest.mark.compiler


@pytest.fixture
def options(monkeypatch):
    """The options of each compilation. Quick builds are allowed, and are soon used enough."""
    seen, compile_ = [], jax.stages.Lowered.compile

    def spy(lowered, options=None):
        seen.append(options)
        return compile_(lowered, options)

    builds.wait()
    monkeypatch.setattr(jax.stages.Lowered, "compile", spy)
    monkeypatch.setattr(os, "environ", {**os.environ, "XLA_FLAGS": ""})
    monkeypatch.setattr(machine, "uses_cpu", lambda: True)
    monkeypatch.setattr(builds, "_PATIENCE", 0)
    return seen


def test_one_call_gets_the_quick_build_and_repeated_ones_the_optimised(options):
    double = builds.Tiered(lambda tree: 2 * tree["x"])
    for calls in range(4):
        assert len(options) == min(calls, 2)
        assert_allclose(double({"x": np.ones(3)}), 2)
        builds.wait()
    assert options[0]["xla_backend_optimization_level"] == 0
    assert options[1:] == [None]


def test_a_single_job_of_many_chunks_leaves_nothing_compiling(options):
    tables = np.random.default_rng(0).random((2000, 7, 2))
    for jobs in 1, 2:
        solve_batch(LogProblem(tables))
        builds.wait()
        assert len(options) == jobs


@pytest.mark.parametrize("reason", ["heavy", "accelerator", "chosen"])
def test_no_quick_build_and_no_cpu_option_where_they_do_not_suit(options, monkeypatch, reason):
    if reason == "heavy":
        monkeypatch.setattr(builds, "_HEAVY_WORK", 3)
    elif reason == "accelerator":
        monkeypatch.setattr(machine, "uses_cpu", lambda: False)
    else:
        os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=2"
    builds.Tiered(lambda x: -x)(np.ones(3))
    assert options == [None]


def test_old_programs_are_let_go(monkeypatch):
    made, choose = weakref.WeakSet(), builds.Builds.choose

    def spy(self, work):
        made.add(self)
        return choose(self, work)

    monkeypatch.setattr(builds.Builds, "choose", spy)
    identity = builds.Tiered(lambda x: x)
    for size in range(builds.MOST_KEPT + 5):
        identity(np.ones(size))
    gc.collect()
    assert len(made) == builds.MOST_KEPT
