"""A few passes of merging over all the strings, for a DFA that mislabels none (as EDSM does)."""

import functools
import itertools

import numpy as np

from jaxrules.learners.acceptor import codes, starts
from jaxrules.learners.acceptor.found import UNEXPLAINED, Found
from jaxrules.learners.acceptor.merging import LEAST_ROOM, SECOND, Merger
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.acceptor.selection import Candidate
from jaxrules.learners.acceptor.strategies.base import Strategy

SHARE = 0.3
SMALL = 100.0  # Nats: a DFA of about 15 states over two letters.
WORK_PER_WORD = 150_000


class ExactPass(Strategy):
    """Ends the fit with a DFA that is short beside the labels that it explains.

    That is `SHARE` of the length of the distinct words' labels. For a small DFA it is enough to
    beat the constant rule.
    """

    doubted: Found | None = None

    def compete(self) -> Candidate | None:
        context, sample = self.context, self.context.sample
        if sample.has_conflicts:
            return None
        labels = codes.constant_length(np.sign(sample.counts.T))
        limit = max(SHARE * labels, min(codes.constant_length(sample.evidence().T), SMALL))
        if len(self._part.words) < len(sample.words) and self._is_noisy:
            return None
        merger, effort = context.merger(sample), context.settings.effort
        work = effort * np.clip(WORK_PER_WORD * len(sample.words), SECOND / 4, 40 * SECOND)
        first = merger.best_of(starts.guesses(sample, context.rng))
        if not first.is_exact or first.length > min(limit, SMALL):
            bound = max(UNEXPLAINED * labels, 1.5 * SMALL)
            if not (built := self._pass_within(merger, bound, work)):
                return None
            first = built
        found = self._repaired(merger, first, limit, work)
        context.leads.append(found.table)
        if not self._holds_up(found, limit):
            return None
        # Where merging began far from a small DFA, descent may lead it to a smaller one.
        if found.length < SMALL < first.length / 2:
            self.doubted = found
            return None
        return context.final("merging", found)

    def finish(self, best: Candidate) -> Candidate:
        if self.doubted and best.method != "merging":
            return self.context.final("merging", self.doubted)
        return best

    def _holds_up(self, found: Found, limit: float) -> bool:
        if found.mistakes > found.counts.sum() / 1000 or found.length > limit:
            return False
        # If the labels leave some doubt, the letters may do better.
        return found.length <= max(limit / 3, SMALL) or not any(
            each.outweighs_labels(found.completed) for each in self.context.followers(self._part)
        )

    def _repaired(self, merger: Merger, found: Found, limit: float, work: float) -> Found:
        """Repairs in spells while they gain. A DFA that stays near `limit` uses up the `work`."""
        spell = SECOND * self.context.settings.effort + merger.suffixes.work / 4
        while True:
            before, is_long = found.length, found.length > max(limit / 2, SMALL)
            explore = before < SMALL or (is_long and len(found.table) < LEAST_ROOM)
            found = merger.search(found, spell, explore=explore)
            # A small DFA is read, so should be the least.
            is_stuck = before - found.length < (1 if found.length < SMALL else before / 50)
            if is_stuck and (not is_long or merger.suffixes.work >= work):
                return found

    def _pass_within(self, merger: Merger, bound: float, work: float) -> Found | None:
        """Widens the beam until a pass ends within `bound` nats. None begins after `work`."""
        # Only the first pass has a margin. On a sparse sample the right DFA can trail by 100 nats,
        # until its turn comes for a merge that its rivals have made already.
        for attempt in itertools.count():
            found = merger.build(
                merger.blank,
                0,
                width=8 * 4**attempt,
                foresight=0.2 if attempt else 0.4,
                margin=np.inf if attempt else 6,
                deadline=max(work, 7 * SECOND),
                stake=max(bound / 5, SMALL),
            )
            if found is not None and found.length <= bound:
                return found
            if merger.suffixes.work >= work or self._is_noisy:
                break
        return None

    @functools.cached_property
    def _part(self) -> StringSample:
        return self.context.sample.thinned(self.context.rng)

    @functools.cached_property
    def _is_noisy(self) -> bool:
        """Whether a quick search shows noise, on which exact passes would be wasted."""
        if self.context.settings.exact:
            return False
        merger = self.context.merger(self._part)
        found = merger.build(merger.blank, 0.1, width=2, room=64, deadline=2 * SECOND)
        return bool(found and found.explains_labels and not found.is_nearly_exact)
