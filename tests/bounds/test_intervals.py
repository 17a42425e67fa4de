import numpy as np
import pytest
from scipy import stats

from jaxrules import bounds

BIASES = np.linspace(0, 1, 201)[:, None]


@pytest.mark.parametrize("m", [1, 5, 100])
@pytest.mark.parametrize("delta", [0.5, 0.05, 1e-6])
def test_exact_coverage_for_coins(m, delta):
    events = np.arange(m + 1)
    mean, chance = events / m, stats.binom.pmf(events, m, BIASES)
    variance = mean * (1 - mean) * m / max(m - 1, 1)
    intervals = [
        (0, bounds.hoeffding_upper(mean, m, delta)),
        (0, bounds.chernoff_upper(mean, m, delta)),
        (0, bounds.bernstein_upper(mean, variance, m, delta)),
        (bounds.hoeffding_lower(mean, m, delta), 1),
        (bounds.chernoff_lower(mean, m, delta), 1),
        bounds.clopper_pearson(events, m, delta),
    ]
    for lower, upper in intervals:
        missed = (lower > BIASES) | (upper < BIASES)
        assert (chance * missed).sum(1).max() <= delta * (1 + 1e-9)


@pytest.mark.parametrize(("a", "b"), [(0.02, 0.02), (0.01, 0.3), (5, 5), (3, 0.1)])
def test_coverage_in_simulation(a, b):
    m, delta, truth = 200, 0.2, a / (a + b)
    values = np.random.default_rng(0).beta(a, b, (2000, m))
    mean, variance = values.mean(1), values.var(1, ddof=1)
    lower, upper = bounds.clopper_pearson((values > truth).sum(1), m, delta)
    bias = stats.beta.sf(truth, a, b)
    misses = [
        bounds.hoeffding_upper(mean, m, delta) < truth,
        bounds.chernoff_upper(mean, m, delta) < truth,
        bounds.bernstein_upper(mean, variance, m, delta) < truth,
        bounds.hoeffding_lower(mean, m, delta) > truth,
        bounds.chernoff_lower(mean, m, delta) > truth,
        bounds.markov_upper(truth, delta) < values,
        (bias < lower) | (bias > upper),
    ]
    assert max(miss.mean() for miss in misses) <= delta


@pytest.mark.parametrize("m", [10, 10**4, 10**12])
def test_each_bound_inverts_its_tail(m):
    mean = np.array([0.45, 0.5, 0.6])
    upper, lower = bounds.chernoff_upper(mean, m, 0.05), bounds.chernoff_lower(mean, m, 0.05)
    tails = [
        bounds.chernoff_lower_tail(upper, mean, m),
        bounds.chernoff_upper_tail(lower, mean, m),
        bounds.hoeffding_tail(bounds.hoeffding_upper(mean, m, 0.05) - mean, m),
        bounds.hoeffding_tail(mean - bounds.hoeffding_lower(mean, m, 0.05), m),
        bounds.markov_tail(mean, bounds.markov_upper(mean, 0.05)),
    ]
    np.testing.assert_allclose(tails, 0.05, rtol=1e-6)


def test_reference_values_and_edges():
    assert bounds.chernoff_upper(0, 100, 0.05) == pytest.approx(0.029513, abs=5e-7)
    assert bounds.chernoff_upper(0.1, 100, 0.05) == pytest.approx(0.188829, abs=5e-7)
    assert bounds.chernoff_upper(0, 1e30, 0.05) == pytest.approx(np.log(20) / 1e30, 1e-9, 0)
    assert bounds.chernoff_upper(1, 100, 0.05) == 1
    assert bounds.chernoff_lower(0, 100, 0.05) == 0
    assert bounds.chernoff_lower(1, 100, 0.05) == pytest.approx(0.05**0.01)
    assert bounds.bernstein_upper(0, 0, 1, 0.05) == 1
    expected = 0.2 + np.sqrt(0.02 * np.log(40) / 1000) + 7 * np.log(40) / 2997
    assert bounds.bernstein_upper(0.2, 0.01, 1000, 0.05) == pytest.approx(expected)


def test_clopper_pearson_matches_scipy_and_lies_inside_chernoff():
    events = np.array([0, 1, 10, 99, 100])
    lower, upper = bounds.clopper_pearson(events, 100, 0.1)
    expected = [stats.binomtest(count, 100).proportion_ci(0.9) for count in events]
    np.testing.assert_allclose(np.c_[lower, upper], expected, atol=1e-10)
    assert (upper <= bounds.chernoff_upper(events / 100, 100, 0.05) + 1e-12).all()
    assert (lower >= bounds.chernoff_lower(events / 100, 100, 0.05) - 1e-12).all()
