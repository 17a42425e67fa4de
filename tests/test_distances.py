import jax
import numpy as np
import pytest
from scipy.special import rel_entr

import jaxrules
from jaxrules import Table

pytestmark = pytest.mark.usefixtures("x64")
TERMS = {
    jaxrules.kl_divergence: rel_entr,
    jaxrules.quadratic_distance: lambda c, h: (c - h) ** 2,
    jaxrules.hellinger_distance: lambda c, h: (np.sqrt(c) - np.sqrt(h)) ** 2,
    jaxrules.variation_distance: lambda c, h: np.abs(c - h),
}
C = np.array([[0.5, 0.5, 0.0], [1.0, 0.0, 0.0], [0.2, 0.3, 0.5], [0.0, 0.0, 1.0]])
H = np.array([[0.6, 0.3, 0.1], [0.9, 0.1, 0.0], [0.2, 0.3, 0.5], [1.0, 0.0, 0.0]])
X = np.arange(4)


@pytest.mark.parametrize("distance", TERMS)
def test_definitions_with_zeros_and_finite_gradients(distance):
    terms = TERMS[distance](C, H).sum(1)
    assert distance(Table(C), Table(H), X) == pytest.approx(terms.mean())
    value, gradients = jax.value_and_grad(distance, (0, 1))(Table(C), Table(H), X, [1, 2, 5, 0])
    assert value == pytest.approx(terms[:3] @ [1, 2, 5] / 8)
    assert all(np.isfinite(gradient.table).all() for gradient in gradients)


@pytest.mark.parametrize(
    ("distance", "loss"),
    [
        (jaxrules.kl_divergence, jaxrules.log_loss),
        (jaxrules.quadratic_distance, jaxrules.quadratic_loss),
    ],
)
def test_a_distance_is_a_difference_of_expected_losses(distance, loss):
    domain = np.array([0.2, 0.3, 0.5, 0])
    x, y = np.divmod(np.arange(12), 3)
    joint = (domain[:, None] * C).ravel()
    difference = loss(Table(H), x, y, joint) - loss(Table(C), x, y, joint)
    assert distance(Table(C), Table(H), X, domain) == pytest.approx(float(difference))


def test_hellinger_distance_pulls_a_zero_up():
    gradient = jax.grad(jaxrules.hellinger_distance, 1)(Table([[0.5, 0.5]]), Table([[1.0, 0]]), [0])
    assert gradient.table[0, 0] == pytest.approx(1 - np.sqrt(0.5))
    assert -np.inf < gradient.table[0, 1] < -1e6
