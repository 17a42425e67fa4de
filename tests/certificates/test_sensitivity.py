import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom

from jaxrules import bootstrap, fit_mixture, influence
from tests import oracles
from tests.oracles import A

A_INFLUENCE = np.array([1 / 15] * 6 + [-1 / 10] * 4)


def test_copies_share_the_influence_and_unused_rules_have_none():
    table = {"a": A[:, 0], "copy": A[:, 0], "b": A[:, 1], "zero": np.zeros(10)}
    found = influence(table)
    assert_allclose(found.values, np.outer(A_INFLUENCE, [0.5, 0.5, -1, 0]), atol=1e-9)
    assert_allclose(found.sizes, np.abs(A_INFLUENCE))
    assert list(found.to_dataframe()) == list(table)
    assert found.summary().splitlines()[3].split()[:4] == ["6", "0.1", "b", "(+0.1)"]


def test_influence_is_in_the_users_own_sample_weights():
    with np.errstate(divide="ignore"):
        logs = np.log([*A[[0, -1]], [0, 0]]) - 800
    found = influence(logs, log=True, sample_weight=[60, 40, 0])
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
    with pytest.warns(UserWarning, match="sample_size=1000,"):
        found = bootstrap(np.eye(2), sample_weight=[300, 700], resamples=38)
    assert "needs at least 39" in found.summary()
    assert "needs" not in dataclasses.replace(found, level=0.9).summary()


def test_an_unknown_influence_is_not_reported_as_none():
    assert "unknown" in dataclasses.replace(influence(A), values=np.nan * A).summary()


@pytest.mark.parametrize(
    "options", [{"resamples": 0}, {"level": 95}, {"seed": -1}, {"sample_size": 0.5}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must"):
        bootstrap(A, **options)
