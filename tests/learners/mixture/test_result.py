import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics

from jaxrules import Descent, fit_mixture, log_loss
from tests import oracles
from tests.oracles import A

FRAME = pd.DataFrame({"p": A[:, 0], "idle": 0.45, "q": A[:, 1]})
EXPECTED = oracles.binary([0.6] * 6 + [0.4] * 4)


@pytest.fixture(scope="module")
def fit():
    return fit_mixture(FRAME, ["yes"] * 10, classes=["no", "yes"])


def test_summary_explains_a_zero_and_states_the_gains(fit):
    lines = fit.summary().splitlines()
    [idle] = [line for line in lines if line.startswith("idle")]
    assert idle.split()[:3] == ["idle", "0", "0.798508"]
    assert "ratio 0.9 against 1" in idle
    gains = np.log(EXPECTED[:, 1] / A[:, 0]), np.log(EXPECTED[:, 1] / (1.45 / 3))
    shown = [f"{gain.mean():.6f} (standard error {stats.sem(gain):.2g})" for gain in gains]
    assert lines[-2:] == [
        f"Gain over the best single rule (p): {shown[0]}",
        f"Gain over the plain average: {shown[1]}",
    ]


def test_summary_under_quadratic_loss():
    summary = fit_mixture([[0.3, 0.6]], [0], loss="quadratic").summary()
    assert "slope 0.36 against 0: adding it raises the loss" in summary


@pytest.mark.parametrize(
    "x",
    [
        FRAME,
        FRAME.to_numpy(),
        pd.DataFrame(FRAME.to_numpy()),
        oracles.binary(FRAME),
        FRAME[["q", "p"]].assign(note="text"),
        pl.DataFrame({"q": A[:, 1], "p": A[:, 0]}),
        {"q": A[:, 1], "p": A[:, 0], "idle": None},
        FRAME.assign(idle=np.nan).to_numpy(),
    ],
)
def test_prediction_matches_by_name_and_never_reads_an_unused_rule(fit, x):
    assert_allclose(fit.predict_proba(x), EXPECTED)
    assert fit.predict(x).tolist() == ["yes"] * 6 + ["no"] * 4


def test_integer_names_are_names():
    frame = pd.DataFrame(A)
    for trained, asked in ([1, 0], [0, 1]), ([0, 1], [1, 0]):
        assert_allclose(fit_mixture(frame[trained], [1] * 10).predict_proba(frame[asked]), EXPECTED)


def test_prediction_of_no_rows(fit):
    assert fit.predict_proba(FRAME[:0]).shape == (0, 2)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (FRAME[["p", "idle"]], "lacks the rule 'q'"),
        (A, "x has 2 rules"),
        (FRAME.assign(q=np.nan), "row 0, column 'q'"),
        (FRAME.assign(q=np.nan).to_numpy(), "row 0, column 2"),
        (np.full((1, 3, 4), 0.25), "4 labels"),
    ],
)
def test_bad_input_at_prediction(fit, x, message):
    with pytest.raises(ValueError, match=message):
        fit.predict_proba(x)


def test_a_fit_to_likelihoods_predicts_only_from_every_labels_probability():
    fit = fit_mixture(A)
    assert_allclose(fit.predict_proba(oracles.binary(A)), EXPECTED)
    with pytest.raises(ValueError, match="saw no labels"):
        fit.predict_proba(A)


@pytest.mark.parametrize("solver", [None, Descent(0.1, 3, step="adaptive")])
def test_predictions_and_the_rule_have_the_reported_loss(solver):
    probs, labels = oracles.classifiers(np.random.default_rng(3), 40, 3)
    fit = fit_mixture(probs, labels, solver=solver)
    assert metrics.log_loss(labels, fit.predict_proba(probs)) == pytest.approx(fit.loss)
    with jax.enable_x64(True):
        assert log_loss(fit.rule, probs, labels) == pytest.approx(fit.loss)
