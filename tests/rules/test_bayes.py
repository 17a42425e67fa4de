import jax
import numpy as np

import jaxrules
from jaxrules import Table

TARGET = Table(np.float32([[0.2, 0.5, 0.3], [0.4, 0.2, 0.4]]))


def test_it_is_certain_of_the_first_most_probable_label():
    rule, x = jaxrules.BayesRule(TARGET), np.array([0, 1, 2])
    probs = jax.jit(jaxrules.BayesRule.probs)(rule, x)
    np.testing.assert_array_equal(probs, [[0, 1, 0], [1, 0, 0], [np.nan] * 3])
    assert probs.dtype == np.float32
    assert rule.sample(jax.random.key(0), x).tolist() == [1, 0, 3]


def test_its_target_is_frozen_and_projected():
    rule = jaxrules.BayesRule(Table([[2.0, 0.0]]))
    assert jax.tree.leaves(rule.trainable()) == [False]
    assert rule.project().target.table.tolist() == [[1, 0]]
