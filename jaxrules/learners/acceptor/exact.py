"""A few passes of merging over all the strings, for a DFA that mislabels none (as EDSM does)."""

import itertools

import numpy as np

from jaxrules.learners.acceptor import codes, strings
from jaxrules.learners.acceptor.context import Context
from jaxrules.learners.acceptor.found import Found
from jaxrules.learners.acceptor.merging import LITTLE_NOISE, SECOND, Merger

SHARE = 0.3
SMALL = 100.0  # Nats: a DFA of about 15 states over two letters.
WORK_PER_LETTER = 3000


def explain(context: Context) -> Found | None:
    """A DFA that is so short, beside the labels that it explains, that no other search is needed.

    That is `SHARE` of the length of the distinct words' labels. For a small DFA it is enough to
    beat the constant rule.
    """
    sample = context.sample
    if sample.has_conflicts or _is_noisy(context):
        return None
    merger = context.merger(sample)
    labels, constant = (
        codes.best_code(counts.sum(1, keepdims=True))[1]
        for counts in (np.sign(merger.counts), merger.counts)
    )
    limit = max(SHARE * labels, min(constant, SMALL))
    work = np.clip(WORK_PER_LETTER * strings.lengths(sample.words).sum(), SECOND / 4, 40 * SECOND)
    work *= context.settings.effort
    found = _first_within(merger, 1.5 * max(limit, SMALL), work)  # Repairs may shorten it.
    if found is None:
        return None
    work = max(merger.suffixes.work, SECOND / 2 * context.settings.effort)
    found = merger.search(found, work, explore=found.length > SHARE * labels)
    is_clean = found.mistakes <= found.counts.sum() / 1000
    return found if is_clean and found.length <= limit else None


def _first_within(merger: Merger, bound: float, work: float) -> Found | None:
    """Widens the beam until a pass ends within `bound` nats. The first may outlast `work`."""
    for attempt in itertools.count():
        found = merger.build(
            merger.blank,
            LITTLE_NOISE * (attempt % 3 == 2),
            width=8 * 2 ** min(attempt, 8),
            foresight=(0.4, 0.1, 0.25, 0.6)[attempt % 4],
            margin=6 + 2 * attempt,
            deadline=work if attempt else max(work, 5 * SECOND),
            bound=bound,
        )
        if found is not None and found.length <= bound:
            return found
        if merger.suffixes.work >= work or attempt > 8:
            break
    return None


def _is_noisy(context: Context) -> bool:
    """Whether a part of a large sample shows noise, on which a pass over all would be wasted."""
    part = context.sample.thinned(context.rng)
    if len(part.words) == len(context.sample.words) or context.settings.exact:
        return False
    merger = context.merger(part)
    found = merger.build(merger.blank, 0.1, width=2, room=64, deadline=2 * SECOND)
    if found is None or found.length > 0.8 * merger.constant.length:
        return False
    return found.mistakes > found.counts.sum() / 100
