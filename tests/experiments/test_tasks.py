import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from jaxrules import (
    ConvergenceWarning,
    Newton,
    Outcome,
    SampledTask,
    Table,
    Task,
    fit_mixture,
    make_task,
    sweep,
)
from jaxrules.experiments.tasks.generators import KINDS

EPSILONS, DELTAS = [0.1, 0.002], [0.1, 0.01]


def best_fit(task):
    x, y = np.divmod(np.arange(task.target.size), task.num_labels)
    return fit_mixture(task.rules[x], y, sample_weight=task.domain[x] * task.target[x, y])


@pytest.mark.parametrize("loss", ["log", "quadratic"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_promise_holds_on_every_ready_made_task(kind, loss):
    trials = sweep(make_task(kind), EPSILONS, DELTAS, 100, loss=loss)
    assert trials.guaranteed
    assert (trials.failure_interval()[0] <= DELTAS).all()


@pytest.mark.parametrize("kind", ["interior", "boundary", "agnostic"])
@pytest.mark.parametrize("flaw", [{"solver": Newton(tol=1e9)}, {"sample_sizes": [3]}])
def test_that_check_catches_a_solver_that_never_moves_and_a_sample_of_three(kind, flaw):
    best = best_fit(make_task(kind))
    assert best.average_loss - best.loss > EPSILONS[1]
    trials = sweep(make_task(kind), EPSILONS[1], DELTAS, 100, **flaw)
    assert (trials.failure_interval()[0] > 0.5).all()
    assert "promise is broken in 2 of 2 cells" in trials.summary()


def test_each_task_is_what_it_says():
    tasks = {kind: make_task(kind) for kind in KINDS}
    fits = {kind: best_fit(task) for kind, task in tasks.items()}
    assert fits["interior"].weights.min() > 0.01
    assert (fits["boundary"].weights > 1e-6).sum() == 3
    singular = np.linalg.svd(tasks["collinear"].rules[..., 0], compute_uv=False)
    assert singular[2] < 1e-3 * singular[0]
    assert tasks["rare"].target[:, 1].max() < 0.002
    agnostic = tasks["agnostic"]
    assert fits["agnostic"].loss > 0.01 + agnostic.domain @ stats.entropy(agnostic.target, axis=1)


@pytest.mark.parametrize("labels", [2, 5])
@pytest.mark.parametrize("rules", [2, 8, 100])
def test_the_hard_task_needs_data_however_many_rules_it_has(rules, labels):
    task = make_task("hard", rules=rules, labels=labels, seed=rules)
    assert task.domain @ stats.entropy(task.target, task.rules.mean(1), axis=1) > 0.17
    assert np.linalg.matrix_rank(task.rules.swapaxes(1, 2).reshape(-1, rules)) == rules


def test_each_weight_of_the_hard_task_costs_its_half_a_nat_at_any_noise():
    tasks = {noise: make_task("hard", noise=noise) for noise in (0, 0.5)}
    trials = sweep(tasks, 1e-6, 0.1, 100, sample_sizes=100_000)
    assert_allclose(100_000 * trials.excess.mean(-1), 7 / 2, rtol=0.15)
    assert trials.no_data_excess[0] > 4 * trials.no_data_excess[1]
    assert_allclose(tasks[0.5].target, (tasks[0].target + 0.5) / 2)
    with pytest.raises(ValueError, match="noise must lie in"):
        make_task("hard", noise=2)


def draw_point(key, n):
    return jax.random.randint(key, (n,), 0, 2)


def count_positives(key, x, y, mask):
    share = y.sum().astype(float) / mask.sum()
    return Table(jnp.array([[1 - share, share]] * 2)), mask.sum() > 5


def test_a_sampled_task_masks_its_padding_and_estimates_the_excess():
    target, best = Table([[0.8, 0.2], [0.4, 0.6]]), Table([[0.6, 0.4]] * 2)
    task = SampledTask(draw_point, target, count_positives, best, test_size=2000)
    with pytest.warns(ConvergenceWarning, match="400 of 800"):
        trials = sweep(task, 0.5, 0.1, 400, loss="quadratic", sample_sizes=[5, 6])
    # The excess is twice the squared error of a share, whose mean is 2 p (1 - p) / m.
    assert_allclose(trials.excess[0, 0].mean(1), [0.48 / 5, 0.48 / 6], rtol=0.2)
    truths = 2 * (np.arange(7) / 6 - 0.4) ** 2
    errors = np.abs(trials.excess[0, 0, 1, :, None] - truths).min(1)
    assert 0.6 < (errors < trials.standard_error[0, 0, 1]).mean() < 0.8
    assert trials.failure_rate()[0, 0, 0] == 1
    assert not trials.guaranteed
    with pytest.raises(ValueError, match="Give sample_sizes"):
        sweep(task, 0.5, 0.1)
    with pytest.raises(ValueError, match="at most 1e"):
        sweep(task, 0.5, 0.1, sample_sizes=[10, 1e9])
    with pytest.raises(ValueError, match="solver does not apply"):
        sweep(task, 0.5, 0.1, solver="newton")


class Scripted(Task):
    """Its excess is a uniform draw over the sample size, but for a relapse at 30."""

    traceable = False

    def trial(self, key, plan):
        draw = np.random.default_rng(np.array(jax.random.key_data(key))).random()
        return Outcome(excess=1 if plan.sample_size == 30 else draw / plan.sample_size)


def test_the_answers_of_a_sweep():
    trials = sweep(Scripted(), [0.1, 0.001], [0.2, 0.01], 50, sample_sizes=[50, 20, 30, 40, 1])
    with pytest.warns(UserWarning, match="Too few seeds for delta 0.01: .* takes 368"):
        tried, sure = (trials.sample_complexity(c, interpolate=False) for c in (None, 0.95))
    assert tried.tolist() == [[40, 40], [np.inf, np.inf]]
    assert "Too few seeds for delta 0.01" in trials.summary()
    # Fifty successes show a rate below 0.2, but not one below 0.01.
    assert sure[0].tolist() == [40, np.inf]
    exact = stats.binomtest(int(trials.failed[0, 0, 4].sum()), 50).proportion_ci(0.9)
    assert_allclose(np.array(trials.failure_interval(0.9))[:, 0, 0, 4], exact)
    assert_allclose(trials.excess_quantile([0.5, 1])[1], trials.excess.max(-1))
    cell = trials.to_xarray().sel(epsilon=0.1, delta=0.2, sample_size=1)
    assert cell.failure_rate == cell.failed.mean() == (trials.excess[0, 0, 4] > 0.1).mean()


def test_a_learner_that_forgets_to_normalise_fails():
    task = SampledTask(draw_point, Table([[0.5, 0.5]] * 2), lambda *_: Table(jnp.ones((2, 2))))
    with pytest.warns(ConvergenceWarning, match="1 of 1"):
        assert sweep(task, 0.5, 0.1, 1, sample_sizes=4).failed.all()


def test_weights_keep_their_fractions_and_must_keep_their_shape():
    class Listed(Task):
        traceable = False

        def trial(self, key, plan):
            return Outcome(0, weights={1: [1, 0], 2: [0.6, 0.4], 3: [1]}[plan.sample_size])

    assert sweep(Listed(), 0.1, 0.1, 1, sample_sizes=[1, 2]).weights[0, 0, 1, 0, 0] == 0.6
    with pytest.raises(ValueError, match=r"weights must have the shape \(2,\)"):
        sweep(Listed(), 0.1, 0.1, 1, sample_sizes=[1, 3])
