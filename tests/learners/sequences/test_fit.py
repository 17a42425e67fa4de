import collections
import itertools

import jax
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxrules
from jaxrules import Deviation, NextLetter, fit_sequences
from tests.learners.acceptor import languages

TARGET = languages.machine(8, 12)
WALKS = languages.walks(TARGET, 600)
TESTS = WALKS[400:] + languages.edited(WALKS[400:], 12)
SESSIONS = ["oc", "orc", "orrc", "orrrc"]


@pytest.fixture(scope="module")
def fit():
    with jax.debug_nans(True):
        return fit_sequences(WALKS[:400], alphabet=range(12), effort=0.02)


@pytest.fixture(scope="module")
def sessions():
    return fit_sequences(SESSIONS, counts=[8, 4, 2, 1], effort=0.01)


def test_the_machine_is_recovered_from_its_walks_alone(fit):
    truth = [languages.is_walk(TARGET, word) for word in TESTS]
    assert fit.states == 8
    assert fit.accepts(TESTS).tolist() == fit.nearest_dfa().predict(TESTS).tolist() == truth
    assert [deviation is None for deviation in fit.deviations(TESTS)] == truth
    assert_allclose(fit.predict_proba([()])[0, list(TARGET[0][0])], 1 / 3, atol=0.07)


def test_a_strings_probability_is_the_product_of_its_steps(fit):
    def by_steps(word):
        probs = fit.predict_proba([word[:n] for n in range(len(word) + 1)])
        return np.log(probs[np.arange(len(probs)), [*word, 12]]).sum()

    assert_allclose(fit.log_probability(TESTS), list(map(by_steps, TESTS)))
    steps = sum(len(word) + 1 for word in WALKS[:400])
    assert fit.loss == pytest.approx(-fit.log_probability(WALKS[:400]).sum() / steps)


def test_the_rule_agrees_under_jit_and_refuses_foreign_letters(fit):
    x = fit.encode([*TESTS, (0, 99, 0)])
    probs, logs = jax.jit(lambda rule: (rule.probs(x), rule.log_probability(x)))(fit.rule)
    assert_allclose(probs[:-1], fit.predict_proba(TESTS), rtol=1e-5)
    assert_allclose(logs[:-1], fit.log_probability(TESTS), rtol=1e-5)
    assert np.isnan([*probs[-1], logs[-1]]).all()


def test_the_rule_can_be_trained():
    rule, x = NextLetter([[1], [1]], np.full((2, 2), 0.5)), np.array([[-1]] * 4 + [[0]] * 4)
    trained = jaxrules.train(rule, x, np.array([0, 0, 0, 1, 0, 1, 1, 1]), optax.adam(0.1)).rule
    assert_allclose(trained.outputs, [[0.75, 0.25], [0.25, 0.75]], atol=0.01)
    assert_array_equal(trained.table, rule.table)


def test_samples_follow_the_probabilities(sessions):
    drawn = collections.Counter(map("".join, sessions.sample(20_000, seed=1)))
    assert sessions.accepts(list(drawn)).all()
    loop = 11 / 26  # Of the 26 steps taken after "o", 11 are "r".
    expected = (1 - loop) * loop ** np.arange(4)
    assert_allclose([drawn[string] / 20_000 for string in SESSIONS], expected, atol=0.01)
    assert sessions.sample(5, seed=1) == sessions.sample(5, seed=1)


def test_deviations_name_the_step(sessions):
    assert sessions.deviations(["orrrrrc", "or", "ocr", "orxc"]) == [
        None,
        Deviation(2, "<end>", ("c", "r")),
        Deviation(2, "r", ("<end>",)),
        Deviation(2, "x", ("c", "r")),
    ]
    assert sessions.deviations(["orc"], threshold=0.5) == [Deviation(1, "r", ("c",))]
    assert sessions.predict(["", "oc"]).tolist() == ["o", "<end>"]
    assert sessions.path("orrc").tolist() == [0, 1, 1, 1, 2]
    assert '1 -> 1 [label="r (0.42)"]' in sessions.draw()
    assert sessions.log_probability(["ocx"]) == -np.inf


def test_unseen_letters_may_be_skipped_or_refused():
    skips, raises = (fit_sequences(SESSIONS, unseen=u, effort=0.01) for u in ("skip", "error"))
    assert skips.deviations(["xoxc", "xoxo"]) == [None, Deviation(3, "o", ("r", "c"))]
    with pytest.raises(ValueError, match="'x' at row 1"):
        raises.accepts(["oc", "ox"])


def test_counts_are_repeats_and_weights_are_relative(sessions):
    repeated = fit_sequences(np.repeat(SESSIONS, [8, 4, 2, 1])[::-1], effort=0.01)
    assert_array_equal(repeated.rule.outputs, sessions.rule.outputs)
    small, large = (
        fit_sequences(SESSIONS, sample_weight=scale * np.array([0.8, 0.4, 0.2, 0.1]), effort=0.01)
        for scale in (1e-6, 1234.5)
    )
    assert_allclose(small.rule.outputs, large.rule.outputs)
    with pytest.raises(ValueError, match="order"):
        fit_sequences(pd.Series(SESSIONS), counts=pd.Series([1, 2, 3, 4], index=[3, 2, 1, 0]))


def test_a_certificate_refuses_the_training_strings(fit):
    with pytest.raises(ValueError, match="trained on"):
        jaxrules.certify(fit, WALKS[:400][::-1], [fit.end] * 400, loss="zero-one")


def test_a_saved_fit_scores_alike(fit, tmp_path):
    jaxrules.save(fit, tmp_path / "fit")
    loaded = jaxrules.load(tmp_path / "fit")
    assert_array_equal(loaded.log_probability(TESTS), fit.log_probability(TESTS))
    assert loaded.summary() == fit.summary()


@pytest.mark.parametrize(
    ("strings", "states"), list(itertools.product([[""], ["a"], ["ab", "", "ba"]], [None, 1, 2]))
)
def test_degenerate_samples_are_accepted(strings, states):
    fit = fit_sequences(strings, states=states, effort=0.001)
    assert fit.accepts(strings).all()
    assert fit.accepts(fit.sample(3)).all()
    assert fit.states <= (states or 5)
    assert fit.log_probability([]).shape == fit.accepts([]).shape == (0,)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"strings": []}, "no rows"), ({"unseen": "drop"}, "unseen must"), ({"states": 0}, "states")],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit_sequences(**{"strings": ["a"], **options})
