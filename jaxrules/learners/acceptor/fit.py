"""`fit_acceptor`: a probabilistic acceptor from users' labelled strings."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import optax
from numpy.typing import ArrayLike

from jaxrules import checks, text
from jaxrules.data import digest, frames, labels as label_codes, strings as words_of, weights
from jaxrules.data.alignment import require_aligned
from jaxrules.learners.acceptor.descent import DEFAULT_OPTIMIZER
from jaxrules.learners.acceptor.learner import Learner, Settings
from jaxrules.learners.acceptor.result import AcceptorFit, Attempt
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.acceptor.strings import evaluate, hashes
from jaxrules.losses import LOSSES
from jaxrules.solvers.adapters import require_optimizer

METHODS = ("auto", "merging", "gradient")
_MOST_RESTARTS, _MOST_EFFORT = 10_000, 1e6


def fit_acceptor(
    strings: Iterable[Iterable[Hashable]],
    labels: ArrayLike,
    *,
    states: int | None = None,
    loss: str = "log",
    seed: int = 0,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    alphabet: Iterable[Hashable] | None = None,
    accepting_set: bool = False,
    method: str = "auto",
    optimizer: optax.GradientTransformation = DEFAULT_OPTIMIZER,
    restarts: int = 8,
    effort: float = 1.0,
) -> AcceptorFit:
    """Learns an automaton that gives each string a distribution over the labels.

    It tries state merging and gradient descent, and keeps the simplest acceptor that does about
    as well as any on held-out strings. Both are local searches: `certify` bounds the result's loss.

    Args:
      strings: m Python strings, or sequences of any hashable tokens.
      labels: (m,), of any type and any number of classes. They may be noisy.
      states: the most states; by default up to 512.
      loss: "log" or "quadratic".
      seed: the source of the split, the starts and the batches.
      sample_weight: (m,), relative weights, not negative. Their scale does not matter.
      counts: (m,), how often each row occurs. A count of 3 is as three repeats.
      classes: the labels in column order; by default those that occur, sorted.
      alphabet: the letters, if there are more than the strings show.
      accepting_set: whether each state must be certain of its label, as in the paper.
      method: "auto", or "merging" or "gradient" alone.
      optimizer: for gradient descent; by default `optax.adam(0.2)`. A new object recompiles.
      restarts: how many small acceptors gradient descent trains at once. Larger ones get fewer.
      effort: scales the limits on the searches' work. They stop sooner once progress ends.

    Returns:
      The acceptor, with the user's letters and labels, and how each method fared.

    Raises:
      ValueError: for bad input, naming the argument and row.

    Warns:
      UserWarning: if `sample_weight` holds unequal whole numbers, which may be meant as `counts`.

    >>> strings = [format(n, "b") for n in range(100)]
    >>> fit = fit_acceptor(strings, [n % 3 == 0 for n in range(100)])
    >>> fit.states, fit.predict([format(3**40, "b"), "1000"]).tolist()
    (3, [True, False])
    """
    checks.untraced((strings, labels, sample_weight, counts), "fit_acceptor", "train")
    require_aligned(strings=strings, labels=labels, sample_weight=sample_weight, counts=counts)
    settings = _read_settings(states, loss, method, accepting_set, optimizer, restarts, effort)
    rng = np.random.default_rng(checks.count("seed", seed, least=0))
    rows = words_of.read("strings", strings)
    if not rows:
        raise ValueError("strings has no rows.")
    index, classes = label_codes.infer(labels, len(rows), classes)
    if settings.accepting_set and settings.states and settings.states < len(classes):
        raise ValueError(
            f"accepting_set=True needs a state for each of {len(classes)} labels; "
            f"got states={states}."
        )
    letters = words_of.find_alphabet(rows) if alphabet is None else words_of.read_alphabet(alphabet)
    words = words_of.encode("strings", rows, letters)
    repeats = weights.read(sample_weight, counts, len(rows)).evidence()
    sample = StringSample.merge(words, index, repeats, len(classes), len(letters))

    searched = sample.without_outliers()
    with text.progress(None, "round") as bar:
        learner = Learner(searched, settings, rng, bar.update)
        winner = learner.learn()
    probs = evaluate(winner.rule, sample.words)
    columns = frames.names("strings", strings)
    return AcceptorFit(
        rule=winner.rule,
        alphabet=letters,
        classes=classes,
        method=winner.method,
        loss=sample.mean(sample.losses(probs, loss)),
        loss_name=loss,
        accuracy=1 - sample.mean(sample.losses(probs, "zero-one")),
        attempts=_attempts(learner),
        distinct=len(sample.words),
        held_out=len(learner.held_out.words) if learner.held_out is not searched else 0,
        set_aside=len(sample.words) - len(searched.words),
        columns=columns if columns and len(columns) > 1 else None,
        digest=digest.of(hashes(words), index),
    )


def _read_settings(
    states: Any,
    loss: Any,
    method: Any,
    accepting_set: Any,
    optimizer: Any,
    restarts: Any,
    effort: Any,
) -> Settings:
    checks.choice("loss", loss, LOSSES)
    checks.choice("method", method, METHODS)
    if not isinstance(accepting_set, bool | np.bool_):
        raise ValueError(f"accepting_set must be True or False; got {accepting_set!r}.")
    require_optimizer(optimizer)
    if not 0 < (effort := checks.number("effort", effort)) <= _MOST_EFFORT:
        raise ValueError(f"effort must be positive and at most {_MOST_EFFORT:g}; got {effort!r}.")
    states = None if states is None else checks.count("states", states)
    restarts = checks.count("restarts", restarts, most=_MOST_RESTARTS)
    return Settings(states, loss, method, bool(accepting_set), optimizer, restarts, effort)


def _attempts(learner: Learner) -> tuple[Attempt, ...]:
    """Each method's best candidate."""
    best: dict[str, Attempt] = {}
    for entry in sorted(learner.contest.candidates, key=lambda entry: entry.loss):
        best.setdefault(entry.method, Attempt(entry.method, entry.rule.num_states, entry.loss))
    return tuple(best.values())
