import contextlib
import functools
import itertools
import shutil
import threading
import time
import types
from concurrent import futures

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxrules import MixtureTask, Newton, Outcome, SampledTask, Table, Task, read_store, sweep
from tests import children
from tests.children import ROOT
from tests.experiments.tasks import DOMAIN, REALISABLE, RULES, TARGET

CALL = {"task": REALISABLE, "epsilons": [0.1, 0.05], "deltas": 0.1, "seeds": 40, "chunk_size": 20}
# Exact in binary, so that every machine gives it the same fingerprint.
STORED = MixtureTask([0.25, 0.75], [[0.5, 0.5], [0.25, 0.75]], [[[0.75, 0.25], [0.125, 0.875]]] * 2)


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def count_stored(directory):
    return sum(len(read_file(path)) for path in directory.glob("*.npz"))


def read_file(path):
    with np.load(path) as file:
        return file["seed"]


def test_a_stored_sweep_is_not_run_again_and_can_be_extended(tmp_path):
    first = sweep(**CALL, store=tmp_path)
    before = contents(tmp_path)
    again = sweep(**CALL, store=tmp_path)
    assert contents(tmp_path) == before
    np.testing.assert_equal(vars(again), vars(first))

    wider = CALL | {"epsilons": [0.2, 0.05, 0.1], "seeds": range(79, -1, -1)}
    assert_allclose(sweep(**wider, store=tmp_path).weights, sweep(**wider).weights, atol=1e-12)
    assert count_stored(tmp_path) == 240
    assert before.items() <= contents(tmp_path).items()
    assert_array_equal(read_store(tmp_path)["excess"][80:120], first.excess[0, 0])


def test_a_damaged_file_is_set_aside_and_its_trials_are_run_again(tmp_path):
    first = sweep(**CALL, store=tmp_path)
    victim = next(tmp_path.iterdir())
    sweep(**CALL | {"epsilons": 0.2}, store=tmp_path)
    victim.write_bytes(victim.read_bytes()[:-50])
    with pytest.warns(RuntimeWarning, match="left out"):
        assert len(read_store(tmp_path)["seed"]) < 120
    with pytest.warns(RuntimeWarning, match="damaged"):
        assert_array_equal(sweep(**CALL, store=tmp_path).weights, first.weights)
    assert victim.with_suffix(".damaged").exists()
    assert count_stored(tmp_path) == 120


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"task": MixtureTask(DOMAIN[::-1], TARGET, RULES)}, "task"),
        ({"loss": "quadratic"}, "loss"),
        ({"solver": "descent-adaptive"}, "solver"),
        ({"solver": lambda gap: Newton(gap / 2)}, "solver or plan at epsilon"),
        ({"max_steps": 3}, "max_steps"),
    ],
)
def test_a_store_of_another_sweep_is_refused_and_left_alone(tmp_path, change, cause):
    call = CALL | {"solver": lambda gap: Newton(gap), "store": tmp_path}
    sweep(**call)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=f"another {cause}"):
        sweep(**call | change)
    assert contents(tmp_path) == before


class Prior:
    def __init__(self):
        self.a = 1


def laplace(key, x, y, mask):
    counts = jnp.full((1, 2), float(Prior().a)).at[x, y].add(mask)
    return Table(counts / counts.sum())


def origin(key, n):
    return jnp.zeros(n, int)


def test_a_redefined_class_gives_new_trials_and_its_old_store_is_refused(tmp_path, monkeypatch):
    task = SampledTask(origin, Table([[0.9, 0.1]]), laplace, test_size=2)
    call = functools.partial(sweep, task, 0.1, 0.1, 8, sample_sizes=200)
    assert call(store=tmp_path).failure_rate() == 0
    before = contents(tmp_path)
    monkeypatch.setitem(globals(), "Prior", lambda: types.SimpleNamespace(a=1000))
    assert call().failure_rate() == 1
    with pytest.raises(ValueError, match=r"other code: at epsilon 0.1.* excess was"):
        call(store=tmp_path)
    with pytest.raises(ValueError, match="other code"):
        sweep(task, 0.2, 0.1, 8, sample_sizes=200, store=tmp_path)  # No cell is shared.
    assert contents(tmp_path) == before


@pytest.mark.parametrize("reader", ["traced", "jitted", "callback", "untraceable"])
@pytest.mark.compiler
def test_a_file_that_the_trial_reads_counts(tmp_path, reader):
    setting, store = tmp_path / "setting", tmp_path / "store"

    def read():
        return np.float64(setting.read_text())

    def through_callback():
        value = np.float32(read())
        return jax.pure_callback(lambda: value, value, vmap_method="sequential")

    readers = {"jitted": jax.jit(read), "callback": through_callback}

    class Reading(Task):
        traceable = reader != "untraceable"

        def trial(self, key, plan):
            # The edit shows in one cell alone.
            return Outcome(excess=jnp.where(plan.sample_size == 2, readers.get(reader, read)(), 0))

    call = functools.partial(sweep, Reading(), 0.1, 0.1, 2, sample_sizes=[1, 2, 3])
    setting.write_text("0.25")
    assert call(store=store).excess.max() == 0.25
    setting.write_text("0.5")
    assert call().excess.max() == 0.5
    with pytest.raises(ValueError, match=r"2 examples and seed \d, excess was 0.25 and is now 0.5"):
        call(store=store)


CALLS = []


class Logging(Task):
    def trial(self, key, plan):
        CALLS.append(len(CALLS))
        return Outcome(excess=jax.random.uniform(key))


def test_a_task_that_logs_resumes_and_nothing_compiles_again(tmp_path, compilations):
    unrelated = jax.jit(lambda x: x + 1)
    unrelated(1.0)
    first = sweep(Logging(), 0.1, 0.1, 4, sample_sizes=1, store=tmp_path)
    before = contents(tmp_path)
    compilations.clear()
    again = sweep(Logging(), 0.1, 0.1, 4, sample_sizes=1, store=tmp_path)
    unrelated(1.0)
    assert_array_equal(again.excess, first.excess)
    assert contents(tmp_path) == before
    assert not compilations


@pytest.mark.parametrize("excesses", [(0.25, 0.5), (0.25, 0.25)], ids=["different", "the same"])
def test_of_two_sweeps_that_start_together_one_claims_the_store(tmp_path, excesses):
    both_started = threading.Barrier(2)

    def attempt(excess):
        calls = itertools.count()

        class Constant(Task):
            traceable = False

            def trial(self, key, plan):
                if next(calls) == 1:  # The first trial after the store was found empty.
                    both_started.wait(60)
                return Outcome(excess=excess)

        with contextlib.suppress(ValueError):
            sweep(Constant(), 0.1, 0.1, 30, sample_sizes=1, store=tmp_path, workers=1)
            return excess

    with futures.ThreadPoolExecutor(2) as pool:
        winners = list(filter(None, pool.map(attempt, excesses)))
    assert len(winners) == 3 - len(set(excesses))
    assert read_store(tmp_path)["excess"].tolist() == winners[:1] * 30


def test_what_a_kill_left_half_written_is_removed(tmp_path):
    leftover, other = tmp_path / f".{'0a' * 16}.partial", tmp_path / "notes.partial"
    leftover.touch()
    other.touch()
    sweep(**CALL, store=tmp_path)
    assert (leftover.exists(), other.exists()) == (False, True)


def test_an_error_in_a_trial_keeps_what_was_finished(tmp_path):
    class Fragile(Task):
        traceable = False

        def trial(self, key, plan):
            if plan.sample_size == 2:
                time.sleep(0.2)
                raise ZeroDivisionError
            return Outcome(excess=0)

    with pytest.raises(ZeroDivisionError):
        sweep(Fragile(), 0.1, 0.1, 5, sample_sizes=[1, 2], store=tmp_path, workers=1)
    assert read_store(tmp_path)["seed"].tolist() == [0, 1, 2, 3, 4]


def test_a_killed_sweep_resumes(tmp_path):
    call = CALL | {"seeds": 20_000}
    program = f"""
from tests.experiments.test_store import CALL, sweep
sweep(**CALL | {{"seeds": 20_000}}, store={str(tmp_path)!r})"""
    with children.start(program) as process:
        while process.poll() is None and not any(tmp_path.glob("*.npz")):
            time.sleep(0.005)
        process.kill()
    assert 0 < count_stored(tmp_path) < 40_000
    assert_array_equal(sweep(**call, store=tmp_path).weights, sweep(**call).weights)
    assert count_stored(tmp_path) == 40_000


@pytest.mark.parametrize("version", [1, 2])
def test_a_store_of_every_version_opens_and_resumes(tmp_path, version):
    shutil.copytree(ROOT / f"tests/fixtures/sweep-v{version}", tmp_path, dirs_exist_ok=True)
    before, stored = contents(tmp_path), read_store(tmp_path)
    trials = sweep(STORED, 0.1, 0.05, 3, history=2, store=tmp_path)
    assert contents(tmp_path) == before
    assert stored["seed"].tolist() == [0, 1, 2]
    assert_array_equal(trials.history.weights[0, 0], stored["history.weights"])
    assert_allclose(trials.weights[0, 0], [[0.3, 0.7]] * 3, atol=0.05)
    other = STORED.replace(domain=np.array([0.5, 0.5]))
    with pytest.raises(ValueError, match="another task"):
        sweep(other, 0.1, 0.05, 3, history=2, store=tmp_path)
    sweep(STORED, 0.1, 0.05, 6, history=2, chunk_size=3, store=tmp_path)
    assert read_store(tmp_path)["seed"].tolist() == list(range(6))
