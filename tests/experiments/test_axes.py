import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxrules
from jaxrules import MixtureTask, Outcome, Task, read_store, sweep
from jaxrules.bounds import mixture_sample_size
from tests.experiments.tasks import DOMAIN, REALISABLE, RULES, TARGET, distance
from tests.experiments.test_store import CALL, contents

OTHER = MixtureTask(DOMAIN, np.array([0.1, 0.2, 0.7]) @ RULES, RULES)
TASKS = {"three": REALISABLE, "two": MixtureTask(DOMAIN, TARGET, RULES[:, :2])}
SOLVERS = {"newton": "newton", "descent": "descent-adaptive"}
run = functools.partial(sweep, epsilons=[0.2, 0.01], deltas=0.1, seeds=20, chunk_size=20)


@pytest.fixture(scope="module")
def trials():
    return run(TASKS, solver=SOLVERS)


def test_each_arm_is_the_sweep_of_its_own_task_and_solver_on_the_same_samples(trials):
    assert list(trials.axes) == ["task", "solver", "epsilon", "delta", "seed"]
    assert (trials.excess.shape, trials.guaranteed) == ((2, 2, 2, 1, 20), True)
    assert (trials.theorem_size[:, 0] != trials.theorem_size[:, 1]).all()
    assert (trials.sample_size == trials.theorem_size.max(1, keepdims=True)).all()
    for solver in SOLVERS:
        part = trials.select(task="two", solver=solver)
        alone = run(
            TASKS["two"], epsilons=0.01, solver=SOLVERS[solver], sample_sizes=part.sample_size[1]
        )
        assert_allclose(part.weights[1, 0, :, :2], alone.weights[0, 0, 0], atol=1e-12)
        assert np.isnan(part.weights[..., 2]).all()
        assert part.no_data_excess == alone.no_data_excess
    assert trials.select(solver="descent").tasks.tolist() == list(TASKS)
    with pytest.raises(ValueError, match="task must be one of the sweep's"):
        trials.select(task="four")


def test_the_labels_reach_every_table_and_a_saved_file(trials, tmp_path):
    frame = trials.to_dataframe().query("task == 'two' and solver == 'newton'")
    assert_array_equal(frame.excess, trials.excess[1, 0].ravel())
    cell = trials.to_xarray().sel(task="three", solver="descent")
    assert_array_equal(cell.sample_size, trials.sample_size[0, 1])
    assert trials.summary().splitlines()[5].split()[:3] == ["three", "descent", "0.2"]
    jaxrules.save(trials, tmp_path / "trials.npz")
    assert jaxrules.load(tmp_path / "trials.npz").summary() == trials.summary()


def test_the_summary_says_where_no_data_is_needed(trials):
    uniform = distance("log", np.full(3, 1 / 3), 0)
    assert_allclose(trials.no_data_excess[0], uniform, atol=1e-9)
    sentence = f"is {uniform:.2g}, which already keeps the promise from epsilon 0.2 up."
    assert sentence in trials.select(task="three").summary()


def test_tasks_of_one_shape_share_a_compilation(compilations):
    run(REALISABLE)
    compilations.clear()
    assert run({0.5: REALISABLE, 2: OTHER}).tasks.tolist() == [0.5, 2]
    assert not compilations


class Scaled(Task):
    """The excess is uniform on [0, scale / m], so the sample complexity is known."""

    scale: float
    names: tuple = jaxrules.static(default=("draw",))

    def trial(self, key, plan):
        draw = jax.random.uniform(key)
        metrics = dict.fromkeys(self.names, draw) | {"curve": jnp.arange(len(self.names))}
        return Outcome(self.scale * draw / plan.sample_size, metrics=metrics)


def test_metrics_reach_every_table_and_the_store(tmp_path):
    tasks = {1: Scaled(1.0), 2: Scaled(2.0, ("draw", "a.b"))}
    call = functools.partial(sweep, tasks, 0.1, 0.1, 5, sample_sizes=1, store=tmp_path)
    call()
    trials = call()
    assert_array_equal(trials.metrics["draw"], trials.excess / np.reshape([1, 2], (2, 1, 1, 1, 1)))
    assert_array_equal(trials.to_dataframe()["a.b"], [np.nan] * 5 + [*trials.excess[1].ravel() / 2])
    assert_array_equal(trials.to_xarray().curve.sel(seed=0).squeeze(), [[0, np.nan], [0, 1]])
    assert_array_equal(read_store(tmp_path)["metrics.draw"], trials.metrics["draw"].ravel())
    assert "mean draw" in trials.summary()
    with pytest.raises(ValueError, match="'excess' is one of a sweep's own names"):
        sweep(Scaled(1.0, ("excess",)), 0.1, 0.1, 5, sample_sizes=1)


def test_the_sample_complexity_is_interpolated_and_its_interval_covers():
    epsilons = np.linspace(0.01, 0.02, 200)  # Each has trials of its own.
    trials = sweep(Scaled(10.0), epsilons, 0.3, 100, sample_sizes=[10_000, 10, 100])
    truth = 10 * 0.7 / epsilons[:, None]
    lower, upper = trials.sample_complexity_interval(0.8)
    assert np.mean(trials.sample_complexity() / truth) == pytest.approx(1, abs=0.02)
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.8
    assert np.mean(upper / lower) < 1.3
    assert_array_equal(trials.sample_complexity(0.8), upper)


def test_a_sample_complexity_beyond_the_sizes_tried_is_marked():
    trials = sweep(Scaled(1.0), [0.5, 1e-5], 0.3, 100, sample_sizes=[10, 100])
    assert_array_equal(trials.sample_complexity_interval(), [[[1], [101]], [[10], [np.inf]]])
    rows = trials.summary().splitlines()[-2:]
    assert ("at most 10 " in rows[0], "over 100 " in rows[1]) == (True, True)


def test_a_labelled_store_resumes_and_takes_new_labels(tmp_path):
    call = functools.partial(sweep, **CALL | {"store": tmp_path})
    first = call(task={"../a b": REALISABLE})
    (folder,) = (path for path in tmp_path.iterdir() if path.is_dir())
    before = contents(folder)
    both = call(task={"z": OTHER, "../a b": REALISABLE})
    assert contents(folder) == before
    assert_array_equal(both.excess[1], first.excess[0])
    stored = read_store(tmp_path)
    assert stored["task"].tolist() == ["../a b"] * 80 + ["z"] * 80
    assert_array_equal(stored["excess"][120:], both.excess[0, 0, 0])

    for change, cause in [
        ({"task": {"z": REALISABLE}}, "task"),
        ({"task": REALISABLE}, "task"),
        ({"task": {"new": OTHER}, "loss": "quadratic"}, "loss"),
        ({"task": {"new": OTHER}, "solver": {"a": "newton"}}, "solver"),
        ({"task": {"new": OTHER}, "distance": "variation"}, "distance"),
    ]:
        with pytest.raises(ValueError, match=f"another {cause}"):
            call(**change)
    (tmp_path / "trials-first.npz").write_bytes(b"cut short")
    with pytest.warns(RuntimeWarning, match="damaged"):
        assert_array_equal(call(task={"z": OTHER}).excess, both.excess[:1])


def test_a_plain_store_refuses_a_labelled_sweep(tmp_path):
    sweep(**CALL, store=tmp_path)
    with pytest.raises(ValueError, match="another task"):
        sweep(**CALL | {"task": {1: REALISABLE}}, store=tmp_path)


@pytest.mark.parametrize(
    ("name", "loss", "accuracy"),
    [("hellinger", "log", 0.1), ("variation", "log", 0.005), ("variation", "quadratic", 0.005)],
)
def test_other_distances_are_exact_and_have_a_theorem(name, loss, accuracy):
    trials = run(REALISABLE, epsilons=0.1, distance=name, loss=loss)
    shift = trials.shift.item()
    mixed = (1 - shift) * np.einsum("nsk,ts->tnk", RULES, trials.weights[0, 0]) + shift / 2
    terms = (TARGET**0.5 - mixed**0.5) ** 2 if name == "hellinger" else abs(TARGET - mixed)
    assert_allclose(trials.excess[0, 0], terms.sum(2) @ DOMAIN, atol=1e-7)
    assert trials.sample_size == mixture_sample_size(accuracy, 0.1, 3, 2, loss)
    assert f"judged by {name} distance. The theorem applies" in trials.summary()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task": {}}, "task must have keys"),
        ({"task": {1: OTHER, "1": OTHER}}, "distinct"),
        ({"task": {"a": OTHER, "b": 3}}, r"task\['b'\]: task must be"),
        ({"solver": {"a": "newton", "b": "simplex"}}, r"solver\['b'\]: solver must be one of"),
        ({"task": {"a": Scaled(1.0)}, "solver": SOLVERS}, "solver does not apply"),
        ({"distance": "kl"}, "distance must be one of"),
        ({"task": Scaled(1.0), "distance": "variation"}, "distance does not apply"),
        (
            {"task": MixtureTask(DOMAIN, TARGET, RULES[:, 1:]), "distance": "variation"},
            "outside the class. Give sample_sizes",
        ),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        run(**{"task": REALISABLE} | change)
