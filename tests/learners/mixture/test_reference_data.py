"""Public data sets with known optima. They are kept beside the checkout, not in it."""

import pathlib

import numpy as np
import pandas as pd
import pytest

from jaxrules import fit_mixture
from tests import oracles

DATA = pathlib.Path(__file__).parents[4] / "shared" / "data" / "mixtures"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data/mixtures is absent")


def read(name):
    return pd.read_csv(DATA / name)


def support(fit):
    return {i + 1: round(weight, 4) for i, weight in enumerate(fit.weights.tolist()) if weight}


@pytest.mark.parametrize(
    ("name", "loss", "used"),
    [
        ("portfolio_nyse_o", -0.000977498915, [6, 9, 20, 23, 26]),
        ("portfolio_djia", -0.000424168968, [3, 4, 8]),
        ("mixsqp_flashr", 0.786947905550, [1, 2, 3, 4, 5, 6, 7]),
        ("mixsqp_paper_sim", 0.198913553935, [1, 11, 14, 15]),
    ],
)
def test_likelihood_tables(name, loss, used):
    frame = read(f"{name}.csv.gz")
    fit = fit_mixture(frame)
    assert fit.loss == pytest.approx(loss, abs=1e-11)
    assert oracles.log_gap(frame.to_numpy(), fit.weights) < 1e-9
    assert list(support(fit)) == used


def test_the_best_rebalanced_nyse_portfolio():
    frame = read("portfolio_nyse_o.csv.gz")
    assert np.prod(frame.to_numpy() @ fit_mixture(frame).weights) == pytest.approx(250.60, abs=5e-3)


def test_tacks_is_no_worse_than_the_published_solution():
    frame = read("tacks.csv")
    fit = fit_mixture(frame.drop(columns="weight"), sample_weight=frame["weight"])
    assert fit.loss <= 2.000861572186
    assert fit.loss == pytest.approx(2.000861571543, abs=1e-10)


def test_eight_schools():
    fit = fit_mixture(read("eight_schools_loo.csv"), log=True)
    assert fit.weights.tolist() == [0, 1]
    assert fit.loss == pytest.approx(3.839605660279, abs=1e-11)


@pytest.mark.parametrize(
    ("loss", "least", "weights"),
    [
        ("log", 1.036081627960, {1: 0.5001, 3: 0.2226, 7: 0.1581, 8: 0.1192}),
        ("quadratic", 0.623299343308, {1: 0.5148, 3: 0.0923, 7: 0.1722, 8: 0.2206}),
    ],
)
def test_football(loss, least, weights):
    frame = read("football_bookmakers.csv.gz")
    implied = 1 / frame.iloc[:, 6:].to_numpy().reshape(-1, 8, 3)
    probs = implied / implied.sum(2, keepdims=True)
    fit = fit_mixture(probs, frame["result"], classes=["H", "D", "A"], loss=loss)
    assert fit.loss == pytest.approx(least, abs=1e-11)
    assert support(fit) == weights
    with pytest.raises(ValueError, match="classes="):
        fit_mixture(probs, frame["result"], loss=loss)
    with pytest.raises(ValueError, match="sum to 1"):
        fit_mixture(implied, frame["result"], classes=["H", "D", "A"], loss=loss)
