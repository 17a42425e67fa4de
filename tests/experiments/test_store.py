import dataclasses
import fractions
import pathlib
import shutil
import subprocess
import sys
import time
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxrules import MixtureTask, Newton, Outcome, SampledTask, Table, Task, read_store, sweep
from jaxrules.experiments.sweeps.fingerprint import fingerprint
from tests.experiments.tasks import DOMAIN, REALISABLE, RULES, TARGET

ROOT = pathlib.Path(__file__).parents[2]
CALL = {"task": REALISABLE, "epsilons": [0.1, 0.05], "deltas": 0.1, "seeds": 40, "chunk_size": 20}
# Exact in binary, so that every machine gives it the same fingerprint.
STORED = MixtureTask([0.25, 0.75], [[0.5, 0.5], [0.25, 0.75]], [[[0.75, 0.25], [0.125, 0.875]]] * 2)


@dataclasses.dataclass(slots=True)
class Slotted:
    value: int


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


def test_code_and_the_values_that_it_uses_tell_tasks_apart():
    def task(prior):
        return SampledTask(len, Table([[1.0, 0.0]]), lambda key, x, y, mask: Table(y + prior))

    other_code = task(1).replace(learner=lambda key, x, y, mask: Table(y))
    assert fingerprint(task(1)) == fingerprint(task(1))
    assert len(set(map(fingerprint, [task(1), task(2), task(np.ones(2)), other_code]))) == 4


@pytest.mark.parametrize(
    "make", [range, fractions.Fraction, np.random.default_rng, Slotted, lambda n: ROOT / str(n)]
)
def test_objects_without_a_dict_count_by_their_state(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_globals_count_through_modules_and_attributes_are_no_globals():
    config = types.ModuleType("config")
    scope = {"config": config}
    function = eval("lambda fit: config.prior * fit.weights", scope)
    digests = []
    for config.prior, scope["weights"] in (1, 0), (1, 5), (2, 5):
        digests.append(fingerprint(function))
    assert digests[0] == digests[1] != digests[2]


def test_a_changed_global_is_not_served_by_the_old_program():
    settings = {}

    class Constant(Task):
        def trial(self, key, plan):
            return Outcome(excess=settings["excess"])

    for settings["excess"] in 0.25, 0.5:
        assert sweep(Constant(), 0.1, 0.1, 1, sample_sizes=1).excess == settings["excess"]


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
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT) as process:
        while process.poll() is None and not any(tmp_path.glob("*.npz")):
            time.sleep(0.005)
        process.kill()
    assert 0 < count_stored(tmp_path) < 40_000
    assert_array_equal(sweep(**call, store=tmp_path).weights, sweep(**call).weights)
    assert count_stored(tmp_path) == 40_000


def test_a_version_1_store_opens_and_resumes(tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/sweep-v1", tmp_path, dirs_exist_ok=True)
    before, stored = contents(tmp_path), read_store(tmp_path)
    trials = sweep(STORED, 0.1, 0.05, 3, history=2, store=tmp_path)
    assert contents(tmp_path) == before
    assert stored["seed"].tolist() == [0, 1, 2]
    assert_array_equal(trials.history.weights[0, 0], stored["history.weights"])
    assert_allclose(trials.weights[0, 0], [[0.3, 0.7]] * 3, atol=0.05)
