"""ArviZ's results, taken as they are, against ArviZ's own stacking."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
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

    fit = jaxrules.fit_mixture(loos)

    theirs = compare(loos, method="stacking")["weight"][list(scales)].to_numpy()
    assert fit.weights[:2].min() > 0.1
    assert fit.weights[2] == 0
    assert fit.weights == pytest.approx(theirs, abs=0.006)  # ArviZ 1 rounds to two decimals.
    assert -y.size * fit.own_losses == pytest.approx([result.elpd for result in loos.values()])
    assert fit.log_density(loos).mean() == pytest.approx(-fit.loss)
    with pytest.raises(ValueError, match="pointwise=True"):
        jaxrules.fit_mixture([loo(posterior(y, 1, rng), pointwise=False)])


class ELPDData(pd.Series):
    """The shape of a result in ArviZ 0.x."""


def old_result(densities, scale="log", warning=False, schools="ab"):
    values = xr.DataArray(densities, {"school": list(schools)})
    return ELPDData({"loo_i": values, "scale": scale, "warning": warning})


def test_older_results_are_read_on_their_own_scale_and_checked():
    first, second = np.log([0.9, 0.3]), np.log([0.3, 0.9])
    with pytest.warns(UserWarning, match=r"flags the estimates of \[1\]"):
        fit = jaxrules.fit_mixture([old_result(first), old_result(-2 * second, "deviance", True)])
    assert fit.loss == pytest.approx(-np.log(0.6))
    with pytest.raises(ValueError, match="keys in another order"):
        jaxrules.fit_mixture([old_result(first), old_result(second, schools="ba")])
