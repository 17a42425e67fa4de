import itertools

import numpy as np
import pytest

from jaxrules import ConvergenceWarning, fit_decision_list
from jaxrules.learners.decision_list import exact
from tests.learners.decision_list import oracles


def booleans(seed, rows, variables, labels=2):
    rng = np.random.default_rng(seed)
    x = rng.random((rows, variables)) < rng.uniform(0.2, 0.8, variables)
    scores = x @ rng.normal(size=(variables, labels)) + rng.gumbel(size=(rows, labels))
    return x, scores.argmax(1)


@pytest.mark.parametrize("loss", ["log", "quadratic"])
@pytest.mark.parametrize("seed", range(15))
def test_agrees_with_brute_force_on_booleans(seed, loss):
    x, y = booleans(seed, rows=10 + 10 * seed, variables=5, labels=2 + seed % 3)
    weights = np.random.default_rng(seed).random(len(y)) if seed % 2 else np.ones(len(y))
    max_rules = 1 + seed % 5
    fit = fit_decision_list(x, y, loss=loss, exact=True, max_rules=max_rules, sample_weight=weights)
    assert fit.loss == pytest.approx(
        oracles.least_loss(x.T, y, weights, loss, max_rules), abs=1e-12
    )
    assert fit.gap == 0
    assert fit.num_rules <= max_rules
    assert "rows, the least possible" in fit.summary()


@pytest.mark.parametrize("loss", ["log", "quadratic"])
@pytest.mark.parametrize("seed", range(3))
def test_every_threshold_and_category_is_a_literal(seed, loss):
    rng = np.random.default_rng(seed)
    number, word, y = rng.normal(size=45), rng.choice([*"abcd"], 45), rng.integers(0, 2, 45)
    number[:5] = np.nan
    masks = [test(number, cut) for cut in [*number, np.inf] for test in (np.greater, np.less_equal)]
    masks += [word == letter for letter in "abcd"]
    fit = fit_decision_list({"n": number, "w": word}, y, loss=loss, exact=True, max_rules=2)
    assert fit.loss == pytest.approx(oracles.least_loss(masks, y, np.ones(45), loss, 2), abs=1e-12)


def test_rare_categories_are_literals_too():
    shops = np.repeat([f"shop {i}" for i in range(12)], 4)
    fit = fit_decision_list({"s": shops}, np.isin(shops, shops[[0, 9]]), exact=True, max_rules=2)
    assert (fit.loss, fit.gap, fit.converged) == (0, 0, True)
    assert "the least possible with at most 2 single literals." in fit.summary()

    rng = np.random.default_rng(0)
    words, y = rng.integers(25, size=60).astype(str).astype(object) + "a", rng.integers(2, size=60)
    least = oracles.least_loss([words == word for word in set(words)], y, np.ones(60), "log", 2)
    assert fit_decision_list({"w": words}, y, exact=True, max_rules=2).loss == pytest.approx(least)


@pytest.mark.parametrize("seed", range(3))
def test_without_negations_it_is_the_best_list_of_positive_literals(seed):
    x, y = booleans(seed, rows=60, variables=5)

    def loss(columns):
        leaf = np.c_[x[:, columns], np.ones(60, bool)].argmax(1)
        return sum(oracles.leaf_loss(y[leaf == i], None, "log") for i in set(leaf)) / 60

    fit = fit_decision_list(x, y, exact=True, max_rules=3, negations=False)
    assert fit.loss == pytest.approx(min(map(loss, itertools.permutations(range(5), 3))))
    assert "none negated" in fit.summary()


def test_without_a_limit_on_rules_the_shortest_best_list_is_returned():
    x, y = booleans(0, rows=200, variables=4)
    least = oracles.least_loss(x.T, y, np.ones(200), "log", 4)
    assert fit_decision_list(x, y, exact=True).loss == pytest.approx(least, abs=1e-12)
    assert fit_decision_list(x, x[:, 0] & x[:, 2], exact=True).num_rules == 2


def test_the_size_of_blocks_is_immaterial(monkeypatch):
    x, y = booleans(1, rows=200, variables=9)
    expected = fit_decision_list(x, y, exact=True, max_rules=5).loss
    monkeypatch.setattr(exact, "_BLOCK", 3000)
    assert fit_decision_list(x, y, exact=True, max_rules=5).loss == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize("max_states", [1, 5, 20])
@pytest.mark.parametrize("seed", range(5))
def test_a_search_cut_short_warns_and_its_gap_holds(seed, max_states):
    x, y = booleans(seed, rows=300, variables=10)
    least = fit_decision_list(x, y, exact=True, max_rules=5).loss
    with pytest.warns(ConvergenceWarning, match="max_states"):
        fit = fit_decision_list(x, y, exact=True, max_rules=5, max_states=max_states)
    assert 0 < fit.loss - fit.gap <= least <= fit.loss + 1e-12
    assert "above the least possible" in fit.summary()


def test_too_many_literals_are_refused():
    table = {"flag": np.arange(6000) % 2, "price": np.arange(6000) / 7}
    with pytest.raises(ValueError, match=r"6,000 times 6,000.*'price'"):
        fit_decision_list(table, table["flag"], exact=True, max_rules=3)
