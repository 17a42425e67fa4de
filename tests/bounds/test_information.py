from decimal import Decimal

import numpy as np
import pytest
from scipy import stats

from jaxrules import bounds


def test_entropies_match_scipy_on_batches():
    p, q = np.random.default_rng(0).dirichlet([0.3] * 4, (2, 20))
    np.testing.assert_allclose(bounds.entropy(p), stats.entropy(p, axis=1))
    np.testing.assert_allclose(bounds.relative_entropy(p, q), stats.entropy(p, q, axis=1))
    np.testing.assert_allclose(
        bounds.relative_entropy(p, q[0]), [stats.entropy(row, q[0]) for row in p]
    )


def test_relative_entropy_is_the_extra_length_of_the_wrong_code():
    p, lengths = np.array([0.25, 0.25, 0.5]), np.array([1, 2, 2])
    extra = p @ lengths - bounds.entropy(p) / np.log(2)
    assert bounds.relative_entropy(p, 0.5**lengths) / np.log(2) == pytest.approx(extra)


def test_zeros():
    assert bounds.entropy([1, 0]) == 0
    assert bounds.relative_entropy([1, 0], [0.5, 0.5]) == pytest.approx(np.log(2))
    assert bounds.relative_entropy([0.5, 0.5], [1, 0]) == np.inf
    coins = bounds.binary_relative_entropy([[0], [0.5], [1]], [0, 0.5, 1])
    expected = [[0, np.log(2), np.inf], [np.inf, 0, np.inf], [np.inf, np.log(2), 0]]
    np.testing.assert_allclose(coins, expected)


@pytest.mark.parametrize(
    ("p", "q"), [(1e-20, 2e-20), (0.5, 0.5 - 1e-8), (1 - 1e-16, 0.3), (1e-300, 0.4), (0.9, 0.2)]
)
def test_coins_keep_their_digits(p, q):
    a, b = Decimal(p), Decimal(q)
    expected = a * (a / b).ln() + (1 - a) * ((1 - a) / (1 - b)).ln()
    assert bounds.binary_relative_entropy(p, q) == pytest.approx(float(expected), rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("p", "q", "message"),
    [
        (0.2, 0.3, "must be a distribution"),
        ([0.5, 0.6], [0.5, 0.5], "p must sum to 1"),
        ([0.5, 0.5], [1.5, -0.5], "q must be finite and not negative"),
        ([0.5, 0.5], [1.0], "share their outcomes"),
    ],
)
def test_bad_distributions_are_named(p, q, message):
    with pytest.raises(ValueError, match=message):
        bounds.relative_entropy(p, q)
