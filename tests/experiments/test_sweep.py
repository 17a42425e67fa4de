import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxrules import EM, ConvergenceWarning, Descent, MixtureTask, Newton, sweep
from jaxrules.bounds import mixture_sample_size
from tests import oracles
from tests.experiments.tasks import DOMAIN, REALISABLE, RULES, TARGET, distance

EPSILONS, DELTAS = np.array([0.2, 0.01]), np.array([0.1, 0.05, 0.01])
LANES = {"chunk_size": 20}  # One shape of chunk, so that the tests share their compilations.


@pytest.mark.parametrize(
    ("loss", "solver", "shift_share"),
    [
        ("log", None, 1 / 8),
        ("log", "descent-adaptive", 1 / 32),
        ("quadratic", "newton", 0),
        ("quadratic", "find-nearest", 0),
    ],
)
def test_the_promise_holds_at_the_theorems_sizes(loss, solver, shift_share):
    trials = sweep(REALISABLE, EPSILONS, DELTAS, 40, loss=loss, solver=solver, **LANES)
    shifts = EPSILONS[:, None] * shift_share
    assert trials.excess.shape == trials.steps.shape == trials.converged.shape == (2, 3, 40)
    assert trials.guaranteed
    assert (trials.failure_rate() == 0).all()
    sizes = mixture_sample_size(EPSILONS[:, None], DELTAS, 3, 2, loss, shift=shifts)
    assert (trials.sample_size == sizes).all()
    assert_allclose(trials.excess, distance(loss, trials.weights, shifts[..., None]), atol=1e-9)
    assert distance(loss, np.full(3, 1 / 3), 0) > EPSILONS[1]  # So the start alone would fail.
    assert not jax.config.jax_enable_x64


def test_descent_at_the_papers_step():
    trials = sweep(REALISABLE, 1.0, 0.1, 2, solver="descent")
    assert trials.guaranteed
    assert trials.steps.min() > 1000
    assert trials.failure_rate() == 0


def test_small_samples_fail_and_carry_no_guarantee():
    trials = sweep(REALISABLE, [0.01], [0.1], 200, sample_sizes=[3, 100_000], **LANES)
    assert trials.weights.shape == (1, 1, 2, 200, 3)
    assert not trials.guaranteed
    assert trials.failure_rate()[0, 0, 0] > 0.5
    assert trials.failure_rate()[0, 0, 1] == 0
    frame = trials.to_dataframe()
    assert (
        frame.groupby("sample_size").failed.mean().tolist() == trials.failure_rate()[0, 0].tolist()
    )
    found, (lower, upper) = trials.sample_complexity(), trials.sample_complexity_interval()
    sizes = [f"{size.item():,.0f}" for size in (found, lower, upper, trials.theorem_size)]
    assert trials.summary().splitlines()[-1].split() == [
        "0.01",
        "0.1",
        *sizes[:2],
        "to",
        *sizes[2:],
    ]


def test_a_solver_that_stops_short_of_the_accuracy_voids_the_guarantee():
    lazy = sweep(REALISABLE, 0.01, 0.1, 20, solver=Newton(tol=10), **LANES)
    assert lazy.converged.all()
    assert not lazy.guaranteed
    assert lazy.failure_rate() == 1
    assert sweep(REALISABLE, 0.01, 0.1, 20, solver=Newton, **LANES).guaranteed
    coarse = Descent(0.5, 2, step="adaptive", round_off=False)
    assert not sweep(REALISABLE, 0.01, 0.1, 20, solver=coarse, **LANES).guaranteed


def test_a_solver_on_a_budget_is_judged_by_its_true_excess_and_shown_as_capped():
    trials = sweep(REALISABLE, [0.5, 0.01], 0.1, 4, max_steps=0, history=2)
    assert (trials.capped.all(), trials.converged.any(), trials.guaranteed) == (True, False, False)
    assert trials.failure_rate().tolist() == [[0], [1]]
    assert trials.excess_quantile(1)[0] == trials.excess[0].max() < 0.5
    assert trials.history.weights.shape == (2, 1, 4, 2, 3)
    header, row = (line.split()[-2:] for line in trials.summary().splitlines()[2:4])
    assert (header, row) == (["capped", "unconverged"], ["4", "0"])


def test_a_cap_that_nobody_chose_warns():
    class Brief(EM):
        def default_max_steps(self, problem):
            return 1

    with pytest.warns(ConvergenceWarning, match="4 of 4 trials.* step cap"):
        assert sweep(REALISABLE, 0.5, 0.1, 4, solver=Brief()).capped.all()


def test_a_trial_depends_only_on_its_own_settings(compilations):
    whole = sweep(REALISABLE, EPSILONS, DELTAS, 40, **LANES)
    compilations.clear()
    part = sweep(REALISABLE, EPSILONS[1], DELTAS[2], range(20, 40), **LANES)
    assert not compilations
    assert_allclose(part.weights[0, 0], whole.weights[1, 2, 20:], atol=1e-12)
    uneven = sweep(REALISABLE, EPSILONS[1], DELTAS[2], [7, 3, 9], chunk_size=2)
    assert_allclose(uneven.weights[0, 0], whole.weights[1, 2, [7, 3, 9]], atol=1e-12)
    assert len(np.unique(whole.excess)) == whole.excess.size


def test_a_data_set_as_the_population():
    probs, labels = oracles.classifiers(np.random.default_rng(0), 30, 3)
    task = MixtureTask.from_data(probs, np.array(list("zyx"))[labels], classes=list("zyx"))
    assert len(task.support) == 30
    trials = sweep(task, 0.1, 0.1, 5)
    table = oracles.seen(probs, labels)
    shifted = (1 - 0.0125) * table + 0.0125 / 3
    losses = [oracles.log_loss(shifted, weights) for weights in trials.weights[0, 0]]
    assert_allclose(trials.excess[0, 0], losses - oracles.least_log_loss(table), atol=1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epsilons": [0.1, 2]}, "epsilons .* got 2.0 at row 1"),
        ({"epsilons": []}, "epsilons must be a number or a list"),
        ({"epsilons": 1e-12}, "above the limit"),
        ({"deltas": np.nan}, "deltas"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": [1, -1]}, "seeds"),
        ({"sample_sizes": [10, 0]}, "sample_sizes"),
        ({"chunk_size": 0}, "chunk_size"),
        ({"loss": "hinge"}, "loss"),
        ({"solver": "simplex"}, "solver must be one of"),
        ({"solver": lambda accuracy: None}, "solver must be a name"),
        ({"solver": "descent", "loss": "quadratic"}, "log loss only"),
        ({"solver": Descent(0.01, 3)}, "num_labels=3"),
        ({"task": (DOMAIN, TARGET, RULES)}, "MixtureTask"),
        ({"task": MixtureTask(DOMAIN[1:], TARGET, RULES)}, "domain must have shape"),
        ({"task": MixtureTask(-DOMAIN, TARGET, RULES)}, "domain .* row 0"),
        ({"task": MixtureTask(DOMAIN, 2 * TARGET, RULES)}, "target must sum to 1"),
        ({"task": MixtureTask(DOMAIN, TARGET, RULES / 2)}, "rules must sum to 1"),
        ({"task": MixtureTask([1], [[0.5, 0.5]], [[[1, 0]]])}, "label 1 at row 0.* infinite"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        sweep(**{"task": REALISABLE, "epsilons": 0.1, "deltas": 0.1, "seeds": 2} | change)
