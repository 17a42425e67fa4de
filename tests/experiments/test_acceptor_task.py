import math

import numpy as np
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


def test_lengths_are_equally_likely_by_default():
    domain = AcceptorTask(TARGET, length=2).prepare("log").domain
    np.testing.assert_allclose(domain, np.array([4, 2, 2, 1, 1, 1, 1]) / 12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": Table([[1.0, 0.0]])}, "target must be an Acceptor"),
        ({"length": 10**9}, "too many strings"),
        ({"states": 1}, "states must be a whole number of at least 2"),
        ({"domain": [1, 2]}, "domain must have one entry per string"),
        ({"target": Acceptor(np.ones((2, 2, 2)), [1, 0])}, "target.transitions must sum to 1"),
        ({"target": Acceptor(TARGET.transitions, [1, 0, 0])}, "outputs of shape"),
    ],
)
def test_bad_tasks_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        sweep(AcceptorTask(**{"target": TARGET, "length": 3, **arguments}), 0.1, 0.1, seeds=1)
