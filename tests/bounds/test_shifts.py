import numpy as np
import pytest
from scipy.special import rel_entr

from jaxrules import bounds
from jaxrules.rules.base import shift_probs


def test_a_certain_rule_pays_the_whole_cost_of_a_shift_and_no_rule_more():
    probs, shifts = np.linspace(0.01, 1, 100), np.array([0, 1e-3, 0.1, 1])
    costs = np.log(probs / shift_probs(probs, shifts[:, None], 3)).max(1)
    np.testing.assert_allclose(bounds.shift_cost(shifts, 3), costs)


@pytest.mark.parametrize("labels", [2, 3, 10])
def test_quadratic_distance_bounds_the_kl_divergence_of_a_shifted_rule(labels):
    rng = np.random.default_rng(0)
    rule, other = rng.dirichlet([0.1] * labels, (2, 5000, 3))
    apart, shift = 10 ** rng.uniform(-4, -0.01, (2, 5000, 1, 1))
    target, domain = rule + apart * (other - rule), rng.dirichlet([0.5] * 3, 5000)
    kl = (domain * rel_entr(target, shift_probs(rule, shift, labels)).sum(-1)).sum(-1)
    quadratic = (domain * ((target - rule) ** 2).sum(-1)).sum(-1)
    assert 0.3 < (kl / bounds.shifted_kl_bound(quadratic, shift.ravel(), labels)).max() <= 1


@pytest.mark.parametrize("constants", ["tight", "paper"])
@pytest.mark.parametrize("labels", [2, 100])
def test_the_reductions_settings_reach_epsilon(labels, constants):
    epsilon = np.geomspace(1e-6, 1, 50)
    accuracy, shift = bounds.reduction_settings(epsilon, labels, constants)
    assert (bounds.shifted_kl_bound(accuracy, shift, labels) <= epsilon * (1 + 1e-15)).all()


def test_reference_settings():
    assert bounds.reduction_settings(0.1, 2) == pytest.approx((2.5e-4, 0.02))
    assert bounds.reduction_settings(0.1, 2, "paper") == pytest.approx((80.0**-6, 0.0125), 1e-9, 0)
