"""Columns whose type a file reader got wrong."""

import numpy as np
import pytest

from jaxrules import fit_decision_list

SIZES = np.arange(60) / 4
LARGE = SIZES > 7


@pytest.mark.parametrize(
    ("known", "reread"),
    [(["2", "4"], [2.0, 4.0, np.nan]), (["02134", "10001"], [2134, 10001]), ([2, 4], ["2", "4.0"])],
)
def test_a_category_matches_the_number_that_it_spells(known, reread):
    fit = fit_decision_list({"seats": [*known, "more"] * 20}, ["a", "b", "c"] * 20)
    assert fit.predict({"seats": reread})[:2].tolist() == ["a", "b"]


@pytest.mark.parametrize("dtype", [object, str])
@pytest.mark.parametrize("blank", ["?", " ", "NA"])
def test_a_placeholder_among_numbers_is_missing(dtype, blank):
    clean = np.r_[np.nan, SIZES[1:]]
    messy = np.array([blank, *SIZES[1:]], dtype)
    fit, expected = (fit_decision_list({"size": column}, LARGE) for column in (messy, clean))
    assert fit.conditions == expected.conditions != ()
    np.testing.assert_equal(fit.predict_proba({"size": messy}), fit.predict_proba({"size": clean}))


def test_another_word_among_numbers_is_named():
    with pytest.warns(UserWarning, match="'size' holds numbers but also '<1'"):
        fit_decision_list({"size": ["<1", *SIZES[1:]]}, LARGE)


def test_strings_of_digits_stay_identifiers():
    assert fit_decision_list({"id": list(map(str, range(60)))}, LARGE).conditions == ()
