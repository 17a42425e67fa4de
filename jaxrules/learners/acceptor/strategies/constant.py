"""The rule that ignores the strings, which every other must beat."""

import numpy as np

from jaxrules.learners.acceptor.found import Found
from jaxrules.learners.acceptor.selection import Candidate
from jaxrules.learners.acceptor.strategies.base import Strategy


class Constant(Strategy):
    """Ends the fit if there is but one label, one word or one state."""

    def compete(self) -> Candidate | None:
        context, sample = self.context, self.context.sample
        rule = context.acceptor(Found.of_one_state(context.training), context.training)
        entry = context.contest.enter("constant", rule)
        sizes = np.count_nonzero(sample.counts.any(0)), len(sample.words), context.max_states
        return self.finish(entry) if min(sizes) == 1 else None

    def finish(self, best: Candidate) -> Candidate:
        if best.method != "constant":
            return best
        return self.context.final("constant", Found.of_one_state(self.context.sample))
