"""A few passes of merging over all the strings, for a DFA that mislabels none (as EDSM does)."""

import itertools

import numpy as np

from jaxrules.learners.acceptor import codes, starts
from jaxrules.learners.acceptor.context import Context
from jaxrules.learners.acceptor.found import Found
from jaxrules.learners.acceptor.merging import SECOND, UNEXPLAINED, Merger

SHARE = 0.3
SMALL = 100.0  # Nats: a DFA of about 15 states over two letters.
WORK_PER_WORD = 150_000


def explain(context: Context) -> Found | None:
    """A DFA that is so short, beside the labels that it explains, that no other search is needed.

    That is `SHARE` of the length of the distinct words' labels. For a small DFA it is enough to
    beat the constant rule.
    """
    sample, effort = context.sample, context.settings.effort
    part = sample.thinned(context.rng)
    if sample.has_conflicts or (len(part.words) < len(sample.words) and _is_noisy(context)):
        return None
    merger = context.merger(sample)
    labels, constant = (
        codes.best_code(counts.sum(1, keepdims=True))[1]
        for counts in (np.sign(merger.counts), merger.counts)
    )
    limit = max(SHARE * labels, min(constant, SMALL))
    work = np.clip(WORK_PER_WORD * len(sample.words), SECOND / 4, 40 * SECOND)
    bound = max(UNEXPLAINED * labels, 1.5 * SMALL)  # Repairs may shorten it.
    found = merger.best_of(starts.guesses(sample, context.rng))
    if not found.is_exact or found.length > min(limit, SMALL):
        if (first := _first_within(context, merger, bound, work * effort)) is None:
            return None
        found = first
    is_short = found.length <= max(limit / 2, min(limit, SMALL))
    work = max(merger.suffixes.work, SECOND * effort) if is_short else work * effort
    before = found.length
    found = merger.search(found, work, explore=not is_short or before < SMALL)
    while found.length < min(before - 1, SMALL):  # A small DFA is read, so it should be the least.
        before, found = found.length, merger.search(found, SECOND * effort, explore=True)
    context.leads.append(found.table)
    if found.mistakes > found.counts.sum() / 1000 or found.length > limit:
        return None
    # If the labels leave some doubt, and the states tell more of the next letters than of them,
    # the letters will do better.
    if found.length > max(limit / 3, SMALL) and any(
        follower.saving(found.completed) > labels for follower in context.followers(part)
    ):
        return None
    return found


def _first_within(context: Context, merger: Merger, bound: float, work: float) -> Found | None:
    """Varies the beam until a pass ends within `bound` nats. The first may outlast `work`."""
    for attempt in itertools.count():
        found = merger.build(
            merger.blank,
            0,
            width=8 * 2 ** (attempt % 3),
            foresight=context.rng.uniform(0.2, 0.9) if attempt else 0.4,
            margin=6 + 12 * attempt,
            deadline=work if attempt else max(work, 5 * SECOND),
            stake=max(bound / 5, SMALL),
        )
        if found is not None and found.length <= bound:
            return found
        if merger.suffixes.work >= work or (not attempt and _is_noisy(context)):
            break
    return None


def _is_noisy(context: Context) -> bool:
    """Whether a quick search shows noise, on which exact passes would be wasted."""
    if context.settings.exact:
        return False
    merger = context.merger(context.sample.thinned(context.rng))
    found = merger.build(merger.blank, 0.1, width=2, room=64, deadline=2 * SECOND)
    if found is None or found.length > 0.8 * merger.constant.length:
        return False
    return found.mistakes > found.counts.sum() / 100
