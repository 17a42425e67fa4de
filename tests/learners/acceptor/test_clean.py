"""Clean labels, traces, and the work around a fit."""

import dataclasses

import jax
import numpy as np
import pytest

import jaxrules
from jaxrules import DFA, fit_acceptor
from tests.learners.acceptor import languages
from tests.learners.acceptor.languages import all_strings, random_strings


def server(trace):
    return f"step {len(trace)}" if "hkcf".startswith(trace) else "closed"


def protocol(seed):
    departures = ["hkcf"[:n] + letter for n in range(5) for letter in "hkcfxyz"]
    traces = random_strings(300, 10, 10, "hkcfxyz", seed) + departures
    return [trace[:n] for trace in traces for n in range(1, len(trace) + 1)]


@pytest.fixture(scope="module")
def no_aaa():
    strings = all_strings(4)
    with jax.debug_nans(True):
        return fit_acceptor(strings, ["aaa" not in string for string in strings], effort=0.2)


@pytest.mark.parametrize(("seed", "repeats"), [(0, list), (1, set)])
def test_a_handshake_is_found_among_traces_that_mostly_fail_at_once(seed, repeats):
    strings, tests = list(repeats(protocol(seed))), all_strings(5, "hkcfx")[1:]
    fit = fit_acceptor(strings, list(map(server, strings)), seed=seed)
    assert (fit.states, fit.held_out) == (6, 0)
    assert fit.predict(tests).tolist() == list(map(server, tests))


def test_a_few_clean_strings_give_their_dfa(no_aaa):
    assert no_aaa.nearest_dfa().table.tolist() == [[1, 0], [2, 0], [3, 0], [3, 3]]
    assert no_aaa.path("abaaab").tolist() == [0, 1, 0, 1, 2, 3, 3]
    assert no_aaa.nearest_dfa().path(["a", "a"]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("options", [{"exact": True}, {"counts": [1] * 300 + [50]}])
def test_an_exception_is_learned_if_labels_are_exact_or_it_is_frequent(options):
    strings = [*random_strings(300, 1, 5, "0123456789stop"), "stop"]
    labels = [string.isdigit() or string == "stop" for string in strings]
    fit = fit_acceptor(strings, labels, effort=0.2, **options)
    assert fit.accuracy == 1
    assert fit.predict_proba(["stop", "31415926"])[:, 1].min() > 0.9


def test_exact_labels_are_met_even_at_random_or_else_refused():
    strings = all_strings(5)
    labels = np.random.default_rng(0).integers(2, size=len(strings))
    assert fit_acceptor(strings, labels, exact=True, effort=0.005).accuracy == 1
    with pytest.raises(ValueError, match="no DFA of at most 3 states"):
        fit_acceptor(strings, labels, exact=True, states=3, effort=0.005)
    with pytest.raises(ValueError, match="rows 0 and 2 give one string two labels"):
        fit_acceptor(["a", "b", "a"], [0, 1, 1], exact=True)


@pytest.mark.parametrize(
    ("labels", "states", "advice"),
    [
        ([1] * 22, None, "use fit_sequences"),
        ([0, 1] * 11, 1, "states=1"),
        (np.random.default_rng(0).integers(3, size=22), None, "exact=True"),
    ],
)
def test_a_constant_rule_says_why(labels, states, advice):
    fit = fit_acceptor(all_strings(4)[-22:], labels, states=states, effort=0.01)
    assert fit.method == "constant"
    assert advice in fit.summary()


def test_thousands_of_rare_tokens_do_not_hide_a_small_automaton():
    rng = np.random.default_rng(0)
    strings = [rng.integers(2000, size=size).tolist() for size in rng.integers(3, 9, size=500)]
    labels = [len(string) % 2 for string in strings]
    fit = fit_acceptor(strings[:400], labels[:400], alphabet=range(2000))
    assert (fit.states, fit.predict(strings[400:]).tolist()) == (2, labels[400:])


@pytest.mark.parametrize("names", [("bad", "good"), ("wrong", "fine")])
def test_next_letters_find_a_machine_of_many_letters_whichever_label_rejects(names):
    target = languages.machine(12, 20)
    good = languages.walks(target, 400)
    strings = good[:200] + languages.edited(good[:200], 20)
    tests = good[200:] + languages.edited(good[200:], 20, seed=1)
    labels, truth = (
        [names[languages.is_walk(target, s)] for s in part] for part in (strings, tests)
    )
    fit = fit_acceptor(strings, labels, alphabet=range(20), method="merging", effort=0.03)
    assert fit.method == "following"
    assert np.mean(fit.predict(tests) == truth) > 0.99


def test_random_labels_on_the_walks_of_a_machine_give_the_constant_rule():
    words = sorted(set(languages.walks(languages.machine(8, 6), 400)))
    labels = np.random.default_rng(0).random(len(words)) < 0.9
    assert fit_acceptor(words, labels, method="merging", effort=0.1).method == "constant"


def test_an_unseen_letter_can_reject_or_be_skipped(no_aaa, tmp_path):
    strings = ["ab", "azb", "aaza"]
    with pytest.raises(ValueError, match=r"'z' at row 1.*unseen="):
        no_aaa.predict(strings)
    for unseen, labels in ("skip", [True, True, False]), ("reject", [True, False, False]):
        jaxrules.save(no_aaa.with_unseen(unseen), tmp_path / unseen)
        fit = jaxrules.load(tmp_path / unseen)
        assert (
            fit.predict(strings).tolist() == fit.nearest_dfa().predict(strings).tolist() == labels
        )
    named = ["a", "b"], ["accept", "refuse"]
    with pytest.raises(ValueError, match="reject_label to be one of the classes"):
        fit_acceptor(*named, unseen="reject")
    fit = fit_acceptor(*named, unseen="reject", reject_label="refuse")
    assert fit.predict(["a", "z"]).tolist() == ["accept", "refuse"]


@pytest.mark.parametrize(
    ("kind", "labels"), [("dfa", [True, False, True]), ("moore", ["ok", "a|b, c", "step 2"])]
)
def test_aalpy_loads_the_export(kind, labels, tmp_path):
    utils = pytest.importorskip("aalpy.utils")
    dfa = DFA(np.array([[1, 0], [2, 0], [2, 1]]), np.array(labels), ("GET /a, b", 7))
    (tmp_path / "dfa.dot").write_text(dfa.export())
    loaded = utils.load_automaton_from_file(tmp_path / "dfa.dot", kind)
    for string in all_strings(4)[1:]:
        word = [dfa.alphabet[letter == "b"] for letter in string]
        assert loaded.execute_sequence(loaded.initial_state, word)[-1] == dfa.predict([word])[0]
    for alphabet in ('a"', "b"), ("7", "07"):
        with pytest.raises(ValueError, match="would be misread"):
            dataclasses.replace(dfa, alphabet=alphabet).export()


@pytest.mark.parametrize("ending", ["ab", "bba"])
def test_an_ending_is_found_in_a_few_long_strings_by_the_exact_pass(ending):
    tests = all_strings(6)
    # With every ending, the labels leave no other DFA as small.
    strings = list(map(str.__add__, random_strings(64, 1000, 2000, "ab"), tests[-64:]))
    fit = fit_acceptor(strings, [string.endswith(ending) for string in strings], effort=0.01)
    assert (fit.states, fit.held_out) == (len(ending) + 1, 0)
    assert fit.predict(tests).tolist() == [string.endswith(ending) for string in tests]
