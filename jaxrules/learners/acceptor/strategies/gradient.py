"""Strategies that train acceptors by gradient descent."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules import arrays
from jaxrules.learners.acceptor import edits, starts, strings
from jaxrules.learners.acceptor.context import Context
from jaxrules.learners.acceptor.descent import Restarts
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.acceptor.selection import NEGLIGIBLE, Candidate
from jaxrules.learners.acceptor.strategies.base import Strategy
from jaxrules.rules.acceptor import Acceptor
from jaxrules.training.trainer import Penalty

MAX_TRAINED_STATES = 64
MAX_TRAINED_TRANSITIONS = 2**20
FIRST_SIZES = (8, 4, 8, 2, 8, 6, 8, 3)  # The first restarts take these in turn.
FAINT = 1e-3  # States that no likelier transition enters are pruned.


class ByDescent(Strategy):
    """Trains from random starts, with twice the states for as long as that wins the contest."""

    def compete(self) -> None:
        context, settings, contest = self.context, self.context.settings, self.context.contest
        if _is_settled(context):
            return
        most = context.states_within(MAX_TRAINED_TRANSITIONS)
        most = min(context.max_states, MAX_TRAINED_STATES, most)
        size = min(FIRST_SIZES[0], most)
        sizes = np.resize(FIRST_SIZES, settings.restarts)
        sizes = sizes.clip(min(context.sample.num_labels, size), size)
        while True:
            # Acceptors of one shape share a program.
            begun = _random(context, sizes, context.training)
            begun = [edits.enlarge(one, arrays.bucket(size)) for one in begun]
            trained = _restarts(context).run(begun, context.training, context.held_out)
            latest = [contest.enter("gradient", edits.prune(e.rule, FAINT)).rule for e in trained]
            winner = contest.winner()
            may_gain = winner.rule in latest and winner.loss > NEGLIGIBLE
            if size == most or not (settings.states or may_gain):
                return
            size = most if settings.states else min(2 * size, most)
            sizes = np.full(max(1, settings.restarts * FIRST_SIZES[0] // size), size)

    def finish(self, best: Candidate) -> Candidate:
        """Trains the winner on, if it has too few parameters to overfit."""
        rule, sample = best.rule, self.context.sample
        parameters = np.count_nonzero(rule.transitions) + rule.outputs.size
        is_small = rule.num_states <= FIRST_SIZES[0] and 20 * parameters < sample.evidence().sum()
        if best.method != "gradient" or not is_small:
            return best
        return best._replace(rule=_restarts(self.context).refine(rule, sample))


class ByPositions(Strategy):
    """For words of about one length: trains states that move differently at each place."""

    length: int
    trained: Acceptor

    def compete(self) -> None:
        context, lengths = self.context, strings.lengths(self.context.sample.words)
        self.length = int(lengths.max())
        width = min(context.sample.num_labels + 2, context.max_states // (self.length + 1))
        if width < 2 or np.quantile(lengths, 0.1) < 0.75 * self.length or _is_settled(context):
            return
        training, held_out = map(self._with_places, (context.training, context.held_out))
        begun = _random(context, np.full(max(1, context.settings.restarts // 2), width), training)
        trained = self._restarts(training).run(begun, training, held_out)
        self.trained, probs, _ = min(trained, key=lambda entry: entry.loss)
        rule = edits.unroll(self.trained, context.sample.num_letters)
        context.contest.enter("positions", rule, probs)

    def finish(self, best: Candidate) -> Candidate:
        if best.method != "positions":
            return best
        sample = self._with_places(self.context.sample)
        refined = self._restarts(sample).refine(self.trained, sample)
        return best._replace(rule=edits.unroll(refined, self.context.sample.num_letters))

    def _with_places(self, sample: StringSample) -> StringSample:
        letters = sample.num_letters
        words = [tuple(i * letters + a for i, a in enumerate(word)) for word in sample.words]
        return StringSample(words, sample.counts, self.length * letters)

    def _restarts(self, sample: StringSample) -> Restarts:
        """Most places say little of the label, so a place's letters are drawn to move alike."""
        shape = self.length, self.context.sample.num_letters
        weights = np.full(shape, 2 / sample.evidence().sum())
        return _restarts(self.context, jax.tree_util.Partial(_spread, weights))


def _spread(weights: Array, acceptor: Acceptor) -> Array:
    """Squared Hellinger distances of each place's moves from their mean, under (n, A) `weights`."""
    size = acceptor.num_states
    roots = jnp.sqrt(acceptor.transitions + 1e-30).reshape(size, *weights.shape, size)
    return (weights * ((roots - roots.mean(2, keepdims=True)) ** 2).sum((0, 3))).sum()


def _is_settled(context: Context) -> bool:
    """Whether a DFA that is too large for descent to improve on is far ahead."""
    contest, winner = context.contest, context.contest.winner()
    if not (found := context.dfas.get(winner.method)):
        return False
    is_large = len(found.table) > 2 * FIRST_SIZES[0]
    if winner.method == "following":  # Its states rest on the letters, which descent cannot see.
        is_ahead = contest.error(winner) < contest.error(contest.constant) / 2
        return is_ahead and (is_large or found.is_nearly_exact)
    return is_large and found.is_nearly_exact and winner.loss < contest.constant.loss / 2


def _restarts(context: Context, penalty: Penalty = None) -> Restarts:
    settings = context.settings
    return Restarts(
        settings.loss, settings.optimizer, settings.effort, context.rng, context.tick, penalty
    )


def _random(context: Context, sizes: np.ndarray, sample: StringSample) -> list[Acceptor]:
    certain = context.settings.accepting_set
    return [
        starts.random(context.rng, size, sample, permute=i % 4 == 3, certain=certain)
        for i, size in enumerate(sizes)
    ]
