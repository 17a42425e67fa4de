import numpy as np
import pytest
from scipy.special import rel_entr

import jaxrules
from jaxrules import MixtureTask, bounds
from jaxrules.experiments.task import Options

DOMAIN, RULES = np.array([0.3, 0.7]), np.eye(2)[[[0, 0, 1], [0, 1, 1]]]
TARGET = np.array([0.9, 0.099, 0.001]) @ RULES
TASK = MixtureTask(DOMAIN, TARGET, RULES)


def test_the_excess_is_the_divergence_of_the_shifted_quadratic_fit():
    epsilons = np.array([[1], [0.3]])
    task = jaxrules.ReductionTask(TASK)
    trials = jaxrules.sweep(task, epsilons[:, 0], 0.1, seeds=50, solver="find-nearest")
    accuracy, shift = bounds.reduction_settings(epsilons, 2)
    assert (
        trials.sample_size == bounds.mixture_sample_size(accuracy, 0.1, 3, 2, "quadratic")
    ).all()
    assert (trials.shift == shift).all()
    assert (trials.guaranteed, trials.loss_name, trials.failed.any()) == (True, "log", False)
    for cell, gamma in enumerate(shift[:, 0]):
        learned = (1 - gamma) * np.einsum("ts,nsk->tnk", trials.weights[cell, 0], RULES) + gamma / 2
        expected = rel_entr(TARGET, learned).sum(-1) @ DOMAIN
        np.testing.assert_allclose(trials.excess[cell, 0], expected)


def test_the_papers_constants_ask_for_far_more_examples():
    plan = jaxrules.ReductionTask(TASK, "paper").prepare("log").plan(1, 0.1, Options("log"))
    assert plan.sample_size == bounds.mixture_sample_size(8.0**-6, 0.1, 3, 2, "quadratic")
    assert plan.shift == 1 / 8


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((MixtureTask(DOMAIN, TARGET[::-1], RULES),), {}, "target that is a mixture of the rules"),
        ((RULES,), {}, "task must be a MixtureTask"),
        ((TASK, "best"), {}, "constants must be one of"),
        ((TASK,), {"loss": "quadratic"}, "loss must be one of 'log'"),
        ((TASK,), {"solver": "descent"}, "log loss only"),
    ],
)
def test_what_the_theorem_does_not_cover_is_refused(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        jaxrules.sweep(jaxrules.ReductionTask(*arguments), 0.5, 0.1, seeds=2, **options)
