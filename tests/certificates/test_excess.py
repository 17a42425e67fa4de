import dataclasses
import pathlib

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import jaxrules
from jaxrules import certify_excess
from jaxrules.bounds import excess

M = 1000
ROWS = np.array([[0.8, 0.2], [0.2, 0.8]])


def with_weights(weights, *data, **options):
    """A fit that holds these weights, whatever its rows."""
    return dataclasses.replace(jaxrules.fit_mixture(*data, **options), weights=np.array(weights))


@pytest.mark.parametrize("loss_range", [0.01, 0.7, 8, 50])
def test_the_inequality_behind_log_loss_holds_everywhere_and_is_tight_at_the_range(loss_range):
    x = np.linspace(-30, loss_range, 2001)
    for rate in 0.001, 0.1, 0.5, 0.9:
        gain = excess.gain("log", rate, loss_range)
        slack = (rate - gain) * np.expm1(-x) - gain * x - np.expm1(-rate * x)
        assert gain > 0
        assert slack.min() > -1e-12
        assert slack[-1] == pytest.approx(0, abs=1e-12)


def test_the_inequality_behind_quadratic_loss_holds_for_any_predictions():
    ours, best = np.random.default_rng(0).dirichlet([0.1] * 3, (2, 100_000))
    x = ((ours - [1, 0, 0]) ** 2 - (best - [1, 0, 0]) ** 2).sum(1)
    for rate in 0.01, 0.1, 0.2:
        allowed = (rate - excess.gain("quadratic", rate, 2.0)) * ((ours - best) ** 2).sum(1)
        ratios = (np.expm1(-rate * x) + rate * x)[allowed > 1e-9] / allowed[allowed > 1e-9]
        assert 0.97 < ratios.max() <= 1


@pytest.mark.parametrize("weight", [1e-9, 0.001, 0.3])
def test_exact_coverage_where_one_rule_alone_explains_a_rare_label(weight):
    # The rules are each certain of one label, so the best weights are the labels' frequencies.
    seen, chances = np.arange(M + 1), np.geomspace(1e-5, 0.999, 300)
    regrets = M * jaxrules.bounds.binary_relative_entropy(seen / M, weight)
    uppers = np.array([excess.upper("log", r, M, 0.1, -np.log(weight), 2) for r in regrets])
    truths = jaxrules.bounds.binary_relative_entropy(chances, weight)[:, None]
    law = stats.binom.pmf(seen, M, chances[:, None])
    assert (
        (law * (uppers < truths)).sum(1).max() <= 0.1 < (law * (uppers / 4 < truths)).sum(1).max()
    )
    fit = with_weights([1 - weight, weight], np.eye(2))
    certificate = certify_excess(fit, np.eye(2)[(seen[:M] < 7) * 1], delta=0.1)
    assert certificate.upper == pytest.approx(uppers[7])


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_coverage_for_an_agnostic_target_on_sorted_rows(loss):
    task = jaxrules.make_task("agnostic", points=12, rules=3).prepare(loss)
    x, y = np.divmod(np.arange(24), 2)
    chances, weights = task.domain[x] * task.target[x, y], np.array([0.3, 0.3, 0.4])
    fit = with_weights(weights, task.rules[x], y, loss=loss)
    misses = 1 - task.rules[x, :, y] @ weights
    truth = chances @ (-np.log1p(-misses) if loss == "log" else 2 * misses**2) - task.least_loss
    samples = np.sort(np.random.default_rng(0).choice(24, (60, M), p=chances))
    found = [certify_excess(fit, task.rules[x[rows]], y[rows], 0.1) for rows in samples]
    uppers, means = np.array([(c.upper, c.mean) for c in found]).T
    assert np.mean(uppers < truth) <= 0.1 < np.mean(means < truth)
    assert np.median(uppers) < 2.5 * truth


def test_densities_with_heavy_tails_by_name_and_as_logarithms(tmp_path):
    laws = {"narrow": stats.norm(0, 0.1), "wide": stats.cauchy(0, 5)}
    points = stats.t(2).rvs(2 * M, random_state=0)
    logs = pd.DataFrame({name: law.logpdf(points) for name, law in laws.items()})
    fit = jaxrules.fit_mixture(logs[:M], log=True)
    certificate = certify_excess(fit, logs[M:][["wide", "narrow"]])
    plain = certify_excess(fit, np.exp(logs[M:]), log=False)
    assert plain.upper == pytest.approx(certificate.upper)
    with pytest.raises(ValueError, match="no negative entry"):
        certify_excess(fit, np.exp(logs[M:]))
    with pytest.raises(ValueError, match="trained on"):
        certify_excess(fit, logs[:M].sort_values("wide"))

    def mean_loss(weight):
        return -np.log(np.exp(logs[M:]) @ [weight, 1 - weight]).mean()

    least = optimize.minimize_scalar(mean_loss, bounds=(0, 1), options={"xatol": 1e-10}).fun
    assert certificate.mean == pytest.approx(mean_loss(fit.weights[0]) - least, abs=1e-9)
    assert certificate.mean < certificate.upper < 0.05
    assert "i.i.d." in certificate.summary()
    jaxrules.save(certificate, tmp_path / "certificate")
    assert vars(jaxrules.load(tmp_path / "certificate")) == vars(certificate)


def test_too_few_examples_are_vacuous_and_one_rule_has_no_excess():
    assert "vacuous" in repr(certify_excess(with_weights([0.1, 0.9], ROWS), ROWS[:1]))
    alone = certify_excess(jaxrules.fit_mixture([[0.5]]), [[0.3]])
    assert (alone.upper, alone.vacuous) == (0, False)


def test_only_log_loss_needs_positive_weights():
    probs, labels = np.tile([0.9, 0.1], (M, 1)), np.ones(M, int)
    with pytest.raises(ValueError, match=r"rule 1 a weight of 0.*prior=1"):
        certify_excess(jaxrules.fit_mixture(probs, labels), probs, labels)
    assert certify_excess(jaxrules.fit_mixture(probs, labels, prior=1), probs, labels).upper < 0.06
    fit = jaxrules.fit_mixture(probs, labels, loss="quadratic")
    assert fit.weights.min() == 0
    assert certify_excess(fit, probs, labels).upper < 0.06


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"delta": 1}, "delta must lie"),
        ({"fit": [0.5, 0.5]}, "fit must be what fit_mixture returns"),
        ({"labels": [0, 1]}, "labels"),
        ({"probs": np.ones((2, 3))}, "has 3 rules, but the fit has 2"),
        ({"probs": [[0.5, np.nan]]}, "got nan at row 0"),
        ({"probs": [[0.5, 0.5], [0, 0]]}, "row 1 probability zero"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        certify_excess(**{"fit": jaxrules.fit_mixture(ROWS), "probs": ROWS} | change)


def test_a_regression_has_no_bounded_excess():
    with pytest.raises(ValueError, match="squared loss, which is unbounded"):
        certify_excess(jaxrules.fit_mixture(ROWS, [0.5, 0.4], loss="squared"), ROWS, [0.1, 0.2])


def test_the_football_odds():
    path = pathlib.Path(__file__).parents[3] / "shared/data/mixtures/football_bookmakers.csv.gz"
    if not path.exists():
        pytest.skip("needs ../shared/data")
    table = pd.read_csv(path)
    probs = 1 / table.iloc[:, 6:].to_numpy().reshape(-1, 8, 3)
    probs, y = probs / probs.sum(2, keepdims=True), table.result.to_numpy()
    fit = jaxrules.fit_mixture(probs[::2], y[::2], classes=list("HDA"), prior=1)
    assert certify_excess(fit, probs[1::2], y[1::2]).upper <= 0.006
