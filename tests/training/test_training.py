from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import log_softmax

import jaxrules
from jaxrules import (
    Column,
    ConvergenceWarning,
    FunctionRule,
    Mixture,
    Status,
    Table,
    fit_rule,
    simplex,
    train,
)
from jaxrules.rules.acceptor import Acceptor
from tests.oracles import A_LOSS, A_WEIGHTS, A

COIN = Table([[0.5, 0.5]])
RARE = np.zeros(100, int), (np.arange(100) == 7).astype(int)
LBFGS = optax.lbfgs()


def logistic(params, x):
    return jax.nn.softmax(x @ params["slopes"])


@pytest.mark.parametrize("constraint", ["softmax", "project"])
@pytest.mark.parametrize("optimizer", [optax.adam(0.05), LBFGS], ids=["adam", "lbfgs"])
def test_a_rare_label_is_learned_without_nan(optimizer, constraint):
    fit = fit_rule(COIN, *RARE, optimizer, constraint=constraint)
    least = -(0.01 * np.log(0.01) + 0.99 * np.log(0.99))
    assert fit.converged
    assert_allclose(fit.rule.table, [[0.99, 0.01]], atol=2e-5)
    assert -1e-14 <= fit.loss - least <= fit.residual + 1e-14
    assert not np.isnan(fit.losses).any()
    assert fit.loss_steps.tolist() == list(range(fit.steps + 1))
    assert fit.rule.table.dtype == np.float64
    assert not jax.config.jax_enable_x64


def test_mixture_weights_come_back_from_zero_and_components_stay_frozen():
    rules = [Table([[0.2, 0.8]]), Table([[0.8, 0.2]])]
    fit = fit_rule(Mixture(rules, [0, 1]), [0] * 10, [1] * 6 + [0] * 4)
    assert_allclose(fit.rule.weights, A_WEIGHTS, atol=1e-4)
    assert fit.loss == pytest.approx(A_LOSS)
    assert_array_equal(fit.rule.rules[0].table, [[0.2, 0.8]])


def test_a_shift_is_frozen_unless_marked_and_then_stays_in_range():
    rule = Table([[0.9, 0.1]]).shift(0.1)
    fit = fit_rule(rule, [0, 0], [0, 1], sample_weight=[3, 1], loss="quadratic")
    assert fit.rule.epsilon == 0.1
    assert_allclose(fit.predict_proba([0]), [[0.75, 0.25]], atol=1e-4)

    marks = rule.replace(rule=False, epsilon=True)
    for counts, epsilon in ([3, 1], 0.375), ([1, 3], 1):
        fit = fit_rule(rule, [0, 0], [0, 1], sample_weight=counts, trainable=marks)
        assert fit.rule.epsilon == pytest.approx(epsilon, abs=1e-4)
        assert_array_equal(fit.rule.rule.table, [[0.9, 0.1]])


def test_a_decision_list_trains_its_leaves_alone():
    rule = jaxrules.DecisionList([(0, True)], np.full((2, 2), 0.5))
    fit = fit_rule(rule, [[1], [1], [0], [0]], [0, 1, 0, 1], sample_weight=[1, 9, 4, 1])
    assert_allclose(fit.rule.leaves, [[0.1, 0.9], [0.8, 0.2]], atol=1e-4)
    assert_array_equal(fit.rule.conditions, rule.conditions)


def test_an_acceptor_learns_parity():
    rng = np.random.default_rng(0)
    lengths = np.arange(5)
    strings = np.where(np.arange(4) < lengths[:, None], 0, -1)
    rule = Acceptor(rng.dirichlet([5, 5], (2, 1)), [0.6, 0.4])
    fit = fit_rule(rule, strings, lengths % 2 == 0, constraint="project")
    assert_allclose(fit.rule.transitions[:, 0], [[0, 1], [1, 0]], atol=1e-4)
    assert fit.predict([[0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, -1]]).tolist() == [True, False]


def test_a_function_rule_matches_scipy_and_reads_frames_by_name():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(60, 2)), columns=["u", "v"])
    index = (x.to_numpy() @ rng.normal(size=(2, 3)) + rng.gumbel(size=(60, 3))).argmax(1)
    classes = np.array(["H", "D", "A"])
    key = jax.random.key(0)
    rule = FunctionRule(
        logistic, {"slopes": np.zeros((2, 3), np.float32), "version": 3, "key": key}
    )

    def loss(slopes):
        return -log_softmax(x.to_numpy() @ slopes.reshape(2, 3), 1)[np.arange(60), index].mean()

    fit = fit_rule(rule, x, classes[index], classes=classes)
    assert fit.loss == pytest.approx(minimize(loss, np.zeros(6)).fun, abs=1e-8)
    assert fit.rule.params["version"] == 3
    assert_array_equal(fit.predict(x[["v", "u"]]), fit.predict(x.to_numpy()))
    assert "FunctionRule: log loss" in fit.summary()
    with pytest.raises(ValueError, match="lacks the column 'v'"):
        fit.predict(x[["u"]])


def test_a_users_rule_needs_only_project_to_mix_distributions_with_free_leaves():
    class Tilted(jaxrules.Rule):
        base: Any
        tilt: Any

        def probs(self, x):
            return jax.nn.softmax(jnp.log(self.base)[None] + x["on"][:, None] * self.tilt[None])

        def project(self):
            return self.replace(base=simplex.project(self.base))

    rule = Tilted(np.full(2, 0.5), np.zeros(2))
    fit = fit_rule(rule, {"on": [0.0, 0, 1, 1]}, [0, 1, 0, 1], sample_weight=[3, 1, 1, 9])
    assert_allclose(fit.rule.base, [0.75, 0.25], atol=1e-4)
    assert np.diff(fit.rule.tilt) == pytest.approx(np.log(27), abs=1e-3)


def test_a_leaf_in_a_ball_is_not_taken_for_a_distribution():
    class Lasso(jaxrules.Rule):
        logits: Any

        def probs(self, x):
            return jnp.tile(jax.nn.softmax(self.logits), (len(x), 1))

        def project(self):
            return self.replace(logits=self.logits / jnp.maximum(jnp.abs(self.logits).sum(), 1))

    training = train(Lasso(np.zeros(2)), [0] * 3, [0, 0, 1], optax.sgd(1.0), max_steps=50)
    assert_allclose(training.rule.logits, np.log(2) * np.array([0.5, -0.5]), atol=1e-4)


@pytest.mark.parametrize(
    ("constraint", "sample_weight", "rate"),
    [("project", None, 0.01), ("softmax", np.where(RARE[1], 33.0, 1), 0.25)],
)
def test_mini_batches_are_seeded_and_reach_the_optimum(constraint, sample_weight, rate):
    optimizer = optax.adam(optax.cosine_decay_schedule(0.05, 2000))
    options = {"constraint": constraint, "sample_weight": sample_weight, "max_steps": 2001}
    first, again, other = (
        fit_rule(COIN, *RARE, optimizer, batch_size=16, seed=seed, **options) for seed in (0, 0, 1)
    )
    assert first.rule.table[0, 1] == pytest.approx(rate, rel=0.05)
    assert first.loss == first.losses.min() or first.converged
    assert first.loss_steps[:3].tolist() == [0, 7, 14]
    assert first.steps == first.loss_steps[-1] <= 2001
    assert_array_equal(first.losses, again.losses)
    assert first.loss != other.loss


def test_stopping_early_and_diverging_warn_and_keep_the_best_rule():
    with pytest.warns(ConvergenceWarning, match="after 3 steps.*Raise max_steps"):
        assert fit_rule(COIN, *RARE, max_steps=3).status is Status.MAX_STEPS
    with pytest.warns(ConvergenceWarning, match="Lower the learning rate"):
        fit = fit_rule(COIN, *RARE, optax.sgd(1e6))
    assert fit.loss == pytest.approx(np.log(2))


def test_new_data_does_not_recompile(compilations):
    fit_rule(COIN, *RARE)
    compilations.clear()
    fit_rule(Table([[0.2, 0.8]]), RARE[0], 1 - RARE[1], tol=1e-3)
    assert not compilations


def test_train_runs_under_vmap_in_float32_and_flags_only_the_bad_lane():
    def run(rate, x):
        rule = Mixture([Column(0), Column(1)], jnp.full(2, 0.5))
        return train(rule, x, np.ones(10, int), optax.adam(rate), max_steps=500)

    tables = np.stack([A, A[:, ::-1], A * np.nan])
    batch = jax.jit(jax.vmap(run))(jnp.array([0.05, 0.1, 0.1]), tables)
    assert batch.status.tolist() == [Status.CONVERGED, Status.CONVERGED, Status.INVALID]
    assert batch.rule.weights.dtype == batch.loss.dtype == np.float32
    assert_allclose(batch.rule.weights[:2], [A_WEIGHTS, A_WEIGHTS[::-1]], atol=1e-3)


@pytest.mark.usefixtures("x64")
def test_the_derivative_of_long_training_is_that_of_the_optimum():
    def heads(counts):
        options = {"sample_weight": counts, "tol": 1e-12, "max_steps": 100}
        return train(COIN, [0, 0], [0, 1], optax.sgd(2.0), **options).rule.table[0, 0]

    assert_allclose(jax.grad(heads)(jnp.array([3.0, 1.0])), [1 / 16, -3 / 16], atol=1e-8)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rule": [[0.5, 0.5]]}, "rule must be a Rule"),
        ({"rule": Table([[0.5, 0.9]])}, r"rule.table must sum to 1.*row 0"),
        ({"rule": Column(0), "x": [[0.5], [0.5]]}, "no trainable leaf"),
        ({"rule": Mixture([Table([[1.0, 0.0]])] * 2, [0.5, 0.5])}, "row 1 probability zero"),
        ({"x": [0, 5]}, "NaN at row 1"),
        ({"x": ["a", "b"]}, "x must hold numbers"),
        ({"x": [0]}, "same number of rows"),
        ({"x": [], "y": []}, "at least 1"),
        ({"y": ["a", "b"]}, "classes="),
        ({"y": [0, 2]}, "row 1"),
        ({"sample_weight": [1, -1]}, "sample_weight.*row 1"),
        ({"optimizer": optax.adam}, "optimizer must be built"),
        ({"trainable": {"table": True}}, "trainable must be"),
        ({"constraint": "clip"}, "constraint must be"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"max_steps": 10**10}, "max_steps must be at most"),
        ({"x": [[0], [0, 1]]}, "x must be rectangular"),
        ({"tol": -1}, "tol must be"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        fit_rule(**{"rule": COIN, "x": [0, 0], "y": [0, 1], **changes})


def test_tracers_are_pointed_to_the_core():
    with pytest.raises(ValueError, match=r"jaxrules\.train"):
        jax.jit(lambda rule: fit_rule(rule, [0], [0]))(COIN)


def test_frames_inside_a_tree_are_matched_by_name_and_the_fit_owns_its_rule():
    def apply(params, x):
        return jax.nn.softmax(x["numbers"] @ params["slopes"] + params["offset"][None])

    numbers = pd.DataFrame({"u": [1.0, 1, 1, 0, 0, 0], "v": [0.0, 0, 0, 1, 1, 1]})
    params, offset = {"slopes": np.zeros((2, 2))}, np.zeros(2)
    rule = FunctionRule(apply, params | {"offset": offset})
    mask = rule.replace(params={"slopes": True, "offset": False})
    fit = fit_rule(rule, {"numbers": numbers}, [0, 0, 1, 1, 1, 0], trainable=mask, tol=1e-3)
    offset[0] = 9
    swapped = {"numbers": numbers[["v", "u"]]}
    assert_allclose(fit.predict_proba(swapped)[::3, 1], [1 / 3, 2 / 3], atol=0.01)
