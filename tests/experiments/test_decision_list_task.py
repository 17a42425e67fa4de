import numpy as np
import pytest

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


@pytest.mark.parametrize(("variables", "message"), [(3, "first 3 columns"), (40, "at most 16")])
def test_a_cube_that_does_not_suit_the_rule_is_refused(variables, message):
    with pytest.raises(ValueError, match=message):
        DecisionListTask.from_rule(TRUTH, variables)
