"""What the strategies of one fit share."""

import dataclasses
from collections.abc import Callable

import numpy as np
import optax

from jaxrules.learners.acceptor import codes, edits, starts, tables
from jaxrules.learners.acceptor.following import Follower
from jaxrules.learners.acceptor.found import Found
from jaxrules.learners.acceptor.merging import SECOND, Merger
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.acceptor.selection import Candidate, Contest
from jaxrules.rules.acceptor import Acceptor

MAX_TRANSITIONS = 2**24  # The entries of an acceptor's (S, A, S) array.


@dataclasses.dataclass(frozen=True)
class Settings:
    """The checked options of `fit_acceptor`."""

    states: int | None
    loss: str
    method: str
    exact: bool
    accepting_set: bool
    optimizer: optax.GradientTransformation
    restarts: int
    effort: float


class Context:
    """The sample and its split, and the candidates so far.

    Attributes:
      tick: called after each small piece of work.
      dfas: by method, the DFA that was found on the training words.
      leads: tables that have seen the held-out words, so that only a last search may use them.
      first_work, last_work: the limits on a search of the training words, and of all the words.
    """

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
        self.dfas: dict[str, Found] = {}
        self.leads: list[np.ndarray] = []
        self.first_work = 5 * SECOND * settings.effort
        self.last_work = 4 * self.first_work
        most = min(tables.MAX_STATES, self.states_within(MAX_TRANSITIONS))
        self.max_states = min(settings.states or most, most)

    @property
    def is_split(self) -> bool:
        """Whether there are enough words to hold some out."""
        return self.held_out is not self.training

    def states_within(self, transitions: int) -> int:
        """The most states whose transitions number no more than this."""
        return max(2, int((transitions / max(self.sample.num_letters, 1)) ** 0.5))

    def merger(self, sample: StringSample) -> Merger:
        """A search by the labels alone."""
        return Merger(sample, self.max_states, self.rng, self.tick, exact=self.settings.exact)

    def follower(self, sample: StringSample, rejected: int | None) -> Follower:
        """A search by next letters too. One state is kept for its sink."""
        most, exact = self.max_states - 1, self.settings.exact
        return Follower(sample, most, self.rng, self.tick, rejected=rejected, exact=exact)

    def followers(self, sample: StringSample) -> list[Follower]:
        """One with each of the two commonest labels as rejection."""
        return [self.follower(sample, label) for label in np.argsort(-sample.counts.sum(0))[:2]]

    def enter(self, method: str, found: Found, least_doubt: float = 0.0) -> None:
        """Enters a DFA of the training words in the contest."""
        self.dfas[method] = found
        self.contest.enter(method, self.acceptor(found, self.training, least_doubt))

    def final(self, method: str, found: Found, least_doubt: float = 0.0) -> Candidate:
        """A DFA of all the words. Its loss is optimistic."""
        rule = self.acceptor(found, self.sample, least_doubt)
        return self.contest.score(method if len(found.completed) > 1 else "constant", rule)

    def acceptor(self, found: Found, sample: StringSample, least_doubt: float = 0.0) -> Acceptor:
        """The DFA with label probabilities or, for an accepting set, as near to that as it gets."""
        dfa = Acceptor.from_dfa(found.completed, found.outputs(sample, least_doubt))
        dfa = edits.prune(dfa)  # No transition may lead to the sink.
        if not self.settings.accepting_set:
            return dfa
        if found.is_exact:
            return edits.round_outputs(dfa)
        if dfa.num_states * sample.num_labels <= self.max_states:
            first = dfa.outputs[0] if sample.words[0] else sample.counts[0]
            return edits.split_outputs(dfa, int(first.argmax()))
        return starts.loosened(edits.round_outputs(dfa), sample, codes.error_rate(found.counts))
