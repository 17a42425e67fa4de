"""What every fit owes, whatever learned it."""

import copy

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxrules
from tests.saving import examples

FITS = [name for name in examples.INPUTS if name.endswith("Fit")]


@pytest.mark.parametrize("name", FITS)
def test_every_fit_meets_the_contract(name):
    fit, x = examples.models()[name], examples.INPUTS[name]
    assert isinstance(fit, jaxrules.Fit)
    assert isinstance(fit.loss, float | None)
    assert fit.gap is None or fit.gap >= 0
    assert fit.converged in (True, None)
    assert fit.summary()
    if name == "RegressionFit":  # Its targets are numbers, so it has no distribution.
        assert fit.classes is fit.rule is None
        with pytest.raises(ValueError, match="predict"):
            fit.predict_proba(x)
        return
    probs = fit.predict_proba(x)
    assert (type(probs), probs.dtype, probs.shape[1]) == (np.ndarray, float, len(fit.classes))
    assert_allclose(probs.sum(1), 1, rtol=1e-6)
    assert_array_equal(fit.predict(x), fit.classes[probs.argmax(1)])
    assert isinstance(fit.rule, jaxrules.Rule)
    assert not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(fit.rule))

    before = copy.deepcopy(probs)
    probs[:] = 0  # What a fit returns is the caller's own.
    assert_array_equal(fit.predict_proba(x), before)


def test_arrays_that_a_users_float32_jit_closed_over_still_serve_entry_points():
    coin, task = jaxrules.Table(np.array([[0.3, 0.7]])), jaxrules.make_task("interior", 6, 3)
    closure = jax.jit(lambda: (coin.probs([0]), task.population("log").outputs))
    closure()
    assert jaxrules.certify(coin, [0] * 4, [1] * 4).mean == pytest.approx(-np.log(0.7), abs=1e-14)
    assert jaxrules.fit_rule(coin, [0] * 4, [0, 1, 0, 1]).converged
    assert jaxrules.sweep(task, 0.1, 0.1, 4).guaranteed
