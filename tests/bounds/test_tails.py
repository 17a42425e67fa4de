import numpy as np
import pytest
from scipy import stats

from jaxrules import bounds

BIASES = np.array([0, 1e-9, 0.01, 0.1, 0.5, 0.77, 0.99, 1 - 1e-9, 1])[:, None]
ROUNDING = 1 - 1e-9


@pytest.mark.parametrize("m", [1, 2, 7, 100, 1000])
def test_every_bound_is_at_least_the_exact_binomial_tail(m):
    heads = np.arange(-1, m + 2)
    share = heads / m
    above, below = stats.binom.sf(heads - 1, m, BIASES), stats.binom.cdf(heads, m, BIASES)
    upper = bounds.chernoff_upper_tail(BIASES, share, m)
    lower = bounds.chernoff_lower_tail(BIASES, share, m)
    assert (upper >= above * ROUNDING).all()
    assert (lower >= below * ROUNDING).all()
    assert (bounds.markov_tail(BIASES, share) >= above * ROUNDING).all()
    assert (bounds.hoeffding_tail((share - BIASES).clip(0), m) >= upper * ROUNDING).all()
    assert (bounds.hoeffding_tail((BIASES - share).clip(0), m) >= lower * ROUNDING).all()


def test_chernoff_is_the_best_of_markovs_bounds_on_the_exponential():
    rates = np.linspace(0, 3, 30_001)
    best = bounds.markov_tail((0.9 + 0.1 * np.exp(rates)) ** 100, np.exp(rates * 20)).min()
    assert bounds.chernoff_upper_tail(0.1, 0.2, 100) == pytest.approx(best)


def test_edges():
    upper = bounds.chernoff_upper_tail(0.3, [-1, 0.3, 1, 1.01], 10)
    np.testing.assert_allclose(upper, [1, 1, 0.3**10, 0])
    lower = bounds.chernoff_lower_tail(0.3, [2, 0.3, 0, -0.01], 10)
    np.testing.assert_allclose(lower, [1, 1, 0.7**10, 0])
    assert bounds.markov_tail([0, 0, 5, 2], [0, 1, 2, 8]).tolist() == [1, 0, 1, 0.25]
    assert bounds.hoeffding_tail(0.2, 100, loss_range=2) == pytest.approx(np.exp(-2))
