import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy import special

import jaxrules
from jaxrules import FunctionRule, Gated, Mixture, Table, log_loss

_rng = np.random.default_rng(0)
EXPERTS, GATE = _rng.dirichlet([1, 1], (3, 4)), _rng.dirichlet([1, 1, 1], 4)
RULE, POINTS = Gated(list(map(Table, EXPERTS)), Table(GATE)), np.arange(4)


def linear(weights, x):
    return x @ weights


def from_logits(*logits):
    return FunctionRule(linear, jnp.array([logits], jnp.float32), logits=True)


def test_it_mixes_with_each_inputs_own_weights():
    expected = np.einsum("ns,snk->nk", GATE, EXPERTS)
    assert_allclose(RULE.probs(POINTS), expected, rtol=1e-6)
    assert_allclose(jax.jit(Gated.log_probs)(RULE, POINTS), np.log(expected), rtol=1e-5)
    assert EXPERTS.min() < RULE.floor(2) <= expected.min()
    with pytest.raises(ValueError, match="a label for each of the 2 rules; it has 3"):
        RULE.replace(rules=RULE.rules[:2]).probs(POINTS)


def test_a_rule_is_silent_where_its_weight_is_zero():
    rule = Gated([Table([[1.0, 0], [np.nan] * 2]), Table([[0.5, 0.5], [0, 1]])], Table(np.eye(2)))
    assert rule.probs([0, 1]).tolist() == [[1, 0], [0, 1]]
    assert rule.log_probs([0, 1]).tolist() == [[0, -np.inf], [-np.inf, 0]]
    assert np.isnan(rule.replace(gate=Table(np.full((2, 2), 0.5))).log_probs([1])).all()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda r: r,
        lambda r: Mixture([r, r], [0.5, 0.5]),
        lambda r: Gated([r, r], from_logits(0, 1)),
    ],
    ids=["alone", "mixed", "gated"],
)
def test_a_logit_of_a_hundred_has_a_finite_loss_and_its_true_gradient_in_float32(wrap):
    def loss(rule):
        return log_loss(wrap(rule), jnp.ones((1, 1)), jnp.array([0]))

    value, gradient = jax.value_and_grad(loss)(from_logits(0, 100))
    assert_allclose(value, 100, rtol=1e-6)
    assert_allclose(gradient.params, [[-1, 1]], rtol=1e-4)


def test_a_gate_that_is_sure_of_the_wrong_rule_can_still_learn():
    rule = Gated([from_logits(0, 300), from_logits(300, 0)], from_logits(200, 0))
    value, gradient = jax.value_and_grad(log_loss)(rule, jnp.ones((1, 1)), jnp.array([0]))
    assert_allclose([value, *gradient.gate.params[0]], [200, 1, -1], rtol=1e-5)


def test_one_logit_for_two_labels_is_refused():
    with pytest.raises(ValueError, match="a logit for each label"):
        from_logits(1).probs(jnp.ones((3, 1)))


def test_training_finds_the_gate_and_leaves_the_rules(tmp_path):
    x = np.c_[np.linspace(-2, 2, 9), np.ones(9)].repeat(2, 0)
    y, slopes = np.tile([0, 1], 9), np.array([[0, 2.0], [0, -0.5]])
    logits = np.array([[[0, 0], [2.0, 0]], [[0, 0], [0, 2.0]]])
    truth = np.einsum("ms,smk->mk", special.softmax(x @ slopes, 1), special.softmax(x @ logits, 2))
    rules = [FunctionRule(linear, weights, logits=True) for weights in logits]
    start = Gated(rules, FunctionRule(linear, np.zeros((2, 2)), logits=True))
    fit = jaxrules.fit_rule(start, x, y, optax.lbfgs(), sample_weight=truth[np.arange(18), y])
    assert_allclose(np.diff(fit.rule.gate.params), np.diff(slopes), atol=0.01)
    assert_allclose(fit.rule.rules[0].params, logits[0])

    jaxrules.save(fit, tmp_path / "fit.npz")
    loaded = jaxrules.load(tmp_path / "fit.npz", code=[linear])
    assert_allclose(loaded.predict_proba(x), truth, atol=1e-3)
