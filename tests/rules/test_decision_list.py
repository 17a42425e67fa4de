import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxrules
from jaxrules import DecisionList, Mixture

CUBE = np.array(list(itertools.product([False, True], repeat=3)))
LEAVES = np.array([[0.7, 0.2, 0.1], [0.05, 0.15, 0.8], [0.25, 0.5, 0.25]])
RULE = DecisionList([(1, False), [(0, True), (2, True)]], LEAVES)
FIRED = np.array([0 if not b else 1 if a and c else 2 for a, b, c in CUBE])


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
def test_the_first_condition_that_holds_answers(dtype):
    x = CUBE.astype(dtype)
    np.testing.assert_array_equal(RULE.fired(x), FIRED)
    np.testing.assert_allclose(jax.jit(DecisionList.probs)(RULE, x), LEAVES[FIRED], rtol=1e-6)


def test_intervals_missing_values_and_infinities():
    conditions = [(0, 1, 2), (0, -np.inf, 0), (0, 5, np.inf, True)]
    x = [[1], [1.5], [2], [3], [-np.inf], [np.inf], [np.nan]]
    assert DecisionList(conditions, np.eye(4)).fired(x).tolist() == [3, 0, 0, 3, 1, 2, 2]
    assert DecisionList([(0, True), (0, False)], np.eye(3)).fired([[np.nan]]).tolist() == [2]


def test_a_list_without_rules_is_its_default():
    assert DecisionList([], [[0.25, 0.75]]).probs(CUBE[:2]).tolist() == [[0.25, 0.75]] * 2


def test_a_column_out_of_range_gives_nan():
    assert np.isnan(RULE.probs(CUBE[:, :2])).all()


@pytest.mark.usefixtures("x64")
def test_thresholds_keep_their_digits_and_probs_follow_the_leaves():
    rule = DecisionList([(0, 1 + 1e-12, np.inf)], np.eye(2, dtype=np.float32))
    probs = rule.probs(np.array([[1.0], [1 + 2e-12]]))
    assert (probs.dtype, probs.tolist()) == (np.float32, [[0, 1], [1, 0]])


def test_the_gradient_is_minus_each_frequency_over_its_probability():
    y = np.array([0, 1, 2, 2, 0, 0, 1, 2])
    counts = np.zeros((3, 3))
    np.add.at(counts, (FIRED, y), 1)
    gradient = jax.grad(jaxrules.log_loss)(RULE, CUBE, y)
    np.testing.assert_allclose(gradient.leaves, -counts / 8 / LEAVES, rtol=1e-5)
    stepped = optax.apply_updates(RULE, jax.tree.map(lambda g: -0.1 * g, gradient)).project()
    np.testing.assert_array_equal(stepped.conditions, RULE.conditions)
    np.testing.assert_allclose(stepped.leaves.sum(1), 1, rtol=1e-6)
    assert jax.tree.leaves(RULE.trainable()) == [False, True]


def test_lists_of_one_shape_share_a_program_under_vmap():
    other = DecisionList([[(2, False), (0, False)], (1, True)], LEAVES[::-1])
    both = jax.tree.map(lambda *leaves: jnp.stack(leaves), RULE, other)
    probs = jax.vmap(lambda rule: rule.probs(CUBE))(both)
    np.testing.assert_array_equal(probs, [RULE.probs(CUBE), other.probs(CUBE)])


def test_shift_floor_and_mixture():
    mixture = Mixture([RULE.shift(0.3), DecisionList([], [[1, 0, 0]])], [0.5, 0.5])
    expected = (0.7 * LEAVES[FIRED] + 0.1 + [1, 0, 0]) / 2
    np.testing.assert_allclose(mixture.probs(CUBE), expected, rtol=1e-6)
    assert RULE.shift(0.3).floor(3) == pytest.approx(0.135)


def test_rounding_onto_the_cover_moves_only_the_leaves():
    rounded = RULE.round_to_cover(4)
    assert (4 * rounded.leaves).tolist() == [[3, 1, 0], [0, 1, 3], [1, 2, 1]]
    np.testing.assert_array_equal(rounded.fired(CUBE), FIRED)


@pytest.mark.parametrize(
    "conditions", [[(0, 2)], [(0,)], [(-1, True)], [[(0.5, True)]], [0], [("a", True)]], ids=str
)
def test_a_malformed_literal_is_refused(conditions):
    with pytest.raises(ValueError, match=r"conditions\[0\]"):
        DecisionList(conditions, np.eye(2))
