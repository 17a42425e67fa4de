import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from jaxrules import Column, Mixture, Table, log_loss, quadratic_loss
from jaxrules.losses import ALL_LOSSES, zero_one_loss
from tests.oracles import A, binary

pytestmark = pytest.mark.usefixtures("x64")
both_losses = pytest.mark.parametrize("loss", [log_loss, quadratic_loss])
every_loss = pytest.mark.parametrize("loss", [log_loss, quadratic_loss, zero_one_loss])


@pytest.mark.parametrize("weighted", [False, True])
def test_losses_match_scikit_learn(weighted):
    rng = np.random.default_rng(0)
    table, x, y = rng.dirichlet([1] * 3, 5), rng.integers(5, size=40), rng.integers(3, size=40)
    weights = rng.random(40) if weighted else None
    expected = metrics.log_loss(y, table[x], sample_weight=weights)
    assert log_loss(Table(table), x, y, weights) == pytest.approx(expected)
    expected = 3 * metrics.mean_squared_error(np.eye(3)[y], table[x], sample_weight=weights)
    assert quadratic_loss(Table(table), x, y, weights) == pytest.approx(expected)
    expected = metrics.zero_one_loss(y, table[x].argmax(1), sample_weight=weights)
    assert zero_one_loss(Table(table), x, y, weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [("log", [np.log(2), np.inf]), ("quadratic", [0.5, 2]), ("zero-one", [0, 1])],
)
def test_example_losses_at_a_tie_and_at_a_certain_mistake(loss, expected):
    assert_allclose(ALL_LOSSES[loss].per_example(np.array([[0.5, 0.5], [1, 0]]), [0, 1]), expected)


def test_no_hidden_epsilon():
    assert log_loss(Table([[1.0, 0.0]]), [0], [1]) == np.inf
    assert log_loss(Table([[1.0, 1e-300]]), [0], [True]) == pytest.approx(300 * np.log(10))


def test_a_rule_at_zero_can_come_back():
    mixture = Mixture([Table(binary(column)) for column in A.T], [0.0, 1.0])
    gradient = jax.grad(log_loss)(mixture, np.arange(10), np.ones(10, int))
    assert_allclose(gradient.weights, [-2.5, -1])


def test_a_probability_at_zero_can_come_back():
    mixture = Mixture([Table([[1.0, 0.0]]), Table([[0.5, 0.5]])], [0.5, 0.5])
    assert_allclose(jax.grad(log_loss)(mixture, [0], [1]).rules[0].table, [[0, -2]])


@both_losses
def test_examples_of_weight_zero_change_neither_loss_nor_gradient(loss):
    rule = Mixture([Table([[1.0, 0.0], [0.4, 0.6]]), Table([[1.0, 0.0], [0.9, 0.1]])], [0.5, 0.5])
    # An impossible label, a point outside the table and a label out of range.
    padded = jax.value_and_grad(loss)(rule, [0, 1, 0, -1, 1], [0, 1, 1, 0, 7], [1, 1, 0, 0, 0])
    plain = jax.value_and_grad(loss)(rule, [0, 1], [0, 1])
    for got, expected in zip(jax.tree.leaves(padded), jax.tree.leaves(plain), strict=True):
        assert_allclose(got, expected, equal_nan=False)


@every_loss
def test_bad_values_give_nan(loss):
    rule = Table([[0.5, 0.5]])
    assert all(np.isnan(loss(rule, [0], [label])) for label in (-1, 2, 0.5))
    assert np.isnan(loss(rule, [0, 0], [0, 1], [2, -1]))
    assert np.isnan(loss(rule, [1], [0]))


@every_loss
def test_lengths_are_checked(loss):
    with pytest.raises(AssertionError, match="assert_shape"):
        loss(Table([[0.5, 0.5]]), [0, 0], [1])


def test_a_large_strided_numpy_input_gives_the_plain_mean():
    x = np.random.default_rng(0).uniform(0.1, 0.9, (2**12, 2**11))[::-1, ::2]
    loss = log_loss(Column(7), x, np.arange(len(x)) % 2)
    assert loss == pytest.approx(-np.log([1 - x[::2, 7], x[1::2, 7]]).mean(), rel=1e-5)
