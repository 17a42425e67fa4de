import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrules
from jaxrules import Column, Table, bounds

BIAS = np.linspace(0.2, 0.8, 8)
ANSWERS = np.arange(8) >= np.arange(9)[:, None]  # Nine thresholds on eight points.
RULES = [Table(jnp.eye(2)[answers.astype(int)]) for answers in ANSWERS]
ERRORS = np.where(ANSWERS, 1 - BIAS, BIAS).mean(1)
M = bounds.erm_sample_size(0.2, 0.3, np.log(9))


def draw(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(8, size=M)
    return x, rng.random(M) < BIAS[x]


def test_it_takes_the_first_rule_of_least_error():
    x, y = draw(0)
    fit = jaxrules.fit_finite_class(RULES + RULES, x, y, 0.1)
    errors = (ANSWERS[:, x] != y).mean(1)
    np.testing.assert_allclose(fit.losses, np.tile(errors, 2))
    assert (fit.index, fit.loss) == (errors.argmin(), errors.min())
    assert fit.deviation == pytest.approx(np.sqrt(np.log(2 * 18 / 0.1) / (2 * M)))
    assert fit.predict(np.arange(8)).tolist() == ANSWERS[fit.index].tolist()
    assert all(isinstance(leaf, np.ndarray) for leaf in jax.tree.leaves(fit.rule))


def test_the_two_epsilon_guarantee():
    fits = [jaxrules.fit_finite_class(RULES, *draw(seed), 0.3) for seed in range(40)]
    uniform = [np.abs(fit.losses - ERRORS).max() <= fit.deviation for fit in fits]
    assert np.mean(uniform) >= 0.7
    assert 0.199 < fits[0].excess_bound <= 0.2
    assert 0 < max(ERRORS[fit.index] for fit in fits) - ERRORS.min() <= 0.2
    assert not fits[0].vacuous


def test_log_loss_takes_the_widest_range_and_needs_a_floor():
    x, y = draw(0)
    soft = Table(np.c_[1 - BIAS, BIAS])
    with pytest.raises(ValueError, match=r"rules\['hard'\] is unbounded"):
        jaxrules.fit_finite_class({"soft": soft, "hard": RULES[4]}, x, y, loss="log")
    fit = jaxrules.fit_finite_class({"hard": RULES[4], "soft": soft}, x, y, loss="log", shift=0.1)
    assert fit.name == "soft"
    assert fit.deviation == pytest.approx(np.log(20) * np.sqrt(np.log(80) / (2 * M)))
    np.testing.assert_allclose(fit.predict_proba([0]), [[0.77, 0.23]])
    np.testing.assert_allclose(fit.rule.probs([0]), [[0.77, 0.23]], rtol=1e-6)
    assert jaxrules.certify(fit, np.tile(x, 2), np.tile(y, 2)).mean == pytest.approx(fit.loss)


def test_it_selects_among_fits_and_rules_in_the_users_labels():
    probs, y, classes = [[0.9, 0.2], [0.3, 0.1]], ["yes", "no"], ["no", "yes"]
    mixture = jaxrules.fit_mixture(probs, y, classes=classes)
    candidates = {"second": Column(1), "<b>": mixture}
    fit = jaxrules.fit_finite_class(candidates, probs, y, classes=classes)
    assert fit.model is mixture
    assert fit.predict(probs).tolist() == y
    assert "vacuous" in repr(fit)
    assert "<b>" not in fit._repr_html_()


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([], "rules is empty"),
        (RULES[0], "a list or a mapping"),
        ([RULES[0], 3], r"rules\[1\] must"),
    ],
)
def test_bad_rules_are_named(rules, message):
    with pytest.raises(ValueError, match=message):
        jaxrules.fit_finite_class(rules, [0], [0])


def test_the_fit_owns_its_rule():
    table = np.array([[0.9, 0.1]])
    fit = jaxrules.fit_finite_class([Table(table)], [0, 0], [0, 1])
    table[:] = [0.1, 0.9]
    assert fit.predict_proba([0]).tolist() == [[0.9, 0.1]]


def test_a_fit_is_not_judged_on_its_own_training_rows():
    table, y = {"age": range(100)}, np.arange(100) > 17
    with pytest.raises(ValueError, match=r"rules\[0\] was trained on"):
        jaxrules.fit_finite_class([jaxrules.fit_decision_list(table, y)], table, y)
