"""What only long tables meet: products for logarithms, blocks, drawn rows and mapped files."""

import numpy as np
import pytest
from scipy import stats

from jaxrules import fit_mixture
from jaxrules.learners.mixture import tables
from scripts import workloads

ROWS = 70_001


def check(fit, table, shares=None):
    table = np.asarray(table, float)
    shares = np.full(len(table), 1 / len(table)) if shares is None else shares / shares.sum()
    table, shares = table[shares > 0], shares[shares > 0]
    with np.errstate(divide="ignore"):
        own = -shares @ np.log(table)
    assert np.log((shares / (table @ fit.weights) @ table).max()) < 2e-10
    assert fit.loss == pytest.approx(-shares @ np.log(table @ fit.weights), rel=1e-12)
    assert fit.average_loss == pytest.approx(-shares @ np.log(table.mean(1)), rel=1e-12)
    np.testing.assert_allclose(fit.own_losses, own, rtol=1e-11)


@pytest.mark.parametrize("scale", [1, 1e-9, 1e-60, 1e12, 1e-200])
def test_the_summary_of_a_long_table_holds_at_any_scale(scale):
    table = scale * workloads.stacking(ROWS, 4)
    table[5, 2] = 0
    fit = fit_mixture(table)
    check(fit, table)
    others = table[:, fit.own_losses.argmin()], table.mean(1)
    errors = stats.sem(np.log(table @ fit.weights / others), 1)
    np.testing.assert_allclose(fit.gain_errors, errors, rtol=1e-9)


def test_a_few_rows_that_matter_greatly_cost_few_steps_among_many_rules():
    table = workloads.scale_grid(30_000, 64, seed=3)
    fit = fit_mixture(table)
    check(fit, table)
    assert fit.steps <= 16


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_LEAST_UNCOPIED", 0)
    np.save(tmp_path / "table.npy", workloads.stacking(ROWS, 40).astype(np.float32))
    return np.load(tmp_path / "table.npy", mmap_mode="r+")


def test_a_mapped_table_is_fitted_where_it_lies(mapped, monkeypatch):
    monkeypatch.delattr(tables.padding, "allocate")
    check(fit_mixture(mapped), mapped)
    counts = np.arange(ROWS) % 3
    mapped[3, :-1] = 0
    check(fit_mixture(mapped, counts=counts), mapped, counts)


def test_a_mapped_table_gives_the_fit_of_its_copy(mapped):
    ours, copied = fit_mixture(mapped), fit_mixture(np.array(mapped, float))
    np.testing.assert_allclose(ours.weights, copied.weights, atol=1e-7)
    np.testing.assert_allclose(ours.gain_errors, copied.gain_errors, rtol=1e-6)
    assert (ours.digest, ours.unique) == (copied.digest, copied.unique)
    with_prior = (fit_mixture(table, prior=2).weights for table in (mapped, np.array(mapped)))
    np.testing.assert_allclose(*with_prior, atol=1e-7)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "row 9"), (-1, "row 9"), (0, "row 9 prob")])
def test_a_bad_row_of_a_mapped_table_is_named(mapped, value, cause):
    mapped[9] = value
    with pytest.raises(ValueError, match=cause):
        fit_mixture(mapped)
