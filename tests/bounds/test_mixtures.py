import math
from fractions import Fraction

import numpy as np
import pytest

from jaxrules.bounds import mixture_allowed_gap, mixture_sample_estimate, mixture_sample_size


@pytest.mark.parametrize(
    ("arguments", "sizes"),
    [
        ((0.5, 0.1, 2, 2), [3285, 832, 873, 511]),
        ((0.2, 0.05, 3, 2), [71292, 10077, 5950, 2619]),
        ((0.1, 0.05, 3, 2), [439629, 44703, 15462, 5842]),
        ((0.1, 0.01, 10, 2), [1769210, 168685, 63792, 22890]),
        ((0.1, 0.05, 10, 3), [2112197, 163535, 69562, 22182]),
        ((0.05, 0.01, 5, 3), [5855633, 369552, 83357, 24797]),
    ],
)
def test_reference_sizes(arguments, sizes):
    forms = [(loss, rate) for rate in ("paper", "fast") for loss in ("log", "quadratic")]
    assert [mixture_sample_size(*arguments, *form) for form in forms] == sizes


@pytest.mark.parametrize("rules", [1, 7, 500])
@pytest.mark.parametrize("epsilon", ["1", "0.3", "0.001"])
def test_another_shift_matches_exact_arithmetic(epsilon, rules):
    epsilon = Fraction(epsilon)
    shift = epsilon / 32
    cover = math.comb(math.ceil(2 * rules * 4 / shift / epsilon) + rules - 1, rules - 1)
    expected = math.ceil((14 + 12 * math.log(4 / shift)) * math.log(cover * 20) / epsilon)
    assert mixture_sample_size(float(epsilon), 0.05, rules, 4, shift=float(shift)) == expected


def test_a_grid_is_one_call_and_large_sizes_do_not_wrap():
    sizes = mixture_sample_size([[0.2], [0.1]], [0.05, 0.01], 3, 2)
    assert sizes.dtype == np.int64
    assert sizes[:, 0].tolist() == [5950, 15462]
    huge = mixture_sample_size(1e-9, 0.05, 3, 2, rate="paper")
    assert mixture_sample_size([1e-9], 0.05, 3, 2, rate="paper")[0] == huge > 2**64


@pytest.mark.parametrize("loss", ["log", "quadratic"])
@pytest.mark.parametrize("rate", ["fast", "paper"])
def test_a_tenth_of_epsilon_is_always_accurate_enough(loss, rate):
    epsilons = np.geomspace(1e-6, 1, 50)
    assert (mixture_allowed_gap(epsilons, loss, rate) >= epsilons / 10).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epsilon": 0}, "epsilon must lie"),
        ({"epsilon": [0.1, np.nan]}, "got nan at row 1"),
        ({"epsilon": 1e-200}, "overflows"),
        ({"delta": 1}, "delta must lie"),
        ({"rules": 2.5}, "rules must be a whole"),
        ({"labels": 1}, "labels must be a whole"),
        ({"loss": "hinge"}, "loss must be one of"),
        ({"rate": "slow"}, "rate must be one of"),
        ({"shift": 0}, "unbounded"),
        ({"shift": 0.05}, "shift costs more"),
        ({"shift": 0.01, "loss": "quadratic"}, "must be 0"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        mixture_sample_size(**{"epsilon": 0.1, "delta": 0.05, "rules": 3, "labels": 2} | change)


def test_the_estimate_is_what_a_die_needs():
    # Rules that are each certain of one face: the fit is the observed frequencies.
    rng, faces = np.random.default_rng(0), np.full(8, 1 / 8)
    m = mixture_sample_estimate(0.01, 0.1, rules=8)
    divergences = np.log(faces / (rng.multinomial(m, faces, 20_000) / m)) @ faces
    assert np.mean(divergences > 0.01) == pytest.approx(0.1, abs=0.015)
    assert mixture_sample_estimate(0.01, 0.1, rules=1) == 1
