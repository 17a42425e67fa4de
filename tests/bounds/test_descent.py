import jax
import numpy as np
import pytest

import jaxrules
from jaxrules import bounds

pytestmark = pytest.mark.usefixtures("x64")


@pytest.mark.parametrize(("epsilon", "rules", "labels"), [(1, 1, 2), (0.2, 3, 2), (0.037, 10, 5)])
def test_the_step_bound_is_descents_default_cap(epsilon, rules, labels):
    problem = jaxrules.LogProblem(np.full((1, rules), 0.5)).prepare()
    cap = jaxrules.Descent(epsilon, labels).default_max_steps(problem)
    # The cap is a float, which rounding can lift past a whole number.
    assert float(cap) - bounds.descent_step_bound(epsilon, rules, labels) in (0, 1)


def test_the_inverse_is_the_least_epsilon():
    steps = np.array([4000, 495_000, 10**9])
    epsilon = bounds.descent_epsilon(steps, 3, 2)
    assert (bounds.descent_step_bound(epsilon, 3, 2) == steps).all()
    assert (bounds.descent_step_bound(epsilon * (1 - 1e-9), 3, 2) > steps).all()
    assert bounds.descent_epsilon(3959, 3, 2) == np.inf


def test_descent_keeps_within_both_bounds():
    # The first rule is the best at every example, and its loss is zero.
    problem = jaxrules.LogProblem([[1.0] + [0.93] * 9])
    for epsilon in (0.5, 0.1, 0.02):
        solution = jaxrules.solve(problem, jaxrules.Descent(epsilon, 2, step="adaptive"))
        assert solution.steps <= bounds.descent_step_bound(epsilon, 10, 2)
        assert solution.loss <= bounds.descent_excess_bound(epsilon)
    assert bounds.descent_excess_bound([0.05, 0.5]) == pytest.approx([0.0942, 0.9858], abs=5e-5)
    assert bounds.descent_excess_bound(0.7, round_off=False) == pytest.approx(0.98394, abs=1e-5)


def test_the_loss_is_convex_and_low_rank_can_leave_one_minimiser():
    problem, first = jaxrules.LogProblem([[0.9, 0.1]]), np.linspace(0, 1, 50)
    losses = jax.vmap(problem.loss)(np.c_[first, 1 - first])
    assert (np.diff(losses, 2) > 0).all()
    assert (np.diff(losses) < 0).all()
