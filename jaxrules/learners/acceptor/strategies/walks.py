"""State merging by the letters that follow each state, as well as by the labels."""

from jaxrules.learners.acceptor.following import Follower
from jaxrules.learners.acceptor.found import UNEXPLAINED
from jaxrules.learners.acceptor.merging import SECOND
from jaxrules.learners.acceptor.selection import Candidate
from jaxrules.learners.acceptor.strategies.base import Strategy


class ByWalks(Strategy):
    """Finds the machine behind traces. Description length picks the label that rejects."""

    follower: Follower

    def compete(self) -> None:
        context, contest = self.context, self.context.contest
        if not context.is_split or not contest.error(contest.best("merging")):
            return
        sample, work = context.training.thinned(context.rng), context.first_work / 2
        begun = [(each, each.begin(max(work, SECOND))) for each in context.followers(sample)]
        follower, found = min(begun, key=lambda pair: pair[0].compression(pair[1]))
        if (merged := context.dfas["merging"]).explains_labels:
            found = min(found, follower.build_whole(merged.table), key=lambda each: each.length)
            if follower.compression(found) > 1:
                return
        elif len(found.table) > 1 and follower.saving(found.table) < -found.table_length:
            return  # Even a poor first pass over walks does about as well as bigrams.
        self.follower, found = follower, follower.search(found, work, explore=True)
        # The letters do not show how often the DFA will err, so its probabilities are calibrated.
        error = contest.error(contest.score("following", context.acceptor(found, sample)))
        context.enter("following", found, min(2 * error, 0.99))

    def finish(self, best: Candidate) -> Candidate:
        context, contest = self.context, self.context.contest
        if best.method != "following" and not self._may_catch_up(best):
            return best
        follower = context.follower(context.sample, self.follower.rejected)
        begun = map(follower.build_whole, [context.dfas["following"].table, *context.leads])
        found, work = min(begun, key=lambda each: each.length), 0.75 * context.last_work
        if follower.compression(found) >= 1:
            found, work = follower.search(found, work, explore=True), context.first_work / 2
        if is_shorter := follower.compression(found) < 1:
            found = follower.prune(found, work, explore=True)
        if context.settings.exact and not found.is_exact:
            return contest.constant

        entry = contest.best("following")
        error = contest.error(entry)
        if is_shorter and found.is_nearly_exact:  # With every word, expect half as many errors.
            return context.final("following", found, error)
        is_better = entry.loss < best.loss or error < contest.error(best)
        if best is entry or (is_better and contest.errs_less(entry)):
            return context.final("following", found, min(2 * error, 0.99))._replace(loss=entry.loss)
        return best

    def _may_catch_up(self, best: Candidate) -> bool:
        """Whether the letters are the better evidence or, with labels unexplained, any at all."""
        contest = self.context.contest
        if not (found := self.context.dfas.get("following")):
            return False
        if best.loss <= UNEXPLAINED * contest.constant.loss:
            return self.follower.outweighs_labels(found.completed)
        free = found._replace(length=found.length - found.table_length)
        return self.follower.compression(free) < 1 or contest.errs_less(contest.best("following"))
