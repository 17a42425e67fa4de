import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import jaxrules
from jaxrules import Column, FunctionRule, Mixture, Rule, Table, log_loss

P = np.array([[0.7, 0.3, 0.0], [0.1, 0.1, 0.8]])
Q = np.array([[0.2, 0.2, 0.6], [0.5, 0.25, 0.25]])
X = np.array([1, 0, 1])


def lookup(logits, x):
    return jax.nn.softmax(jnp.asarray(logits)[x])


SOFTMAX = FunctionRule(lookup, np.log(Q))
RULES = {
    "table": (Table(P), P),
    "function": (SOFTMAX, Q),
    "shifted": (Table(P).shift(0.3), 0.7 * P + 0.1),
    "mixture": (Mixture([Table(P), SOFTMAX], [0.25, 0.75]), 0.25 * P + 0.75 * Q),
    "nested": (
        Mixture([Mixture([Table(P), SOFTMAX], [0.5, 0.5]).shift(0.3), Table(Q)], [0.5, 0.5]),
        0.175 * P + 0.675 * Q + 0.05,
    ),
}
every_rule = pytest.mark.parametrize(("rule", "table"), RULES.values(), ids=RULES)


@every_rule
def test_probabilities_eagerly_and_under_jit_and_vmap(rule, table):
    def probs(rule):
        return rule.probs(X)

    batch = jax.tree.map(lambda leaf: np.stack([leaf, leaf]), rule)
    for result in probs(rule), jax.jit(probs)(rule), jax.vmap(probs)(batch)[1]:
        assert_allclose(result, table[X], atol=1e-6)
    assert_allclose(np.exp(rule.log_probs(X)), table[X], atol=1e-6)


@every_rule
def test_samples_follow_the_rule(rule, table):
    labels = np.asarray(rule.sample(jax.random.key(0), np.zeros(20_000, int)))
    frequencies = np.bincount(labels, minlength=3) / len(labels)
    assert (np.abs(frequencies - table[0]) <= 4 * np.sqrt(table[0] / len(labels))).all()


@every_rule
def test_projection_repairs_a_gradient_step_and_keeps_a_valid_rule(rule, table):
    rng = np.random.default_rng(0)
    moved = jax.tree.map(lambda leaf: leaf + rng.normal(size=np.shape(leaf)), rule)
    probs = moved.project().probs(X)
    assert probs.min() >= 0
    assert_allclose(probs.sum(1), 1, rtol=1e-6)
    assert_allclose(rule.project().probs(X), table[X], atol=1e-6)


def test_shifts_and_components_are_frozen():
    mask = Mixture([Table(P), SOFTMAX], [0.5, 0.5]).shift(0.1).trainable()
    paths = [jax.tree_util.keystr(path) for path, on in jax.tree.leaves_with_path(mask) if on]
    assert paths == [".rule.weights"]
    assert Table(P).trainable().table is SOFTMAX.trainable().params is True


def test_optax_trains_a_table():
    rule, optimizer = Table(jnp.full((1, 2), 0.5)), optax.sgd(0.05)
    state, x, y = optimizer.init(rule), np.zeros(4, int), np.array([0, 0, 0, 1])

    @jax.jit
    def step(rule):
        updates, _ = optimizer.update(jax.grad(log_loss)(rule, x, y), state)
        return optax.apply_updates(rule, updates).project()

    for _ in range(200):
        rule = step(rule)
    assert_allclose(rule.table, [[0.75, 0.25]], atol=1e-5)


def test_a_rule_of_weight_zero_is_silent_even_if_nan():
    broken = FunctionRule(lambda scale, x: scale * jnp.full((len(x), 3), jnp.nan), 1.0)
    mixture = Mixture([broken, Table(Q)], [0.0, 1.0])
    assert_allclose(mixture.probs(X), Q[X], rtol=1e-6)
    gradient = jax.grad(log_loss)(mixture, X, X)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))
    assert np.isnan(mixture.replace(weights=np.array([0.1, 0.9])).probs(X)).all()


def test_points_outside_a_table_give_nan():
    assert np.isnan(Table(P).probs([-1, 2, 0.5])).all()
    assert Table(P).sample(jax.random.key(0), [2]).tolist() == [3]


def test_shapes_are_checked():
    with pytest.raises(AssertionError, match="assert_shape"):
        Mixture([Table(P)], [0.5, 0.5]).probs(X)
    with pytest.raises(AssertionError, match="assert_equal_shape"):
        Mixture([Table(P), Table(P[:, :2])], [0.5, 0.5]).probs(X)
    with pytest.raises(AssertionError, match="dimension"):
        Column(2).probs(np.ones((1, 2, 2)))


@pytest.mark.usefixtures("x64")
def test_dtype_follows_the_probabilities():
    assert Mixture([Table(np.float32(P))], [1.0]).shift(0.1).probs(X).dtype == np.float32
    assert Table(P).probs(X).dtype == np.float64


def test_a_users_rule_needs_only_probs():
    class Coin(Rule):
        bias: float

        def probs(self, x):
            return jnp.tile(jnp.array([1 - self.bias, self.bias]), (len(x), 1))

    gradient = jax.grad(log_loss)(Coin(0.25), X, np.ones(3, int))
    assert gradient.bias == pytest.approx(-4)


def test_rounding_never_carries_a_mixture_past_one():
    rules, x = [Column(i) for i in range(50)], np.ones((1, 50), np.float32)
    for weights in np.random.default_rng(0).dirichlet(np.ones(50), 10):
        assert 1 - 1e-6 < Mixture(rules, weights).probs(x)[0, 1] <= 1


def test_absurd_nesting_is_refused_before_it_hangs(tmp_path):
    coin = Table([[0.5, 0.5]])
    nested = list(itertools.accumulate([coin] * 191, lambda a, b: Mixture([a, b], [0.5, 0.5])))
    assert nested[40].probs([0]).tolist() == [[0.5, 0.5]]
    for attempt in (
        lambda: nested[190].probs([0]),
        lambda: jaxrules.save(nested[190], tmp_path / "rule"),
        lambda: jaxrules.fit_rule(nested[190], [0], [0]),
        lambda: jaxrules.log_loss(nested[40], [0], [0]),
    ):
        with pytest.raises(ValueError, match="nested"):
            attempt()
    jaxrules.save(nested[100], tmp_path / "rule")
    assert jaxrules.load(tmp_path / "rule").probs([0]).tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.usefixtures("x64")
def test_a_mixture_of_many_columns_has_a_small_program_and_the_true_gradient(binary):
    rng = np.random.default_rng(0)
    probs, y = rng.dirichlet([1, 1], (7, 100)), rng.integers(2, size=7)
    weights, seen = np.r_[0, 0, rng.dirichlet(np.ones(98))], probs[np.arange(7), :, y]
    probs[:, 0] = np.nan  # Its weight is zero.
    rule, x = Mixture([Column(i) for i in range(100)], weights), probs[..., 1] if binary else probs
    loss, gradient = jax.value_and_grad(log_loss)(rule, x, y)
    assert_allclose(loss, -np.log(seen @ weights).mean())
    assert_allclose(gradient.weights[1:], -(seen / (seen @ weights)[:, None]).mean(0)[1:])
    assert len(str(jax.make_jaxpr(log_loss)(rule, x, y)).splitlines()) < 400
