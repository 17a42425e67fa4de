"""The recipe of docs/stacking.md, against ArviZ's own stacking."""

import numpy as np
import pytest
from arviz_base import from_dict
from arviz_stats import compare, loo
from scipy import stats

import jaxrules


def posterior(y, scale, rng):
    """Exact draws for a normal model of known scale, with a flat prior on its mean."""
    means = rng.normal(y.mean(), scale / np.sqrt(y.size), (2, 500))
    log_likelihood = stats.norm.logpdf(y, means[..., None, None], scale)
    return from_dict({"posterior": {"mean": means}, "log_likelihood": {"y": log_likelihood}})


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # From pandas, about ArviZ.
def test_the_weights_are_those_of_compare():
    rng = np.random.default_rng(0)
    y = rng.standard_t(5, (20, 5))  # Observations may have several axes.
    scales = {"narrow": 0.8, "wide": 2.0, "vague": 30.0}
    loos = {name: loo(posterior(y, scale, rng), pointwise=True) for name, scale in scales.items()}

    densities = {name: result.elpd_i.values.ravel() for name, result in loos.items()}
    fit = jaxrules.fit_mixture(densities, log=True)

    theirs = compare(loos, method="stacking")["weight"][list(scales)].to_numpy()
    assert fit.weights[:2].min() > 0.1
    assert fit.weights[2] == 0
    assert fit.weights == pytest.approx(theirs, abs=0.006)  # ArviZ 1 rounds to two decimals.
    assert -y.size * fit.own_losses == pytest.approx([result.elpd for result in loos.values()])
