"""Several devices, meshes, and programs for a GPU, none of which needs one to be tested."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from numpy.testing import assert_allclose

import jaxrules
from jaxrules import LogProblem, QuadraticProblem, Table, machine, programs
from jaxrules.solvers.base import NAMED
from scripts.core_programs import PROGRAMS
from tests import children, oracles
from tests.experiments.tasks import REALISABLE
from tests.oracles import A


def use_the_second_device():
    used, put = set(), jax.device_put

    def spy(tree, device=None, **options):
        placed = put(tree, device, **options)
        used.update(*(leaf.devices() for leaf in jax.tree.leaves(placed)))
        return placed

    second = jax.devices()[1]
    with pytest.MonkeyPatch.context() as patch, jax.default_device(second):
        patch.setattr(jax, "device_put", spy)
        jaxrules.solve_batch(LogProblem([A, A]))
        jaxrules.bootstrap(A, resamples=40)
        jaxrules.sweep(REALISABLE, 0.1, 0.1, 4)
        assert next(machine.in_parallel(jnp.zeros, [(1,)], 1)).devices() == {second}
    assert used == {second}


def shard_rows():
    probs, labels = oracles.classifiers(np.random.default_rng(0), 8192, 4)
    table, rule, x = oracles.seen(probs, labels), Table(probs[:5, 0]), np.arange(8192) % 5

    def answers(place):
        x_, y, shares = place(x), place(labels), place(np.ones(8192))
        problems = LogProblem(place(table)), QuadraticProblem(place(probs), y)
        losses = jaxrules.log_loss(rule, x_, y), jaxrules.quadratic_loss(rule, x_, y, shares)
        return jax.device_get([*(jaxrules.solve(p).weights for p in problems), *losses])

    with jax.enable_x64(True):
        expected = answers(np.asarray)
        for kind in AxisType.Explicit, AxisType.Auto:
            mesh = jax.make_mesh((2,), ("rows",), axis_types=(kind,))
            rows = NamedSharding(mesh, PartitionSpec("rows"))
            with jax.set_mesh(mesh):
                found = answers(lambda array, rows=rows: jax.device_put(array, rows))
                lowered = jax.jit(jaxrules.solve).lower(LogProblem(jax.device_put(table, rows)))
            assert_allclose(np.hstack(found), np.hstack(expected), atol=1e-8)
            assert not re.search(r"f64\[8192,4\]", lowered.compile().as_text())  # Never gathered.


@pytest.mark.compiler
def test_the_default_device_and_sharded_rows():
    calls = "t.use_the_second_device(); t.shard_rows()"
    children.run(f"import {__name__} as t; {calls}", devices=2)


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.usefixtures("x64")
def test_every_core_program_lowers_for_cuda(name):
    function, *arguments = PROGRAMS[name](np.float32)
    flat = jax.jit(lambda leaves: jax.tree.leaves(function(*structure.unflatten(leaves))))
    leaves, structure = jax.tree.flatten(arguments)
    text = jax.export.export(flat, platforms=["cuda"])(leaves).mlir_module()
    assert not re.search("callback|lapack|xla_cpu", text)
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    assert all("precision = [HIGHEST, HIGHEST]" in line for line in products)


def test_every_named_solver_is_among_those_programs():
    assert {f"solve, {name}" for name in NAMED} <= PROGRAMS.keys()


class Hungry(jaxrules.Task):
    """Works on 800 kB, of which its footprint says nothing."""

    def trial(self, key, plan):
        return jaxrules.Outcome(excess=jax.random.uniform(key, (100_000,)).cumsum().mean())


@pytest.mark.parametrize("foreseen", [True, False])
@pytest.mark.compiler
def test_chunks_shrink_to_the_devices_memory(monkeypatch, foreseen):
    run, needs = programs.Program.run, []

    def limited(program, *arguments):
        needs.append(program.bytes_needed)
        if program.bytes_needed > 12e6:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return run(program, *arguments)

    expected = jaxrules.sweep(Hungry(), 0.1, 0.1, 16, sample_sizes=1, workers=1).excess
    monkeypatch.setattr(programs.Program, "run", limited)
    if foreseen:
        monkeypatch.setattr(machine, "device_memory", lambda device: 12e6)
    assert_allclose(
        jaxrules.sweep(Hungry(), 0.1, 0.1, 16, sample_sizes=1, workers=1).excess, expected
    )
    assert (max(needs) <= 12e6) == foreseen


def test_memory_respects_a_containers_limit(monkeypatch, tmp_path):
    paths = [tmp_path / name for name in ("unlimited", "limited", "absent")]
    paths[0].write_text("max\n")
    paths[1].write_text("1000000\n")
    monkeypatch.setattr(machine, "_CONTAINER_LIMITS", paths)
    assert machine.memory.__wrapped__() == 1_000_000


@pytest.mark.parametrize("name", ["solve, newton", "solve, lbfgs", "history", "train", "trial"])
def test_clean_input_passes_under_debug_nans_in_the_core(name):
    function, *arguments = PROGRAMS[name](np.float32)
    with jax.debug_nans(True):
        assert not any(np.isnan(leaf).any() for leaf in jax.tree.leaves(function(*arguments)))


def test_clean_input_passes_under_debug_nans_at_entry_points():
    coin, finite = Table([[0.5, 0.5]]), jaxrules.FiniteTask([1.0], [[0.4, 0.6]], [[0, 1]])
    for debug in False, True:  # What was traced without the setting must not be reused.
        with jax.debug_nans(debug):
            assert jaxrules.fit_rule(coin, [0] * 4, [0, 1, 0, 1]).converged
            assert jaxrules.fit_mixture(A).converged
            assert jaxrules.sweep(finite, 0.1, 0.1, 4).failure_rate() == 0
            assert jaxrules.sweep(REALISABLE, 0.1, 0.1, 4, history=20).guaranteed
