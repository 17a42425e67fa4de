"""Columns whose type a file reader got wrong, and new input of the wrong kind."""

import datetime

import jax
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from jaxrules import fit_decision_list

SIZES = np.arange(60) / 4
LARGE = SIZES > 7
DAYS = pd.Series(pd.date_range("2020-01-01", periods=60))
PLANS = ["basic", "pro", "plus"] * 20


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


@pytest.mark.parametrize("words", [["<1"], ["<1", "lost", "refused", "unknown"]])
def test_other_words_among_numbers_are_named_and_the_numbers_used(words):
    table = {"size": [*words, *SIZES[len(words) :]]}
    with pytest.warns(UserWarning, match="'size' holds numbers but also '<1'"):
        fit = fit_decision_list(table, LARGE)
    assert repr(words[-1]) in fit.summary()
    assert (fit.predict(table) == LARGE).all()


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        (list(map(str, range(60))), range(60)),
        ([f"{i:03}" for i in range(60)], range(60)),
        ([str(i // 29) for i in range(60)], np.arange(60) // 29),
        ([f"{i * 250:,}" for i in range(60)], np.arange(60) * 250),
        ([f"${i * 250:,}" for i in range(60)], np.arange(60) * 250),
        ([f"{size}%" for size in SIZES], SIZES),
        (DAYS.astype(str), DAYS),
        (DAYS.dt.strftime("%Y-%m-%dT02:00:00+02:00"), DAYS),
        (DAYS.dt.to_period("D"), DAYS),
        (pa.array(DAYS.dt.date), DAYS),
        ([f"9:{i:02}" for i in range(60)], [datetime.time(9, i) for i in range(60)]),
    ],
)
def test_text_and_periods_work_as_if_parsed(text, parsed):
    fit, expected = (fit_decision_list({"c": column}, LARGE) for column in (text, parsed))
    assert fit.summary() == expected.summary()
    assert fit.num_rules == 1
    for column in text, parsed:
        assert (fit.predict({"c": column}) == LARGE).all()


def test_recurring_codes_that_are_padded_with_zeros_stay_categories():
    codes = ["02134", "10001", "94110"] * 20
    assert fit_decision_list({"zip": codes}, PLANS).columns[0].kind == "category"


@pytest.mark.parametrize("form", ["{} kg", "{},5", "1/{}/2020"])
def test_text_that_cannot_be_parsed_is_named(form):
    with pytest.warns(UserWarning, match="'c' holds mostly .* convert it"):
        fit_decision_list({"c": list(map(form.format, range(60)))}, LARGE)


def test_constant_columns_are_named_in_the_summary():
    fit = fit_decision_list({"a": [1] * 60, "b": [None] * 60, "size": SIZES}, LARGE)
    assert "Each of the columns 'a', 'b' holds a single value" in fit.summary()


def test_new_categories_are_held_to_the_fitted_ones():
    fit = fit_decision_list({"plan": PLANS}, PLANS)
    assert fit.predict({"plan": ["PRO", " pro", "Basic "]}).tolist() == ["pro", "pro", "basic"]
    assert fit.fired({"plan": ["pro", "trial"]})[1] == fit.num_rules
    for codes in [0, 1], [1], ["0", "1"], [True, False], DAYS:
        with pytest.raises(ValueError, match=r"'plan' holds .* not codes"):
            fit.predict({"plan": codes})
    with pytest.warns(UserWarning, match="none of the categories"):
        fit.predict({"plan": ["Basic plan", "Pro plan"]})


def test_categories_that_differ_only_in_case_stay_apart():
    grades = ["a", "A", "b"] * 20
    assert (
        fit_decision_list({"grade": grades}, grades).predict({"grade": grades}).tolist() == grades
    )


def test_new_dates_are_held_to_their_kind():
    fit = fit_decision_list({"day": DAYS}, LARGE)
    assert (fit.predict({"day": DAYS.dt.strftime("%Y%m%d")}) == LARGE).all()
    spans = DAYS - DAYS[0]
    for wrong in spans, list(spans), [20200101], ["1/2/2020"], [datetime.time(9)]:
        with pytest.raises(ValueError, match="'day' must hold dates"):
            fit.predict({"day": wrong})
    for kind, column in ("durations", spans), ("numbers", SIZES):
        with pytest.raises(ValueError, match=f"'day' must hold {kind}"):
            fit_decision_list({"day": column}, LARGE).predict({"day": DAYS})


@pytest.mark.parametrize("as_list", [False, True])
def test_integers_beyond_float64_meet_the_printed_rule(as_list):
    ids = 2**53 + np.arange(60) % 4
    table = {"n": ids.tolist() if as_list else ids}
    with pytest.warns(UserWarning, match=r"beyond 2\*\*53"):
        fit = fit_decision_list(table, ids > 2**53)
    printed = [0 if eval(fit.conditions[0], {"n": n}) else 1 for n in ids.tolist()]
    assert printed == fit.fired(table).tolist() == fit.rule.fired(fit.encode(table)).tolist()
    assert (fit.predict(table) == (ids > 2**53)).all()


def test_the_rule_tells_seconds_apart_in_float32_or_refuses():
    table = {"at": pd.date_range("2024-01-01", periods=60, freq="s")}
    fit = fit_decision_list(table, LARGE)
    np.testing.assert_array_equal(jax.jit(fit.rule.fired)(fit.encode(table)), fit.fired(table))
    fit = fit_decision_list(table, (SIZES > 5) & (SIZES < 10))
    with pytest.raises(ValueError, match=r"'at' .* float32 .* jax\.enable_x64"):
        fit.encode(table)
    with jax.enable_x64(True):
        np.testing.assert_array_equal(fit.rule.fired(fit.encode(table)), fit.fired(table))
