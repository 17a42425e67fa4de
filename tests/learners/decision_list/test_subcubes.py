import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxrules import best_decision_list, fit_decision_list
from jaxrules.learners.decision_list import subcubes
from jaxrules.losses import LOSSES
from tests.learners.decision_list import oracles


def samples(count, rows, variables, labels):
    """Skewed columns, a repeated one, and many empty cells and ties."""
    rng = np.random.default_rng(variables)
    x = rng.random((count, rows, variables)) < rng.random((count, 1, variables))
    x[::3, :, -1] = x[::3, :, 0]
    counts = rng.poisson(0.6, (count, rows, labels)) * rng.choice([1, 0.37], (count, 1, 1))
    return x, counts


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize(
    ("loss", "variables", "max_rules", "labels"),
    [("log", 5, 3, 3), ("quadratic", 3, 9, 2), ("log", 46, 2, 2), ("log", 2, 0, 2)],
)
def test_it_matches_brute_force_and_the_exact_search(loss, variables, max_rules, labels):
    xs, tables = samples(12 if variables < 10 else 3, 14, variables, labels)
    rules = jax.vmap(lambda *sample: best_decision_list(*sample, max_rules, loss=loss))(xs, tables)
    for i, (x, counts) in enumerate(zip(xs, tables, strict=True)):
        rule = jax.tree.map(lambda leaf, i=i: np.asarray(leaf)[i], rules)
        x, y, weights = x.repeat(labels, 0), np.tile(np.arange(labels), 14), counts.ravel()
        found = LOSSES[loss].mean(rule, x, y, weights)
        assert_allclose(found, oracles.least_loss(x.T, y, weights, loss, max_rules), atol=1e-12)
        settings = {"loss": loss, "max_rules": max_rules, "max_terms": 1, "exact": True}
        fit = fit_decision_list(x, y, counts=weights, **settings)
        assert_allclose(found, fit.loss, atol=1e-12)


def test_the_wide_case_above_takes_moments_by_pairs():
    assert subcubes.num_sets(46, 2) > subcubes._FEW_SETS


X = np.array([[0, 0, 1], [0, 1, 1], [1, 0, 0], [1, 1, 1]])
COUNTS = np.array([[3.0, 1], [3, 1], [0, 2], [0, 5]], np.float32)


def test_a_rule_that_gains_nothing_is_left_out_and_the_leaves_have_derivatives():
    rule = best_decision_list(X, COUNTS, 3)
    assert (rule.leaves.dtype, set(rule.fired(X).tolist())) == (np.float32, {0, 3})
    slope = jax.grad(lambda counts: best_decision_list(X, counts, 3).probs(X)[0, 0])(COUNTS)
    assert_allclose(slope, [[2 / 64, -6 / 64]] * 2 + [[0, 0]] * 2)


def test_bad_values_give_nan_and_absurd_sizes_are_refused():
    for x, counts in (2 * X, COUNTS), (X, -COUNTS), (X, COUNTS * np.nan):
        assert jnp.isnan(best_decision_list(x, counts, 3).leaves).all()
    with pytest.raises(ValueError, match="too many subcubes"):
        best_decision_list(np.zeros((4, 100)), COUNTS, 10)
