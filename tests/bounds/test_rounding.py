"""Rounding a rule onto its cover does what the sample sizes assume."""

import itertools

import jax
import numpy as np
import pytest

from jaxrules import Mixture, Rule, Table, bounds, losses
from jaxrules.rules.acceptor import Acceptor
from jaxrules.rules.decision_list import DecisionList

pytestmark = pytest.mark.usefixtures("x64")
both_losses = pytest.mark.parametrize("loss", losses.LOSSES)


def check_cover(rules, x, cover, loss, shift=Rule.shift):
    """Checks a batch of rules on every input and label. Returns the share of the claim it uses."""

    def every_loss(rule):
        probs = shift(rule, cover.shift).probs(x)
        labels = np.repeat(np.arange(probs.shape[1])[:, None], len(probs), 1)
        return jax.vmap(lambda y: losses.ALL_LOSSES[loss].per_example(probs, y))(labels)

    @jax.jit
    @jax.vmap
    def before_and_after(rule):
        return every_loss(rule), every_loss(rule.round_to_cover(cover.grid))

    before, after = map(np.asarray, before_and_after(rules))
    assert max(before.max(), after.max()) <= cover.loss_range + 1e-12
    return np.abs(after - before).max() / cover.loss_change


@both_losses
@pytest.mark.parametrize("epsilon", [1, 0.05])
def test_mixtures(epsilon, loss):
    rng = np.random.default_rng(0)
    tables = np.broadcast_to(np.eye(2)[rng.integers(2, size=(3, 1, 8))], (3, 3000, 8, 2))
    rules = Mixture([Table(table) for table in tables], rng.dirichlet([0.2] * 3, 3000))
    cover = bounds.mixture_cover(epsilon, 3, 2, loss)
    assert 0.5 < check_cover(rules, np.arange(8), cover, loss) <= 1


@both_losses
def test_decision_lists(loss):
    leaves = np.random.default_rng(0).dirichlet([0.2] * 3, (1000, 3))
    rules = jax.vmap(lambda leaves: DecisionList([(0, True), (1, False)], leaves))(leaves)
    cover = bounds.decision_list_cover(0.3, 2, 2, 3, loss)
    assert 0.5 < check_cover(rules, np.array([[1, 0], [0, 0], [0, 1]]), cover, loss) <= 1


@pytest.mark.parametrize(
    ("loss", "options"),
    [("log", {}), ("quadratic", {}), ("log", {"labels": 3}), ("log", {"proper": True})],
)
def test_acceptors(loss, options):
    rng = np.random.default_rng(0)
    outputs = rng.dirichlet([0.2] * 3, 2) if "labels" in options else np.eye(2)
    transitions = rng.dirichlet([0.1] * 2, (1000, 2, 2))
    rules = jax.vmap(lambda transitions: Acceptor(transitions, outputs))(transitions)
    words = np.array(list(itertools.product([0, 1], [0, 1, -1], [0, 1, -1])))
    cover = bounds.acceptor_cover(0.5, 2, 2, 3, loss, **options)

    def shift(rule, amount):
        return rule.shift_transitions(amount, 3) if "proper" in options else rule.shift(amount)

    assert 0.01 < check_cover(rules, words, cover, loss, shift) <= 1


def test_the_covers_size_counts_what_rounding_gives():
    cover = bounds.mixture_cover(1, 3, 2, "quadratic")
    weights = np.random.default_rng(0).dirichlet([0.7] * 3, 20_000)
    rounded = np.asarray(Mixture([], weights).round_to_cover(cover.grid).weights)
    assert len(np.unique(rounded, axis=0)) == round(np.exp(cover.log_size))


def test_the_printed_grid_is_no_cover():
    rounded_up = np.array([1, 0.05]) / 1.05  # From (1, 0), to multiples of sqrt(0.01) / 2.
    assert 2 - losses.quadratic_loss(Table([rounded_up]), [0], [1]) > 0.18
