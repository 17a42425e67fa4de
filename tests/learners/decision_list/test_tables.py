import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from jaxrules import fit_decision_list
from jaxrules.data.columns import Feature
from jaxrules.learners.decision_list import wording
from jaxrules.learners.decision_list.terms import Among, Between

ROWS = np.arange(120)
THIRD = ROWS % 3 == 0
DAYS = [datetime.date(2024, 1, 1) + datetime.timedelta(int(i)) for i in ROWS]
PLAIN = {
    "weight": [None if i % 3 == 0 else i / 7 for i in ROWS.tolist()],
    "colour": [["red", "green", "blue", None][i % 4] for i in ROWS],
    "ripe": [[True, False, True, False, None][i % 5] for i in ROWS],
}
LABELS = THIRD | (ROWS % 4 == 1)


def cycle(*values):
    return [values[i % len(values)] for i in ROWS]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(PLAIN),
        pd.DataFrame(PLAIN, index=ROWS[::-1]).convert_dtypes(),
        pd.DataFrame(PLAIN).astype({"colour": "category"}),
        pd.DataFrame(PLAIN).to_records(index=False),
        pl.DataFrame(PLAIN),
        pl.DataFrame(PLAIN).cast({"colour": pl.Categorical}),
    ],
    ids=["pandas", "nullable", "categorical", "records", "polars", "polars-categorical"],
)
def test_every_kind_of_table_gives_the_same_fit(table):
    fit, expected = fit_decision_list(table, LABELS), fit_decision_list(PLAIN, LABELS)
    assert fit.summary() == expected.summary()
    assert (expected.predict(table) == LABELS).all()
    assert fit_decision_list(table, THIRD).conditions == ("weight is missing",)


def test_rows_without_names_keep_their_numbers_apart_from_their_strings():
    rows = [list(row) for row in zip(*PLAIN.values(), strict=True)]
    assert fit_decision_list(rows, THIRD).conditions == ("x[0] is missing",)
    assert (fit_decision_list(PLAIN, LABELS).predict(rows) == LABELS).all()


@pytest.mark.parametrize(
    ("column", "labels", "condition"),
    [
        (ROWS, ROWS < 18, "c <= 17"),
        (ROWS / 8, ROWS > 99, "c > 12.44"),
        (1e9 + ROWS * 1e-5, ROWS < 31, "c <= 1000000000.000305"),
        (np.where(ROWS < 9, np.nan, ROWS), (ROWS < 9) | (ROWS > 99), "(c > 99 or c is missing)"),
        (np.where(THIRD, ROWS, np.nan), ~THIRD, "c is missing"),
        (cycle(np.inf, 1.5, 2.5), THIRD, "c > 4"),
        (cycle(-np.inf, 1.5, 2.5), THIRD, "c <= 0.2"),
        (cycle(True, False, False), THIRD, "c = True"),
        (cycle(0, 1, 1), THIRD, "c = 0"),
        (cycle(decimal.Decimal("0.5"), 2, 3), THIRD, "c <= 1"),
        (np.ma.masked_array(ROWS, THIRD), THIRD, "c is missing"),
        (cycle("1", 1, 2.5), THIRD, "c = '1'"),
        (pd.Series(cycle(20, 10, 30), dtype="category"), THIRD, "c = 20"),
        (cycle(*"bcdaef"), THIRD, "c in {'a', 'b'}"),
        (DAYS, ROWS < 31, "c <= 2024-01-31"),
        (pl.Series(DAYS), ROWS < 31, "c <= 2024-01-31"),
        (pd.Series(pd.to_datetime(DAYS, utc=True)), ROWS < 31, "c <= 2024-01-31"),
        (pd.Series(pd.to_timedelta(ROWS * 20, "s")), ROWS < 31, "c <= 0:10:10"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_conditions_are_worded_in_the_columns_own_values(column, labels, condition):
    fit = fit_decision_list({"c": column}, labels)
    assert fit.conditions == (condition,)
    assert (fit.predict({"c": column}) == labels).all()


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ([Between(0, 1, np.inf, True), Between(0, -np.inf, 2.5, False)], "1 < n <= 2.5"),
        ([Between(0, -np.inf, np.inf, False), Among(1, (1, 2))], "n is not missing and c != 'b'"),
        ([Among(1, (0, 1))], "(c not in {'a', 'b'} or c is missing)"),
        ([Among(1, (1, 2, 3))], "c is not missing"),
    ],
)
def test_intervals_and_complements_are_worded(condition, words):
    columns = Feature("n", "real"), Feature("c", "category", ("a", "b"))
    assert wording.describe(condition, columns) == words


def test_three_strings_that_determine_three_classes():
    table, labels = {"c": cycle("x", "y", "z")}, cycle("p", "q", "r")
    fit = fit_decision_list(table, labels)
    assert fit.predict_proba(table).shape == (120, 3)
    assert fit.predict(table).tolist() == labels
    assert fit.fired({"c": ["unseen", None]}).tolist() == [fit.num_rules] * 2


def test_prediction_matches_columns_by_name_and_reads_only_those_tested():
    fit = fit_decision_list(PLAIN, LABELS)
    shuffled = pd.DataFrame(PLAIN)[["colour", "weight"]].assign(extra=0)
    assert (fit.predict(shuffled) == LABELS).all()
    assert fit.predict({"colour": ["red"], "weight": [1e300]}).tolist() == [False]
    assert fit.predict_proba(shuffled[:0]).shape == (0, 2)


def test_a_category_is_recognised_after_a_reader_made_it_a_number():
    fit = fit_decision_list({"doors": cycle("2", "4", "more")}, THIRD)
    assert fit.predict({"doors": [2, 4]}).tolist() == [True, False]


@pytest.mark.parametrize("options", [{}, {"exact": True, "max_rules": 2}], ids=str)
@pytest.mark.parametrize("rows", [40, 5000])
def test_an_identifier_yields_no_rules_and_is_named_but_not_kept(rows, options):
    names, labels = [f"user{i}" for i in range(rows)], np.random.default_rng(0).random(rows) < 0.4
    with pytest.warns(UserWarning, match="'id' holds mostly values that occur in under 3 rows"):
        fit = fit_decision_list({"id": names}, labels, **options)
    assert (fit.num_rules, fit.columns[0].categories) == (0, ())
    assert "'id' holds mostly" in fit.summary()


@pytest.mark.parametrize(("values", "repeats"), [(600, 166), (300, 8), (12, 4)])
def test_categories_are_judged_by_their_support_and_not_by_their_number(values, repeats):
    names = np.repeat([f"shop{i}" for i in range(values)], repeats)
    labels = np.repeat(np.random.default_rng(0).random(values) < 0.4, repeats)
    assert (fit_decision_list({"shop": names}, labels).predict({"shop": names}) == labels).all()


def test_unseen_categories_go_with_the_rare_ones():
    names = [f"rare{i}" if i % 3 == 0 else "ab"[i % 2] for i in ROWS]
    fit = fit_decision_list({"c": names}, THIRD)
    assert fit.conditions == ("c in {'a', 'b'}",)
    assert fit.predict({"c": ["new", "a"]}).tolist() == [True, False]


def test_inputs_are_left_unchanged():
    table, weights = np.c_[ROWS[::-1], np.where(THIRD, np.nan, -0.0)], ROWS / 7
    for array in table, weights:
        array.flags.writeable = False
    frame = pd.DataFrame(PLAIN)
    assert (fit_decision_list(table, THIRD, sample_weight=weights).predict(table) == THIRD).all()
    fit_decision_list(frame, LABELS).encode(frame)
    pd.testing.assert_frame_equal(frame, pd.DataFrame(PLAIN))


def test_names_stay_text_in_a_notebook():
    html = fit_decision_list({"<b>": cycle("<i>", "x", "y")}, THIRD)._repr_html_()
    assert "&lt;b&gt; = &#x27;&lt;i&gt;" in html


@pytest.mark.parametrize(
    ("table", "labels", "message"),
    [
        ([1, 2], [0, 1], r"shape \(2,\)"),
        (np.zeros((0, 2)), [], "no rows"),
        (np.zeros((2, 0)), [0, 1], "no columns"),
        ({"a": [1, 2], "b": [1]}, [0, 1], "'a' has 2 and 'b' has 1"),
        ({"a": np.eye(2)}, [0, 1], "Column 'a' .* one value per row"),
        ({"a": [[1], [2]]}, [0, 1], "Column 'a' .* one value per row"),
        (pd.DataFrame(np.eye(2), columns=["a", "a"]), [0, 1], "'a' occurs 2 times"),
        (np.eye(2), [0], "labels has 1 entries"),
        (np.eye(2), [0, None], "missing.* row 1"),
    ],
)
def test_bad_tables_are_refused(table, labels, message):
    with pytest.raises(ValueError, match=message):
        fit_decision_list(table, labels)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ({"colour": ["red"]}, "lacks the column 'weight'"),
        ([[1.0, "red"]], "2 columns, but the fit has 3"),
        ({"colour": ["red"] * 2, "weight": [1, "heavy"]}, "'weight' .* 'heavy' at row 1"),
    ],
)
def test_bad_input_to_predict_is_refused(x, message):
    with pytest.raises(ValueError, match=message):
        fit_decision_list(PLAIN, LABELS).predict(x)


def test_numbers_are_not_taken_for_dates():
    with pytest.raises(ValueError, match="'c' must hold dates"):
        fit_decision_list({"c": DAYS}, ROWS < 31).predict({"c": ROWS})
