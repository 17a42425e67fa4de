"""Each kind of input, through every function that takes it."""

import enum
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import jaxrules
from jaxrules import Column, Mixture, MixtureTask
from jaxrules.sklearn import (
    AcceptorClassifier,
    DecisionListClassifier,
    MixtureClassifier,
    StackClassifier,
)

ROWS, SEEDS = 48, range(2)
RULES = [Column(i) for i in range(3)]
SGD = optax.sgd(3.0)


def draw(seed, rows=ROWS):
    """Three models' P(label 1), in tenths, the labels and relative weights, with an index."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % 2
    logits = (2 * y - 1)[:, None] * [1, 0.8, 0] + 1.5 * rng.normal(size=(rows, 3))
    index = pd.Index([f"row {i}" for i in range(rows)])
    x = pd.DataFrame((1 / (1 + np.exp(-logits))).round(1).clip(0.1, 0.9), index, list("abc"))
    x["c"] = np.where(y ^ (np.arange(rows) == 0), 0.6, 0.4)  # Even a small automaton can read it.
    return x, pd.Series(y, index), pd.Series(rng.uniform(0.5, 3, rows), index)


X, Y, W = draw(0)
FIT = jaxrules.fit_mixture(*draw(9)[:2])


class Entry(NamedTuple):
    """`call(x, y, **options)`, the numbers that its result comes to, and what x is to it."""

    call: Callable[..., Any]
    numbers: Callable[[Any], Any] | None = None  # By default, the result's predictions on X.
    reads: str = "outputs"  # Or "columns", by name; or "positions".
    follows_rows: bool = False  # Whether the order of the rows is part of the input.

    def __call__(self, x, y, **options):
        result = self.call(x, y, **options)
        return self.numbers(result) if self.numbers else result.predict_proba(X)

    def takes(self, option):
        return option in inspect.signature(self.call).parameters


def learn_mixture(x, y, classes=None):
    def oracle(size):
        rows = (np.arange(size) % ROWS).tolist()
        return tuple(
            p[rows] if isinstance(p, np.ndarray) or not hasattr(p, "take") else p.take(rows)
            for p in (x, y)
        )

    return jaxrules.learn_mixture(oracle, RULES, 0.5, 0.5, loss="quadratic", classes=classes)


def by_name(fit, values):
    return np.asarray(values)[..., np.argsort(fit.names)]


partial = functools.partial
ENTRIES = {
    "fit_mixture": Entry(jaxrules.fit_mixture),
    "fit_stack": Entry(jaxrules.fit_stack),
    "fit_online": Entry(jaxrules.fit_online, follows_rows=True),
    "bootstrap": Entry(
        partial(jaxrules.bootstrap, resamples=8),
        lambda result: by_name(result.fit, result.samples),
        follows_rows=True,
    ),
    "influence": Entry(
        jaxrules.influence, lambda result: np.sort(by_name(result.fit, result.values), 0)
    ),
    "from_data": Entry(
        MixtureTask.from_data,
        lambda task: np.sort(np.einsum("n,nk,nsk->s", task.domain, task.target, task.rules)),
    ),
    "fit_decision_list": Entry(jaxrules.fit_decision_list, reads="columns"),
    "certify": Entry(partial(jaxrules.certify, FIT, shift=0.1), lambda c: c.mean, "columns"),
    "certify_excess": Entry(
        partial(jaxrules.certify_excess, jaxrules.fit_mixture(*draw(9)[:2], loss="quadratic")),
        lambda certificate: certificate.upper,
        "columns",
        follows_rows=True,
    ),
    "certify_difference": Entry(
        partial(jaxrules.certify_difference, *RULES[:2], shift=0.1), lambda c: c.mean, "positions"
    ),
    "fit_finite_class": Entry(partial(jaxrules.fit_finite_class, RULES), reads="positions"),
    "fit_rule": Entry(
        partial(jaxrules.fit_rule, Mixture(RULES, [0.4, 0.3, 0.3]), optimizer=SGD, tol=1e-2),
        reads="positions",
    ),
    "learn_mixture": Entry(learn_mixture, reads="positions", follows_rows=True),
    "fit_acceptor": Entry(
        partial(jaxrules.fit_acceptor, method="merging", effort=1e-4, alphabet=np.unique(X)),
        reads="positions",
    ),
}
MEMBERS = [("linear", LogisticRegression()), ("bayes", GaussianNB())]
ESTIMATORS = [
    AcceptorClassifier(method="merging", effort=1e-4),
    DecisionListClassifier(),
    MixtureClassifier(MEMBERS, cv=2),
    StackClassifier(MEMBERS, cv=2),
]


def each(condition=lambda entry: True):
    chosen = {name: entry for name, entry in ENTRIES.items() if condition(entry)}
    return pytest.mark.parametrize("entry", chosen.values(), ids=chosen)


def shuffled(part, seed=0):
    return part.sample(frac=1, random_state=seed)


def assert_same(found, expected):
    assert_allclose(found, expected, atol=1e-6)


def test_no_entry_point_is_left_out():
    functions = {name: getattr(jaxrules, name) for name in jaxrules.__all__}
    prefixes = ("fit_", "certify", "learn_")
    assert {name for name in functions if name.startswith(prefixes)} <= {
        *ENTRIES,
        "fit_sequences",  # It takes no labels, and its own tests cover the rest.
    }


@each()
def test_indexes_that_disagree_are_refused(entry):
    options = [name for name in ("sample_weight", "counts") if entry.takes(name)]
    for y, weights in [(shuffled(Y), {}), *((Y, {name: shuffled(W)}) for name in options)]:
        with pytest.raises(ValueError, match=r"same keys in another order.*\.loc.*to_numpy"):
            entry(X, y, **weights)


def test_a_race_of_optimizers_refuses_them_too():
    rule = Mixture(RULES, [0.4, 0.3, 0.3])
    for y, held_out in (shuffled(Y), None), (Y, (X, shuffled(Y))):
        with pytest.raises(ValueError, match="same keys in another order"):
            jaxrules.compare_optimizers(rule, X, y, SGD, held_out=held_out)


@each(lambda entry: entry.reads != "positions")
def test_a_mappings_series_must_agree_with_one_another(entry):
    with pytest.raises(ValueError, match=r"\['b'\] hold the same keys"):
        entry(dict(X) | {"b": X.b.sort_values()}, Y.to_numpy())


@each()
def test_indexes_with_other_keys_go_by_position(entry):
    assert_same(entry(X, Y.reset_index(drop=True)), entry(X, Y))


@each()
def test_an_error_names_the_callers_argument(entry):
    name = "labels" if entry.takes("labels") else "y"
    with pytest.raises(ValueError, match=f"^{name} must"):
        entry(X, Y.where(Y.index != "row 0"))


@each(lambda entry: not entry.follows_rows)
@pytest.mark.parametrize("seed", SEEDS)
def test_permuting_rows_with_their_index_changes_nothing(entry, seed):
    x, y, weights = draw(seed)
    options = {"sample_weight": weights} if entry.takes("sample_weight") else {}
    moved = {name: shuffled(value, seed) for name, value in options.items()}
    assert_same(entry(shuffled(x, seed), shuffled(y, seed), **moved), entry(x, y, **options))


@each(lambda entry: entry.reads != "positions")
@pytest.mark.parametrize("seed", SEEDS)
def test_permuting_named_columns_changes_nothing(entry, seed):
    x, y, _ = draw(seed)
    assert_same(entry(x[list(["cab", "bac"][seed])], y), entry(x, y))


@each(lambda entry: entry.numbers is None)
def test_a_fit_holds_new_input_to_its_column_names(entry):
    fit = entry.call(X, Y)
    swapped = X[list("cab")].assign(other=7.0)
    for x in swapped, pl.from_pandas(swapped), pa.table(swapped), dict(swapped), X.to_numpy():
        assert_array_equal(fit.predict_proba(x), fit.predict_proba(X))
    with pytest.raises(ValueError, match="x lacks"):
        fit.predict_proba(X.add_prefix("new "))


@each()
@pytest.mark.parametrize(
    ("table", "vector"), [(pl.DataFrame, pl.Series), (pa.table, pa.array)], ids=["polars", "arrow"]
)
def test_the_frame_library_changes_nothing(entry, table, vector):
    x, y, weights = draw(1)
    options = {"sample_weight": weights} if entry.takes("sample_weight") else {}
    theirs = {name: vector(value.tolist()) for name, value in options.items()}
    found = entry(table(x.to_dict("list")), vector(y.tolist()), **theirs)
    assert_same(found, entry(x, y, **options))


@each(lambda entry: entry.takes("sample_weight"))
@pytest.mark.parametrize("seed", SEEDS)
def test_the_scale_of_sample_weight_changes_nothing(entry, seed):
    x, y, weights = draw(seed)
    scale = 10.0 ** np.random.default_rng(seed).uniform(3, 30)
    expected = entry(x, y, sample_weight=weights)
    assert_same(entry(x, y, sample_weight=weights * scale), expected)
    assert_same(entry(x, y, sample_weight=weights / scale), expected)


@each(lambda entry: entry.takes("sample_weight"))
def test_equal_weights_are_no_weights(entry):
    assert_same(entry(X, Y, sample_weight=np.full(ROWS, 10)), entry(X, Y))


@each(lambda entry: entry.takes("sample_weight") and entry.numbers is None)
def test_counts_are_repeats(entry):
    counts = W.round().astype(int)
    rows = X.index.repeat(counts)
    assert_same(entry(X, Y, counts=counts), entry(X.loc[rows], Y.loc[rows]))


@pytest.mark.parametrize("name", ["fit_decision_list", "fit_acceptor", "bootstrap"])
def test_whole_weights_are_relative_and_point_to_counts(name):
    weights = (1000 * W).round()
    with pytest.warns(UserWarning, match="counts=") as caught:
        found = ENTRIES[name](X, Y, sample_weight=weights)
    assert [warning.filename for warning in caught] == [__file__]
    assert_same(found, ENTRIES[name](X, Y, sample_weight=weights / weights.sum()))


@each(lambda entry: entry.reads == "outputs")
@pytest.mark.parametrize(
    ("header", "classes"),
    [
        ((".pred_yes", ".pred_no"), ["no", "yes"]),
        (("Yes", "No"), ["no", "yes"]),
        (("1", "0"), [0.0, 1.0]),
        (("1", "0"), [False, True]),
    ],
)
def test_columns_that_name_their_classes_are_matched(entry, header, classes):
    tables = {
        name: pd.DataFrame(dict(zip(header, (p, 1 - p), strict=True))) for name, p in X.items()
    }
    result = entry.call(tables, np.take(classes, Y), classes=classes)
    found = entry.numbers(result) if entry.numbers else result.predict_proba(tables)
    assert_same(found, entry(X, Y))


@each(lambda entry: entry.reads != "columns" and not entry.takes("alphabet"))
def test_the_probability_of_one_is_not_taken_for_that_of_zero(entry):
    with pytest.raises(ValueError, match=r"pass classes=\[0, 1\]"):
        entry(X, Y, classes=[1, 0])


@each(lambda entry: entry.reads == "outputs" and entry.takes("log"))
def test_row_numbers_and_lists_of_vectors_are_refused(entry):
    with pytest.raises(ValueError, match="row numbers"):
        entry(np.log(X).assign(**{"Unnamed: 0": range(ROWS)}), None, log=True)
    with pytest.raises(ValueError, match="rows or rules"):
        entry(list(np.log(X).to_numpy().T), None, log=True)


@each(lambda entry: entry.reads != "columns" and not entry.takes("alphabet"))
def test_half_precision_is_accepted_and_normalised(entry):
    rounded = np.stack([1 - X, X], -1).astype(jnp.bfloat16)
    exact = rounded.astype(float) / rounded.astype(float).sum(-1, keepdims=True)
    results = [entry.call(probs, Y.to_numpy()) for probs in (rounded, exact)]
    assert_same(*(entry.numbers(r) if entry.numbers else r.predict_proba(exact) for r in results))


@each(lambda entry: entry.numbers is None)
def test_every_fit_has_the_same_parts(entry):
    fit = entry.call(X, Y)
    assert isinstance(fit.rule, jaxrules.Rule)
    assert (fit.classes.tolist(), fit.loss >= 0, bool(fit.summary())) == ([0, 1], True, True)
    assert fit.gap is None or fit.gap >= 0
    assert fit.converged in (None, True)
    assert_array_equal(fit.predict(X), fit.predict_proba(X).argmax(1))
    assert (fit.predict(X) == Y).mean() > 0.7


@each(lambda entry: entry.numbers is None)
def test_a_fit_owns_its_arrays(entry):
    given = [X.to_numpy(copy=True), Y.to_numpy(copy=True), np.array([0, 1])]
    fit = entry.call(*given[:2], classes=given[2])
    before = fit.predict_proba(X), fit.predict(X)
    for array in given:
        array[...] = 0
    assert_array_equal(fit.predict_proba(X), before[0])
    assert_array_equal(fit.predict(X), before[1])


@each(lambda entry: entry.numbers is None and entry.reads != "positions")
def test_a_mappings_keys_need_no_order(entry):
    x = dict(zip([enum.Enum("Key", "a").a, "b", 3], X.to_numpy().T, strict=True))
    assert_same(entry.call(x, Y).predict_proba(x)[:, 1].mean(), entry(X, Y)[:, 1].mean())


@each(lambda entry: entry.numbers is None and not entry.follows_rows)
def test_no_fit_is_certified_on_its_own_rows(entry):
    x = X.assign(c=X.a)  # Two values could recur in a fresh sample.
    with pytest.raises(ValueError, match="trained on"):
        jaxrules.certify(entry.call(x, Y), shuffled(x), shuffled(Y), loss="zero-one")


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda model: type(model).__name__)
def test_estimators_go_by_position_and_their_weights_are_relative(estimator):
    def fit(y, **weights):
        return estimator.fit(X, y, **weights).predict_proba(X)

    y, weights = (part.set_axis(part.index[::-1]) for part in (Y, W))
    assert_same(fit(y, sample_weight=1234.5 * weights), fit(Y, sample_weight=W))
    assert_same(fit(y, counts=weights), fit(Y, counts=W))


@pytest.mark.parametrize(
    ("name", "option", "size"),
    [
        ("bootstrap", "resamples", 10**11),
        ("fit_acceptor", "restarts", 10**10),
        ("fit_acceptor", "effort", 1e30),
        ("fit_mixture", "max_steps", 10**30),
        ("fit_rule", "max_steps", 10**30),
        ("fit_rule", "seed", 10**30),
    ],
)
def test_absurd_sizes_are_refused(name, option, size):
    with pytest.raises(ValueError, match=option):
        ENTRIES[name](X, Y, **{option: size})
