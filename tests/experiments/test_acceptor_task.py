import math

import numpy as np
import optax
import pytest

from jaxrules import Acceptor, AcceptorTask, Table, bounds, sweep

TARGET = Acceptor([[[0.1, 0.9], [1, 0]], [[0.8, 0.2], [0, 1]]], [0.9, 0.2])


def test_the_excess_falls_with_the_sample_as_that_of_six_parameters_does():
    task = AcceptorTask(TARGET, length=3, restarts=4)
    trials = sweep(task, 0.1, 0.1, seeds=12, loss="quadratic", sample_sizes=[200, 20_000])
    small, large = trials.excess[0, 0].mean(1)
    assert 0.3 / 200 < small < 8 / 200
    assert 0.3 / 20_000 < large < 8 / 20_000
    assert not trials.guaranteed


def test_at_the_theorems_size_the_excess_is_about_the_cost_of_the_shift():
    """All weight is on the empty string, whose label is certain, so the distance is known."""
    target = Acceptor.from_dfa([[1], [0]], {0})
    trials = sweep(AcceptorTask(target, 1, domain=[1, 0], restarts=1), 0.4, 0.1, seeds=2)
    assert trials.sample_size.item() == bounds.acceptor_sample_size(0.4, 0.1, 2, 1, 1, labels=2)
    np.testing.assert_allclose(trials.excess, -math.log(1 - 0.4 / 16), atol=2e-3)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("letters", [1, 3])
def test_shared_prefixes_give_each_strings_own_probabilities(letters):
    rng = np.random.default_rng(0)
    target = Acceptor(rng.dirichlet([1, 1], (2, letters)), rng.dirichlet([1, 1, 1], 2))
    task = AcceptorTask(target, 3).prepare("log")
    np.testing.assert_allclose(task.truth().target, target.probs(task.strings()))


def test_one_state_is_judged_against_the_best_constant_and_stops_early():
    task = AcceptorTask(TARGET, 3, states=1, restarts=2, optimizer=optax.sgd(0.5))
    trials = sweep(task, 0.1, 0.1, seeds=200, loss="quadratic", sample_sizes=100)
    truth = task.replace(states=2).prepare("quadratic").truth()
    share = truth.domain @ np.asarray(truth.target)[:, 1]
    # The excess of a constant is twice its squared error.
    assert trials.no_data_excess == pytest.approx(2 * (share - 0.5) ** 2, abs=1e-6)
    assert trials.excess.mean() == pytest.approx(2 * share * (1 - share) / 100, rel=0.25)
    assert trials.steps.max() < 150


def test_the_optimizer_is_used():
    task = AcceptorTask(TARGET, 1, restarts=1, optimizer=optax.set_to_zero())
    trials = sweep(task, 0.1, 0.1, seeds=2, sample_sizes=10_000)
    assert (trials.excess.min() > 0.01, trials.steps.tolist()) == (True, [[[[40, 40]]]])


def test_lengths_are_equally_likely_by_default():
    domain = AcceptorTask(TARGET, length=2).prepare("log").domain
    np.testing.assert_allclose(domain, np.array([4, 2, 2, 1, 1, 1, 1]) / 12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": Table([[1.0, 0.0]])}, "target must be an Acceptor"),
        ({"length": 10**9}, "too many strings"),
        ({"states": 0}, "states must be a whole number of at least 1"),
        ({"optimizer": optax.adam}, "optimizer must be built"),
        ({"domain": [1, 2]}, "domain must have one entry per string"),
        ({"target": Acceptor(np.ones((2, 2, 2)), [1, 0])}, "target.transitions must sum to 1"),
        ({"target": Acceptor(TARGET.transitions, [1, 0, 0])}, "outputs of shape"),
    ],
)
def test_bad_tasks_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        sweep(AcceptorTask(**{"target": TARGET, "length": 3, **arguments}), 0.1, 0.1, seeds=1)
