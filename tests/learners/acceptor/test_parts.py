"""The searches' pieces, each against brute force."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from jaxrules import Acceptor
from jaxrules.learners.acceptor import codes, edits, tables
from jaxrules.learners.acceptor.beam import Search
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.acceptor.selection import Contest
from jaxrules.learners.acceptor.suffixes import Suffixes
from tests.rules.test_acceptor import over_all_paths, random_acceptor

WORDS = sorted(w for n in range(5) for w in itertools.product(range(2), repeat=n))


def probs(rule, words=WORDS):
    def one(word):
        matrices = [rule.transitions[:, letter] for letter in word]
        return np.linalg.multi_dot([np.eye(rule.num_states), *matrices, rule.outputs])[0]

    return np.array([one(word) for word in words])


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_beam_finds_the_automaton_of_fewest_mistakes(seed):
    counts = 100 * np.eye(2)[np.random.default_rng(seed).integers(2, size=len(WORDS))].T

    def mistakes(table):
        ends = tables.ends(table, WORDS)
        return np.min([np.bincount(ends, row) for row in counts], 0).sum()

    search = Search(Suffixes(WORDS), codes.NoisyLabel(np.full(2, 0.5), 0.01), 1000, 3, 0.5)
    found = search.finish(np.full((1, 2), tables.OPEN), counts, np.inf)
    every = np.array(list(itertools.product(range(3), repeat=6))).reshape(-1, 3, 2)
    assert mistakes(found) == min(map(mistakes, every))


def test_the_codes_are_marginal_likelihoods():
    prior, counts = np.array([0.4, 0.6]), np.array([[3.0], [1.0]])
    noisy = 0.4 * 0.9**3 * 0.1 + 0.6 * 0.1**3 * 0.9
    own, _ = integrate.quad(lambda p: p**3 * (1 - p) * stats.beta.pdf(p, *prior), 0, 1)
    assert_allclose(codes.NoisyLabel(prior, 0.1).lengths(counts), -np.log(noisy))
    assert_allclose(codes.OwnRates(prior).lengths(counts), -np.log(own))
    assert_allclose(codes.OwnRates(prior).predict(counts), [[3.4 / 5, 1.6 / 5]])


@pytest.mark.parametrize("seed", range(10))
def test_minimising_keeps_the_language_and_one_state_for_each_future(seed):
    rng = np.random.default_rng(seed)
    table, labels = rng.integers(5, size=(5, 2)), rng.integers(2, size=5)
    futures = {tuple(labels[tables.ends(table, [u + v for v in WORDS])]) for u in WORDS}
    least, kept = tables.minimise(table, labels)
    assert len(least) == len(futures)
    assert (kept[tables.ends(least, WORDS)] == labels[tables.ends(table, WORDS)]).all()


def test_a_pool_is_the_mixture_without_its_unused_members():
    members = [random_acceptor(seed, states) for seed, states in enumerate([2, 4, 3])]
    pooled = edits.pool(members, np.array([0.3, 0, 0.7]))
    assert pooled.num_states == 1 + 2 + 3
    assert_allclose(probs(pooled), 0.3 * probs(members[0]) + 0.7 * probs(members[2]))


def test_the_pool_wins_when_the_truth_is_a_mixture():
    members = [
        Acceptor.from_dfa(table, [0.99, 0.01]) for table in ([[1, 0], [0, 1]], [[0, 1], [1, 0]])
    ]
    truth = 0.3 * probs(members[0]) + 0.7 * probs(members[1])
    contest = Contest(StringSample(WORDS, 1000 * truth, 2), "quadratic")
    for rule in Acceptor.from_dfa([[0, 0]], [0.5]), *members:
        contest.enter("given", rule, probs(rule))
    contest.enter_pool(max_states=10)
    assert contest.winner().method == "pooling"
    assert_allclose(probs(contest.winner().rule), truth, atol=5e-3)


def test_pruning_drops_exactly_what_cannot_be_reached():
    rule = random_acceptor(0)
    assert_allclose(edits.prune(edits.enlarge(rule, 5)).transitions, rule.transitions)


def test_unrolling_reads_each_letter_at_its_place():
    rule = random_acceptor(0, letters=6)
    placed = [[2 * i + a for i, a in enumerate(word[:3])] for word in WORDS]
    expected = [over_all_paths(rule.transitions, rule.outputs, word) for word in placed]
    assert_allclose(probs(edits.unroll(rule, 2)), expected)


def test_split_states_change_only_the_empty_string():
    rule = random_acceptor(0)
    split = edits.split_outputs(rule, first_label=2)
    assert np.isin(split.outputs, [0, 1]).all()
    assert_allclose(probs(split), [[0, 0, 1], *probs(rule)[1:]])
