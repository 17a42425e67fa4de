"""The course of a fit: which searches run, in what order, and whose acceptor is kept."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import optax

from jaxrules import arrays
from jaxrules.learners.acceptor import codes, edits, starts, strings, tables
from jaxrules.learners.acceptor.descent import Restarts
from jaxrules.learners.acceptor.merging import Found, Merger
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.acceptor.selection import NEGLIGIBLE, Candidate, Contest
from jaxrules.rules.acceptor import Acceptor

MAX_STATES = 512
MAX_TRANSITIONS = 2**24  # The entries of an acceptor's (S, A, S) array.
MAX_TRAINED_STATES = 64
MAX_TRAINED_TRANSITIONS = 2**20
FIRST_SIZES = (8, 4, 8, 2, 8, 6, 8, 3)  # The first restarts take these in turn.
FAINT = 1e-3  # States that no likelier transition enters are pruned.
# The most work for merging, on the training words and then on all. 1e8 takes about a second.
FIRST_WORK, LAST_WORK = 5e8, 3e9


@dataclasses.dataclass(frozen=True)
class Settings:
    """The checked options of `fit_acceptor`."""

    states: int | None
    loss: str
    method: str
    accepting_set: bool
    optimizer: optax.GradientTransformation
    restarts: int
    effort: float


class Learner:
    """Fits one sample. `tick` is called after each small piece of work."""

    def __init__(
        self,
        sample: StringSample,
        settings: Settings,
        rng: np.random.Generator,
        tick: Callable[[], object],
    ) -> None:
        self.sample, self.settings, self.rng, self.tick = sample, settings, rng, tick
        self.training, self.held_out = sample.split(rng)
        self.contest = Contest(self.held_out, settings.loss)
        self.trainer = Restarts(settings.loss, settings.optimizer, settings.effort, rng, tick)
        self.max_states = min(settings.states or MAX_STATES, self._fitting(MAX_TRANSITIONS))

    def learn(self) -> Candidate:
        """The chosen acceptor."""
        merger, method = self._merger(self.training), self.settings.method
        constant = self.contest.enter("constant", self._acceptor(merger.constant, self.training))
        variety = np.count_nonzero(self.sample.counts.any(0)), len(self.sample.words)
        if min(*variety, self.max_states) == 1:
            return self._refit(constant, merger.constant, work=0)
        if method == "gradient":
            self._descend()
            return self._choose()

        work = FIRST_WORK * self.settings.effort
        counter = merger.best_of(starts.counters(self.training, self.rng))
        found = merger.search(counter, work, explore=True)
        merged = self.contest.enter("merging", self._acceptor(found, self.training))
        descends = method == "auto" and self.held_out is not self.training
        # A DFA that took many repairs may fit every word and still be the wrong one.
        is_evident = min(merger.least_unrepaired, counter.length) < found.length + 1
        if descends and not (is_evident and self._is_perfect(found, merged)):
            # What descent finds may be a DFA in disguise, which merging can then tidy.
            guess = merger.best_of(map(edits.nearest_table, self._descend()))
            repaired = merger.search(guess, work / 2, explore=False)
            if repaired.length < found.length:
                found = repaired
                merged = self.contest.enter("merging", self._acceptor(found, self.training))
            if not self._is_perfect(found, merged):
                self._refine(merged.rule)
        winner, is_perfect = self._choose(), self._is_perfect(found, merged)
        if winner.loss < merged.loss / 2 and winner.method != "refining" and not is_perfect:
            return self._refit(winner, found, work=0)  # Merging is too far behind to catch up.
        return self._refit(merged if is_perfect else winner, found, LAST_WORK, not is_perfect)

    def _is_perfect(self, found: Found, merged: Candidate) -> bool:
        return found.is_exact and not self.held_out.losses(merged.probs, "zero-one").any()

    def _choose(self) -> Candidate:
        if self.contest.winner().method == "gradient" and not self.settings.accepting_set:
            self.contest.enter_pool(self.max_states)
        return self.contest.winner()

    def _refit(
        self, winner: Candidate, found: Found, work: float, explore: bool = False
    ) -> Candidate:
        """Goes on merging with the held-out words too, and keeps the DFA if it should do best."""
        merger = self._merger(self.sample)
        start = merger.describe(found.table)
        found = merger.search(start, work * self.settings.effort, explore=explore)
        method = "merging" if len(found.table) > 1 else "constant"
        final = self.contest.score(method, self._acceptor(found, self.sample))
        # The DFA has now seen the held-out words. It may have gained up to its own length by that.
        expected = final.loss + codes.table_length(found.table) / found.counts.sum()
        is_dfa = winner.method in ("constant", "merging")
        if np.isfinite(expected) and (is_dfa or expected <= winner.loss):
            return final
        return winner

    def _descend(self) -> list[Acceptor]:
        """Trains from random starts, with twice the states for as long as that pays."""
        restarts, most = self.settings.restarts, self._most_trained()
        size = min(FIRST_SIZES[0], most)
        sizes = np.resize(FIRST_SIZES, restarts).clip(min(self.sample.num_labels, size), size)
        trained = self._train("gradient", self._random_starts(sizes, self.training))
        self._track_positions()
        latest = trained
        while size < most and (self.settings.states or self._may_gain(latest)):
            size = most if self.settings.states else min(2 * size, most)
            sizes = np.full(self._lanes(size), size)
            latest = self._train("gradient", self._random_starts(sizes, self.training))
            trained = trained + latest
        return trained

    def _may_gain(self, latest: Sequence[Acceptor]) -> bool:
        winner = self.contest.winner()
        return winner.rule in latest and winner.loss > NEGLIGIBLE

    def _refine(self, dfa: Acceptor) -> None:
        if 1 < dfa.num_states <= self._most_trained():
            strays = np.geomspace(0.05, 1, self._lanes(self._shape(dfa.num_states)))
            self._train("refining", [starts.loosened(dfa, self.training, n) for n in strays])

    def _track_positions(self) -> None:
        """For words of about one length: trains states that move differently at each place."""
        lengths, letters = strings.lengths(self.sample.words), self.sample.num_letters
        length = int(lengths.max())
        width = min(self.sample.num_labels + 2, self.max_states // (length + 1))
        if width < 2 or np.quantile(lengths, 0.1) < 0.75 * length:
            return

        def with_places(sample: StringSample) -> StringSample:
            words = [tuple(i * letters + a for i, a in enumerate(word)) for word in sample.words]
            return StringSample(words, sample.counts, length * letters)

        training, held_out = with_places(self.training), with_places(self.held_out)
        begun = self._random_starts(np.full(self._lanes(16), width), training)
        best = min(self.trainer.run(begun, training, held_out), key=lambda entry: entry.loss)
        self.contest.enter("positions", edits.unroll(best.rule, letters), best.probs)

    def _train(self, method: str, begun: Sequence[Acceptor]) -> list[Acceptor]:
        shape = self._shape(max(acceptor.num_states for acceptor in begun))
        begun = [edits.enlarge(acceptor, shape) for acceptor in begun]
        trained = self.trainer.run(begun, self.training, self.held_out)
        return [self.contest.enter(method, edits.prune(e.rule, FAINT)).rule for e in trained]

    def _random_starts(self, sizes: np.ndarray, sample: StringSample) -> list[Acceptor]:
        certain = self.settings.accepting_set
        return [
            starts.random(self.rng, size, sample, permute=i % 4 == 3, certain=certain)
            for i, size in enumerate(sizes)
        ]

    def _acceptor(self, found: Found, sample: StringSample) -> Acceptor:
        """The DFA with label probabilities or, for an accepting set, as near to that as it gets."""
        dfa = Acceptor.from_dfa(tables.complete(found.table), found.outputs(sample))
        if not self.settings.accepting_set:
            return dfa
        if found.is_exact:
            return edits.round_outputs(dfa)
        if dfa.num_states * sample.num_labels <= self.max_states:
            first = dfa.outputs[0] if sample.words[0] else sample.counts[0]
            return edits.split_outputs(dfa, int(first.argmax()))
        return starts.loosened(edits.round_outputs(dfa), sample, codes.error_rate(found.counts))

    def _merger(self, sample: StringSample) -> Merger:
        return Merger(sample, self.max_states, self.rng, self.tick)

    def _fitting(self, transitions: int) -> int:
        """The most states whose transitions number no more than this."""
        return min(MAX_STATES, max(2, int((transitions / max(self.sample.num_letters, 1)) ** 0.5)))

    def _most_trained(self) -> int:
        return min(self.max_states, MAX_TRAINED_STATES, self._fitting(MAX_TRAINED_TRANSITIONS))

    def _shape(self, size: int) -> int:
        """The size to train at: small acceptors share the first restarts' compiled program."""
        return max(arrays.bucket(size), min(FIRST_SIZES[0], self._most_trained()))

    def _lanes(self, size: int) -> int:
        """How many acceptors of this size to train at once."""
        return max(1, self.settings.restarts * FIRST_SIZES[0] // max(size, FIRST_SIZES[0]))
