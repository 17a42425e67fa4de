import decimal
import math
from decimal import Decimal

import numpy as np
import pytest
from scipy import stats

from jaxrules import bounds


@pytest.mark.parametrize(
    ("change", "size"),
    [
        ({}, 738),
        ({"log_size": np.log(1000)}, 2120),
        ({"loss_range": 2}, 2952),
        ({"log_size": 2000 * np.log(2)}, 277_997),
        ({"epsilon": 1e-5}, 18_444_397_271),
    ],
)
def test_reference_sizes(change, size):
    result = bounds.hoeffding_sample_size(**{"epsilon": 0.05, "delta": 0.05} | change)
    assert (result, type(result)) == (size, int)


def test_sizes_are_exact_below_two_to_the_53_and_never_too_low_beyond():
    epsilons = np.geomspace(1e-12, 1e-6, 300).tolist()
    with decimal.localcontext(prec=80):
        expected = [math.ceil(Decimal(40).ln() / 2 / Decimal(str(e)) ** 2) for e in epsilons]
    for size, truth in zip(bounds.hoeffding_sample_size(epsilons, 0.05), expected, strict=True):
        assert int(size) == truth if truth < 2**53 else truth <= int(size) < truth * (1 + 1e-12)


def test_the_inverses_give_the_least_epsilon():
    m = np.array([100, 738, 10**6, 10**11])
    for size, inverse in [
        (bounds.hoeffding_sample_size, bounds.hoeffding_epsilon),
        (bounds.erm_sample_size, bounds.erm_epsilon),
    ]:
        epsilon = inverse(m, 0.01, 3.0, 2.0)
        assert (size(epsilon, 0.01, 3.0, 2.0) == m).all()
        assert (size(epsilon * (1 - 1e-9), 0.01, 3.0, 2.0) > m).all()


def test_erm_needs_half_the_deviation():
    assert bounds.erm_sample_size(0.1, 0.05) == bounds.hoeffding_sample_size(0.05, 0.05)


@pytest.mark.parametrize(
    ("epsilon", "delta", "loss_range"), [(0.4, 0.9, 1), (0.1, 0.01, 2)], ids=["lemma", "range"]
)
def test_the_size_holds_where_the_printed_one_fails(epsilon, delta, loss_range):
    def failure_rate(m):
        heads = np.arange(m + 1)
        return stats.binom.pmf(heads, m, 0.5)[loss_range * abs(heads / m - 0.5) > epsilon].sum()

    assert failure_rate(math.ceil(math.log(1 / delta) / epsilon**2)) > delta
    assert failure_rate(bounds.hoeffding_sample_size(epsilon, delta, 0, loss_range)) <= delta
