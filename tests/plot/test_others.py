import dataclasses
import importlib
import math
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxrules import Bootstrap, fit_mixture, plot
from tests.plot.reading import lines, ticks


@pytest.fixture(scope="module")
def fit():
    table = np.c_[np.eye(3), np.full(3, 0.01)]
    return fit_mixture(table, sample_weight=[1, 6, 3], names=["a", r"$\bad$", "c", "unused"])


def test_weights_are_sorted_with_their_names_and_intervals(fit):
    lower, upper = np.array([0.15, 0.5, 0.2, 0]), np.array([0.2, 0.7, 0.4, 0.05])
    ax = plot.weights(Bootstrap(lower, upper, 0.9, np.zeros((1, 4)), np.zeros(1), fit))
    intervals, dots = ax.collections
    assert (ticks(ax.yaxis), ax.yaxis_inverted()) == ([r"\$\bad\$", "c", "a", "unused"], True)
    assert_allclose(dots.get_offsets(), [[0.6, 0], [0.3, 1], [0.1, 2], [0, 3]], atol=1e-8)
    ends = np.array(intervals.get_segments())[..., 0]
    assert_allclose(ends, [[0.5, 0.7], [0.2, 0.4], [0.15, 0.2], [0, 0.05]])
    assert (dots.get_facecolors() == 1).all(1).tolist() == [False, False, False, True]
    assert "90%" in ax.get_xlabel()


def test_hidden_weights_are_owned_up_to(fit):
    ax = plot.weights(fit, most=1)
    assert_allclose(ax.collections[0].get_offsets(), [[0.6, 0]])
    assert "3 more, of total weight 0.4" in ax.get_xlabel()


def test_tails_match_a_sum_of_binomial_terms_and_the_formulas():
    drawn = lines(plot.tails(0.1, 100))
    thresholds, exact = drawn["exact"].get_data()
    terms = [math.comb(100, k) * 0.1**k * 0.9 ** (100 - k) for k in range(101)]
    assert_allclose(exact, [sum(terms[round(100 * q) :]) for q in thresholds])
    assert exact[-1] <= 1e-12 < exact[-2]
    at_a_fifth = [
        np.interp(0.2, *drawn[name].get_data()) for name in ("Markov", "Hoeffding", "Chernoff")
    ]
    assert_allclose(at_a_fifth, [0.5, 0.13534, 0.01179], atol=1e-5)


@pytest.mark.parametrize(("mean", "m"), [(0.5, 1), (0.999, 10), (1e-9, 5), (0.3, 10**9)])
def test_no_bound_is_below_the_exact_tail(mean, m):
    *bounds, exact = (line.get_ydata() for line in plot.tails(mean, m).lines)
    assert 2 <= len(exact) <= 200
    assert (np.array(bounds) >= exact * (1 - 1e-9)).all()


def test_bad_input(fit):
    for draw, cause in [
        (lambda: plot.weights(fit.weights), "one mixture's weights"),
        (lambda: plot.weights(dataclasses.replace(fit, weights=[np.nan])), "must be finite"),
        (lambda: plot.weights(fit, most=0), "most"),
        (lambda: plot.tails(1.5, 10), "mean"),
        (lambda: plot.tails(0.5, 2.5), "m must"),
    ]:
        with pytest.raises(ValueError, match=cause):
            draw()


def test_a_missing_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        importlib.reload(plot)
