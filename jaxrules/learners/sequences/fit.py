"""`fit_sequences`: an automaton of what may come next, from strings with no labels."""

from collections.abc import Hashable, Iterable

import numpy as np
import scipy
from numpy.typing import ArrayLike

from jaxrules import checks, text
from jaxrules.data import digest, strings as words_of, weights
from jaxrules.data.alignment import require_aligned
from jaxrules.data.strings import Strings
from jaxrules.learners.acceptor import tables
from jaxrules.learners.acceptor.fit import read_effort
from jaxrules.learners.acceptor.following import Follower
from jaxrules.learners.acceptor.merging import SECOND
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.acceptor.strings import hashes
from jaxrules.learners.sequences.result import SequenceFit
from jaxrules.learners.sequences.steps import Steps
from jaxrules.rules.sequences import NextLetter

WORK = 15 * SECOND


def fit_sequences(
    strings: Strings,
    *,
    states: int | None = None,
    seed: int = 0,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    alphabet: Iterable[Hashable] | None = None,
    unseen: str = "reject",
    effort: float = 1.0,
) -> SequenceFit:
    """Learns a stochastic automaton, p(next letter or end | prefix), from example strings alone.

    State merging looks for the automaton that describes the strings, and itself, most briefly.
    The search is local.

    Args:
      strings: m Python strings, or sequences of any hashable tokens, such as a log's traces.
      states: the most states; by default up to 1,024.
      seed: the source of the search's random repairs.
      sample_weight: (m,), relative weights, not negative. Their scale does not matter.
      counts: (m,), how often each row occurs. A count of 3 is as three repeats.
      alphabet: the letters, if there are more than the strings show.
      unseen: what a letter outside the alphabet does later on. "reject" makes its string
        impossible, "skip" leaves the letter out, and "error" raises.
      effort: scales the limit on the search's work. It stops sooner once progress ends.

    Returns:
      The automaton, which scores, flags and samples strings.

    Raises:
      ValueError: for bad input, naming the argument and row.

    Warns:
      UserWarning: if `sample_weight` holds unequal whole numbers, which may be meant as `counts`.

    >>> fit = fit_sequences([["open", *["read"] * (n % 7), "close"] for n in range(100)])
    >>> fit.accepts([["open", "read", "close"], ["open", "close", "read"]]).tolist()
    [True, False]
    >>> fit.deviations([["open", "open"]])
    [Deviation(step=1, found='open', expected=('read', 'close'))]
    """
    checks.untraced((strings, sample_weight, counts), "fit_sequences", "train")
    require_aligned(strings=strings, sample_weight=sample_weight, counts=counts)
    checks.choice("unseen", unseen, words_of.UNSEEN)
    most = tables.MAX_STATES if states is None else checks.count("states", states)
    rng, work = (
        np.random.default_rng(checks.count("seed", seed, least=0)),
        WORK * read_effort(effort),
    )
    words, letters = words_of.read_training(strings, alphabet)
    repeats = weights.read(sample_weight, counts, len(words)).evidence()
    sample = StringSample.merge(words, np.zeros(len(words), int), repeats, 1, len(letters))

    table = _search(sample, min(most, tables.MAX_STATES), work, rng)
    steps = Steps.of(table, sample.words)
    follows = np.zeros((len(table), len(letters) + 1))
    np.add.at(follows, (steps.states, steps.letters), sample.weights[steps.rows])
    rule = NextLetter(_resuming(table, follows), _smoothed(follows))
    used = follows > 0
    return SequenceFit(
        rule=rule,
        alphabet=letters,
        counts=follows,
        loss=float(-follows[used] @ np.log(rule.outputs[used]) / follows.sum()),
        distinct=len(sample.words),
        unseen=unseen,
        columns=words_of.column_names(strings),
        digest=digest.of(hashes(words), np.full(len(words), len(letters))),
    )


def _search(sample: StringSample, most: int, work: float, rng: np.random.Generator) -> np.ndarray:
    """A table that lets every word through, and is open where none goes."""
    if most == 1 or not any(sample.words):
        return np.zeros((1, sample.num_letters), int)
    with text.progress(None, "round") as bar:
        part = sample.without_outliers().thinned(rng)
        follower = Follower(part, most, rng, bar.update, rejected=None)
        found = follower.search(follower.build_whole(follower.blank), work / 2, explore=False)
        found = follower.prune(found, work / 2, explore=False)
        if len(part.words) < len(sample.words):
            follower = Follower(sample, most, rng, bar.update, rejected=None)
            found = follower.build_whole(found.table)
    return found.table


def _resuming(table: np.ndarray, follows: np.ndarray) -> np.ndarray:
    """Sends each open transition where its letter most often leads, so that scoring can go on."""
    states, letters = np.nonzero(table != tables.OPEN)
    cells = table[states, letters], letters
    traffic = scipy.sparse.coo_array((follows[states, letters], cells), table.shape).toarray()
    guesses = np.where(traffic.any(0), traffic.argmax(0), np.arange(len(table))[:, None])
    return np.where(table == tables.OPEN, guesses, table)


def _smoothed(follows: np.ndarray) -> np.ndarray:
    """Posterior means under a Dirichlet prior on the letters' overall rates.

    The prior's weight is the one of greatest marginal likelihood.
    """
    overall = np.count_nonzero(follows, 0) + 0.5
    rates, totals, used = overall / overall.sum(), follows.sum(1), follows > 0
    seen, seen_rates = follows[used], rates[used.nonzero()[1]]

    def length(log_weight: float) -> float:
        weight = np.exp(log_weight)
        cells = scipy.special.gammaln(seen + weight * seen_rates) - scipy.special.gammaln(
            weight * seen_rates
        )
        return (
            scipy.special.gammaln(totals + weight) - scipy.special.gammaln(weight)
        ).sum() - cells.sum()

    weight = np.exp(scipy.optimize.minimize_scalar(length, bounds=(-3, 5)).x)
    return (follows + weight * rates) / (totals[:, None] + weight)
