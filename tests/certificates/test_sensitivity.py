import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import beta, binom

from jaxrules import bootstrap, fit_mixture, influence
from tests import oracles
from tests.oracles import STRAINS, A

A_INFLUENCE = np.array([1 / 15] * 6 + [-1 / 10] * 4)


def test_copies_share_the_influence_and_unused_rules_have_none():
    table = {"a": A[:, 0], "copy": A[:, 0], "b": A[:, 1], "zero": np.zeros(10)}
    found = influence(table)
    assert_allclose(found.values, np.outer(A_INFLUENCE, [0.5, 0.5, -1, 0]), atol=1e-9)
    assert_allclose(found.sizes, np.abs(A_INFLUENCE))
    assert list(found.to_dataframe()) == list(table)
    assert found.summary().splitlines()[3].split()[:4] == ["6", "0.1", "b", "(+0.1)"]


def test_influence_is_that_of_one_example():
    with np.errstate(divide="ignore"):
        logs = np.log([*A[[0, -1]], [0, 0]]) - 800
    found = influence(logs, log=True, counts=[60, 40, 0])
    assert_allclose(found.values[:, 0], [1 / 150, -1 / 100, np.nan])


def test_influence_predicts_the_refit_under_quadratic_loss():
    probs, labels = oracles.classifiers(np.random.default_rng(1), 40, 6)
    found = influence(probs, labels, loss="quadratic")
    row = found.sizes.argmax()
    up, down = (
        fit_mixture(probs, labels, loss="quadratic", sample_weight=1 + step * np.eye(40)[row])
        for step in (1e-3, -1e-3)
    )
    assert found.sizes[row] > 0.01
    assert_allclose(found.values[row], (up.weights - down.weights) / 2e-3, atol=1e-6)


def test_one_rule_alone_feels_no_influence():
    assert "None of the 10 examples" in influence(A[:, :1]).summary()


def test_the_bootstrap_of_a_coin_is_binomial_and_copies_share_it():
    table = np.array([[1.0, 1, 0]] * 30 + [[0, 0, 1]] * 70 + [[0, 0, 0]])
    found = bootstrap(table, sample_weight=[1] * 100 + [0], resamples=2000, level=0.9)
    heads = 200 * found.samples[:, 0]
    assert_allclose(heads, heads.round(), atol=1e-6)
    assert_allclose(found.samples[:, 0], found.samples[:, 1])
    assert_allclose(
        [found.lower[2], found.upper[2]], binom.ppf([0.05, 0.95], 100, 0.7) / 100, atol=0.011
    )
    assert found.gaps.max() <= 1e-10
    assert found.summary().startswith("90% intervals from 2,000 resamples")
    assert found.to_dataframe().loc[2, "weight"] == pytest.approx(0.7)


def test_counts_are_resampled_as_the_examples_that_they_stand_for():
    def draw(seed):
        return bootstrap(np.eye(2), sample_weight=[3, 7], sample_size=10**6, seed=seed).samples

    assert draw(0)[:, 0].std() == pytest.approx(np.sqrt(0.21e-6), rel=0.1)
    assert_array_equal(draw(0), draw(0))
    assert (draw(0) != draw(1)).any()


def test_intervals_that_would_mislead_say_so():
    with pytest.warns(UserWarning, match="counts="):
        found = bootstrap(np.eye(2), sample_weight=[300, 700], resamples=38)
    assert "needs at least 39" in found.summary()
    assert "needs" not in dataclasses.replace(found, level=0.9).summary()


def test_an_unknown_influence_is_not_reported_as_none():
    assert "unknown" in dataclasses.replace(influence(A), values=np.nan * A).summary()


@pytest.mark.parametrize(
    "options",
    [
        {"resamples": 0},
        {"resamples": 10**11},
        {"groups": [1] * 10},
        {"level": 95},
        {"seed": -1},
        {"sample_size": 0.5},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must"):
        bootstrap(A, **options)


def test_influence_under_a_prior_and_soft_labels_predicts_the_refit():
    soft, step = np.c_[A[::-1, 0], 1 - A[::-1, 0]] * 0.5 + 0.25, 1e-3 * np.eye(10)[0]
    up, down = (fit_mixture(A, soft, prior=[1, 2], counts=1 + s).weights for s in (step, -step))
    assert_allclose(influence(A, soft, prior=[1, 2]).values[0], (up - down) / 2e-3, rtol=1e-5)


def test_intervals_span_all_the_optima():
    found = bootstrap(STRAINS, counts=[2500] * 4)
    assert_allclose(found.lower, 0, atol=0.02)
    assert ((found.upper >= 0.5) & (found.upper < 0.52)).all()
    assert "not unique" in found.summary()


@pytest.mark.parametrize(
    ("labels", "loss"), [(None, "log"), ([1, 1], "quadratic"), ([1, 1], "squared")]
)
def test_a_small_weight_is_covered(labels, loss):
    """Each example tells its rule, so the count is binomial and the coverage can be summed."""
    hits = np.arange(14)
    found = [
        bootstrap(np.eye(2), labels, loss=loss, counts=[k + 1e-9, 100 - k], resamples=400)
        for k in hits
    ]
    lower, upper = np.transpose([(f.lower[0], f.upper[0]) for f in found])
    for weight in np.linspace(0.002, 0.06, 30):
        assert binom.pmf(hits, 100, weight) @ ((lower <= weight) & (weight <= upper)) > 0.92
    assert_allclose(upper, beta.ppf(0.975, hits + 1, 100 - hits), rtol=0.15)
    assert found[0].samples[:, 0].max() < 1e-6  # So a percentile interval would miss.


def test_groups_are_drawn_whole_and_a_prior_is_never_resampled():
    rows = np.arange(500) % 50
    table = np.eye(2)[(rows < 15) * 1]
    found = bootstrap(table, groups=[f"site {row}" for row in rows], prior=[0, 100])
    drawn = (600 * found.samples[:, 1] - 100) / 10
    assert_allclose(drawn, drawn.round(), atol=1e-5)
    assert (drawn.mean(), drawn.var()) == pytest.approx((15, 50 * 0.3 * 0.7), rel=0.12)
