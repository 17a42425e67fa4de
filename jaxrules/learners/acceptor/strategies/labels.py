"""State merging by the evidence of the labels."""

from jaxrules.learners.acceptor import edits, starts
from jaxrules.learners.acceptor.selection import Candidate
from jaxrules.learners.acceptor.strategies.base import Strategy


class ByLabels(Strategy):
    """Finds DFAs, clean or noisy."""

    def compete(self) -> None:
        context = self.context
        merger = context.merger(context.training.thinned(context.rng))
        guess = merger.best_of(starts.guesses(context.training, context.rng))
        context.enter("merging", merger.search(guess, context.first_work, explore=True))

    def finish(self, best: Candidate) -> Candidate:
        context, contest = self.context, self.context.contest
        first, entry = context.dfas["merging"], contest.best("merging")
        is_perfect = first.is_exact and not contest.error(entry)
        is_leader = is_perfect or best.method in ("constant", "merging")
        is_behind = not is_leader and best.loss < entry.loss / 2
        if is_behind and best.method != "gradient":
            return best

        merger = context.merger(context.sample)
        # A trained acceptor may be a DFA in disguise.
        trained = [
            edits.nearest_table(e.rule) for e in contest.candidates if e.method == "gradient"
        ]
        options = [first.table, *context.leads, *trained]
        if context.settings.exact:  # The held-out words may contradict those.
            options.append(merger.build_whole(merger.blank).table)
        work = context.last_work if best.method != "following" else context.first_work
        found = merger.search(merger.best_of(options), work, explore=not (is_perfect or is_behind))

        final = context.final("merging", found)
        if is_leader or (best.method == "following" and not found.explains_labels):
            return final if is_leader else best
        # The DFA has now seen the held-out words. It may have gained up to its own length by that.
        expected = final.loss + found.table_length / found.counts.sum()
        return contest.simplest([best, final._replace(loss=expected)])
