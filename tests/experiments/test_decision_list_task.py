import numpy as np
import pytest
from scipy import stats

import jaxrules
from jaxrules import DecisionList, DecisionListTask, bounds, sweep
from jaxrules.learners.decision_list import exact
from tests.learners.decision_list import oracles

TRUTH = DecisionList([(3, True), (0, False)], [[0.9, 0.1], [0.0, 1.0], [0.5, 0.5]])
TASK = DecisionListTask.from_rule(TRUTH, variables=4)


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_the_theorems_promise_is_kept(loss):
    trials = sweep(TASK, 0.2, 0.05, seeds=10, loss=loss)
    assert trials.guaranteed
    assert trials.sample_size.item() == bounds.decision_list_sample_size(0.2, 0.05, 2, 4, 2, loss)
    # So many examples leave little but what the shift costs.
    shifted = TRUTH.shift(0.2 / 8 if loss == "log" else 0)
    distance = jaxrules.kl_divergence if loss == "log" else jaxrules.quadratic_distance
    np.testing.assert_allclose(trials.excess, distance(TRUTH, shifted, TASK.inputs), atol=1e-3)


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_the_best_list_for_a_target_that_is_none(loss):
    rng = np.random.default_rng(0)
    domain, target = rng.dirichlet(np.ones(16)), rng.dirichlet(np.ones(3), 16)
    task = DecisionListTask(domain, target, TASK.inputs, max_rules=2).prepare(loss)
    masks, y = TASK.inputs.repeat(3, 0).T, np.tile(np.arange(3), 16)
    least = oracles.least_loss(masks, y, (domain[:, None] * target).ravel(), loss, 2)
    assert task.least_loss == pytest.approx(least, abs=1e-12)


@pytest.mark.parametrize("is_exact", [True, False])
def test_the_excess_falls_as_samples_grow(is_exact):
    task = TASK.replace(exact=is_exact)
    trials = sweep(task, 0.1, 0.1, seeds=8, sample_sizes=[1, 100, 10_000], loss="quadratic")
    assert trials.excess.min() >= 0
    one, some, many = trials.excess.mean(-1).ravel()
    assert one > 3 * some > 30 * many


class OneAtATime(DecisionListTask):
    traceable = False


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_traced_trials_are_those_of_the_search_that_takes_one_at_a_time(loss):
    settings = {"seeds": 8, "sample_sizes": [100, 10_000], "loss": loss}
    traced = sweep(TASK, 0.1, 0.1, **settings)
    plain = sweep(OneAtATime.from_rule(TRUTH, 4), 0.1, 0.1, **settings)
    np.testing.assert_allclose([traced.excess, traced.gap], [plain.excess, plain.gap], atol=1e-12)


@pytest.mark.parametrize("kind", [DecisionListTask, OneAtATime])
def test_coins_that_are_not_tabulated_give_the_excess_of_those_that_are(kind):
    coin = DecisionList([(0, True)], [[0.6, 0.4], [0.4, 0.6]])
    tabulated = DecisionListTask.from_rule(coin, 6, max_rules=2)
    drawn = kind.from_rule(coin, 1, max_rules=2).replace(irrelevant=5)
    settings = {"sample_sizes": [20, 300], "loss": "quadratic"}
    expected = sweep(tabulated, 0.1, 0.1, 1000, **settings)
    found = sweep(drawn, 0.1, 0.1, 1000 if drawn.traceable else 40, **settings)
    assert found.theorem_size == expected.theorem_size
    assert (
        stats.ks_2samp(found.excess.round(9), expected.excess.round(9), axis=-1).pvalue.min() > 0.01
    )


def test_the_excess_grows_as_the_logarithm_of_the_number_of_variables():
    """With no signal, the rule costs the largest of n chi-squared draws, the default one more."""
    noise = DecisionList([], [[0.5, 0.5]])
    tasks = {n: DecisionListTask.from_rule(noise, n, max_rules=1) for n in (20, 2000)}
    trials = sweep(tasks, 0.1, 0.1, 100, sample_sizes=500, loss="quadratic")
    largest = [np.random.default_rng(0).chisquare(1, (500, n)).max(1).mean() for n in tasks]
    np.testing.assert_allclose(1000 * trials.excess.mean(-1).ravel(), np.add(largest, 1), rtol=0.12)
    with pytest.raises(ValueError, match="give sample_sizes of at most"):
        sweep(tasks, 0.1, 0.1, 100, sample_sizes=10**12)


def test_no_theorem_covers_the_default_search():
    assert not sweep(TASK.replace(exact=False), 0.2, 0.05, seeds=2).guaranteed


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs": 2 * TASK.inputs}, "inputs must hold Booleans.* row 1"),
        ({"inputs": TASK.inputs[1:]}, "inputs must have shape"),
        ({"target": 2 * TASK.target}, "target must sum to 1"),
        ({"domain": TASK.domain[1:]}, "domain must have one entry per point"),
        ({"max_rules": -1}, "max_rules"),
    ],
)
def test_bad_tasks_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        sweep(TASK.replace(**changes), 0.2, 0.05, seeds=1)


def test_a_task_whose_best_list_cannot_be_proved_is_refused(monkeypatch):
    monkeypatch.setattr(exact, "_OPERATIONS", 1)
    target = np.random.default_rng(0).dirichlet(np.ones(2), 16)
    with pytest.raises(ValueError, match="known only to within"):
        TASK.replace(target=target, max_rules=3).prepare("log")


@pytest.mark.parametrize(
    ("variables", "message"), [(3, "first 3 columns"), (10**9, "at most 1,000,000")]
)
def test_a_cube_that_does_not_suit_the_rule_is_refused(variables, message):
    with pytest.raises(ValueError, match=message):
        DecisionListTask.from_rule(TRUTH, variables)
