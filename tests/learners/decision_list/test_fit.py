import dataclasses
import itertools

import jax
import numpy as np
import pandas as pd
import pytest

import jaxrules
from jaxrules import fit_decision_list
from jaxrules.learners.decision_list import learner, scoring
from tests.learners.decision_list import oracles

CELLS = [(1, 0, 20, 18), (1, 1, 20, 18), (0, 1, 30, 6), (0, 0, 30, 15)]
D = pd.DataFrame([(a, b) for a, b, rows, _ in CELLS for _ in range(rows)], columns=["a", "b"])
D_LABELS = np.array([int(i < ones) for *_, rows, ones in CELLS for i in range(rows)])
D_TRUTH = np.array([ones / rows for *_, rows, ones in CELLS for _ in range(rows)])


def mixed_table(rows, seed=0):
    """A table of several kinds of column, noisy labels, and their true probabilities."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.15, np.nan, rng.normal(size=rows)),
            "town": rng.choice([*"abcdefgh", None], rows),
            "count": rng.integers(0, 10, rows),
            "member": rng.random(rows) < 0.5,
        }
    )
    conditions = [
        table["size"].isna() & table["member"],
        table["town"].isin([*"ace"]) & (table["count"] > 3),
        table["size"].between(-0.5, 0.5) & (table["town"] != "b"),
    ]
    truth = np.select(conditions, [0.02, 0.95, 0.15], 0.7)
    return table, (rng.random(rows) < truth).astype(int), truth


def assert_same(fit, other):
    assert fit.terms == other.terms
    np.testing.assert_array_equal(fit.leaves, other.leaves)
    np.testing.assert_array_equal(fit.classes, other.classes)


@pytest.mark.parametrize("loss", ["log", "quadratic"])
@pytest.mark.parametrize("table", [D, 1 - D], ids=["plain", "negated"])
@pytest.mark.parametrize("names", [(0, 1), ("no", "yes"), (7, -3)], ids=str)
def test_a_known_list_is_found_by_both_searches(table, names, loss):
    labels = np.array(names)[D_LABELS]
    exact = fit_decision_list(table, labels, loss=loss, exact=True, max_rules=2)
    for fit, tolerance in (exact, 1e-12), (fit_decision_list(table, labels, loss=loss), 0.05):
        probs = fit.predict_proba(table)
        assert fit.num_rules == 2
        positive = fit.classes.tolist().index(names[1])
        np.testing.assert_allclose(probs[:, positive], D_TRUTH, atol=tolerance)
        np.testing.assert_allclose(oracles.read_summary(fit.summary(), table), probs, atol=5e-5)
        assert fit.predict(table)[[0, 40]].tolist() == [names[1], names[0]]
    assert exact.loss == pytest.approx(0.488098 if loss == "log" else 0.318, abs=1e-6)


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_a_noisy_list_of_conjunctions_is_recovered(loss):
    table, labels, _ = mixed_table(1000)
    fit = fit_decision_list(table, labels, loss=loss)
    fresh, _, truth = mixed_table(1000, seed=1)
    assert fit.num_rules <= 6
    assert np.mean((fit.predict_proba(fresh)[:, 1] - truth) ** 2) < truth.var() / 8

    measure = jaxrules.log_loss if loss == "log" else jaxrules.quadratic_loss
    assert fit.loss == pytest.approx(float(measure(fit.rule, fit.encode(table), labels)), rel=1e-5)
    assert fit.support.tolist() == np.bincount(fit.fired(table)).tolist()


@pytest.mark.parametrize("seed", range(6))
def test_the_printed_rules_and_the_traceable_rule_are_the_fit(seed):
    table, labels, _ = mixed_table(1000, seed)
    fit = fit_decision_list(table, labels)
    fresh = mixed_table(300, seed=99)[0].replace({"town": {"h": "unseen"}})
    fresh["count"] = fresh["count"].where(fresh.index % 7 > 0) * 1.25
    probs = fit.predict_proba(fresh)
    np.testing.assert_allclose(oracles.read_summary(fit.summary(), fresh), probs, atol=5e-5)
    np.testing.assert_array_equal(fit.rule.fired(fit.encode(fresh)), fit.fired(fresh))


def test_the_rule_of_a_table_of_numbers_takes_that_table():
    fit = fit_decision_list(D.to_numpy(), D_LABELS)
    np.testing.assert_allclose(fit.rule.probs(D.to_numpy()), fit.predict_proba(D), rtol=1e-6)


@pytest.mark.parametrize("exact", [False, True])
def test_counts_repeat_rows_and_the_order_of_rows_is_immaterial(exact):
    table, labels, _ = mixed_table(400)
    rng = np.random.default_rng(1)
    weights = rng.integers(0, 4, len(table))
    labels[weights == 0], table.loc[weights == 0, "town"] = 2, "nowhere"
    rows = rng.permutation(np.repeat(table.index, weights))
    options = {"exact": True, "max_rules": 2} if exact else {}
    fit = fit_decision_list(table, labels, counts=weights, **options)
    assert fit.num_rules > 1
    assert_same(fit, fit_decision_list(table.loc[rows], labels[rows], **options))


@pytest.mark.parametrize("weight", [1, 2, 10, 10.5])
def test_equal_weights_find_no_rules_in_noise(weight):
    rng = np.random.default_rng(0)
    table, labels = rng.normal(size=(300, 5)), rng.random(300) < 0.5
    assert fit_decision_list(table, labels, sample_weight=np.full(300, weight)).num_rules == 0


def test_whole_weights_are_relative_too_and_point_to_counts():
    table, labels, _ = mixed_table(400)
    for weights in np.random.default_rng(0).integers(500, 3000, 400), 1 + 18 * labels:
        with pytest.warns(UserWarning, match="counts="):
            fit = fit_decision_list(table, labels, sample_weight=weights)
        assert_same(fit, fit_decision_list(table, labels, sample_weight=weights / weights.sum()))


@pytest.mark.parametrize("last", [100, 100.5])
def test_counts_are_evidence_whether_whole_or_not(last):
    fit = fit_decision_list({"f": [1, 1, 2, 2]}, [0, 1, 0, 1], counts=[300, 700, 900, last])
    np.testing.assert_allclose(fit.predict_proba({"f": [1, 2]})[:, 1], [0.7, 0.1], atol=0.005)


def test_fractional_weights_are_relative():
    table, labels, _ = mixed_table(400)
    fit = fit_decision_list(table, labels)
    for weight in 1 / 400, 1e-300, 1e300:
        assert_same(fit, fit_decision_list(table, labels, sample_weight=np.full(400, weight)))
    weights = np.random.default_rng(0).random(400)
    fit = fit_decision_list(table, labels, sample_weight=weights)
    assert fit.support.sum() == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert_same(fit, fit_decision_list(table[::-1], labels[::-1], sample_weight=weights[::-1]))


@pytest.mark.parametrize(("max_rules", "max_terms"), [(0, 2), (1, 1), (2, 2), (3, 1)])
def test_limits_hold_and_single_literals_come_near_the_least_loss(max_rules, max_terms):
    table, labels, _ = mixed_table(1000)
    table["size"] = table["size"].round()
    fit = fit_decision_list(table, labels, max_rules=max_rules, max_terms=max_terms)
    assert fit.num_rules == max_rules
    assert all(len(condition) <= max_terms for condition in fit.terms)
    assert fit.loss < fit_decision_list(table, labels, max_rules=max_rules, exact=True).loss + 0.01


def test_noise_yields_few_rules():
    rng = np.random.default_rng(0)
    fits = [fit_decision_list(rng.normal(size=(300, 2)), rng.random(300) < 0.3) for _ in range(20)]
    assert sum(fit.num_rules > 0 for fit in fits) <= 4


def test_conditions_grow_as_long_as_the_labels_need():
    table = np.array(list(itertools.product([0, 1], repeat=7)) * 8)
    labels = table[:, :6].all(1)
    fit = fit_decision_list(table, labels, negations=False)
    assert [len(condition) for condition in fit.terms] == [6]


@pytest.mark.parametrize("spell", [int, "item {}".format], ids=["numbers", "categories"])
def test_a_hundred_classes_that_one_column_sets(spell):
    labels = np.repeat(np.arange(100), 10)
    table = {"c": list(map(spell, labels))}
    assert np.mean(fit_decision_list(table, labels).predict(table) == labels) > 0.98


def test_a_smooth_boundary_is_distilled_better_than_a_search_alone_finds_it(monkeypatch):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(5300, 4))
    labels = (2 * table.sum(1) > rng.logistic(size=5300)).astype(int)

    def held_out_loss():
        fit = fit_decision_list(table[:300], labels[:300])
        assert fit.support.min() > 0
        return -np.log(fit.predict_proba(table[300:])[np.arange(5000), labels[300:]]).mean()

    distilled = held_out_loss()
    monkeypatch.setattr(learner, "_MARGIN", 1e9)
    assert distilled < 0.9 * held_out_loss()


def test_a_pair_of_columns_that_matter_only_together():
    table = np.array(list(itertools.product([0, 1], repeat=4)) * 10)
    labels = table[:, 1] ^ table[:, 3]
    assert (fit_decision_list(table, labels).predict(table) == labels).all()


def test_a_table_too_long_to_score_whole_keeps_a_rare_label_and_a_sharp_threshold():
    rng = np.random.default_rng(0)
    table = rng.random((3 * scoring._MOST_ROWS, 3))
    labels = np.where(table[:, 2] > 0.9995, 2, (table[:, 0] > 0.123) & (table[:, 1] < 0.789))
    fit = fit_decision_list(table, labels)
    assert fit.num_rules <= 3
    assert (fit.predict(table) == labels).all()


@pytest.mark.parametrize("exact", [False, True])
def test_degenerate_tables(exact):
    labels = np.arange(100) < 30
    constant = fit_decision_list(np.ones((100, 1)), labels, exact=exact)
    assert constant.num_rules == 0
    assert constant.predict_proba([[5]])[0, 1] == pytest.approx(0.3, abs=0.005)
    assert fit_decision_list(D, ["a"] * 100, exact=exact).predict_proba(D).tolist() == [[1]] * 100
    assert fit_decision_list([[1]], ["a"], exact=exact).predict([[2]]).tolist() == ["a"]


def test_rare_and_absent_classes_get_positive_probabilities():
    labels = np.r_[2, 2, D_LABELS[2:]]
    assert fit_decision_list(D, labels).leaves.min() > 0
    fit = fit_decision_list(D, D_LABELS, classes=[1, 5, 0])
    assert fit.leaves.min() > 0
    assert fit.predict_proba(D)[0].argsort().tolist() == [1, 2, 0]
    np.testing.assert_allclose(fit.leaves.sum(1), 1)


def test_a_summary_of_many_labels_shows_the_likeliest():
    labels = np.repeat([*"abcdefg"], [9, 20, 1, 8, 1, 1, 2])
    cells = fit_decision_list(np.zeros((42, 1)), labels).summary().splitlines()[-1].split()
    assert cells[2:8:2] == ["b:", "a:", "d:"]


def test_similar_tables_share_one_program_and_no_setting_changes(compilations):
    fit_decision_list(*mixed_table(900)[:2])
    compilations.clear()
    for rows in 300, 700:
        fit = fit_decision_list(*mixed_table(rows, seed=rows)[:2])
        fit.predict(mixed_table(rows + 1)[0])
    assert not compilations
    assert not jax.config.jax_enable_x64
    leaves = jax.tree.leaves(dataclasses.astuple(fit))
    assert all(type(leaf) in (np.ndarray, str, int, float, bool) for leaf in leaves)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "hinge"}, "loss must be"),
        ({"max_rules": -1}, "max_rules"),
        ({"max_terms": 0}, "max_terms"),
        ({"exact": True, "max_terms": 2}, "single literals"),
        ({"lists": 0}, "lists must be a whole number"),
        ({"lists": 10**10}, "lists must be at most"),
        ({"lists": 2, "exact": True}, "one best list"),
        ({"max_states": 10}, "only with exact"),
        ({"sample_weight": -np.arange(100)}, "sample_weight .* row 1"),
        ({"sample_weight": np.zeros(100)}, "all are zero"),
        ({"classes": [0, 2]}, "labels .* row 0"),
        ({"classes": range(1001)}, "at most 1000 classes"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit_decision_list(D, D_LABELS, **options)


def test_tracers_are_pointed_to_the_rule():
    fit = fit_decision_list(D, D_LABELS)
    with pytest.raises(ValueError, match="DecisionList"):
        jax.jit(fit_decision_list)(D.to_numpy(), D_LABELS)
    with pytest.raises(ValueError, match=r"fit\.rule"):
        jax.jit(fit.predict_proba)(D.to_numpy())
