"""The search's quick arithmetic, against the same sums done plainly."""

import jax
import numpy as np
import pytest

from jaxrules.learners.decision_list import sample as sampling, scoring, terms
from jaxrules.learners.decision_list.draft import Draft, Objective
from jaxrules.learners.decision_list.forest import Forest
from jaxrules.learners.decision_list.leaves import Leaves
from jaxrules.learners.decision_list.literals import Literals
from tests.learners.decision_list.test_fit import mixed_table


def make_objective(rows, loss="log"):
    table, labels, _ = mixed_table(rows)
    sample = sampling.read(table, labels, counts=1 + np.arange(rows) % 3)
    leaves = Leaves.for_table(np.bincount(sample.labels, sample.weights), loss)
    return Objective(sample, Literals(sample, exact=False), leaves)


def score(objective, losses):
    with jax.enable_x64(True):
        scorer = scoring.GainScorer.build(objective.sample, objective.literals, objective.leaves)
        return np.asarray(scorer.score(np.arange(len(losses)), scorer.pad(losses)))


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_a_leaf_costs_the_loss_of_each_row_left_out_in_turn(loss):
    counts, expected = np.array([4.0, 0, 1]), 0
    leaves = Leaves.for_table(np.array([10.0, 5, 25]), loss)
    for label in np.eye(3)[[0, 0, 0, 0, 2]]:
        probs = (counts - label + leaves.prior) / 5
        squared = ((probs - label) ** 2).sum() / leaves.unit
        expected += -np.log(probs @ label) if loss == "log" else squared
    assert leaves.cost(counts) == pytest.approx(expected)


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_bulk_scores_are_those_of_each_literal_alone(loss):
    objective = make_objective(600, loss)
    sample, literals = objective.sample, objective.literals
    losses = np.random.default_rng(0).random(sample.rows)
    scores, costs = score(objective, losses), literals.costs()
    for i in range(len(literals)):
        weights = sample.weights * objective.cover((literals.term(i),))
        saving = weights @ losses - objective.leaves.cost(np.bincount(sample.labels, weights))
        assert scores[:, i] == pytest.approx([saving, weights @ losses, weights.sum()], abs=1e-5)
        assert costs[i] == pytest.approx(literals.cost(literals.term(i)))


def test_sums_over_more_columns_than_an_integer_holds_stay_right():
    table = np.random.default_rng(0).random((16, 8)) < 0.5
    table[:2] = [[True], [False]]
    sample = sampling.read(table, np.arange(16) % 2)
    table = table[:, sample.positions]
    sample = sample._replace(columns=sample.columns * 4125, values=sample.values * 4125)
    literals = Literals(sample, exact=False)
    objective = Objective(sample, literals, Leaves.for_table(np.ones(2), "log"))
    sizes = score(objective, np.ones(sample.rows))[2, : len(literals)].reshape(-1, 2)
    np.testing.assert_allclose(sizes, np.tile(np.c_[(~table).sum(0), table.sum(0)], (4125, 1)))


def test_a_sample_of_many_rows_stands_for_them_all():
    objective = make_objective(4 * scoring._MOST_ROWS)
    sample, literals = objective.sample, objective.literals
    sizes = [sample.weights @ objective.cover((literals.term(i),)) for i in range(len(literals))]
    estimates = score(objective, np.ones(sample.rows))[2, : len(sizes)]
    np.testing.assert_allclose(estimates, sizes, atol=0.02 * sample.weights.sum())


@pytest.mark.parametrize(
    "weighting", [{}, {"sample_weight": np.geomspace(1, 1e4, 400)}], ids=["equal", "unequal"]
)
def test_the_forest_does_not_see_the_rows_that_it_predicts(weighting):
    rng = np.random.default_rng(0)
    table, noise = rng.random((400, 3)), rng.random(400) < 0.5
    for labels, low, high in (noise, 0.66, 0.7), (table[:, 0] > 0.5, 0, 0.05):
        sample = sampling.read(table, labels, **weighting)
        forest = Forest(sample, range(3), np.full(2, 0.5))
        assert low < sample.log_loss(forest.out_of_bag) / sample.weights.sum() < high
    new = rng.random((3, 500))
    assert np.mean(forest.log_probs(new[sample.positions]).argmax(1) == (new[0] > 0.5)) > 0.97


def test_edits_keep_leaves_and_counts_right_and_pick_the_cheapest_place():
    objective, rng = make_objective(600), np.random.default_rng(0)
    sample, draft = objective.sample, Draft.empty(objective)
    for step in range(40):
        chosen = rng.integers(len(objective.literals), size=3)
        condition = terms.conjoin(map(objective.literals.term, chosen))
        places = [draft.with_rule(condition, place).cost for place in range(len(draft) + 1)]
        draft = draft.with_best([condition])
        assert draft.cost <= min(places) + 1e-9
        if step % 3 == 2:
            draft = draft.without(rng.integers(len(draft)).item())
        leaf = terms.first_to_hold(draft.conditions, sample.values, sample.rows)
        np.testing.assert_array_equal(draft.leaf, leaf)
        np.testing.assert_array_equal(draft.counts, sample.tally(leaf, len(draft) + 1))
