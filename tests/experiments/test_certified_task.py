import numpy as np
import pytest

from jaxrules import CertifiedTask, MixtureTask, load, make_task, save, sweep
from jaxrules.certificates.stopping import StoppingRule

SEEDS = {"seeds": 8}


def ready_made(kind):
    return make_task(kind, points=12, seed=1)


@pytest.mark.parametrize("kind", ["interior", "rare", "agnostic"])
def test_a_few_thousand_examples_prove_the_promise(kind):
    trials = sweep(CertifiedTask(ready_made(kind)), 0.01, 0.1, **SEEDS)
    assert trials.guaranteed
    assert np.median(trials.examples) <= 7000 < trials.theorem_size.item() / 100
    assert trials.failure_rate().item() == 0
    assert trials.excess.min() > -1e-9


def test_a_bound_that_is_too_narrow_breaks_the_promise(monkeypatch):
    plan = StoppingRule.plan

    def overconfident(*arguments):
        rule = plan(*arguments)
        return rule.replace(epsilon=30 * rule.epsilon)

    monkeypatch.setattr(StoppingRule, "plan", overconfident)
    trials = sweep(CertifiedTask(ready_made("interior")), 0.001, 0.1, **SEEDS)
    assert trials.failure_interval()[0].item() > 0.1


def test_quadratic_loss_and_a_limit_on_the_examples(tmp_path):
    task = CertifiedTask(MixtureTask([1.0], [[0.3, 0.7]], [[[0.9, 0.1], [0.1, 0.9]]]))
    trials = sweep(task, 0.01, 0.1, loss="quadratic", sample_sizes=[100, 10**6], **SEEDS)
    limited, free = trials.examples[0, 0]
    assert (limited == 100).all()
    assert 1000 < free.min() <= free.max() < 7000
    chance = trials.weights @ [0.1, 0.9]
    assert trials.excess == pytest.approx(2 * (chance - 0.7) ** 2, abs=1e-9)
    assert trials.to_dataframe().examples.tolist() == trials.examples.ravel().tolist()
    assert f"{np.median(free):,.0f}" in trials.summary()
    save(trials, tmp_path / "trials")
    assert (load(tmp_path / "trials").examples == trials.examples).all()


def test_it_takes_only_a_mixture_task():
    with pytest.raises(ValueError, match="task must be a MixtureTask"):
        sweep(CertifiedTask("interior"), 0.1, 0.1)
