import numpy as np
import pytest
from scipy import stats

import jaxrules
from jaxrules import bounds

DOMAIN, TARGET = [0.6, 0.4, 0], np.array([[0.45, 0.55, 0], [0.1, 0.2, 0.7], [1, 0, 0]])
ANSWERS = np.array([[0, 1], [2, 2], [1, 0]])  # The first rule's error is 0.06 above the second's.


def test_failure_rates_match_the_exact_chance_of_picking_the_worse_rule():
    sizes = [1, 10, 200]
    task = jaxrules.FiniteTask(DOMAIN, TARGET, ANSWERS)
    trials = jaxrules.sweep(task, 0.05, 0.1, seeds=4000, sample_sizes=sizes)
    assert np.unique(trials.excess.round(12)).tolist() == [0, 0.06]
    # The rules differ at the first point only, and a tie goes to the first rule.
    visits = np.arange(201)
    exact = [
        stats.binom.pmf(visits, m, 0.6) @ stats.binom.cdf(visits // 2, visits, 0.55) for m in sizes
    ]
    lower, upper = trials.failure_interval(0.999)
    assert ((lower < exact) & (exact < upper)).all()
    assert not trials.guaranteed

    soft = jaxrules.FiniteTask(DOMAIN, TARGET, 0.7 * np.eye(3)[ANSWERS] + 0.1)
    again = jaxrules.sweep(soft, 0.05, 0.1, seeds=4000, sample_sizes=sizes)
    np.testing.assert_array_equal(again.excess, trials.excess)


def test_the_theorems_sample_size_keeps_the_promise():
    trials = jaxrules.sweep(jaxrules.FiniteTask(DOMAIN, TARGET, ANSWERS), [0.05, 1e-6], 0.1, 4000)
    assert (trials.sample_size == bounds.erm_sample_size([[0.05], [1e-6]], 0.1, np.log(2))).all()
    assert (trials.loss_name, trials.guaranteed) == ("zero-one", True)
    assert (trials.failure_interval()[1] < 0.1).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rules": ANSWERS + 1}, "labels from 0 to 2; got 3.0 at row 1, column 0"),
        ({"rules": ANSWERS / 2}, "must hold labels"),
        ({"rules": ANSWERS[:2]}, "domain must have shape"),
        ({"target": [0.5, 0.5, 0.5]}, "target must have shape"),
        ({"domain": [1, -1, 1]}, "domain must be finite and not negative"),
    ],
)
def test_bad_tasks_are_named(change, message):
    task = jaxrules.FiniteTask(**{"domain": DOMAIN, "target": TARGET, "rules": ANSWERS} | change)
    with pytest.raises(ValueError, match=message):
        jaxrules.sweep(task, 0.1, 0.1)
