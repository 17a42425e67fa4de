"""Public tables, and the held-out log loss of the best other list learner on each."""

import pathlib

import numpy as np
import pandas as pd
import pytest

from jaxrules import fit_decision_list
from tests.learners.decision_list import oracles

DATA = pathlib.Path(__file__).parents[4] / "shared" / "data" / "decision_lists"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data/decision_lists is absent")


def read(pattern):
    if "{}" in pattern:
        parts = [pd.read_csv(DATA / pattern.format(part)) for part in ("train", "test")]
    else:
        frame = pd.read_csv(DATA / pattern)
        order = np.random.default_rng(0).permutation(len(frame))
        parts = [frame.iloc[rows] for rows in np.split(order, [int(0.7 * len(frame))])]
    return [(part.iloc[:, :-1], part.iloc[:, -1].to_numpy()) for part in parts]


@pytest.mark.parametrize(
    ("pattern", "most_loss", "most_errors"),
    [
        ("compas_binary_{}.csv", 0.6030 + 0.002, 0.33),
        ("mushroom.csv", 0.0013 + 0.002, 0),
        ("tic_tac_toe.csv", 0.0513, 0),
        ("car.csv", 0.1746, 0.05),
        ("adult_{}.csv.gz", 0.2955, 0.1494),
    ],
)
def test_held_out_loss(pattern, most_loss, most_errors):
    train, (x, y) = read(pattern)
    fit = fit_decision_list(*train)
    probs = fit.predict_proba(x).clip(min=0.001)
    seen = probs[y[:, None] == fit.classes] / probs.sum(1)
    assert -np.log(seen).mean() <= most_loss
    assert np.mean(fit.predict(x) != y) <= most_errors
    assert fit.num_rules <= 50


def test_the_exact_search_solves_compas():
    x, y = read("compas_binary_{}.csv")[0]
    rows, weights = np.unique(np.c_[x, y], axis=0, return_counts=True)
    least = oracles.least_loss(rows[:, :-1].T == 1, rows[:, -1], weights, "log", 5)
    fit = fit_decision_list(x, y, exact=True, max_rules=5)
    assert (fit.loss, fit.gap) == (pytest.approx(least, abs=1e-12), 0)
