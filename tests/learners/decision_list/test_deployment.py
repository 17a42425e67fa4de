"""Intervals, frames, SQL, refitting, averages of lists, and lists without negations."""

import contextlib
import datetime
import itertools
import re
import sqlite3
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import jaxrules
from jaxrules import fit_decision_list, machine
from jaxrules.learners.decision_list import scoring
from tests.learners.decision_list import oracles
from tests.learners.decision_list.test_fit import mixed_table

TABLE, LABELS, _ = mixed_table(600)
FRESH, FRESH_LABELS, TRUTH = mixed_table(2000, seed=1)
ROWS = np.arange(120)


@pytest.fixture(scope="module")
def fit():
    return fit_decision_list(TABLE, LABELS)


@pytest.fixture(scope="module")
def average():
    return fit_decision_list(TABLE, LABELS, lists=3)


def select(expression, frame):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database, index=False)
        return [value for (value,) in database.execute(f"SELECT {expression} FROM t")]


def test_sql_predicts_as_the_fit_does(fit, average):
    new = FRESH.replace({"town": {"h": "unseen"}})
    new["count"] = new["count"].where(new.index % 7 > 0) * 1.25
    assert select(fit.to_sql(), new) == fit.fired(new).tolist()
    for model in fit, average, fit_decision_list(TABLE, LABELS, max_rules=0):
        assert_allclose(select(model.to_sql(1), new), model.predict_proba(new)[:, 1], rtol=1e-12)
    with pytest.raises(ValueError, match=r"label must be among the classes \[0, 1\]"):
        fit.to_sql("1")


@pytest.mark.parametrize(
    "column",
    [
        np.repeat(["o'clock", 'say "hi"', "'); DROP TABLE t; --"], 40),
        ROWS // 40 == 1,
        pd.Categorical(ROWS // 40 * 10),
        pd.date_range("2024-01-01", periods=120),
        pd.date_range("2024-01-01", periods=120, freq="h").strftime("%Y-%m-%dT%H:%M"),
        [datetime.date(2024, 1, 1) + datetime.timedelta(int(i)) for i in ROWS],
        [datetime.time(8 + i // 60, i % 60) for i in ROWS],
        ["?" if i % 9 == 0 else f"${25 * i:,}" for i in ROWS],
        np.where(ROWS < 9, -np.inf, ROWS / 7),
    ],
    ids=lambda column: str(column[-1]),
)
def test_names_and_values_of_every_kind_stay_text_in_sql(column):
    frame = pd.DataFrame({'a "b" -- c': column})
    fit = fit_decision_list(frame, ROWS // 40)
    assert fit.num_rules
    assert select(fit.to_sql(), frame) == fit.fired(frame).tolist()


def test_refitting_keeps_the_rules_and_follows_the_new_labels(fit):
    flipped = fit.refit(FRESH, 1 - FRESH_LABELS)
    assert flipped.terms == fit.terms
    observed = pd.crosstab(fit.fired(FRESH), 1 - FRESH_LABELS).to_numpy()
    assert_array_equal(flipped.counts, observed)
    assert_allclose(flipped.leaves, observed / observed.sum(1, keepdims=True), atol=0.02)
    seen = flipped.predict_proba(FRESH)[FRESH.index, 1 - FRESH_LABELS]
    assert flipped.loss == pytest.approx(-np.log(seen).mean())

    repeats = np.arange(2000) % 3
    rows = np.repeat(FRESH.index, repeats)
    repeated = fit.refit(FRESH.loc[rows], FRESH_LABELS[rows])
    assert_array_equal(fit.refit(FRESH, FRESH_LABELS, counts=repeats).leaves, repeated.leaves)


def test_a_leaf_without_new_rows_stays_as_it_was(fit):
    rows = fit.fired(FRESH) > 0
    refitted = fit.refit(FRESH[rows], FRESH_LABELS[rows])
    assert_array_equal(refitted.leaves[0], fit.leaves[0])
    assert refitted.intervals()[0].tolist() == [[0, 1], [0, 1]]


def test_bad_rows_for_refitting_are_refused(fit):
    with pytest.raises(ValueError, match="labels must be among the classes"):
        fit.refit(FRESH, FRESH_LABELS + 1)
    with pytest.raises(ValueError, match="index"):
        fit.refit(FRESH, pd.Series(FRESH_LABELS)[::-1])
    with pytest.raises(ValueError, match="no rows"):
        fit.refit(FRESH[:0], [])


def test_intervals_are_exact_on_fresh_rows_and_wider_on_those_that_chose_the_rules(fit):
    refitted = fit.refit(FRESH, FRESH_LABELS)
    for (no, yes), ends in zip(refitted.counts.astype(int), refitted.intervals(0.1), strict=True):
        assert_allclose(ends[1], stats.binomtest(yes, no + yes).proportion_ci(0.9), atol=1e-9)

    truth = pd.Series(TRUTH).groupby(fit.fired(FRESH)).mean()
    lower, upper = fit.intervals()[:, 1].T
    assert ((lower < truth) & (truth < upper)).all()
    no, yes = fit.counts[-1].astype(int)
    assert upper[-1] > stats.binomtest(yes, no + yes).proportion_ci().high + 0.01
    assert_array_equal(fit.refit(TABLE, LABELS).intervals(), fit.intervals())


def test_frames_hold_the_rules(fit, average):
    frame = fit.to_frame()
    assert frame["condition"].tolist() == [*fit.conditions, "else"]
    assert_array_equal(frame.loc[fit.fired(FRESH), ["P(0)", "P(1)"]], fit.predict_proba(FRESH))
    assert_array_equal(frame[["lower(1)", "upper(1)"]], fit.intervals()[:, 1])
    reasons = average.to_frame().loc[list(enumerate(average.fired(FRESH)[0]))]
    assert reasons["P(1)"].mean() == pytest.approx(average.predict_proba(FRESH)[0, 1])


def test_an_average_is_the_mean_of_its_printed_lists_and_a_mixture(average):
    probs, new = average.predict_proba(FRESH[:300]), FRESH[:300]
    printed = [oracles.read_summary(each.summary(), new) for each in average.lists]
    assert_allclose(np.mean(printed, 0), probs, atol=5e-5)
    assert len({each.terms for each in average.lists}) > 1
    assert isinstance(average.rule, jaxrules.Mixture)
    assert_allclose(average.rule.probs(average.encode(new)), probs, rtol=1e-5)
    for model, x, y in (
        (average, TABLE, LABELS),
        (average.refit(new, LABELS[:300]), new, LABELS[:300]),
    ):
        assert model.loss == pytest.approx(-np.log(model.predict_proba(x)[x.index, y]).mean())
    assert (average.gap, average.converged) == (None, None)


def test_an_average_ranks_the_columns_and_depends_on_no_order():
    table = pd.DataFrame({"noise": ROWS % 7, "minor": ROWS % 4, "major": ROWS})
    labels = np.where(ROWS < 80, ROWS // 40, 2 + (ROWS % 4 == 0))
    average = fit_decision_list(table, labels, lists=2)
    assert list(average.importances) == ["major", "minor"]
    assert sum(average.importances.values()) == pytest.approx(1)
    assert average.summary().splitlines()[3].split()[::2] == ["major", "2"]
    other = fit_decision_list(table.iloc[::-1, ::-1], labels[::-1], lists=2)
    assert_array_equal(other.predict_proba(table), average.predict_proba(table))


def test_averages_and_refitted_lists_are_saved(fit, average, tmp_path):
    refitted = fit.refit(FRESH, FRESH_LABELS)
    jaxrules.save([average, refitted], tmp_path / "lists.npz")
    for loaded, model in zip(
        jaxrules.load(tmp_path / "lists.npz"), [average, refitted], strict=True
    ):
        assert_array_equal(loaded.predict_proba(FRESH), model.predict_proba(FRESH))
        pd.testing.assert_frame_equal(loaded.to_frame(), model.to_frame())


def test_certificates_refuse_the_rows_that_gave_the_leaves(fit, average):
    refitted = average.refit(FRESH, FRESH_LABELS)
    for model, x, y in (
        (fit, TABLE, LABELS),
        (average, TABLE, LABELS),
        (refitted, FRESH, FRESH_LABELS),
    ):
        with pytest.raises(ValueError, match="trained on"):
            jaxrules.certify(model, x.iloc[::-1, ::-1], y[::-1], loss="zero-one")


def test_an_interrupt_stops_every_list(monkeypatch):
    threads, steps = set(), itertools.count()
    score = scoring.GainScorer.score

    def interrupted(*arguments):
        threads.add(threading.current_thread())
        if next(steps) == 20:
            raise KeyboardInterrupt
        return score(*arguments)

    monkeypatch.setattr(scoring.GainScorer, "score", interrupted)
    monkeypatch.setattr(machine, "cores", lambda: 3)
    with pytest.raises(KeyboardInterrupt):
        fit_decision_list(TABLE, LABELS, lists=50)
    so_far = next(steps)
    for thread in threads:
        thread.join()
    assert next(steps) <= so_far + 4  # Each thread may finish the step that it has begun.


@pytest.mark.parametrize("options", [{}, {"exact": True, "max_rules": 3}], ids=str)
def test_negated_tests_can_be_forbidden(options):
    table = TABLE.assign(size=TABLE["size"].round())
    labels = ~table["member"] & (table["town"] != "b") & table["size"].notna()
    negation = re.compile("!=| not |= False")
    assert any(map(negation.search, fit_decision_list(table, labels).conditions))
    fit = fit_decision_list(table, labels, negations=False, **options)
    assert not any(map(negation.search, fit.conditions))
    assert (fit.predict(table) == labels).all()
