"""Choosing among acceptors by their losses on held-out words."""

import dataclasses
from typing import NamedTuple

import numpy as np

from jaxrules.learners.acceptor import edits, strings
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.mixture import fit_mixture
from jaxrules.rules.acceptor import Acceptor

NEGLIGIBLE = 2e-3  # No gain in loss below this is worth a larger acceptor.
POOL_MEMBERS = 4
POOL_STATES = 128


class Candidate(NamedTuple):
    """An acceptor, with its probabilities and losses on the held-out words and their mean."""

    method: str
    rule: Acceptor
    probs: np.ndarray
    losses: np.ndarray
    loss: float


@dataclasses.dataclass(frozen=True)
class Contest:
    """The candidates so far. The first is the constant rule."""

    held_out: StringSample
    loss: str
    candidates: list[Candidate] = dataclasses.field(default_factory=list)

    def score(self, method: str, rule: Acceptor, probs: np.ndarray | None = None) -> Candidate:
        if probs is None:
            probs = strings.evaluate(rule, self.held_out.words)
        losses = self.held_out.losses(probs, self.loss)
        return Candidate(method, rule, probs, losses, self.held_out.mean(losses))

    def enter(self, method: str, rule: Acceptor, probs: np.ndarray | None = None) -> Candidate:
        self.candidates.append(self.score(method, rule, probs))
        return self.candidates[-1]

    def winner(self) -> Candidate:
        """The simplest candidate within a standard error of the best.

        The best of many beats the constant rule a little by luck, so it must do so clearly.
        """
        constant, best = self.candidates[0], min(self.candidates, key=lambda entry: entry.loss)
        if self._is_close(constant, best, np.sqrt(2 * np.log(2 * len(self.candidates)))):
            return constant
        close = [entry for entry in self.candidates if self._is_close(entry, best, 1)]
        return min(close, key=lambda entry: (np.count_nonzero(entry.rule.transitions), entry.loss))

    def enter_pool(self, max_states: int) -> None:
        """Enters the best mixture of the leading candidates, if one fits in `max_states`."""
        members, room = [], min(max_states, POOL_STATES) - 1
        for entry in sorted(self.candidates, key=lambda entry: entry.loss)[:POOL_MEMBERS]:
            room -= entry.rule.num_states
            if room >= 0:
                members.append(entry)
        if len(members) < 2 or members[0].loss <= NEGLIGIBLE:
            return
        rows, labels = self.held_out.counts.nonzero()
        probs = np.stack([entry.probs for entry in members], 1)
        weights = fit_mixture(
            probs[rows],
            labels,
            loss=self.loss,
            counts=self.held_out.counts[rows, labels],
            tol=NEGLIGIBLE / 100,
        ).weights
        rule = edits.pool([entry.rule for entry in members], weights)
        pooled = self.score("pooling", rule, np.einsum("msk,s->mk", probs, weights))
        # The weights have seen the held-out words, so their loss is about this optimistic (AIC).
        optimism = float((np.count_nonzero(weights) - 1) / self.held_out.evidence().sum())
        self.candidates.append(
            pooled._replace(losses=pooled.losses + optimism, loss=pooled.loss + optimism)
        )

    def _is_close(self, entry: Candidate, best: Candidate, errors: float) -> bool:
        if not np.isfinite(entry.loss):
            return entry is best
        margin = errors * self.held_out.standard_error(entry.losses - best.losses)
        # Picking the best of n on the held-out words can by itself gain ln n nats on them.
        luck = np.log(len(self.candidates)) / self.held_out.evidence().sum()
        return entry.loss - best.loss <= margin + luck + NEGLIGIBLE
