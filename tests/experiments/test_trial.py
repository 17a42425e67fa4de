import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from jaxrules import Descent, MixtureTask, Newton, run_trial
from tests.experiments.tasks import REALISABLE, distance

pytestmark = pytest.mark.usefixtures("x64")


@pytest.mark.parametrize(
    ("loss", "solver", "shift"),
    [
        ("log", Newton(), 0.1),
        ("quadratic", Newton(), 0.1),
        ("log", Descent(0.2, 2, step="adaptive"), 1 - 0.9 * 0.95),
    ],
)
def test_excess_is_the_true_distance_of_the_shifted_rule(loss, solver, shift):
    trial = jax.device_get(run_trial(REALISABLE, jax.random.key(0), 50, solver, 0.1, loss=loss))
    assert trial.converged
    assert trial.shift == pytest.approx(shift)
    assert trial.excess == pytest.approx(distance(loss, trial.weights, shift), abs=1e-9)


def test_samples_are_binomial_at_every_size():
    # With these rules the fitted weight is the frequency of label 0.
    task = MixtureTask([1.0], [[0.3, 0.7]], [np.eye(2)])
    keys = jax.random.split(jax.random.key(0), 4000)
    run = jax.jit(jax.vmap(lambda key, m: run_trial(task, key, m, least_loss=0.0), (0, None)))
    for m in 10, 1000, 10**9, 10**12:
        counts = np.asarray(run(keys, m).weights[:, 0]) * m
        assert m > 1000 or np.allclose(counts, counts.round(), atol=1e-6)
        edges = stats.binom.ppf([0.05, 0.3, 0.6, 0.9], m, 0.3)
        observed = (counts.round()[:, None] <= edges).mean(0)
        assert_allclose(observed, stats.binom.cdf(edges, m, 0.3), atol=0.025)


def test_float32_and_a_bad_task():
    with jax.enable_x64(False):
        good = run_trial(REALISABLE, jax.random.key(0), 1000)
        bad = run_trial(REALISABLE.replace(domain=-REALISABLE.domain), jax.random.key(0), 1000)
        assert good.excess.dtype == np.float32
        assert good.converged
        assert not bad.converged
        assert np.isnan(bad.excess)
        assert run_trial(REALISABLE, jax.random.key(0), np.int64(2**32 + 5)).excess < 1e-4
        assert not run_trial(REALISABLE, jax.random.key(0), 1000, shift=1.5).converged


def test_an_infinite_best_loss_is_invalid():
    task = MixtureTask([1.0], [[0.5, 0.5]], [[[1.0, 0]]])
    trial = run_trial(task, jax.random.key(0), 1000, shift=0.01)
    assert not trial.converged
    assert np.isnan(trial.excess)
