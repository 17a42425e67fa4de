"""Strategies that train acceptors by gradient descent."""

from collections.abc import Sequence

import numpy as np

from jaxrules import arrays
from jaxrules.learners.acceptor import edits, starts, strings
from jaxrules.learners.acceptor.context import Context
from jaxrules.learners.acceptor.descent import Restarts, Trained
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.acceptor.selection import NEGLIGIBLE, Candidate

MAX_TRAINED_STATES = 64
MAX_TRAINED_TRANSITIONS = 2**20
FIRST_SIZES = (8, 4, 8, 2, 8, 6, 8, 3)  # The first restarts take these in turn.
FAINT = 1e-3  # States that no likelier transition enters are pruned.


def descend(context: Context) -> None:
    """Trains from random starts, with twice the states for as long as that pays."""
    settings, contest = context.settings, context.contest
    most = context.states_within(MAX_TRAINED_TRANSITIONS)
    most = min(context.max_states, MAX_TRAINED_STATES, most)
    size = min(FIRST_SIZES[0], most)
    sizes = np.resize(FIRST_SIZES, settings.restarts)
    sizes = sizes.clip(min(context.sample.num_labels, size), size)
    while True:
        trained = _train(context, sizes, arrays.bucket(size), context.training, context.held_out)
        latest = [contest.enter("gradient", edits.prune(e.rule, FAINT)).rule for e in trained]
        winner = contest.winner()
        may_gain = winner.rule in latest and winner.loss > NEGLIGIBLE
        if size == most or not (settings.states or may_gain):
            return
        size = most if settings.states else min(2 * size, most)
        sizes = np.full(_lanes(context, size), size)


def track_positions(context: Context) -> None:
    """For words of about one length: trains states that move differently at each place."""
    lengths, letters = strings.lengths(context.sample.words), context.sample.num_letters
    length = int(lengths.max())
    width = min(context.sample.num_labels + 2, context.max_states // (length + 1))
    if width < 2 or np.quantile(lengths, 0.1) < 0.75 * length:
        return

    def with_places(sample: StringSample) -> StringSample:
        words = [tuple(i * letters + a for i, a in enumerate(word)) for word in sample.words]
        return StringSample(words, sample.counts, length * letters)

    sizes, parts = np.full(_lanes(context, 16), width), (context.training, context.held_out)
    best = min(_train(context, sizes, width, *map(with_places, parts)), key=lambda e: e.loss)
    context.contest.enter("positions", edits.unroll(best.rule, letters), best.probs)


def retrain(context: Context, winner: Candidate) -> Candidate:
    """Trains the winner on the held-out words too, if it has too few parameters to overfit."""
    rule, sample = winner.rule, context.sample
    parameters = np.count_nonzero(rule.transitions) + rule.outputs.size
    is_small = rule.num_states <= FIRST_SIZES[0] and 20 * parameters < sample.evidence().sum()
    if winner.method != "gradient" or not is_small:
        return winner
    (trained,) = _restarts(context).run([rule], sample, sample)
    return context.contest.score("gradient", trained.rule)


def _restarts(context: Context) -> Restarts:
    settings = context.settings
    return Restarts(settings.loss, settings.optimizer, settings.effort, context.rng, context.tick)


def _train(
    context: Context, sizes: np.ndarray, shape: int, training: StringSample, held_out: StringSample
) -> Sequence[Trained]:
    """Trains random acceptors of these sizes, padded to one `shape` so as to share a program."""
    settings, rng = context.settings, context.rng
    begun = [
        starts.random(rng, size, training, permute=i % 4 == 3, certain=settings.accepting_set)
        for i, size in enumerate(sizes)
    ]
    return _restarts(context).run([edits.enlarge(one, shape) for one in begun], training, held_out)


def _lanes(context: Context, size: int) -> int:
    """How many acceptors of this size to train at once."""
    return max(1, context.settings.restarts * FIRST_SIZES[0] // max(size, FIRST_SIZES[0]))
