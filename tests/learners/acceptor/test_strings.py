import numpy as np
import pandas as pd
import polars as pl
import pytest

from jaxrules import fit_acceptor
from jaxrules.data import strings as reader
from jaxrules.learners.acceptor import strings
from jaxrules.learners.acceptor.sample import StringSample

TEXT = ["ab", "", "bba"]


@pytest.mark.parametrize(
    "given",
    [
        TEXT,
        iter(TEXT),
        np.array(TEXT),
        np.array(TEXT)[:, None],
        pd.Series(TEXT, index=[5, 1, 3]),
        pd.DataFrame({"text": TEXT}),
        pl.Series(TEXT),
        [np.array(list(string), str) for string in TEXT],
        pd.DataFrame({"tokens": [list(string) for string in TEXT]}),
    ],
)
def test_every_container_gives_the_same_words(given):
    rows = reader.read("x", given)
    assert reader.encode("x", rows, reader.find_alphabet(rows)) == [(0, 1), (), (1, 1, 0)]


def test_the_rows_of_a_table_are_sequences():
    assert reader.read("x", np.array([[3, 5], [5, 5]])) == [(3, 5), (5, 5)]


def test_tokens_may_be_anything_hashable():
    rows = [["open", 7], [("a", 1), 7, frozenset()]]
    fit = fit_acceptor(rows * 50, ["ok", "bad"] * 50)
    assert set(fit.alphabet) == {"open", 7, ("a", 1), frozenset()}
    assert fit.predict(rows).tolist() == fit.nearest_dfa().predict(rows).tolist() == ["ok", "bad"]


def test_an_unseen_letter_is_named_unless_it_was_declared():
    with pytest.raises(ValueError, match=r"x has the letter 'z' at row 1, which is not in"):
        fit_acceptor(["a", "b"], [0, 1]).predict(["a", "az"])
    declared = fit_acceptor(["a", "b"], [0, 1], alphabet="abz")
    assert declared.predict_proba(["az"]).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("ab", "strings must be a list of strings"),
        ({"a", "b"}, "strings must be a list of strings"),
        (["a", None], "got None at row 1"),
        (pd.Series(["a", np.nan]), "got nan at row 1"),
        ([101, 11], "got 101 at row 0"),
        (["a", {"a"}], "at row 1"),
        ([["a"], [["b"]]], "row 1 has an unhashable type"),
        ([["a"], ["a", np.nan]], "letter nan at row 1, which is a missing value"),
    ],
)
def test_what_is_no_string_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        fit_acceptor(given, [0, 1])


def test_padding_stays_proportional_to_the_letters():
    lengths = [100_000, *np.random.default_rng(0).geometric(0.03, 3000)]
    chunks = list(strings.chunks([(0,) * length for length in lengths]))
    assert sorted(np.concatenate([rows for rows, _ in chunks])) == list(range(len(lengths)))
    assert sum(x.size for _, x in chunks) < 4 * sum(lengths)


def test_repeats_are_merged_and_never_straddle_the_split():
    words = [(0,) * (n % 40) for n in range(400)]
    sample = StringSample.merge(words, np.arange(400) // 200, np.ones(400), 2, 1)
    training, held_out = sample.split(np.random.default_rng(0))
    assert sample.counts.tolist() == [[5, 5]] * 40
    assert sorted(training.words + held_out.words) == sample.words
    assert 7 <= len(held_out.words) <= 8
