import decimal
import functools
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from jaxrules import bounds

LOSSES = ["log", "quadratic"]
ACCEPTOR = {"states": 3, "letters": 4, "length": 7}
# The functions' prefix and arguments; then the class's structures, the entries of each of its
# distributions, its sensitivity and its spread.
CLASSES = {
    "list": ("decision_list", {"rules": 3, "variables": 5, "labels": 4}, (11**3, [4] * 4, 4, 4)),
    "acceptor": ("acceptor", ACCEPTOR, (8, [3] * 12, 21, 2)),
    "proper acceptor": ("acceptor", ACCEPTOR | {"proper": True}, (8, [3] * 12, 21, 21)),
    "soft acceptor": ("acceptor", ACCEPTOR | {"labels": 5}, (1, [3] * 12 + [5] * 3, 26, 5)),
    "mixture": ("mixture", {"rules": 150, "labels": 3}, (1, [150], 150, 3)),
}


def function(kind, suffix, loss, **options):
    prefix, arguments, _ = CLASSES[kind]
    options = options if prefix == "mixture" else {}
    return functools.partial(
        getattr(bounds, f"{prefix}_{suffix}"), **arguments, loss=loss, **options
    )


@pytest.mark.parametrize(
    ("row", "sizes"),
    [
        ((0.5, 0.1, 2, 2, 4), [9240, 2289, 12343, 3050]),
        ((0.2, 0.05, 3, 2, 5), [155139, 22769, 439050, 62723]),
        ((0.1, 0.05, 3, 2, 10), [986597, 106074, 2869886, 304050]),
        ((0.1, 0.01, 10, 2, 20), [2860932, 314655, 44563475, 4795877]),
        ((0.1, 0.05, 10, 3, 20), [5859743, 492516, 44530311, 4790727]),
        ((0.05, 0.01, 5, 3, 10), [18039087, 1158207, 54489006, 4306994]),
    ],
)
def test_reference_sizes(row, sizes):
    epsilon, delta, s, labels, n = row
    lists = [bounds.decision_list_sample_size(epsilon, delta, s, n, labels, x) for x in LOSSES]
    acceptors = [bounds.acceptor_sample_size(epsilon, delta, s, 2, n, x) for x in LOSSES]
    assert lists + acceptors == sizes


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kind", CLASSES)
def test_covers_and_sizes_match_exact_arithmetic(kind, loss):
    structures, entries, sensitivity, spread = CLASSES[kind][2]
    for text in ["1", "0.3", "0.007", "1.3e-4", "4e-5", "1.1e-5", "3e-6", "7e-7", "1e-9"]:
        epsilon = Decimal(text)
        slope = spread * 8 / Fraction(text) if loss == "log" else 4
        grid = math.ceil(2 * sensitivity * slope / Fraction(text))
        members = structures * math.prod(math.comb(grid + d - 1, grid) for d in entries)
        with decimal.localcontext(prec=80):
            loss_range = (spread * 8 / epsilon).ln() if loss == "log" else 2
            truth = math.ceil(8 * loss_range**2 * Decimal(40 * members).ln() / epsilon**2)
        size = function(kind, "sample_size", loss, rate="paper")(float(text), 0.05)
        assert size == truth if truth < 2**53 else truth <= size < truth * (1 + 1e-12)
        cover = function(kind, "cover", loss)(float(text))
        assert cover.grid == grid or cover.grid >= grid > 2**53
        assert cover.log_size == pytest.approx(math.log(members), rel=1e-13)
        assert cover.loss_range == pytest.approx(float(loss_range))
        assert cover.loss_change <= float(text) / 8 * (1 + 1e-15)


@pytest.mark.parametrize("rate", ["fast", "paper"])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kind", CLASSES)
def test_the_inverse_is_the_least_epsilon(kind, loss, rate):
    size, inverse = (function(kind, name, loss, rate=rate) for name in ("sample_size", "epsilon"))
    m, deltas = np.array([[10**6], [10**8], [10**11]]), [0.1, 1e-6]
    epsilon = inverse(m, deltas)
    assert (size(epsilon, deltas) <= m).all()
    assert (size(epsilon * (1 - 1e-9), deltas) > m).all()
    assert inverse(size(1.0, 0.1) - 1, 0.1) == np.inf


def test_the_inverse_leaves_room_for_a_given_shift_and_gap():
    epsilon = bounds.mixture_epsilon(10**9, 0.05, 3, 2, shift=0.01, gap=[0, 0.02])
    assert bounds.mixture_allowed_gap(epsilon, shift=0.01) == pytest.approx([0, 0.02])
    size = bounds.mixture_sample_size(0.1, 0.05, 3, 2, shift=0.001)
    assert bounds.mixture_epsilon(size, 0.05, 3, 2, shift=0.001) == pytest.approx(0.1, rel=1e-4)


def test_huge_classes_are_held_as_logarithms():
    assert bounds.decision_list_cover(0.1, 10**6, 2**200, 2).log_size > 10**6 * 200 * math.log(2)
    assert 10**12 < bounds.mixture_sample_size(0.1, 0.05, 10**9, 2) < 10**13
