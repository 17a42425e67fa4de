"""`fit_acceptor`: a probabilistic acceptor from users' labelled strings."""

from typing import Any

import numpy as np
import optax

from jaxrules import checks, text
from jaxrules.data import labels as label_codes
from jaxrules.learners.acceptor import strings as words_of
from jaxrules.learners.acceptor.descent import DEFAULT_OPTIMIZER
from jaxrules.learners.acceptor.learner import Learner, Settings
from jaxrules.learners.acceptor.result import AcceptorFit, Attempt
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.losses import LOSSES
from jaxrules.solvers.adapters import require_optimizer

METHODS = ("auto", "merging", "gradient")


def fit_acceptor(
    strings: Any,
    labels: Any,
    *,
    states: int | None = None,
    loss: str = "log",
    seed: int = 0,
    sample_weight: Any = None,
    classes: Any = None,
    alphabet: Any = None,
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
      sample_weight: (m,), not negative. A weight of 3 is as three repeats.
      classes: the labels in column order; by default those that occur, sorted.
      alphabet: the letters, if there are more than the strings show.
      accepting_set: whether each state must be certain of its label, as in the paper.
      method: "auto", or "merging" or "gradient" alone.
      optimizer: for gradient descent; by default `optax.adam(0.2)`. A new object recompiles.
      restarts: how many small acceptors gradient descent trains at once. Larger ones get fewer.
      effort: scales the limits on the searches' work. They stop sooner once progress ends.

    Raises:
      ValueError: for bad input, naming the argument and row.

    >>> strings = [format(n, "b") for n in range(100)]
    >>> fit = fit_acceptor(strings, [n % 3 == 0 for n in range(100)])
    >>> fit.states, fit.predict([format(3**40, "b"), "1000"]).tolist()
    (3, [True, False])
    """
    checks.untraced((strings, labels, sample_weight), "fit_acceptor", "train")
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
    weights = _read_weights(sample_weight, len(rows))
    sample = StringSample.merge(words, index, weights, len(classes), len(letters))

    searched = sample.without_outliers()
    with text.progress(None, "round") as bar:
        learner = Learner(searched, settings, rng, bar.update)
        winner = learner.learn()
    probs = words_of.evaluate(winner.rule, sample.words)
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
    if not 0 < (effort := checks.number("effort", effort)) < np.inf:
        raise ValueError(f"effort must be positive and finite; got {effort!r}.")
    states = None if states is None else checks.count("states", states)
    restarts = checks.count("restarts", restarts)
    return Settings(states, loss, method, bool(accepting_set), optimizer, restarts, effort)


def _read_weights(sample_weight: Any, rows: int) -> np.ndarray:
    """Weights as numbers of repeats. Fractions are scaled up, so that the mean one counts once."""
    if sample_weight is None:
        return np.ones(rows)
    weights = checks.weights("sample_weight", sample_weight, rows, per="example")
    return weights / min(weights[weights > 0].mean(), 1)


def _attempts(learner: Learner) -> tuple[Attempt, ...]:
    """Each method's best candidate."""
    best: dict[str, Attempt] = {}
    for entry in sorted(learner.contest.candidates, key=lambda entry: entry.loss):
        best.setdefault(entry.method, Attempt(entry.method, entry.rule.num_states, entry.loss))
    return tuple(best.values())
