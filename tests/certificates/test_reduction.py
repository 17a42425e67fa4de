import functools

import numpy as np
import pytest
from scipy.special import rel_entr

import jaxrules
from jaxrules import Table


def worst_learner(target, epsilon, delta):
    """Spends all of its accuracy on denying the rarer label."""
    rare = max(target - np.sqrt(epsilon / 2), 0)
    return Table([[1 - rare, rare]])


def kl(target, probs):
    return rel_entr([1 - target, target], probs).sum()


@pytest.mark.parametrize("constants", ["tight", "paper"])
@pytest.mark.parametrize("epsilon", [1, 0.1, 0.001])
def test_any_accurate_enough_learner_reaches_epsilon(epsilon, constants):
    learn = jaxrules.quadratic_to_kl(worst_learner, 2, constants)
    for target in np.geomspace(1e-7, 0.5, 20):
        fit = learn(target, epsilon=epsilon, delta=0.1)
        assert kl(target, fit.predict_proba([0])) <= epsilon
    assert (fit.accuracy, fit.shift) == jaxrules.bounds.reduction_settings(epsilon, 2, constants)


def test_the_shift_is_what_makes_the_divergence_finite():
    fit = jaxrules.quadratic_to_kl(worst_learner, 2)(0.01, epsilon=0.1, delta=0.1)
    assert kl(0.01, fit.model.table[0]) == np.inf
    assert kl(0.01, fit.rule.probs([0])) == pytest.approx(0, abs=1e-6)


def test_it_promises_nothing_for_a_target_outside_the_class():
    candidates = np.array([0, 0.25])

    def nearest(epsilon, delta):
        best = candidates[np.abs(candidates - 0.1).argmin()]
        return Table([[1 - best, best]])

    fit = jaxrules.quadratic_to_kl(nearest, 2, "paper")(epsilon=0.05, delta=0.1)
    assert kl(0.1, fit.predict_proba([0])) - kl(0.1, [0.75, 0.25]) > 3 * 0.05
    assert "If the target is in the learner's class" in repr(fit)


def test_it_wraps_the_mixture_learner_and_keeps_its_labels():
    rng = np.random.default_rng(0)

    def oracle(n):
        return np.zeros(n, int), np.where(rng.random(n) < 0.3, "yes", "no")

    learner = functools.partial(jaxrules.learn_mixture, loss="quadratic", classes=["yes", "no"])
    rules = [Table([[1.0, 0.0]]), Table([[0.0, 1.0]])]
    fit = jaxrules.quadratic_to_kl(learner, 2)(oracle, rules, epsilon=0.5, delta=0.1)
    assert (fit.model.epsilon, fit.model.delta) == (0.25 / 40, 0.1)
    np.testing.assert_allclose(fit.predict_proba([0]), [[0.32, 0.68]], atol=0.01)
    assert fit.predict([0]).tolist() == ["no"]
    with pytest.raises(ValueError, match="labels is 3, but the learner's fit has 2"):
        jaxrules.quadratic_to_kl(lambda **_: fit, 3)(epsilon=0.5, delta=0.1)


def test_a_fit_that_promises_less_than_was_asked_voids_the_promise():
    def oracle(n):
        return np.zeros(n, int), np.arange(n) % 3 == 0

    def learn(epsilon, delta, looser=1, riskier=1, solver=None):
        rules = [Table([[1.0, 0.0]]), Table([[0.0, 1.0]])]
        return jaxrules.learn_mixture(
            oracle, rules, looser * epsilon, riskier * delta, loss="quadratic", solver=solver
        )

    reduce = functools.partial(jaxrules.quadratic_to_kl(learn, 2), epsilon=1, delta=0.1)
    assert reduce().guaranteed
    with pytest.warns(jaxrules.ConvergenceWarning):
        inaccurate = reduce(solver=jaxrules.FindNearest(10.0))
    for fit in inaccurate, reduce(looser=2), reduce(riskier=2):
        assert not fit.guaranteed
        assert "Nothing is promised" in fit.summary()
        assert "at most" not in fit.summary()


def test_bad_arguments_are_named():
    learn = jaxrules.quadratic_to_kl(worst_learner, 2)
    calls = {
        "learner must be a function": lambda: jaxrules.quadratic_to_kl("newton", 2),
        "labels must": lambda: jaxrules.quadratic_to_kl(worst_learner, 1),
        "constants must": lambda: jaxrules.quadratic_to_kl(worst_learner, 2, "best"),
        "epsilon must": lambda: learn(0.1, epsilon=np.nan, delta=0.1),
        "delta must": lambda: learn(0.1, epsilon=0.1, delta=1),
        "must be a rule or a fit": lambda: jaxrules.quadratic_to_kl(dict, 2)(epsilon=1, delta=0.1),
        "x gives 2 labels, but the fit has 3": lambda: jaxrules.quadratic_to_kl(worst_learner, 3)(
            0.1, epsilon=1, delta=0.1
        ).predict([0]),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()
