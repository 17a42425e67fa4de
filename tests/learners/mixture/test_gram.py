"""Quadratic loss from the Gram matrix, against sums over the rows themselves."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxrules import fit_mixture
from scripts import workloads


def assert_true_of_the_rows(fit, probs, labels, shares):
    errors = probs - np.eye(probs.shape[2])[labels][:, None]
    mixed = fit.weights @ errors
    gradient = 2 * np.einsum("m,mk,msk->s", shares, mixed, probs)
    assert_allclose(fit.loss, shares @ (mixed**2).sum(1), atol=1e-13)
    assert_allclose(fit.own_losses, shares @ (errors**2).sum(2), atol=1e-13)
    assert_allclose(fit.average_loss, shares @ (errors.mean(1) ** 2).sum(1), atol=1e-13)
    assert_allclose(fit.gradient, gradient, atol=1e-12)
    assert_allclose(fit.gap, fit.weights @ gradient - gradient.min(), atol=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows", [10, 40_000])
def test_every_figure_is_that_of_the_rows(rows, weighted):
    probs, labels = workloads.classifiers(rows, 6)
    counts = np.random.default_rng(0).poisson(1, rows) if weighted else np.ones(rows)
    fit = fit_mixture(probs, labels, loss="quadratic", sample_weight=counts)
    assert fit.gap <= 1e-10
    assert_true_of_the_rows(fit, probs, labels, counts / counts.sum())


@pytest.mark.parametrize("noise", [0, 1e-12, 1e-8, 1e-4])
def test_rules_that_depend_on_each_other(noise):
    rng = np.random.default_rng(0)
    pair, labels = workloads.classifiers(500, 2)
    probs = np.einsum("si,mik->msk", rng.dirichlet([1, 1], 6), pair)
    probs += noise * (rng.dirichlet(np.ones(3), (500, 6)) - probs)
    fit = fit_mixture(probs, labels, loss="quadratic")
    assert fit.gap <= 1e-10
    assert_true_of_the_rows(fit, probs, labels, np.full(500, 1 / 500))


def test_a_perfect_rule_takes_all_the_weight():
    probs, labels = workloads.classifiers(500, 6)
    probs[:, 4] = np.eye(3)[labels]
    fit = fit_mixture(probs, labels, loss="quadratic")
    assert fit.weights.tolist() == [0, 0, 0, 0, 1, 0]
    assert 0 <= fit.loss < 1e-14


def test_two_labels_in_one_column_and_copies_of_a_rule():
    p, labels = np.tile([[0.1, 0.1, 0.5], [0, 0, 0.5]], (100, 1)), [1, 0] * 100
    fit = fit_mixture(p, labels, loss="quadratic")
    assert_allclose(fit.weights, np.array([2.5, 2.5, 36]) / 41)
    assert fit.weights[0] == fit.weights[1]


def test_long_tables_share_one_compilation_and_are_not_copied(compilations):
    probs, labels = workloads.classifiers(100_000, 11)
    for rows in 100, 1000, 10_000:
        fit_mixture(probs[:rows], labels[:rows], loss="quadratic")
    tracemalloc.start()
    fit_mixture(probs, labels, loss="quadratic")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(compilations) <= 1
    assert peak < probs.nbytes / 3
