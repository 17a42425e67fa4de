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
        if not is_leader and best.loss < entry.loss / 2:
            return best  # Merging is too far behind to catch up.

        merger, options = context.merger(context.sample), [first.table, *context.leads]
        if context.settings.exact:  # The held-out words may contradict those.
            options.append(merger.build_whole(merger.blank).table)
        work = context.last_work if best.method != "following" else context.first_work
        found = merger.search(merger.best_of(options), work, explore=not is_perfect)

        final = context.final("merging", found)
        if is_leader or (best.method == "following" and not found.explains_labels):
            return final if is_leader else best
        # The DFA has now seen the held-out words. It may have gained up to its own length by that.
        expected = final.loss + found.table_length / found.counts.sum()
        return contest.simplest([best, final._replace(loss=expected)])


class Tidying(Strategy):
    """Merges from the DFA nearest to a trained acceptor, which may be a DFA in disguise."""

    def compete(self) -> None:
        context, contest = self.context, self.context.contest
        if contest.winner().method != "gradient":
            return
        trained = [entry.rule for entry in contest.candidates if entry.method == "gradient"]
        merger = context.merger(context.training.thinned(context.rng))
        guess = merger.best_of(map(edits.nearest_table, trained))
        found = merger.search(guess, context.first_work / 2, explore=False)
        if found.length < merger.describe(context.dfas["merging"].table).length:
            context.enter("merging", found)
