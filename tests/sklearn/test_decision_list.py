import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import jaxrules
from jaxrules.sklearn import DecisionListClassifier

SIZES = np.where(np.arange(60) % 4 == 0, np.nan, np.arange(60.0))
FRAME = pd.DataFrame({"size": SIZES, "colour": ["red", "green", "blue"] * 20})
LABELS = np.where(np.isnan(SIZES), "gap", np.where(FRAME["colour"] == "red", "red", "other"))


@pytest.mark.parametrize("options", [{}, {"loss": "quadratic", "exact": True, "max_rules": 1}])
def test_it_is_the_learner_on_a_raw_frame(options):
    weights = np.arange(60) % 3 + 0.5
    model = DecisionListClassifier(**options).fit(FRAME, LABELS, sample_weight=weights)
    fit = jaxrules.fit_decision_list(FRAME, LABELS, sample_weight=weights, **options)
    assert model.fit_.summary() == fit.summary()
    assert_array_equal(model.predict_proba(FRAME), fit.predict_proba(FRAME))
    assert_array_equal(fit.leaves[model.apply(FRAME)], fit.predict_proba(FRAME))


def test_rows_are_matched_by_position_and_counts_repeat_them():
    counts = pd.Series(np.arange(60) % 5, index=range(59, -1, -1))
    model = DecisionListClassifier().fit(FRAME, pd.Series(LABELS, counts.index), counts=counts)
    rows = np.repeat(np.arange(60), counts)
    assert (
        model.fit_.summary() == jaxrules.fit_decision_list(FRAME.loc[rows], LABELS[rows]).summary()
    )


def test_several_lists_report_their_rules_and_columns():
    model = DecisionListClassifier(lists=2, negations=False).fit(FRAME, LABELS == "gap")
    assert model.apply(FRAME).shape == (60, 2)
    assert model.feature_importances_.tolist() == [1, 0]
    assert model.score(FRAME, LABELS == "gap") == 1


def test_numbers_in_a_list_of_mixed_rows_stay_numbers():
    model = DecisionListClassifier().fit(FRAME.to_numpy().tolist(), LABELS)
    assert [column.kind for column in model.fit_.columns] == ["integer", "category"]
    assert model.predict([[np.nan, "red"], [1e9, "red"]]).tolist() == ["gap", "red"]


def test_masked_entries_stay_missing():
    hidden = np.ma.masked_array(np.zeros((60, 1)), np.isnan(SIZES))
    assert DecisionListClassifier().fit(hidden, hidden.mask[:, 0]).score(hidden, hidden.mask) == 1


def test_a_class_of_weight_zero_keeps_its_column():
    model = DecisionListClassifier().fit(FRAME, LABELS, sample_weight=LABELS != "gap")
    assert model.classes_.tolist() == ["gap", "other", "red"]
    assert model.predict_proba(FRAME).argmin(1).tolist() == [0] * 60


def test_a_grid_search_finds_that_one_rule_is_too_few():
    pipeline = make_pipeline(
        SimpleImputer(strategy="constant", fill_value=-1), DecisionListClassifier()
    )
    grid = {"decisionlistclassifier__max_rules": [1, 2]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(np.c_[SIZES, np.arange(60) % 3], LABELS)
    assert search.best_estimator_[-1].fit_.num_rules == 2
