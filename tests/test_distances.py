import itertools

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


def random_distances(labels, points):
    """KL, quadratic, Hellinger and variation distance of many pairs, near and far, some sparse."""
    rng = np.random.default_rng(0)
    c, other = rng.dirichlet([0.3] * labels, (2, 4000, points))
    c[::4] = c[::4] == c[::4].max(-1, keepdims=True)
    h = c + 10 ** rng.uniform(-3, 0, (4000, 1, 1)) * (other - c)
    domain = rng.dirichlet([1] * points, 4000)
    return [
        np.asarray(jax.vmap(distance, (0, 0, None, 0))(Table(c), Table(h), X[:points], domain))
        for distance in TERMS
    ]


@pytest.mark.parametrize(("labels", "points"), [(2, 1), (5, 1), (3, 4)])
def test_the_inequalities_between_distances(labels, points):
    kl, quadratic, hellinger, variation = random_distances(labels, points)
    pairs = [
        (variation**2 / 2, kl),
        (quadratic, kl),
        (hellinger, kl),
        (hellinger, variation),
        (variation, 2 * np.sqrt(hellinger)),
        (variation**2, labels * quadratic),
    ]
    for lesser, greater in pairs:
        assert (lesser <= greater + 1e-12).all()
    # This one needs the mean of the square, so it holds at each point but not on average.
    assert (quadratic <= variation**2 / 2 + 1e-12).all() == (points == 1)


def test_counterexamples_to_the_printed_inequalities():
    def distances(c, h):
        return [float(distance(Table([c]), Table([h]), [0])) for distance in TERMS]

    kl, quadratic, hellinger, _ = distances([0.5, 0.5], [0.6, 0.4])
    assert kl < np.log(2) * np.sqrt(hellinger)
    kl, quadratic, *_ = distances([0.5, 0.5], [0.5001, 0.4999])
    assert quadratic / kl == pytest.approx(1, rel=1e-6)  # No larger constant holds.
    assert distances([0.9, 0.1], [1.0, 0.0])[:2] == [np.inf, pytest.approx(2 * 0.1**2)]


def test_the_bayes_rule_is_the_best_of_all_deterministic_rules():
    target, domain = Table(C), np.array([0.1, 0.2, 0.3, 0.4])
    answers = np.array(list(itertools.product(range(3), repeat=4)))
    errors = (1 - C[X, answers]) @ domain
    each = jax.vmap(jaxrules.zero_one_error, (None, 0, None, None))
    np.testing.assert_allclose(each(target, Table(np.eye(3)[answers]), X, domain), errors)
    assert jaxrules.bayes_error(target, X, domain) == pytest.approx(errors.min())
    optimal = jaxrules.BayesRule(target)
    assert jaxrules.zero_one_error(target, optimal, X, domain) == pytest.approx(errors.min())


def test_error_is_expected_zero_one_loss():
    x, y = np.divmod(np.arange(12), 3)
    expected = jaxrules.zero_one_loss(Table(H), x, y, C.ravel())
    assert jaxrules.zero_one_error(Table(C), Table(H), X) == pytest.approx(float(expected))
    assert np.isnan(jaxrules.zero_one_error(Table(C), Table(H[:3]), X))
