import enum

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import jaxrules
from jaxrules import Column, FunctionRule, Table, bounds

M = 400
TRUTH = np.array([[0.9, 0.1], [0.3, 0.7], [0.02, 0.98]])
RULE = Table([[0.8, 0.2], [0.55, 0.45], [0.1, 0.9]])
LOSSES = {
    "log": -np.log(RULE.table),
    "quadratic": 2 * (1 - RULE.table) ** 2,
    "zero-one": np.array([[0, 1], [0, 1], [1, 0]]),
}
RANGES = {"log": np.log(10), "quadratic": 2, "zero-one": 1}


def draw(seed, m=M):
    rng = np.random.default_rng(seed)
    x = rng.integers(3, size=m)
    return x, (rng.random(m) < TRUTH[x, 1]).astype(int)


X, Y = draw(0)


def expected_uppers(values, low, high, delta):
    mean, width = (values.mean() - low) / (high - low), high - low

    def slack(p):
        return special.rel_entr([mean, 1 - mean], [p, 1 - p]).sum() + np.log(delta) / M

    confidence = np.log(2 / delta)
    margin = np.sqrt(2 * values.var(ddof=1) * confidence / M) + 7 * width * confidence / (3 * M - 3)
    return {
        "hoeffding": values.mean() + width * np.sqrt(-np.log(delta) / (2 * M)),
        "chernoff": low + width * optimize.brentq(slack, mean, 1 - 1e-12),
        "bernstein": values.mean() + margin,
    }


@pytest.mark.parametrize("loss", LOSSES)
def test_each_method_matches_its_formula_and_the_default_beats_them_all(loss):
    values = LOSSES[loss][X, Y]
    for method, upper in expected_uppers(values, 0, RANGES[loss], 0.1).items():
        certificate = jaxrules.certify(RULE, X, Y, 0.1, loss=loss, method=method)
        assert (certificate.upper, certificate.mean) == pytest.approx((upper, values.mean()))
        assert certificate.value_range == pytest.approx((0, RANGES[loss]))
    best = jaxrules.certify(RULE, X, Y, 0.1, loss=loss)
    assert best.upper < min(expected_uppers(values, 0, RANGES[loss], 0.1).values())
    assert not best.vacuous
    if loss == "zero-one":
        assert best.method == "binomial"
        assert stats.binom.cdf(values.sum(), M, best.upper) == pytest.approx(0.1)
    else:
        betting = RANGES[loss] * bounds.betting_upper(values / RANGES[loss], 0.1)
        assert (best.method, best.upper) == ("betting", pytest.approx(betting))


@pytest.mark.parametrize("anytime", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_order_of_the_rows_changes_no_digit(loss, anytime):
    def both(rows):
        options = {"loss": loss, "anytime": anytime}
        own = jaxrules.certify(RULE, X[rows], Y[rows], **options)
        paired = jaxrules.certify_difference(Table(TRUTH), RULE, X[rows], Y[rows], **options)
        return own.upper, own.mean, paired.upper, paired.mean

    order = LOSSES[loss][X, Y].argsort()
    assert both(slice(None)) == both(order) == both(order[::-1])


@pytest.mark.parametrize("loss", LOSSES)
def test_anytime_gives_the_confidence_sequence_and_says_so(loss):
    fixed, anytime = (jaxrules.certify(RULE, X, Y, loss=loss, anytime=a) for a in (False, True))
    sequence = bounds.betting_upper(LOSSES[loss][X, Y] / RANGES[loss], 0.05, anytime=True)
    assert fixed.upper < anytime.upper == pytest.approx(RANGES[loss] * sequence)
    assert "i.i.d." in fixed.summary()
    assert "fixed in advance" in fixed.summary()
    assert "however often" in anytime.summary()


def test_a_fits_own_training_rows_are_refused_in_any_order_and_fresh_rows_are_not():
    flips = np.random.default_rng(0).random((2, M)) < 0.5
    forecasts = np.random.default_rng(1).random((M, 2))
    order, fit = np.argsort(flips[0]), jaxrules.fit_mixture(forecasts, flips[0])
    with pytest.raises(ValueError, match="very 400 examples that model was trained on"):
        jaxrules.certify(fit, forecasts[order], flips[0, order], loss="zero-one")
    with pytest.raises(ValueError, match="that baseline was trained on"):
        jaxrules.certify_difference(Column(0), fit, forecasts, flips[0], loss="zero-one")
    shifted = jaxrules.quadratic_to_kl(lambda **_: fit, 2)(epsilon=1, delta=0.1)
    with pytest.raises(ValueError, match="trained on"):
        jaxrules.certify(shifted, forecasts, flips[0])
    assert jaxrules.certify(fit, forecasts, flips[1], loss="zero-one").upper > 0.5


def test_a_label_that_no_row_showed_leaves_the_statement_true():
    x, y = {"x": X}, np.array(["a", "b"])[Y]
    two, three = (jaxrules.fit_decision_list(x, y, classes=list(c)) for c in ("ab", "abc"))
    new_x, new_y = draw(5)
    held_out = {"x": new_x}, np.array(["a", "b"])[new_y]
    conditional = "Given that the label is one of ['a', 'b'], the expected log loss"
    assert jaxrules.certify(two, *held_out).summary().startswith(conditional)
    assert jaxrules.certify_difference(three, two, *held_out).summary().startswith(conditional)
    assert jaxrules.certify(two, *held_out, loss="zero-one").summary().startswith("The expected")
    law = np.c_[0.999 * TRUTH, [0.001] * 3] / 3
    truth = -(law * np.log(three.predict_proba({"x": [0, 1, 2]}))).sum()
    assert truth <= jaxrules.certify(three, *held_out).upper < np.inf


def test_the_bound_on_errors_is_wrong_with_nearly_its_whole_delta_and_no_more():
    errors, rates = np.arange(31), np.linspace(0.001, 0.999, 500)[:, None]
    samples = (([0] * 30, np.arange(30) < count) for count in errors)
    uppers = np.array([jaxrules.certify(RULE, *s, 0.4, loss="zero-one").upper for s in samples])
    chances = stats.binom.pmf(errors, 30, rates)
    assert 0.39 < (chances * (uppers < rates)).sum(1).max() <= 0.4
    assert (chances * (uppers - 0.01 < rates)).sum(1).max() > 0.4


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_coverage_in_simulation(loss):
    truth = (TRUTH * LOSSES[loss]).sum() / 3
    certificates = [jaxrules.certify(RULE, *draw(seed), 0.4, loss=loss) for seed in range(100)]
    assert np.mean([certificate.upper < truth for certificate in certificates]) <= 0.4
    assert np.mean([certificate.mean < truth for certificate in certificates]) > 0.4


def test_a_difference_matches_its_formula_and_has_a_direction():
    target = Table(TRUTH)
    values = -np.log(TRUTH)[X, Y] - LOSSES["log"][X, Y]
    for method, upper in expected_uppers(values, -np.log(10), np.log(50), 0.05).items():
        paired = jaxrules.certify_difference(target, RULE, X, Y, method=method)
        assert paired.upper == pytest.approx(upper)
    x, y = draw(1, 20_000)
    assert "is better than" in jaxrules.certify_difference(target, RULE, x, y).summary()
    assert not jaxrules.certify_difference(RULE, target, x, y).better
    assert "not shown to be better" in jaxrules.certify_difference(RULE, RULE, x, y).summary()


def test_pairing_tells_apart_what_two_certificates_cannot():
    x, y = draw(1, 20_000)
    closer = Table(0.95 * RULE.table + 0.05 * TRUTH)
    assert jaxrules.certify_difference(closer, RULE, x, y).better
    assert jaxrules.certify(closer, x, y).upper > jaxrules.certify(RULE, x, y).mean


def test_an_unbounded_loss_is_refused_with_a_shift_that_works():
    rule = Table([[0.8, 0.2], [0.5, 0.5], [0.1, 0.9], [1.0, 0.0]])  # X never reaches the zero.
    with pytest.raises(ValueError, match=r"unbounded.*shift=0\.06 it is at most 3\.51"):
        jaxrules.certify(rule, X, Y)
    with pytest.raises(ValueError, match="baseline is unbounded"):
        jaxrules.certify_difference(RULE, rule, X, Y)
    certificate = jaxrules.certify(rule, X, Y, shift=0.06)
    assert certificate.value_range[1] == pytest.approx(np.log(2 / 0.06))
    assert certificate.upper == pytest.approx(jaxrules.certify(rule.shift(0.06), X, Y).upper)
    assert "shifted by 0.06" in certificate.summary()


@pytest.mark.parametrize("method", ["best", "betting", "hoeffding", "chernoff", "bernstein"])
def test_too_few_examples_give_a_vacuous_bound(method):
    certificate = jaxrules.certify(RULE, [0], [0], method=method)
    assert certificate.vacuous
    assert "vacuous" in repr(certificate)
    assert certificate.upper <= np.log(10) + 1e-12


def test_one_label_loses_nothing():
    assert jaxrules.certify(Table([[1.0]]), [0], [0]).upper == 0


def test_a_fit_is_read_in_its_own_terms():
    frame = pd.DataFrame({"ours": RULE.table[X, 1], "flat": 0.5})
    words = pd.Series(np.array(["wet", "dry"])[Y])
    fit = jaxrules.fit_mixture(frame, words, classes=["wet", "dry"])
    certificate = jaxrules.certify(fit, frame[["flat", "ours"]], words, shift=0.1)
    expected = jaxrules.certify(fit.rule.shift(0.1), frame, Y)
    assert certificate.upper == pytest.approx(expected.upper)
    paired = jaxrules.certify_difference(
        fit, RULE, frame, words, loss="quadratic", classes=fit.classes, baseline_x=X
    )
    own = jaxrules.certify(fit, frame, words, loss="quadratic")
    assert paired.mean == pytest.approx(own.mean - LOSSES["quadratic"][X, Y].mean())
    with pytest.raises(ValueError, match="unbounded"):
        jaxrules.certify(fit, frame, words)
    with pytest.raises(ValueError, match="has its own"):
        jaxrules.certify(fit, frame, words, shift=0.1, classes=["dry", "wet"])
    with pytest.raises(ValueError, match="among the classes"):
        jaxrules.certify(fit, frame, Y, shift=0.1)


def test_any_rule_with_any_labels_in_either_precision():
    Sky = enum.Enum("Sky", "WET DRY")
    rule = FunctionRule(lambda w, x: jax.nn.softmax(x @ w), jnp.log(jnp.asarray(RULE.table)))
    y = [list(Sky)[label] for label in Y]
    certificate = jaxrules.certify(
        rule, np.eye(3)[X].tolist(), y, loss="quadratic", classes=list(Sky)
    )
    assert certificate.mean == pytest.approx(LOSSES["quadratic"][X, Y].mean())
    narrow = Table(np.float32([[1, 0], [0.3, 0.7], [0, 1]])).shift(0.1)
    assert jaxrules.certify(narrow, X, Y == 1).value_range[1] == pytest.approx(np.log(20))


class Boastful(Column):
    def floor(self, num_labels):
        return jnp.array(0.3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"delta": 0}, "delta must lie"),
        ({"delta": np.nan}, "delta must lie"),
        ({"delta": [0.1, 0.2]}, "delta must be a single number"),
        ({"shift": -0.1}, "shift must lie"),
        ({"shift": np.nan}, "shift must lie"),
        ({"loss": "hinge"}, "loss must be one of"),
        ({"method": "guess"}, "method must be one of"),
        ({"method": "binomial"}, "one model's zero-one loss"),
        ({"method": "chernoff", "anytime": True}, "one sample size only"),
        ({"x": pd.Series([0, 1]), "y": pd.Series([0, 1], [1, 0])}, "indexes of x and y"),
        ({"model": RULE.table}, "model must be a rule or a fit"),
        ({"y": [0]}, "one label for each of the 2 examples"),
        ({"y": 0}, "one label for each of the 2 examples"),
        ({"y": np.array(0)}, "one label for each of the 2 examples"),
        ({"x": ["a", "b"]}, "x does not suit model"),
        ({"y": [0, 2]}, "got 2 at row 1"),
        ({"y": ["a", "b"]}, "unless classes="),
        ({"classes": ["a", "b", "c"]}, "model has 2 labels"),
        ({"x": [0, 3]}, "got nan at row 1"),
        ({"x": [], "y": []}, "x has no rows"),
        ({"x": [[0, 1], [1, 0]]}, r"must have shape \(examples, labels\)"),
        ({"model": Column(0)}, "x does not suit model"),
        ({"model": Column(0), "x": [[0.2], [0.7]], "classes": [1, 0]}, "positive class"),
        ({"model": Table([[0.5, 0.6]] * 2)}, "must sum to 1"),
        ({"model": Boastful(0), "x": [[0.5], [0.2]]}, "at least its floor, 0.3; got 0.2 at row 1"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        jaxrules.certify(**{"model": RULE, "x": [0, 1], "y": [0, 1]} | change)


def test_tracers_are_pointed_to_the_core():
    with pytest.raises(ValueError, match=r"jaxrules\.log_loss"):
        jax.jit(jaxrules.certify)(RULE, X, Y)
