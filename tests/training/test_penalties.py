import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

from jaxrules import FunctionRule, Table, fit_rule, train
from tests.children import ROOT

X = np.random.default_rng(0).normal(size=(20, 2))
Y = (X[:, 0] > 0).astype(int)  # Separable, so that only a penalty gives an optimum.
LBFGS = optax.lbfgs()


def linear(weights, x):
    return x @ weights


START = FunctionRule(linear, np.zeros((2, 2)), logits=True)


def mean_loss(weights):
    return -special.log_softmax(X @ weights.reshape(2, 2), 1)[np.arange(20), Y].mean()


def test_a_ridge_gives_the_penalised_optimum_and_is_reported_apart():
    best = optimize.minimize(lambda w: mean_loss(w) + 0.1 * w @ w, np.zeros(4), tol=1e-9)
    fit = fit_rule(START, X, Y, LBFGS, penalty=0.1)
    assert_allclose(fit.rule.params.ravel(), best.x, atol=1e-4)
    assert_allclose([fit.loss, fit.penalty], [mean_loss(best.x), 0.1 * best.x @ best.x], atol=1e-4)
    assert fit.losses[-1] == pytest.approx(best.fun)
    assert f"plus a penalty of {fit.penalty:.6f}" in fit.summary()


def test_a_function_of_the_rule_can_be_a_prior_on_a_table():
    def laplace(rule):
        return -jnp.log(rule.table).sum() / 4

    fit = fit_rule(Table([[0.5, 0.5]]), [0] * 4, [0] * 4, LBFGS, penalty=laplace)
    assert_allclose(fit.rule.table, [[5 / 6, 1 / 6]], atol=1e-4)


def test_the_strength_can_be_traced():
    def size(strength):
        return jnp.abs(train(START, X, Y, penalty=strength, max_steps=100).rule.params).max()

    weak, strong = jax.vmap(size)(jnp.array([0.01, 1.0]))
    assert weak > 5 * strong > 0


@pytest.mark.parametrize(
    ("rule", "penalty", "message"),
    [
        (START, -1, "penalty must be finite and not negative"),
        (START, "l2", "penalty must hold numbers"),
        (START, lambda rule: rule.params, r"penalty\(rule\) must be a single number"),
        (START, lambda rule: np.inf, "finite at the start"),
        (Table([[0.5, 0.5]]), 0.1, "trains only distributions"),
    ],
)
def test_bad_penalties_are_refused(rule, penalty, message):
    with pytest.raises(ValueError, match=message):
        fit_rule(rule, X if rule is START else np.zeros(20, int), Y, penalty=penalty)


def test_the_manuals_recipe_for_equinox():
    pytest.importorskip("equinox")
    page = (ROOT / "docs/training.md").read_text("utf-8")
    names = {}
    with jax.numpy_dtype_promotion("standard"):
        exec(re.search(r"(?s)```python\n(import equinox.*?)```", page)[1], names)
    assert names["fit"].predict(names["x"]).tolist() == [0, 1, 1, 0]
    with jax.numpy_dtype_promotion("standard"):
        logits = np.array([names["trained"](row) for row in names["x"]])
    assert_allclose(special.softmax(logits, 1), names["fit"].predict_proba(names["x"]), atol=1e-5)
