import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxrules import sampling

pytestmark = pytest.mark.usefixtures("x64")
DRAWS = 20_000
WEIGHTS = np.array([0.5, 0, 0.01, 3, 0.49, 0])
draw = jax.jit(jax.vmap(sampling.draw_counts, (0, None, None)))


def keys(count=DRAWS):
    return jax.random.split(jax.random.key(0), count)


@pytest.mark.parametrize("size", [1.0, 7.0, 300.0, 1e6, 1e15])
def test_each_count_is_binomial(size):
    counts = np.array(draw(keys(), size, WEIGHTS))
    assert (counts.sum(1) == size).all()
    assert not counts[:, WEIGHTS == 0].any()
    rng = np.random.default_rng(0)
    for column, p in zip(counts.T[WEIGHTS > 0], WEIGHTS[WEIGHTS > 0] / 4, strict=True):
        if size > 1e9:
            levels = stats.norm.cdf(column, size * p, (size * p * (1 - p)) ** 0.5)
        else:  # Spreading each atom over its mass makes the levels uniform.
            masses = stats.binom.pmf(column, size, p)
            levels = stats.binom.cdf(column, size, p) - rng.random(DRAWS) * masses
        assert stats.kstest(levels, "uniform").pvalue > 1e-3


def test_many_outcomes_scatter_as_chi_squared():
    weights = np.random.default_rng(0).dirichlet(np.full(301, 5.0))
    counts = np.array(draw(keys(300), 1e6, weights))
    assert (counts.sum(1) == 1e6).all()
    statistics = ((counts - 1e6 * weights) ** 2 / (1e6 * weights)).sum(1)
    assert stats.kstest(statistics, stats.chi2(300).cdf).pvalue > 1e-3


def test_the_hat_covers_the_binomial_and_the_masses_are_right():
    sizes, chances = [1, 2, 3, 5, 9, 20, 50, 200], np.geomspace(1e-4, 0.5, 60)
    n, p, k = np.meshgrid(np.array(sizes, float), chances, np.arange(201.0))
    n, p, k = n[k <= n], p[k <= n], k[k <= n]
    exact = stats.binom.logpmf(k, n, p) - stats.binom.logpmf(np.floor((n + 1) * p), n, p)
    np.testing.assert_allclose(jax.jit(sampling._log_mass_over_mode)(k, n, p), exact, atol=1e-10)
    reach = (np.abs(k - n * p) + 0.5) * np.exp(exact / 2)
    assert (reach <= np.array(sampling._half_width(n, p))).all()


@pytest.mark.parametrize(
    ("size", "scale"), [(-1.0, 1), (np.nan, 1), (np.inf, 1), (5.0, 0), (5.0, -1)]
)
def test_bad_values_give_nan(size, scale):
    assert jnp.isnan(draw(keys(), size, scale * WEIGHTS)).all()
