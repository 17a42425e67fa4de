import itertools
import math

import numpy as np
import pytest
from scipy import optimize, special, stats

from jaxrules import bounds

# Values in [0, 1] with their true mean.
LAWS = {
    "skewed": (lambda rng, size: rng.beta(2, 20, size), 1 / 11),
    "heavy-tailed": (lambda rng, size: np.minimum(0.01 / rng.random(size), 1), 0.0560517),
    "rare": (lambda rng, size: 0.1 + 0.9 * (rng.random(size) < 0.01), 0.109),
    "near one": (lambda rng, size: rng.beta(5, 0.3, size), 5 / 5.3),
}


def narrowed(values, upper):
    """The bound with a third of its margin: too narrow on purpose."""
    return values.mean() + (upper - values.mean()) / 3


@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")  # SLSQP, in SciPy 1.15.
def test_it_is_the_largest_mean_within_the_relative_entropy_budget():
    points, counts = np.array([0.1, 0.2, 0.5, 1.0]), np.array([20, 15, 5, 0])
    for times in 1, 30:  # The worst case puts mass on the unseen 1 only in the small sample.
        m = times * counts.sum()
        budget = {
            "type": "ineq",
            "fun": lambda q, m=m: math.log(20) - m * special.rel_entr(counts / 40, q).sum(),
        }
        worst = optimize.minimize(
            lambda q: -q @ points,
            counts / 40,
            bounds=[(1e-12, 1)] * 4,
            constraints=[budget, {"type": "eq", "fun": lambda q: q.sum() - 1}],
            tol=1e-13,
        )
        upper = bounds.betting_upper(np.repeat(points, times * counts), 0.05)
        assert upper == pytest.approx(-worst.fun, abs=1e-6)


def test_for_coins_it_is_the_kl_inverse():
    for heads in 0, 1, 17, 40:
        upper = bounds.betting_upper(np.arange(40) < heads, 0.01)
        assert upper == pytest.approx(bounds.chernoff_upper(heads / 40, 40, 0.01), abs=1e-9)


@pytest.mark.parametrize("delta", [0.5, 0.1])
def test_exact_coverage_on_three_points(delta):
    points, m = np.array([0.0, 0.3, 1.0]), 8
    samples = [c for c in itertools.product(range(m + 1), repeat=3) if sum(c) == m]
    values = [np.repeat(points, counts) for counts in samples]
    uppers = np.array([bounds.betting_upper(v, delta) for v in values])
    narrow = np.array([narrowed(v, upper) for v, upper in zip(values, uppers, strict=True)])
    laws = np.random.default_rng(0).dirichlet([0.5] * 3, 2000)
    chances = stats.multinomial.pmf(samples, m, laws[:, None])

    def worst_miss(uppers):
        return (chances * (uppers < (laws @ points)[:, None])).sum(1).max()

    assert 0.8 * delta < worst_miss(uppers) <= delta < worst_miss(narrow)


@pytest.mark.parametrize("law", LAWS)
def test_coverage_on_sorted_samples(law):
    draw, truth = LAWS[law]
    samples = np.sort(draw(np.random.default_rng(1), (200, 1000)))
    uppers = np.array([bounds.betting_upper(values, 0.1) for values in samples])
    narrow = np.array(list(map(narrowed, samples, uppers)))
    assert np.mean(uppers < truth) <= 0.1 < np.mean(narrow < truth)


def test_only_the_confidence_sequence_survives_optional_stopping():
    # Exactly: the chance that a fair coin's bound ever falls below 1/2, looking after every flip.
    def ever_wrong(anytime):
        alive, fewest = np.ones(1), 0
        for m in range(1, 400):
            alive = np.convolve(alive, [0.5, 0.5])
            while bounds.betting_upper(np.arange(m) < fewest, 0.2, anytime=anytime) < 0.5:
                fewest += 1
            alive[:fewest] = 0
        return 1 - alive.sum()

    assert 0.05 < ever_wrong(anytime=True) <= 0.2 < ever_wrong(anytime=False)


@pytest.mark.parametrize("law", LAWS)
def test_it_is_narrower_than_the_classical_bounds_at_every_size(law):
    rng = np.random.default_rng(2)
    for m, delta in itertools.product([2, 10, 300, 50_000], [0.5, 0.05, 1e-9]):
        values = LAWS[law][0](rng, m)
        mean, upper = values.mean(), bounds.betting_upper(values, delta)
        assert mean < upper <= bounds.chernoff_upper(mean, m, delta) + 1e-9
        assert upper <= bounds.bernstein_upper(mean, values.var(ddof=1), m, delta)
        assert upper <= bounds.betting_upper(values, delta, anytime=True) + 1e-9
        assert upper == bounds.betting_upper(values[::-1], delta)


def test_binning_only_widens_the_bound_and_hardly():
    values = np.random.default_rng(3).beta(1, 50, 100_000)

    def upper(bet):
        return -np.expm1(np.log1p(-bet * values).mean() - math.log(20) / len(values)) / bet

    exact = optimize.minimize_scalar(upper, bounds=(1e-6, 1), options={"xatol": 1e-9}).fun
    assert 0 <= bounds.betting_upper(values, 0.05) - exact < 1e-4 * (exact - values.mean())


def test_the_binomial_bound_leaves_exactly_delta_in_its_tail():
    events = np.arange(30)
    assert stats.binom.cdf(events, 30, bounds.binomial_upper(events, 30, 0.05)) == pytest.approx(
        0.05
    )
    assert bounds.binomial_upper(30, 30, 0.05) == 1
