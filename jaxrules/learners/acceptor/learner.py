"""The course of a fit: an exact pass, a list of strategies, and a last search on all the strings.

A strategy is a function of the `Context`. It learns from the training words, and enters its
acceptors in the contest, which judges them on the held-out words.
"""

from collections.abc import Callable

import numpy as np

from jaxrules.learners.acceptor import codes, edits, exact, starts
from jaxrules.learners.acceptor.context import Context
from jaxrules.learners.acceptor.following import Follower
from jaxrules.learners.acceptor.found import Found
from jaxrules.learners.acceptor.gradient import FIRST_SIZES, descend, retrain, track_positions
from jaxrules.learners.acceptor.merging import SECOND, UNEXPLAINED
from jaxrules.learners.acceptor.selection import Candidate, Contest

Strategy = Callable[[Context], None]

# The most work for one strategy's merging on the training words, and for the last search.
FIRST_WORK, LAST_WORK = 5 * SECOND, 20 * SECOND


def merge(context: Context) -> None:
    """State merging by the evidence of the labels."""
    merger = context.merger(context.training.thinned(context.rng))
    guess = merger.best_of(starts.guesses(context.training, context.rng))
    work = FIRST_WORK * context.settings.effort
    context.enter("merging", merger, merger.search(guess, work, explore=True))


def follow(context: Context) -> None:
    """State merging by next letters too, with either of the commonest labels as rejection."""
    if not context.contest.error(context.contest.best("merging")):
        return
    sample, work = context.training.thinned(context.rng), FIRST_WORK / 2 * context.settings.effort
    begun = [(each, each.begin(max(work, SECOND))) for each in context.followers(sample)]
    follower, found = min(begun, key=lambda pair: pair[1].length / pair[0].baseline)
    merger, merged = context.dfas["merging"]
    if merged.length < UNEXPLAINED * merger.constant.length:
        found = min(found, follower.build_whole(merged.table), key=lambda each: each.length)
        if found.length > follower.baseline:
            return
    elif len(found.table) > 1 and follower.saving(found.table) < -codes.table_length(found.table):
        return  # Even a poor first pass over walks does about as well as bigrams.
    found = follower.search(found, work, explore=True)
    # The letters do not show how often the DFA will err, so its probabilities are calibrated.
    error = context.contest.error(context.contest.score("", context.acceptor(found, sample)))
    context.enter("following", follower, found, min(2 * error, 0.99))


def tidy(context: Context) -> None:
    """Merges from the DFA nearest to a trained acceptor, which may be a DFA in disguise."""
    if context.contest.winner().method == "positions":
        return
    merger, found = context.dfas["merging"]
    trained = (entry.rule for entry in context.contest.candidates if entry.method == "gradient")
    guess = merger.best_of(map(edits.nearest_table, trained))
    tidied = merger.search(guess, FIRST_WORK / 2 * context.settings.effort, explore=False)
    if tidied.length < found.length:
        context.enter("merging", merger, tidied)


# Descent tries more states only while it leads, so it comes after the other candidates.
STRATEGIES: dict[str, tuple[Strategy, ...]] = {
    "auto": (merge, follow, track_positions, descend, tidy),
    "merging": (merge, follow),
    "gradient": (track_positions, descend),
}


def learn(context: Context) -> tuple[Candidate, Contest]:
    """The chosen acceptor, and the contest that it won."""
    sample, contest, settings = context.sample, context.contest, context.settings
    constant = Found.of_one_state(context.training)
    contest.enter("constant", context.acceptor(constant, context.training))
    if min(np.count_nonzero(sample.counts.any(0)), len(sample.words), context.max_states) == 1:
        return _final(context, "constant", Found.of_one_state(sample)), contest
    if settings.method != "gradient" and (found := exact.explain(context)):
        return _final(context, "merging", found), contest
    pooled, letters = sample.pool_rare_letters()
    if pooled.num_letters < sample.num_letters and not settings.exact:
        smaller = Context(pooled, settings, context.rng, context.tick)
        smaller.max_states = context.max_states
        winner, contest = learn(smaller)
        rule = winner.rule.replace(transitions=winner.rule.transitions[:, letters])
        return winner._replace(rule=rule), contest

    strategies = STRATEGIES["merging" if settings.exact else settings.method]
    if context.held_out is context.training and settings.method != "gradient":
        strategies = (merge,)  # Only description length can judge.
    for strategy in strategies:
        strategy(context)
        if strategy is follow and _is_settled(context):
            break
    return retrain(context, _conclude(context) if context.dfas else contest.winner()), contest


def _is_settled(context: Context) -> bool:
    """Whether a DFA, too large for descent to improve on, explains nearly every label."""
    winner, constant = context.contest.winner(), context.contest.candidates[0]
    if winner.loss >= constant.loss / 2:
        return False
    found = context.dfas[winner.method][1]
    is_large = winner.method == "following" or len(found.table) > 2 * FIRST_SIZES[0]
    return is_large and found.is_nearly_exact


def _may_be_walks(context: Context) -> bool:
    """Whether the states that next letters led to describe the sample better than bigrams."""
    follower, found = context.dfas.get("following", (None, None))
    if not (found and isinstance(follower, Follower)):
        return False
    return found.length - codes.table_length(found.table) < follower.baseline


def _conclude(context: Context) -> Candidate:
    """Goes on merging with the held-out words too, and keeps the DFA if it should do best."""
    contest, settings = context.contest, context.settings
    winner, merged, work = contest.winner(), contest.best("merging"), LAST_WORK * settings.effort
    walks = None
    is_open = winner.loss > UNEXPLAINED * contest.candidates[0].loss
    if winner.method == "following" or (is_open and _may_be_walks(context)):
        walks, is_sure = _conclude_walks(context, 0.75 * work)
        if walks and is_sure:
            return walks
        work /= 4

    found = context.dfas["merging"][1]
    is_perfect = found.is_exact and not contest.error(merged)
    must_be_dfa = is_perfect or settings.exact or winner.method in ("constant", "merging")
    if winner.loss < merged.loss / 2 and not must_be_dfa:
        work = 0  # Merging is too far behind to catch up.
    merger = context.merger(context.sample)
    options = [found.table, *context.leads]
    if settings.exact:  # The held-out words may contradict that DFA.
        options.append(merger.build_whole(merger.blank).table)
    found = merger.search(merger.best_of(options), work, explore=not is_perfect)
    if walks and found.length > UNEXPLAINED * merger.constant.length:
        return walks if must_be_dfa or contest.best("following").loss < winner.loss else winner
    final = _final(context, "merging", found)
    # The DFA has now seen the held-out words. It may have gained up to its own length by that.
    expected = final.loss + codes.table_length(found.table) / found.counts.sum()
    return final if must_be_dfa or walks or expected <= winner.loss else winner


def _conclude_walks(context: Context, work: float) -> tuple[Candidate | None, bool]:
    """The last search by next letters: its DFA, if that is of any use, and whether it is sure."""
    contest, (first, found) = context.contest, context.dfas["following"]
    assert isinstance(first, Follower)
    follower = context.follower(context.sample, first.rejected)
    begun = map(follower.build_whole, [found.table, *context.leads])
    found = follower.search(min(begun, key=lambda each: each.length), work / 2, explore=True)
    found = follower.polish(found, work / 2)
    is_sure = found.length < follower.baseline and found.is_nearly_exact
    is_sure |= contest.winner().method == "following"
    entry = contest.best("following")
    is_useful = is_sure or contest.errs_less(entry)
    if not is_useful or (context.settings.exact and not found.is_exact):
        return None, False
    # With every word, expect half as many errors as in the contest.
    return _final(context, "following", found, contest.error(entry)), is_sure


def _final(context: Context, method: str, found: Found, least_doubt: float = 0.0) -> Candidate:
    rule = context.acceptor(found, context.sample, least_doubt)
    return context.contest.score(method if len(found.completed) > 1 else "constant", rule)
