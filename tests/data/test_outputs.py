"""Tables of rules' outputs that invite a misreading."""

import enum
import io

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import jaxrules
from jaxrules import fit_mixture
from jaxrules.data import headers, labels
from tests import oracles
from tests.oracles import A_WEIGHTS, A

Y = np.repeat([1, 0], 5)
WORDS = np.where(Y, "yes", "no")
G = {"good": np.where(Y, 0.9, 0.1), "coin": np.full(10, 0.5)}
LOGS = np.random.default_rng(0).normal(-2, 1, (20, 3))
Side = enum.Enum("Side", ["HOME", "AWAY"])


def tables(positive, negative):
    return {name: pd.DataFrame({positive: p, negative: 1 - p}) for name, p in G.items()}


@pytest.mark.parametrize(
    ("header", "classes", "order"),
    [
        ((".pred_yes", ".pred_no"), ["no", "yes"], [1, 0]),
        (("P(Yes)", "P(No)"), ["no", "yes"], [1, 0]),
        (("carProb", "catProb"), ["cat", "car"], [1, 0]),
        (("p_not_spam", "p_spam"), ["spam", "not spam"], [1, 0]),
        (("home_win", "draw", "away_win"), ["away", "draw", "home"], [2, 1, 0]),
        (("Iris.setosa", "Iris.virginica"), ["Iris-virginica", "Iris-setosa"], [1, 0]),
        (("p_1", "p_-1"), [-1, 1], [1, 0]),
        (("p_10", "p_1", "p_100"), [1.0, 10.0, 100.0], [1, 0, 2]),
        (("TRUE", "FALSE"), [0, 1], [1, 0]),
        (("Yes", "No"), [False, True], [1, 0]),
        (("p_away", "p_home"), list(Side), [1, 0]),
        (("A", "a"), ["a", "A"], [1, 0]),
        (("p_0", "p_1"), ["yes", "no"], None),
        ((0, 1), ["yes", "no"], None),
        (("column_0", "column_1"), [1, 0], None),
        (("p_0", "p_1"), [1, 2], None),
        (("spam", "not_spam"), ["ham", "spam"], None),
    ],
)
def test_names_are_matched_only_if_they_name_the_classes(header, classes, order):
    assert headers.find_columns(header, labels.read_classes(classes)) == order


@pytest.mark.parametrize("header", [("p_yes", "p_no"), ("Yes", "No")])
def test_the_labels_stand_in_for_classes(header):
    fit = fit_mixture(tables(*header), WORDS)
    assert (fit.weights.tolist(), fit.classes.tolist()) == ([1, 0], ["yes", "no"])
    swapped = {name: table.iloc[:, ::-1] for name, table in tables(*header).items()}
    assert_array_equal(fit.predict(swapped), WORDS)


def test_a_name_that_contradicts_its_position_is_refused():
    assert fit_mixture(tables("p_yes", "rest"), WORDS, classes=["yes", "no"]).weights[0] == 1
    with pytest.raises(ValueError, match="Name each column by its class"):
        fit_mixture(tables("p_yes", "rest"), WORDS, classes=["no", "yes"])


def test_other_words_in_descending_order_are_judged_by_the_data():
    mail = np.where(Y, "spam", "ham")
    with pytest.raises(ValueError, match=r"classes=\['ham', 'spam'\]"):
        fit_mixture(G, mail, classes=["spam", "ham"])
    assert fit_mixture(G, np.where(Y, "churn", "stay"), classes=["stay", "churn"]).weights[0] == 1


@pytest.mark.parametrize("header", [("yes", "no"), ("p_yes", "p_no")])
@pytest.mark.parametrize("classes", [None, ["no", "yes"]])
def test_one_models_frame_is_not_two_rules(header, classes):
    with pytest.raises(ValueError, match="one model's probabilities"):
        fit_mixture(tables(*header)["good"], WORDS, classes=classes)


def test_columns_named_for_the_other_class_are_refused():
    frames, classes = tables("yes", "no"), ["no", "yes"]
    flat = pd.concat([table.add_prefix(f"{name}_") for name, table in frames.items()], axis=1)
    assert fit_mixture(flat.filter(like="yes"), WORDS, classes=classes).weights[0] == 1
    for probs in flat, flat.filter(like="no"), {name: table.no for name, table in frames.items()}:
        with pytest.raises(ValueError, match="each model's name"):
            fit_mixture(probs, WORDS, classes=classes)
    with pytest.raises(ValueError, match="one model's"):
        fit_mixture(flat.to_numpy()[:, ::2], WORDS, classes=classes).predict(frames["good"])


def test_indexes_must_agree_at_prediction():
    with pytest.raises(ValueError, match="another order"):
        fit_mixture(G, Y).predict(
            {"good": pd.Series(G["good"])[::-1], "coin": pd.Series(G["coin"])}
        )


def test_rules_may_be_numbered_like_the_classes():
    assert fit_mixture({"model_0": G["good"], "model_1": G["coin"]}, Y).weights[0] == 1


@pytest.mark.parametrize(
    "table",
    [
        list(LOGS.T),
        tuple(jnp.asarray(LOGS.T)),
        LOGS.T.tolist(),
        pd.DataFrame(LOGS.T, list("abc")),
        xr.DataArray(LOGS.T, {"model": list("abc")}, ["model", "row"]),
    ],
)
def test_a_vector_for_each_rule_is_not_taken_for_rows(table):
    with pytest.raises(ValueError, match="rows"):
        fit_mixture(table, log=True)


def test_labels_or_a_fit_settle_which_way_a_list_of_arrays_runs():
    rows = list(np.stack(list(G.values()), 1))
    fit = fit_mixture(rows, Y)
    assert_array_equal(fit.predict(rows), Y)
    with pytest.raises(ValueError, match="could be rows or rules"):
        fit.predict(rows[:2])


@pytest.mark.parametrize("library", [pd, pl])
def test_row_numbers_from_a_file_are_no_rule(library):
    text = pd.DataFrame(LOGS, columns=list("abc")).to_csv()
    with pytest.raises(ValueError, match="row numbers or identifiers"):
        fit_mixture(library.read_csv(io.StringIO(text)), log=True)
    with pytest.raises(ValueError, match="row numbers"):
        fit_mixture(library.read_csv(io.StringIO(text)).to_numpy(), log=True)


def test_identifiers_are_no_rule_but_a_rule_that_is_certain_is_one():
    with pytest.raises(ValueError, match="Column 'shop' of likelihoods"):
        fit_mixture({"p": A[:, 0], "shop": [17, 4, 230, 4, 9] * 2})
    with pytest.raises(ValueError, match="Pass it as sample_weight="):
        fit_mixture({"p": A[:, 0], "weight": np.full(10, 0.1)})
    assert fit_mixture({"p": A[:, 0], "certain": Y, "flat": np.ones(10)}).weights[2] == 1


def test_real_and_soft_targets_get_the_same_checks():
    predictions = {"low": [1, 2, 3, 4], "high": [3, 4, 5, 6]}
    assert_allclose(fit_mixture(predictions, [2, 3, 4, 5], loss="squared").weights, 0.5)
    with pytest.raises(ValueError, match="row numbers"):
        fit_mixture(pd.DataFrame(predictions).reset_index(), [2, 3, 4, 5], loss="squared")
    soft = oracles.binary(G["good"])
    assert_allclose(fit_mixture(G, soft).weights, [1, 0], atol=1e-6)
    with pytest.raises(ValueError, match="one model's"):
        fit_mixture(tables("yes", "no")["good"], soft, classes=["no", "yes"])


def test_log_densities_may_have_several_axes():
    grids = dict(zip("abc", LOGS.T.reshape(3, 4, 5), strict=True))
    assert oracles.log_gap(np.exp(LOGS), fit_mixture(grids, log=True).weights) < 1e-9
    with pytest.raises(ValueError, match="the first has"):
        fit_mixture(grids | {"c": grids["c"].T}, log=True)
    with pytest.raises(ValueError, match="log probability of every label"):
        fit_mixture({name: np.log(oracles.binary(p)) for name, p in G.items()}, log=True)
    with pytest.raises(ValueError, match="posterior draws"):
        fit_mixture({"a": xr.DataArray(grids["a"], dims=["draw", "y"])}, log=True)


@pytest.mark.parametrize(
    "change", [lambda grid: grid[::-1], lambda grid: grid[:, ::-1], lambda grid: grid.T]
)
def test_labelled_axes_must_agree(change):
    grid = xr.DataArray(LOGS[:3], {"site": list("uvw"), "day": [1, 2, 3]})
    with pytest.raises(ValueError, match="another order"):
        fit_mixture({"a": grid, "b": change(grid)}, log=True)


def test_a_fit_to_tables_does_not_take_one_row_for_two():
    fit = fit_mixture({name: oracles.binary(p) for name, p in G.items()}, Y)
    with pytest.raises(ValueError, match="even for one example"):
        fit.predict({"good": [0.1, 0.9], "coin": [0.2, 0.8]})
    assert fit.predict({"good": [[0.1, 0.9]], "coin": [[0.2, 0.8]]}).tolist() == [1]


@pytest.mark.parametrize("keys", [list(Side), ["a", 1]])
def test_keys_need_no_order(keys):
    fit = fit_mixture(table := dict(zip(keys, G.values(), strict=True)), Y)
    assert fit.to_dict() == dict(zip(keys, [1, 0], strict=True))
    assert_array_equal(fit.predict(table), Y)


def test_a_lazy_frame_is_named():
    with pytest.raises(ValueError, match=r"Pass likelihoods\.collect"):
        fit_mixture(pl.DataFrame(G).lazy())


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16, jnp.float32])
@pytest.mark.parametrize("num_labels", [2, 7])
def test_a_softmax_of_low_precision_is_normalised(dtype, num_labels):
    logits = np.random.default_rng(0).normal(size=(10, 2, num_labels)).astype(dtype)
    probs = jax.nn.softmax(jnp.asarray(logits))
    exact = np.asarray(probs, float) / np.asarray(probs, float).sum(-1, keepdims=True)
    for given in probs, np.asarray(probs, np.float32):
        fit = fit_mixture(given, Y)
        assert oracles.log_gap(oracles.seen(exact, Y), fit.weights) < 1e-9
        assert_allclose(fit.predict_proba(given), fit.weights @ exact, 1e-12)


def test_only_rounding_is_forgiven():
    fit = fit_mixture(np.where(A > 0.5, 1.00001, 0), [1] * 10)
    assert_allclose(fit.weights, [0.6, 0.4])
    assert fit.predict_proba([[1.00001, 1.00001]]).tolist() == [[0, 1]]
    for probs in np.full((10, 2), 1.01), np.full((10, 2, 2), 0.505):
        with pytest.raises(ValueError, match="row 0"):
            fit_mixture(probs, Y)


def test_a_rule_gains_nothing_by_summing_to_more_than_one():
    target, wrong = np.full(40, 1 / 40), np.tile([1.1, 0.9], 20) / 40
    y = np.arange(4000) % 40
    x = np.broadcast_to([target, 1.019 * wrong], (4000, 2, 40))
    rules = [jaxrules.Column(0), jaxrules.Column(1)]
    assert fit_mixture(x[:40], y[:40]).weights[0] > 0.999
    trained = jaxrules.fit_rule(jaxrules.Mixture(rules, [0.5, 0.5]), x[:40], y[:40], tol=1e-4)
    assert trained.rule.weights[0] > 0.8
    assert jaxrules.certify_difference(*rules[::-1], x, y, shift=0.5).mean > 0


def test_counts_and_weights_multiply():
    fit = fit_mixture(A[5:7], sample_weight=[0.3, 0.1], counts=[2, 4])
    assert_allclose(fit.weights, A_WEIGHTS)
