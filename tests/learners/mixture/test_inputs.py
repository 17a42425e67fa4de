"""What `fit_mixture` accepts and refuses."""

import enum

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from jaxrules import Descent, fit_mixture
from scripts import baselines
from tests import oracles
from tests.oracles import A_WEIGHTS, A

PROBS, LABELS = oracles.classifiers(np.random.default_rng(3), 40, 3)
WEIGHTS = baselines.slsqp(oracles.seen(PROBS, LABELS))
CLASSES = ["home", "draw", "away"]
WORDS = np.array(CLASSES)[LABELS]
FRAMES = {name: pd.DataFrame(PROBS[:, i], columns=CLASSES) for i, name in enumerate("abc")}
FRAMES["b"] = FRAMES["b"][CLASSES[::-1]]
Result = enum.Enum("Result", CLASSES)


def changed(array, index, value):
    array = np.array(array, dtype=object if isinstance(value, str) else None)
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("table", "names"),
    [
        (A.tolist(), (0, 1)),
        (np.asfortranarray(A), (0, 1)),
        (jnp.asarray(A), (0, 1)),
        ((10 * A).astype(int), (0, 1)),
        (pd.DataFrame(A, columns=["p", "q"]), ("p", "q")),
        (pd.DataFrame(A, columns=["p", "q"], dtype="Float64"), ("p", "q")),
        (pl.DataFrame(A, schema=["p", "q"]), ("p", "q")),
        ({"p": A[:, 0], "q": pd.Series(A[:, 1])}, ("p", "q")),
    ],
)
def test_containers(table, names):
    fit = fit_mixture(table)
    assert_allclose(fit.weights, A_WEIGHTS, atol=1e-7)
    assert fit.names == names


def test_inputs_are_not_written_to():
    for table, log in (A * 1e-200, False), (np.log(A), True):
        table.flags.writeable = False
        assert fit_mixture(table, log=log).converged


@pytest.mark.parametrize(
    "classes",
    [
        CLASSES,
        [7, -3, 0],
        [2, 0, 1],
        [0.5, 2.5, 1.5],
        ["1", 1, None],
        list(Result),
        list(enum.Enum("Word", {word: word for word in CLASSES}, type=str)),
        [(0, 1), (1, 0), ()],
    ],
)
def test_labels_of_any_type(classes):
    fit = fit_mixture(PROBS, [classes[i] for i in LABELS], classes=classes)
    assert_allclose(fit.weights, WEIGHTS, atol=1e-6)
    assert fit.predict(PROBS).tolist() == [classes[i] for i in (fit.weights @ PROBS).argmax(1)]


@pytest.mark.parametrize(
    "labels",
    [WORDS, pd.Series(WORDS, dtype="category"), pd.DataFrame({"y": WORDS}), pl.Series(WORDS)],
)
def test_label_containers(labels):
    assert_allclose(fit_mixture(PROBS, labels, classes=CLASSES).weights, WEIGHTS, atol=1e-6)


def test_booleans_and_whole_floats_need_no_classes():
    assert_allclose(fit_mixture(PROBS, 1.0 * LABELS).weights, WEIGHTS, atol=1e-6)
    fit = fit_mixture(A, [True] * 10)
    assert_allclose(fit.weights, A_WEIGHTS)
    assert fit.predict(A).dtype == bool


@pytest.mark.parametrize("probs", [FRAMES, list(FRAMES.values()), pd.concat(FRAMES, axis=1)])
@pytest.mark.parametrize("classes", [None, sorted(CLASSES)])
def test_columns_named_by_class_are_matched_by_name(probs, classes):
    fit = fit_mixture(probs, WORDS, classes=classes)
    assert_allclose(fit.weights, WEIGHTS, atol=1e-6)
    assert fit.classes.tolist() == (classes or CLASSES)
    order = [CLASSES.index(label) for label in fit.classes]
    assert_allclose(fit.predict_proba(probs), (fit.weights @ PROBS)[:, order])


def test_classes_give_the_order_of_columns_with_other_names():
    frames = {name: frame[CLASSES].set_axis(list("1x2"), axis=1) for name, frame in FRAMES.items()}
    fit = fit_mixture(frames, WORDS, classes=dict.fromkeys(CLASSES).keys())
    assert_allclose(fit.weights, WEIGHTS, atol=1e-6)
    assert_allclose(fit.predict_proba(frames), fit.weights @ PROBS)
    reversed_frames = {name: frame.iloc[:, ::-1] for name, frame in frames.items()}
    with pytest.raises(ValueError, match="Keep one order"):
        fit.predict_proba(reversed_frames)
    with pytest.raises(ValueError, match="Keep one order"):
        fit_mixture(frames | {"b": reversed_frames["b"]}, WORDS, classes=CLASSES)


def test_column_names_that_spell_the_classes_are_matched():
    frames = [pl.DataFrame(PROBS[:, i, ::-1], schema=["2", "1", "0"]) for i in range(3)]
    assert_allclose(fit_mixture(frames, LABELS, classes=[0, 1, 2]).weights, WEIGHTS, atol=1e-6)


@pytest.mark.parametrize("probs", [PROBS.astype(np.float32), PROBS.round(3)])
def test_sums_off_by_rounding_are_accepted(probs):
    assert_allclose(fit_mixture(probs, LABELS).weights, WEIGHTS, atol=0.01)


NAMED = pd.DataFrame(changed(A, (3, 1), np.nan), columns=["p", "q"])
BAD = [
    ((changed(A, (3, 1), np.nan),), {}, "likelihoods .* got nan at row 3, column 1"),
    ((changed(A, (3, 1), np.inf),), {}, "got inf at row 3, column 1"),
    ((changed(A, (3, 1), -0.1),), {}, "got -0.1 at row 3, column 1"),
    ((changed(A, (3, 1), "n/a"),), {}, "got 'n/a' at row 3, column 1"),
    ((changed(A, (3, 1), np.inf),), {"log": True}, "log_likelihoods .* row 3, column 1"),
    ((np.ma.masked_less(A, 0.5),), {}, "row 0, column 1"),
    ((NAMED,), {}, "row 3, column 'q'"),
    ((NAMED,), {"log": True}, "row 3, column 'q'"),
    ((NAMED.astype("Float64"),), {}, "row 3, column 'q'"),
    ((pd.DataFrame(A, columns=["p", "p"]),), {}, "'p' occurs 2 times"),
    ((np.log(A),), {}, "log=True"),
    ((A + 0j,), {}, "real numbers"),
    (([[0.1, 0.2], [0.3]],), {}, "rows differ in length"),
    (({"p": [0.1, 0.2], "q": [0.3]},), {}, r"\['q'\] has shape"),
    ((A[:0],), {}, "no rows"),
    ((A[:, :0],), {}, "no columns"),
    ((A[:, 0],), {}, "must have shape"),
    ((PROBS,), {}, "need labels"),
    ((changed(PROBS, (5, 2, 1), np.nan), LABELS), {}, "probs .* row 5, column 2, label 1"),
    ((changed(PROBS, (5, 2), 0.35), LABELS), {}, "sum to 1 .* row 5, column 2"),
    ((changed(A, (3, 1), 1.2), [1] * 10), {}, "at most 1; got 1.2 at row 3, column 1"),
    ((changed(A, 4, 0), [1] * 10), {}, "row 4 probability zero"),
    ((PROBS[:0], []), {}, "no rows"),
    ((PROBS, changed(LABELS, 7, -1)), {}, "labels .* got -1 at row 7"),
    ((PROBS, changed(LABELS, 7, 3)), {}, "got 3 at row 7"),
    ((PROBS, changed(1.0 * LABELS, 7, np.nan)), {}, "got nan at row 7"),
    ((PROBS, LABELS[1:]), {}, "39 entries, but probs has 40 rows"),
    ((PROBS.swapaxes(0, 1), LABELS), {}, r"ordered \(examples, rules, labels\)"),
    ((PROBS, np.eye(3)[LABELS][..., None]), {}, "one-dimensional"),
    ((PROBS[:, 0], LABELS), {}, r"P\(label 1\)"),
    ((PROBS, WORDS), {}, "classes="),
    ((PROBS, changed(WORDS, 7, "void")), {"classes": CLASSES}, "got 'void' at row 7"),
    ((PROBS, WORDS), {"classes": CLASSES[:2]}, "classes has 2 entries"),
    ((PROBS, WORDS), {"classes": ["home"] * 3}, "distinct"),
    ((PROBS, WORDS), {"classes": set(CLASSES)}, "column order"),
    (
        (FRAMES | {"c": FRAMES["c"].set_axis(list("1x2"), axis=1)}, WORDS),
        {},
        r"\['c'\] has the columns",
    ),
    ((FRAMES | {"c": PROBS[:, 2]}, WORDS), {}, "mixes data frames with arrays"),
    (([NAMED["p"], NAMED["p"]],), {}, "list of series"),
    ((A,), {"sample_weight": [1] * 9}, "sample_weight must have one entry per example"),
    ((A,), {"sample_weight": [1] * 9 + [-1]}, "sample_weight .* row 9"),
    ((A,), {"sample_weight": [0] * 10}, "all are zero"),
    ((A,), {"init": [1, 1, 1]}, "init must have one entry per rule"),
    ((A,), {"init": {"z": 1}}, "'z'"),
    ((A,), {"names": ["p"]}, "names has 1 entries"),
    ((A,), {"loss": "hinge"}, "loss must be one of"),
    ((A,), {"loss": "quadratic"}, "needs labels"),
    ((A,), {"classes": [0, 1]}, "needs labels"),
    ((A, [1] * 10), {"log": True}, "no labels"),
    ((A,), {"tol": -1}, "tol"),
    ((A,), {"max_steps": 1.5}, "max_steps"),
    ((A,), {"solver": "simplex"}, "solver must be one of"),
    ((A,), {"solver": Descent}, "solver must be a name, a built solver"),
    ((A,), {"solver": "descent"}, "needs tol="),
    ((A,), {"solver": Descent(0.1, 2), "tol": 0.1}, "tol does not apply"),
    ((2 * A,), {"solver": Descent(0.1, 2)}, "at most 1 for Descent"),
    ((PROBS, LABELS), {"solver": Descent(0.1, 2)}, "num_labels=2"),
]


@pytest.mark.parametrize(("arguments", "options", "message"), BAD, ids=[case[2] for case in BAD])
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        fit_mixture(*arguments, **options)


def test_tracers_are_pointed_to_solve():
    with pytest.raises(ValueError, match=r"jaxrules\.solve"):
        jax.jit(fit_mixture)(A)
    with pytest.raises(ValueError, match=r"jaxrules\.solve"):
        jax.jit(lambda: fit_mixture(A).weights)()
