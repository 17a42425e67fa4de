import dataclasses

import jax
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxrules import Acceptor, certify, fit_acceptor
from tests.learners.acceptor.languages import LANGUAGES, all_strings, flipped, random_strings, run

SHORT, LONG = random_strings(500, 0, 14), random_strings(200, 40, 48, seed=1)
NO_AAA = LANGUAGES["no aaa"][0]
CLEAN = [NO_AAA(string) for string in SHORT]
NOISY = flipped(CLEAN, 0.1)
CHECKS = all_strings(7) + LONG


def is_right(fit, language, strings=CHECKS):
    return fit.predict(strings).tolist() == [language(string) for string in strings]


def is_certain(fit):
    return np.isin(fit.rule.outputs, [0, 1]).all()


@pytest.mark.parametrize(("language", "states"), LANGUAGES.values(), ids=LANGUAGES)
@pytest.mark.parametrize("noise", [0, 0.1])
def test_finds_the_least_automaton_of_a_language(language, states, noise):
    fit = fit_acceptor(SHORT, flipped(list(map(language, SHORT)), noise), effort=0.05)
    assert fit.states == len(fit.nearest_dfa().table) == states
    assert is_right(fit, language)
    assert fit.predict_proba(LONG).max(1).mean() == pytest.approx(1 - noise, abs=0.04)


def test_a_random_automaton_with_three_labels():
    rng = np.random.default_rng(0)
    table, names = rng.integers(12, size=(12, 2)), ["x", "y", "z"] * 4
    strings = random_strings(1000, 0, 14)
    fit = fit_acceptor(strings, [names[run(table, s)] for s in strings], effort=0.2)
    assert fit.classes.tolist() == ["x", "y", "z"]
    assert is_right(fit, lambda string: names[run(table, string)])


def test_counting_is_found_in_long_strings_alone():
    def language(string):
        return (string.count("a") - string.count("b")) % 5 == 0

    strings = random_strings(400, 20, 30, "abc")
    fit = fit_acceptor(strings, list(map(language, strings)), effort=0.02)
    assert is_right(fit, language, random_strings(200, 40, 48, "abc", seed=1))


def test_random_moves_are_learned_by_gradient_descent():
    target = Acceptor([[[0.7, 0.3], [1, 0]], [[0, 1], [0.3, 0.7]]], [0.02, 0.98])
    strings = sorted(set(SHORT))
    x = np.array([[ord(c) - 97 for c in s] + [-1] * (14 - len(s)) for s in strings])
    counts = np.random.default_rng(0).multinomial(200, np.float64(target.probs(x)) * (1 - 1e-6))
    labels = np.tile([0, 1], len(strings))
    fit = fit_acceptor(np.repeat(strings, 2), labels, counts=counts.ravel(), effort=0.2)
    assert fit.states <= 8
    assert np.abs(fit.predict_proba(strings) - np.asarray(target.probs(x))).mean() < 0.01


def test_states_track_position_in_aligned_strings():
    def language(string):
        return sum(string[place] == "a" for place in (3, 7, 8, 12, 14)) >= 3

    strings, tests = random_strings(1500, 16, 16), random_strings(200, 16, 16, seed=1)
    fit = fit_acceptor(strings, list(map(language, strings)), method="gradient", effort=0.2)
    assert fit.method == "positions"
    assert np.mean(fit.predict(tests) == list(map(language, tests))) > 0.95


def test_places_that_say_nothing_of_the_label_hardly_move_the_prediction():
    strings, tests = random_strings(400, 16, 16), random_strings(200, 16, 16, seed=1)
    labels = flipped([string[7] == "a" for string in strings], 0.1)
    fit = fit_acceptor(strings, labels, method="gradient", effort=0.2)
    truth = np.where([string[7] == "a" for string in tests], 0.9, 0.1)
    assert fit.method == "positions"
    assert np.abs(fit.predict_proba(tests)[:, 1] - truth).mean() < 0.07


@pytest.mark.parametrize(("rows", "copies"), [(500, 1), (100, 20)])
def test_random_labels_give_about_the_constant_rule(rows, copies):
    strings = sorted(set(SHORT[:rows]))
    labels = np.random.default_rng(0).random(len(strings)) < 0.3
    fit = fit_acceptor(strings * copies, np.tile(labels, copies), effort=0.03)
    assert (fit.method, fit.states, fit.distinct) == ("constant", 1, len(strings))
    assert_allclose(fit.predict_proba(LONG)[:, 1], labels.mean(), atol=0.01)


def test_any_optimizer_under_quadratic_loss_within_a_limit_on_states():
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.rmsprop(0.1))
    fit = fit_acceptor(
        SHORT, NOISY, states=5, loss="quadratic", method="gradient", optimizer=optimizer
    )
    assert fit.states <= 5
    assert np.mean(fit.predict(SHORT) == CLEAN) > 0.97
    assert fit.loss == pytest.approx(2 * np.mean((fit.predict_proba(SHORT)[:, 1] - NOISY) ** 2))


@pytest.mark.parametrize(
    ("labels", "states", "size"), [(CLEAN, None, 4), (NOISY, None, 8), (NOISY, 4, 4)]
)
def test_merging_can_be_held_to_an_accepting_set(labels, states, size):
    options = {"accepting_set": True, "method": "merging", "effort": 0.1}
    fit = fit_acceptor(SHORT, labels, states=states, **options)
    assert is_certain(fit)
    assert fit.states == size
    assert fit.predict_proba(LONG).min() > 0 or labels is CLEAN
    assert is_right(fit, NO_AAA, all_strings(7))


def test_and_so_can_gradient_descent():
    fit = fit_acceptor(SHORT, NOISY, accepting_set=True, method="gradient", effort=0.2)
    assert is_certain(fit)
    assert np.mean(fit.predict(SHORT) == CLEAN) > 0.95


def test_the_seed_decides_the_fit_and_the_order_of_rows_does_not():
    def fit(order, seed):
        strings = [SHORT[row] for row in order]
        return fit_acceptor(strings, NOISY[order], seed=seed, method="gradient", effort=0.03)

    rows = np.arange(len(SHORT))
    first, reordered, other = fit(rows, 0), fit(rows[::-1], 0), fit(rows, 1)
    assert_array_equal(first.rule.transitions, reordered.rule.transitions)
    assert first.loss != other.loss


def test_counts_are_repeats_and_a_count_of_zero_is_absence():
    strings, labels = ["a", "a", "b", "b", "bb"], [1, 0, 1, 0, 1]
    weights = [900, 100, 200, 800, 0]
    weighted = fit_acceptor(strings, labels, counts=weights)
    repeated = fit_acceptor(np.repeat(strings, weights), np.repeat(labels, weights))
    assert_allclose(weighted.predict_proba(["a", "b"])[:, 1], [0.9, 0.2], atol=0.005)
    assert_array_equal(weighted.predict_proba(strings), repeated.predict_proba(strings))


def test_the_heavier_labels_win():
    weights = np.repeat([0.001, 0.02], len(SHORT))
    labels = [*CLEAN, *(string.endswith("b") for string in SHORT)]
    fit = fit_acceptor(SHORT * 2, labels, sample_weight=weights, method="merging", effort=0.1)
    assert is_right(fit, lambda string: string.endswith("b"))


@pytest.mark.parametrize(
    ("strings", "labels", "classes", "expected"),
    [
        (["a"], ["yes"], None, [1]),
        (SHORT, [1] * 500, [0, 1], [0, 1]),
        ([""] * 400, [0, 1, 1, 1] * 100, None, [0.25, 0.75]),
    ],
    ids=["one row", "one label", "no letters"],
)
def test_degenerate_samples(strings, labels, classes, expected):
    fit = fit_acceptor(strings, labels, classes=classes)
    assert fit.states == len(fit.nearest_dfa().table) == 1
    assert_allclose(fit.predict_proba([""]), [expected], atol=0.01)


def test_one_very_long_string_is_left_out_of_the_search_and_still_predicted():
    long = "ab" * 50_000
    fit = fit_acceptor([*SHORT, long], [*CLEAN, True], effort=0.1)
    assert (fit.set_aside, fit.accuracy) == (1, 1)
    assert "left out 1 very long string" in fit.summary()
    assert fit.predict([long, long + "aaa"]).tolist() == [True, False]


def test_the_fit_is_plain_float64_data_whose_rule_agrees_with_it():
    fit = fit_acceptor(SHORT, CLEAN, effort=0.1)
    assert not jax.config.jax_enable_x64
    for leaf in jax.tree.leaves(fit.rule):
        assert (type(leaf), leaf.dtype) == (np.ndarray, np.float64)
    assert_allclose(fit.rule.probs(fit.encode(SHORT)), fit.predict_proba(SHORT), atol=1e-6)
    assert fit.predict_proba([]).shape == (0, 2)
    assert certify(fit, LONG, list(map(NO_AAA, LONG))).upper < 0.2
    assert "4 states over 2 letters: found by state merging" in fit.summary()
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.loss = 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [0]}, "labels has 1 entries, but there are 2"),
        ({"labels": [0, None]}, "must not be missing; got None at row 1"),
        ({"strings": [], "labels": []}, "strings has no rows"),
        ({"states": 0}, "states must be a whole number"),
        ({"states": 1, "accepting_set": True}, "a state for each of 2 labels"),
        ({"accepting_set": {0}}, "accepting_set must be True or False"),
        ({"loss": "hinge"}, "loss must be one of"),
        ({"method": "edsm"}, "method must be one of"),
        ({"optimizer": optax.adam}, "optimizer must be built"),
        ({"effort": 0}, "effort must be positive"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"sample_weight": [1, -1]}, "sample_weight .* at row 1"),
        ({"alphabet": "a"}, "letter 'b' at row 1"),
        ({"alphabet": "aba"}, "alphabet must be distinct"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit_acceptor(**{"strings": ["a", "b"], "labels": [0, 1], **options})


def test_a_frame_with_a_column_of_strings_and_another_is_refused():
    frame = pd.DataFrame({"string": [format(n, "b") for n in range(40)], "id": range(40)})
    with pytest.raises(ValueError, match="Pass the column of strings alone"):
        fit_acceptor(frame, frame.id % 2)
