import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import jaxrules
from jaxrules import ConvergenceWarning, fit_mixture, fit_stack
from jaxrules.learners.stack import blocks, ridge
from tests.saving.examples import describe

NAMES = ["first", "second", "noise"]


def draw(seed, rows):
    """Two members with independent evidence, so the truth is their product, and a useless one."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=rows)
    signals = rng.normal(size=(rows, 3, 3)) + 1.5 * np.eye(3)[labels, None] * [[1], [1], [0]]
    truth = special.softmax(1.5 * signals[:, :2].sum(1), 1)
    return special.softmax(1.5 * signals, 2), labels, truth


def mean_loss(probs, labels):
    return -np.log(probs[np.arange(len(labels)), labels]).mean()


PROBS, LABELS, _ = draw(0, 1000)
NEW, NEW_LABELS, TRUTH = draw(1, 1000)


@pytest.fixture(scope="module")
def fit():
    return fit_stack(PROBS, LABELS, names=NAMES)


def test_it_comes_near_a_truth_that_no_mixture_can_reach(fit):
    mixed = fit_mixture(PROBS, LABELS).predict_proba(NEW)
    ours, theirs = (
        special.rel_entr(TRUTH, p).sum(1).mean() for p in (fit.predict_proba(NEW), mixed)
    )
    assert ours < 0.025 < theirs / 4
    assert fit.converged
    assert fit.loss == pytest.approx(mean_loss(fit.predict_proba(PROBS), LABELS))
    assert_allclose(fit.contributions, [0.5, 0.5, 0], atol=0.08)
    assert f"noise         {fit.contributions[2]:.4f}" in fit.summary()
    assert f"plain mixture: {fit.mixture_loss - fit.loss:.6f} (standard error" in fit.summary()


def test_the_ridge_gap_bounds_the_distance_from_an_independent_optimum(monkeypatch):
    rng = np.random.default_rng(0)
    features, context, counts = (
        rng.normal(size=(3, 4, 50)),
        rng.normal(size=(3, 50)),
        rng.poisson(1, (3, 50)),
    )
    penalty = ridge.Penalty(rng.normal(size=7), *rng.uniform(1, 30, (3, 7)))

    def objective(flat):
        table = flat.reshape(3, 7)
        scores = np.einsum("kj,kjm->km", table[:, :4], features) + table[:, 4:] @ context
        mean = table.mean(0)
        squares = (
            penalty.common * (mean - penalty.centre) ** 2 + penalty.negative * mean.clip(max=0) ** 2
        )
        squares += 3 * penalty.specific * table.var(0)
        return (squares.sum() / 2 - (counts * special.log_softmax(scores, 0)).sum()) / counts.sum()

    least = optimize.minimize(objective, np.zeros(21), tol=1e-8).fun
    for steps in 1, 2, 3, 200:
        monkeypatch.setattr(ridge, "_MOST_STEPS", steps)
        found, gap = ridge.minimise(ridge.Design(features, context), counts, penalty)
        assert gap / 1000 - 1e-10 < objective(found) - least <= gap + 1e-14
    assert gap <= 1e-10


def test_a_fit_that_stops_early_says_so(monkeypatch):
    monkeypatch.setattr(ridge, "_MOST_STEPS", 1)
    with pytest.warns(ConvergenceWarning):
        assert "did not converge" in fit_stack(PROBS, LABELS).summary()


def test_the_rules_are_their_formulas(fit):
    pool, tempered = fit.pools

    def shifted(probs, epsilon):
        return (1 - epsilon) * probs + epsilon / 3

    def centred(values):
        return values - values.mean(-1, keepdims=True)

    copies = shifted(NEW, 1e-4)[:, :, None] ** tempered.powers[:, None]
    mixed = np.einsum("st,mstk->mk", tempered.weights, copies / copies.sum(-1, keepdims=True))
    base = pool.base.weights[:, 0] @ shifted(NEW, 1e-4)
    parts = np.log(shifted(NEW, 0.03)), -np.log(1 - shifted(NEW, 1e-3)), NEW, np.log(base)[:, None]
    scores = np.einsum("mjk,kj->mk", centred(np.hstack(parts)), pool.coefficients[:, :-1])
    scores += pool.coefficients[:, -1] + centred(np.log(shifted(base, 0.03))) @ pool.confusion.T
    expected = shifted(special.softmax((2 * scores + np.log(mixed)) / 3, 1), 1e-5)
    assert_allclose(fit.predict_proba(NEW), expected)


def test_it_saves_certifies_and_differentiates(fit, tmp_path):
    jaxrules.save(fit, tmp_path / "stack")
    assert describe(jaxrules.load(tmp_path / "stack")) == describe(fit)
    certificate = jaxrules.certify(fit, NEW, NEW_LABELS)
    assert certificate.mean < certificate.upper < certificate.mean + 0.1
    with pytest.raises(ValueError, match="trained on"):
        jaxrules.certify(fit, PROBS[::-1], LABELS[::-1])

    @jax.jit
    @jax.value_and_grad
    def loss(power):
        return jaxrules.log_loss(
            fit.rule, jax.nn.softmax(power * np.log(NEW, dtype="f4")), NEW_LABELS
        )

    (up, _), (_, slope), (down, _) = map(loss, [0.51, 0.5, 0.49])
    assert float(slope) == pytest.approx(float(up - down) / 0.02, rel=0.01)


def test_soft_labels_are_fractional_counts():
    soft = special.softmax(2 * np.eye(3)[LABELS[:333]], 1)
    repeated = fit_stack(PROBS[:333].repeat(3, 0), [0, 1, 2] * 333, counts=soft.ravel())
    fit = fit_stack(PROBS[:333], soft)
    assert_allclose(fit.predict_proba(NEW), repeated.predict_proba(NEW), atol=1e-6)
    assert fit.loss == pytest.approx(repeated.loss)


@pytest.mark.parametrize("counts", [1e-6, 1, 1e12])
@pytest.mark.parametrize("mistakes", [0, 1000])
def test_certain_members_and_unseen_labels_leave_every_label_possible(counts, mistakes):
    labels = LABELS % 2
    votes = np.eye(3)[np.where(np.arange(1000) < mistakes, 1 - labels, labels)]
    fit = fit_stack(np.stack([votes] * 3, 1), labels, counts=np.full(1000, counts))
    assert fit.converged
    assert fit.predict_proba(NEW).min() > 0


def test_an_absent_member_is_replaced_by_those_present(fit):
    found = fit.predict_proba({"second": NEW[:, 1]}, missing="share")
    assert_allclose(found, fit.predict_proba(NEW[:, [1, 1, 1]]))
    with pytest.raises(ValueError, match="lacks the rule 'first'"):
        fit.predict_proba({"second": NEW[:, 1]})
    assert fit.predict_proba(NEW[:0]).shape == (0, 3)


def test_long_tables_go_through_in_blocks(fit, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_ENTRIES", 9 * 1024)
    assert_allclose(
        fit.predict_proba(np.tile(NEW, (3, 1, 1))), np.tile(fit.predict_proba(NEW), (3, 1))
    )
