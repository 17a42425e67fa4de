import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxrules import Acceptor, Mixture, Table, log_loss, train

EVEN_A = Acceptor.from_dfa([[1, 0], [0, 1]], {0})
WORDS = [(), (0,), (0, 0), (0, 1, 0, 1)]


def padded(words, width=4):
    return np.array([[*word, *[-1] * (width - len(word))] for word in words])


def random_acceptor(seed, states=3, letters=2, labels=3):
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.ones(states), (states, letters))
    return Acceptor(transitions, rng.dirichlet(np.ones(labels), states))


def over_all_paths(transitions, outputs, word):
    total = 0
    for path in itertools.product(range(len(outputs)), repeat=len(word)):
        states = (0, *path)
        steps = [transitions[q, a, r] for q, a, r in zip(states, word, path, strict=False)]
        total = total + math.prod(steps) * outputs[states[-1]]
    return total


def survival(chance):
    return Acceptor(np.float32([[[chance, 1 - chance]], [[0, 1]]]), np.float32([1, 0]))


def is_finite(tree):
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree))


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("letters", [2, 20])
def test_agrees_with_a_sum_over_all_paths(letters):
    rule = random_acceptor(0, letters=letters)
    words = [(), (1,), (letters - 1, 0), (0, 1, letters - 1, 1)]
    expected = np.array([over_all_paths(rule.transitions, rule.outputs, word) for word in words])
    assert_allclose(jax.jit(Acceptor.probs)(rule, padded(words)), expected, rtol=1e-12)
    # Scaled down this far, every entry takes the path through log space.
    faint = rule.replace(outputs=rule.outputs * 1e-200)
    logs = jax.jit(Acceptor.log_probs)(faint, padded(words))
    assert_allclose(logs, np.log(expected * 1e-200), rtol=1e-12)


@pytest.mark.usefixtures("x64")
def test_the_gradient_is_true_even_at_transitions_of_zero():
    word = WORDS[-1]
    gradient = jax.grad(log_loss)(EVEN_A, padded([word]), np.array([1])).transitions
    for index in np.ndindex(gradient.shape):
        moved = EVEN_A.transitions.copy()
        moved[index] += 1e-7
        slope = -np.log(over_all_paths(moved, EVEN_A.outputs, word)[1]) / 1e-7
        assert gradient[index] == pytest.approx(slope, abs=1e-5)


@pytest.mark.parametrize(
    ("rule", "width"),
    [(EVEN_A, 4), (Acceptor.from_dfa([[1, 0, 2], [0, 1, 1], [2, 0, 1]], [1, 0, 1]), 9)],
    ids=["plain", "with an unreachable state, an unused letter and more padding"],
)
def test_even_number_of_a(rule, width):
    x = padded(WORDS, width)
    assert rule.probs(x).tolist() == [[0, 1], [1, 0], [0, 1], [0, 1]]
    assert_allclose(rule.transitions.sum(-1), 1)
    value, gradient = jax.value_and_grad(log_loss)(rule, x, np.array([1, 0, 1, 1]))
    assert value == 0
    assert is_finite(gradient)


def test_no_columns_means_empty_strings():
    assert EVEN_A.probs(np.zeros((2, 0), int)).tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("chance", [0.5, 0.3])
@pytest.mark.compiler
def test_long_strings_do_not_underflow(chance):
    x, y = np.zeros((1, 2000), int), np.array([1])
    value, gradient = jax.value_and_grad(log_loss)(survival(chance), x, y)
    assert value.dtype == np.float32
    assert value == pytest.approx(-2000 * math.log(chance), rel=1e-6)
    assert gradient.transitions[0, 0, 0] == pytest.approx(-2000 / chance, rel=1e-3)
    assert is_finite(gradient)


def test_nor_does_a_mixture_of_acceptors():
    x, y = np.zeros((1, 200), int), np.array([1])
    rules = [survival(0.5), survival(0.49), survival(0.51), survival(1), survival(np.nan)]
    mixture = Mixture(rules, np.float32([0.25, 0.75, 0, 0, 0]))
    value, gradient = jax.value_and_grad(log_loss)(mixture, x, y)
    likelihoods = np.array([0.5, 0.49, 0.51]) ** 200
    mixed = likelihoods @ [0.25, 0.75, 0]
    assert value == pytest.approx(-math.log(mixed), rel=1e-6)
    assert_allclose(gradient.weights[:3], -likelihoods / mixed, rtol=1e-3)
    assert gradient.weights[3] < -1e20
    assert is_finite(gradient.weights)


def test_a_mixture_keeps_the_gradient_in_a_probability_of_zero():
    mixture = Mixture([Table([[1.0, 0.0]]), Table([[0.5, 0.5]])], [0.5, 0.5])
    assert jax.grad(log_loss)(mixture, np.array([0]), np.array([1])).rules[0].table[0, 1] == -2


def test_what_is_no_letter_or_no_state_gives_nan():
    probs = EVEN_A.probs([[2, 0], [-2, 0], [0.5, 0], [0, -1]])
    assert np.isnan(probs).all(1).tolist() == [True, True, True, False]
    assert np.isnan(Acceptor.from_dfa([[0, 2], [0, 1]], {0}).probs([[1]])).all()


def test_shapes_are_checked():
    with pytest.raises(AssertionError, match="assert_shape"):
        Acceptor(np.ones((2, 1, 2)) / 2, [1, 0, 0]).probs([[0]])
    with pytest.raises(AssertionError, match="assert_rank"):
        EVEN_A.probs([0, 1])


def test_it_can_be_built_under_jit_and_vmap():
    def accepts(table, accepting):
        return Acceptor.from_dfa(table, accepting).probs(padded(WORDS))[:, 1]

    tables, accepting = jnp.array([[[1, 0], [0, 1]], [[1, 1], [1, 1]]]), jnp.eye(2, dtype=bool)
    assert jax.jit(jax.vmap(accepts))(tables, accepting).tolist() == [[1, 0, 1, 1], [0, 1, 1, 1]]


def test_the_shift_of_the_output_has_no_exceptions():
    shifted = Acceptor.from_dfa([[0, 0]], {0}).shift(0.2)
    assert_allclose(shifted.probs(padded(WORDS)), [[0.1, 0.9]] * 4, rtol=1e-6)
    assert shifted.floor(2) == pytest.approx(0.1)


def test_the_shift_of_the_transitions_has_a_floor_and_a_bounded_cost():
    x = padded([w for n in range(1, 5) for w in itertools.product(range(2), repeat=n)])
    shifted = EVEN_A.shift_transitions(0.2, length=4)
    probs = np.asarray(shifted.probs(x))
    assert isinstance(shifted, Acceptor)
    assert shifted.floor(2) == pytest.approx(0.2 / (4 * 2)) == probs.min()
    assert (probs >= 0.8 * np.asarray(EVEN_A.probs(x))).all()


def test_that_shift_refuses_the_empty_string_and_states_of_one_kind():
    probs = EVEN_A.shift_transitions(0.2, 4).probs(padded(WORDS))
    assert np.isnan(probs[:, 0]).tolist() == [True, False, False, False]
    all_accept = Acceptor.from_dfa([[1, 0], [0, 1]], {0, 1})
    assert np.isnan(all_accept.shift_transitions(0.2, 4).probs(padded(WORDS))).all()


def test_the_floor_lies_under_every_probability():
    rule = random_acceptor(1)
    words = [w for n in range(5) for w in itertools.product(range(2), repeat=n)]
    assert 0 < rule.floor(3) <= rule.probs(padded(words)).min()


def test_rounding_onto_the_cover_moves_predictions_as_little_as_promised():
    rule, grid = random_acceptor(2).replace(outputs=np.eye(2)[[0, 1, 1]]), 50
    rounded = rule.round_to_cover(grid)
    assert_allclose(rounded.transitions * grid, np.round(rounded.transitions * grid), atol=1e-4)
    assert_allclose(rounded.outputs, rule.outputs)
    moved = np.abs(rounded.probs(padded(WORDS)) - rule.probs(padded(WORDS))).max()
    assert 0 < moved <= 4 * 3 / (4 * grid)


def test_projected_training_repairs_a_wrong_transition():
    words = [w for n in range(5) for w in itertools.product(range(2), repeat=n)]
    x, y = padded(words), np.array([word.count(0) % 2 == 0 for word in words], int)
    wrong = Acceptor.from_dfa([[1, 0], [0, 0]], [0.9, 0.1])
    training = train(wrong, x, y, loss="quadratic", constraint="project", max_steps=200)
    assert_allclose(training.rule.transitions, EVEN_A.transitions, atol=1e-3)
