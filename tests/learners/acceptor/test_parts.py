"""The searches' pieces, each against brute force."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from jaxrules.learners.acceptor import codes, damage, edits, strings, tables
from jaxrules.learners.acceptor.beam import Letters, Search
from jaxrules.learners.acceptor.found import tally
from jaxrules.learners.acceptor.letters import LetterCode
from jaxrules.learners.acceptor.lookahead import Lookahead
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


def test_the_letter_code_is_a_distribution_over_what_may_follow():
    code = LetterCode(Suffixes(WORDS), np.ones(len(WORDS)), num_letters=2)
    tallies = [np.bincount(seen, minlength=3) for seen in itertools.product(range(3), repeat=4)]
    assert sum(np.exp(-code.length(row[None])) for row in tallies) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_finds_the_automaton_that_best_describes_the_letters(seed):
    rng = np.random.default_rng(seed)
    suffixes, loads = Suffixes(WORDS), 1e4 * rng.exponential(size=len(WORDS)) ** 3
    code, ahead = LetterCode(suffixes, loads, 2), Lookahead(suffixes, loads, 2)

    def length(table):
        follows = np.zeros((3, 3))
        for word, load in zip(WORDS, loads, strict=True):
            np.add.at(follows, (tables.path(table, word), [*word, 2]), load)
        return code.length(follows)

    labels = codes.ExactLabel(np.ones(1))
    search = Search(suffixes, labels, 1000, 3, 0.5, letters=Letters(code, ahead, 1))
    found = search.finish(np.full((1, 2), tables.OPEN), np.ones((1, len(WORDS))), np.inf)
    every = np.array(list(itertools.product(range(3), repeat=6))).reshape(-1, 3, 2)
    assert length(found) < min(map(length, every[every[:, 0, 0] < 2])) + 10  # The table's price.


def test_the_likeliest_path_is_the_best_of_all_paths():
    rule, word = random_acceptor(0), (0, 1, 1, 0)
    paths = [(0, *rest) for rest in itertools.product(range(rule.num_states), repeat=4)]
    best = max(paths, key=lambda path: rule.transitions[path[:-1], word, path[1:]].prod())
    assert tuple(strings.likeliest_path(rule, word)) == best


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


def test_discordant_damage_finds_the_wrongly_merged_transition():
    # After 0 comes 2, and after 1 comes 3, but the table takes both to one state.
    words = [(0, 2), (1, 3), (4, 2)]
    table = np.array([[1, 1, -1, -1, 1], [-1, -1, 2, 2, -1], [-1] * 5])
    loads, rng = np.array([100.0, 20, 100]), np.random.default_rng(0)
    site = damage.Site(table, np.ones((1, 3)), Suffixes(words), loads[None], loads, rng)
    changes = sum(damage.discordant(site)[:3] != table for _ in range(100))
    assert changes.argmax() == 1


@pytest.mark.parametrize("seed", range(4))
def test_suspect_damage_opens_a_wrong_transition_and_few_others(seed):
    rng = np.random.default_rng(seed)
    table = np.append(np.arange(1, 31), rng.integers(31, size=32)).reshape(31, 2)
    words = list(itertools.product(range(2), repeat=11))
    labels = np.eye(2)[rng.integers(2, size=31)[tables.ends(table, words)]].T
    wrong = 16 + seed, 0
    table[wrong] = (table[wrong] + 7) % 31
    counts = tally(tables.ends(table, words), labels, 31)
    site = damage.Site(table, counts, Suffixes(words), labels, np.ones(len(words)), rng)
    opened = np.mean([damage.suspect(site) == tables.OPEN for _ in range(30)], 0)
    assert opened[wrong] > 0.9
    assert opened.mean() < 0.25
