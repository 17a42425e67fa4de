import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from jaxrules.data import digest

RNG = np.random.default_rng(0)
LABELS, ORDER = RNG.integers(2, size=200), RNG.permutation(200)
NUMBERS = RNG.normal(size=(200, 3))
WORDS = np.array([format(n, "b") for n in range(200)], object)


@pytest.mark.parametrize(
    ("values", "form"),
    [
        (NUMBERS, np.float32),
        (NUMBERS, pd.DataFrame),
        (NUMBERS, np.ndarray.tolist),
        (RNG.random((200, 5, 2)) < 0.5, np.float64),
        (np.c_[WORDS + "é", NUMBERS], pd.DataFrame),
        (WORDS + "a", np.ndarray.tolist),
        (sparse.csr_array(NUMBERS), sparse.csc_array),
    ],
)
def test_it_knows_the_rows_in_any_order_and_form_and_only_with_their_labels(values, form):
    own = digest.of(values, LABELS)
    assert digest.matches(own, form(values[ORDER]), LABELS[ORDER])
    assert not digest.matches(own, values[ORDER], LABELS)
    assert not digest.matches(own, values[1:], LABELS[1:])


def test_a_long_table_is_known_across_blocks():
    values = RNG.random((40_000, 9))
    assert digest.matches(digest.of(values), values[::-1])
    assert not digest.matches(digest.of(values), np.r_[values[:-1], values[:1]])


def test_fresh_rows_of_a_small_domain_are_not_taken_for_the_same():
    samples = RNG.integers(2, size=(300, 2, 12))
    own = digest.of(*samples[0])
    assert sum(digest.of(*sample) == own for sample in samples[1:]) > 0
    assert not any(digest.matches(own, *sample) for sample in samples)


def test_the_halves_of_a_stratified_split_may_be_equal():
    labels = np.arange(500) % 100
    assert not digest.matches(digest.of(labels, labels), labels, labels)
