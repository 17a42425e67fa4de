import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

from jaxrules import simplex


@pytest.mark.usefixtures("x64")
def test_rows_and_derivatives_match_optax():
    values = np.random.default_rng(0).normal(size=(200, 7))
    reference = optax.projections.projection_simplex
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        expected = jax.vmap(reference)(values), jax.vmap(jax.jacrev(reference))(values)
    assert_allclose(simplex.project(values), expected[0], atol=1e-14)
    assert_allclose(jax.vmap(jax.jacrev(simplex.project))(values), expected[1], atol=1e-14)


def test_large_float32_entries_keep_their_digits():
    projected = simplex.project(np.repeat(np.float32([100000 + 1 / 128, 100000]), 500))
    assert_allclose(projected, np.repeat([0.002, 0], 500), atol=1e-9)


def test_floor_mask_and_nan():
    assert_allclose(simplex.project(jnp.array([5.0, 0, 0]), floor=0.1), [0.8, 0.1, 0.1], rtol=1e-6)
    projected = simplex.project(jnp.array([[0, -jnp.inf, 0], [0, jnp.nan, 0]]))
    assert projected[0].tolist() == [0.5, 0, 0.5]
    assert np.isnan(projected[1]).all()


@pytest.mark.usefixtures("x64")
def test_direction_matches_root_finding():
    rng = np.random.default_rng(1)
    for pull, held in zip(rng.normal(size=(50, 6)), rng.random((50, 6)) < 0.6, strict=True):
        held[0] = False

        def moved(level, pull=pull, held=held):
            return np.where(held, np.maximum(pull - level, 0), pull - level)

        level = brentq(lambda level, moved=moved: moved(level).sum(), -9, 9, xtol=1e-14)
        assert_allclose(jax.jit(simplex.project_direction)(pull, held), moved(level), atol=1e-12)


@pytest.mark.usefixtures("x64")
def test_rounding_gives_powers_and_shrinks_no_weight_by_more_than_the_base():
    weights = np.random.default_rng(2).dirichlet([0.3] * 5, 300)
    rounded = np.asarray(simplex.round_to_powers(weights, 0.8))
    exponents = np.log(rounded / rounded[:, :1]) / np.log(0.8)
    assert_allclose(exponents, exponents.round(), atol=1e-9)
    assert_allclose(rounded.sum(1), 1)
    assert (rounded >= 0.8 * weights).all()
