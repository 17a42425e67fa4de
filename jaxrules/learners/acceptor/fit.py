"""`fit_acceptor`: a probabilistic acceptor from users' labelled strings."""

from collections.abc import Hashable, Iterable

import numpy as np
import optax
from numpy.typing import ArrayLike

from jaxrules import checks, machine, text
from jaxrules.data import digest, labels as label_codes, strings as words_of, weights
from jaxrules.data.alignment import require_aligned
from jaxrules.data.strings import Strings, Word
from jaxrules.learners.acceptor.context import Context, Settings
from jaxrules.learners.acceptor.descent import DEFAULT_OPTIMIZER
from jaxrules.learners.acceptor.learner import STRATEGIES, learn
from jaxrules.learners.acceptor.result import AcceptorFit, Attempt, read_unseen
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.acceptor.selection import Contest
from jaxrules.learners.acceptor.strings import evaluate, hashes
from jaxrules.losses import LOSSES
from jaxrules.solvers.adapters import require_optimizer

_MOST_RESTARTS, _MOST_EFFORT = 10_000, 1e6


def fit_acceptor(
    strings: Strings,
    labels: ArrayLike,
    *,
    states: int | None = None,
    loss: str = "log",
    seed: int = 0,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    alphabet: Iterable[Hashable] | None = None,
    unseen: str = "error",
    reject_label: Hashable = None,
    exact: bool = False,
    accepting_set: bool = False,
    method: str = "auto",
    optimizer: optax.GradientTransformation = DEFAULT_OPTIMIZER,
    restarts: int = 8,
    effort: float = 1.0,
) -> AcceptorFit:
    """Learns an automaton that gives each string a distribution over the labels.

    If a small DFA gets every label right, that is the result. Otherwise it tries state merging and
    gradient descent, and keeps the simplest acceptor that does about as well as any on held-out
    strings. All are local searches: `certify` bounds the result's loss.

    Args:
      strings: m Python strings, or sequences of any hashable tokens.
      labels: (m,), of any type and any number of classes. They may be noisy.
      states: the most states; by default up to 1,024.
      loss: "log" or "quadratic".
      seed: the source of the split, the starts and the batches.
      sample_weight: (m,), relative weights, not negative. Their scale does not matter.
      counts: (m,), how often each row occurs. A count of 3 is as three repeats.
      classes: the labels in column order; by default those that occur, sorted.
      alphabet: the letters, if there are more than the strings show.
      unseen: what a letter outside the alphabet does at prediction. "error" raises, "skip" leaves
        the letter out, and "reject" gives its string `reject_label`.
      reject_label: by default False or 0, if the labels are Boolean or 0 and 1.
      exact: declares that no label is wrong. The result is then a DFA that gets every one right.
      accepting_set: whether each state must be certain of its label, as in the paper.
      method: "auto", or "merging" or "gradient" alone.
      optimizer: for gradient descent; by default `optax.adam(0.2)`. A new object recompiles.
      restarts: how many small acceptors gradient descent trains at once. Larger ones get fewer.
      effort: scales the limits on the searches' work. They stop sooner once progress ends.

    Returns:
      The acceptor, with the user's letters and labels, and how each method fared.

    Raises:
      ValueError: for bad input, naming the argument and row; or if `exact` cannot be met.

    Warns:
      UserWarning: if `sample_weight` holds unequal whole numbers, which may be meant as `counts`.

    >>> strings = [format(n, "b") for n in range(100)]
    >>> fit = fit_acceptor(strings, [n % 3 == 0 for n in range(100)])
    >>> fit.states, fit.predict([format(3**40, "b"), "1000"]).tolist()
    (3, [True, False])
    """
    checks.untraced((strings, labels, sample_weight, counts), "fit_acceptor", "train")
    require_aligned(strings=strings, labels=labels, sample_weight=sample_weight, counts=counts)
    checks.choice("loss", loss, LOSSES)
    checks.choice("method", method, STRATEGIES)
    require_optimizer(optimizer)
    settings = Settings(
        None if states is None else checks.count("states", states),
        loss,
        method,
        _read_flag("exact", exact),
        _read_flag("accepting_set", accepting_set),
        optimizer,
        checks.count("restarts", restarts, most=_MOST_RESTARTS),
        read_effort(effort),
    )
    rng = np.random.default_rng(checks.count("seed", seed, least=0))
    words, letters = words_of.read_training(strings, alphabet)
    index, classes = label_codes.infer(labels, len(words), classes)
    reject_label = read_unseen(unseen, reject_label, classes)
    if settings.accepting_set and settings.states and settings.states < len(classes):
        raise ValueError(
            f"accepting_set=True needs a state for each of {len(classes)} labels; "
            f"got states={states}."
        )
    repeats = weights.read(sample_weight, counts, len(words)).evidence()
    if exact:
        _require_exact(method, words, index, repeats)
    sample = StringSample.merge(words, index, repeats, len(classes), len(letters))

    searched = sample if exact else sample.without_outliers()
    with text.progress(None, "round") as bar, machine.on_cpu():
        context = Context(searched, settings, rng, bar.update)
        winner, contest = learn(context), context.contest
    probs = evaluate(winner.rule, sample.words)
    mistakes = sample.losses(probs, "zero-one")
    if exact and mistakes.any():
        raise ValueError(
            f"exact=True, but no DFA of at most {context.max_states} states was found that gives "
            "every string its label. Raise states or effort; or drop exact, if labels may be wrong."
        )
    is_judged = len(contest.candidates) > 1 and context.is_split
    return AcceptorFit(
        rule=winner.rule,
        alphabet=letters,
        classes=classes,
        method=winner.method,
        loss=sample.mean(sample.losses(probs, loss)),
        loss_name=loss,
        accuracy=1 - sample.mean(mistakes),
        attempts=_attempts(contest) if is_judged else (),
        distinct=len(sample.words),
        held_out=len(contest.held_out.words) * is_judged,
        set_aside=len(sample.words) - len(searched.words),
        columns=words_of.column_names(strings),
        digest=digest.of(hashes(words), index),
        unseen=unseen,
        reject_label=reject_label,
        advice=_advice(searched, settings) if winner.method == "constant" else "",
    )


def read_effort(effort: float) -> float:
    """The checked argument of that name."""
    if not 0 < (effort := checks.number("effort", effort)) <= _MOST_EFFORT:
        raise ValueError(f"effort must be positive and at most {_MOST_EFFORT:g}; got {effort!r}.")
    return effort


def _read_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def _require_exact(method: str, words: list[Word], index: np.ndarray, repeats: np.ndarray) -> None:
    if method == "gradient":
        raise ValueError("exact=True needs state merging; use method='auto' or 'merging'.")
    firsts: dict[Word, int] = {}
    for row in np.flatnonzero(repeats).tolist():
        if index[first := firsts.setdefault(words[row], row)] != index[row]:
            raise ValueError(
                f"exact=True, but rows {first} and {row} give one string two labels. Correct "
                "them, or drop exact."
            )


def _advice(sample: StringSample, settings: Settings) -> str:
    """Why the rule is constant."""
    if np.count_nonzero(sample.counts.any(0)) == 1:
        return (
            "Every string has the same label, so there is nothing to tell apart. To learn what "
            "such strings look like, use fit_sequences."
        )
    if settings.states == 1:
        return "states=1 allows no other rule."
    if len(sample.words) == 1:
        return "There is only one distinct string."
    found = "No automaton that was found explains enough of the labels to pay for its states."
    if sample.has_conflicts:
        return f"{found} Some strings have several labels. More strings or more effort may help."
    return f"{found} If no label is wrong, pass exact=True. More strings or more effort may help."


def _attempts(contest: Contest) -> tuple[Attempt, ...]:
    """Each method's best candidate."""
    best: dict[str, Attempt] = {}
    for entry in sorted(contest.candidates, key=lambda entry: entry.loss):
        best.setdefault(entry.method, Attempt(entry.method, entry.rule.num_states, entry.loss))
    return tuple(best.values())
