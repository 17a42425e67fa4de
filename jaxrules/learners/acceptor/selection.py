"""Choosing among acceptors by their losses on held-out words."""

import dataclasses
from typing import NamedTuple

import numpy as np

from jaxrules.learners.acceptor import strings
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.rules.acceptor import Acceptor

NEGLIGIBLE = 2e-3  # No gain in loss below this is worth a larger acceptor.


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

    @property
    def constant(self) -> Candidate:
        return self.candidates[0]

    def score(self, method: str, rule: Acceptor, probs: np.ndarray | None = None) -> Candidate:
        if probs is None:
            probs = strings.evaluate(rule, self.held_out.words)
        losses = self.held_out.losses(probs, self.loss)
        return Candidate(method, rule, probs, losses, self.held_out.mean(losses))

    def enter(self, method: str, rule: Acceptor, probs: np.ndarray | None = None) -> Candidate:
        self.candidates.append(self.score(method, rule, probs))
        return self.candidates[-1]

    def winner(self) -> Candidate:
        """The `simplest` of all, if it beats the constant rule by more than luck would."""
        best = min(self.candidates, key=lambda entry: entry.loss)
        if self._is_close(self.constant, best, np.sqrt(2 * np.log(2 * len(self.candidates)))):
            return self.constant
        return self.simplest(self.candidates)

    def simplest(self, entries: list[Candidate]) -> Candidate:
        """The one of fewest transitions among those within a standard error of the best."""
        best = min(entries, key=lambda entry: entry.loss)
        close = [entry for entry in entries if self._is_close(entry, best, 1)]
        return min(close, key=lambda entry: (np.count_nonzero(entry.rule.transitions), entry.loss))

    def best(self, method: str) -> Candidate:
        """The method's candidate of least loss."""
        return min((e for e in self.candidates if e.method == method), key=lambda entry: entry.loss)

    def error(self, entry: Candidate) -> float:
        """The share of the held-out words that a candidate mislabels."""
        return self.held_out.mean(self.held_out.losses(entry.probs, "zero-one"))

    def errs_less(self, entry: Candidate) -> bool:
        """Whether a candidate clearly mislabels fewer held-out words than the constant rule."""
        ours, its = (self.held_out.losses(e.probs, "zero-one") for e in (entry, self.constant))
        return self.held_out.mean(its - ours) > 2 * self.held_out.standard_error(its - ours)

    def _is_close(self, entry: Candidate, best: Candidate, errors: float) -> bool:
        if not np.isfinite(entry.loss):
            return entry is best
        margin = errors * self.held_out.standard_error(entry.losses - best.losses)
        # Picking the best of n on the held-out words can by itself gain ln n nats on them.
        luck = np.log(len(self.candidates)) / self.held_out.evidence().sum()
        return entry.loss - best.loss <= margin + luck + NEGLIGIBLE
