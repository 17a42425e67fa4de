"""`fit_decision_list`: a short list of rules from a table."""

import dataclasses
import functools
import math
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks, machine, text
from jaxrules.data.columns import CONSTANT
from jaxrules.fit import ConvergenceWarning
from jaxrules.learners.decision_list import exact as exact_search, sample as sampling, tidy
from jaxrules.learners.decision_list.average import ListAverageFit
from jaxrules.learners.decision_list.learner import ListLearner
from jaxrules.learners.decision_list.leaves import Leaves, mean_loss
from jaxrules.learners.decision_list.literals import Literals
from jaxrules.learners.decision_list.result import DecisionListFit
from jaxrules.learners.decision_list.sample import TableSample
from jaxrules.learners.decision_list.search import Limits
from jaxrules.learners.decision_list.terms import Conditions
from jaxrules.losses import LOSSES

_MOST_LISTS = 1000
_SUBSAMPLE = 0.8  # The share of the examples on which each of several lists chooses its rules.


def fit_decision_list(
    table: Any,
    labels: Any,
    *,
    loss: str = "log",
    max_rules: int | None = None,
    max_terms: int | None = None,
    negations: bool = True,
    lists: int = 1,
    exact: bool = False,
    max_states: int | None = None,
    classes: Any = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
) -> DecisionListFit | ListAverageFit:
    """Learns a list of if-then rules, each of which gives the labels' probabilities.

    It computes in float64, whatever JAX's setting, and leaves its inputs unchanged. The result
    does not depend on the order of the rows or columns.

    Args:
      table: a pandas, polars or Arrow table, a mapping of columns, or an array or list of rows.
        It may hold numbers, Booleans, strings, categories, dates and missing values.
      labels: (m,), of any type.
      loss: "log" or "quadratic".
      max_rules: the most rules before the default. The default search stops sooner by itself.
      max_terms: the most tests in a condition. By default tests are added while they pay, and
        with `exact` there is only 1.
      negations: whether tests may say `!=`, `not in`, `is not missing`, or that a Boolean is false.
      lists: how many lists to average. Each chooses its rules on a random 80% of the examples.
      exact: whether to minimise the training loss over all lists of single literals. The leaves
        are then the observed frequencies, without smoothing.
      max_states: how many partial lists an exact search may extend; by default, as many as take
        about ten seconds.
      classes: the labels in column order; by default those that occur, sorted.
      sample_weight: (m,), relative weights, whose scale never matters.
      counts: (m,), how many examples each row stands for.

    Returns:
      A `DecisionListFit`, or with several `lists` a `ListAverageFit`.

    Raises:
      ValueError: for bad input, and for an exact search of a table with too many literals.

    Warns:
      UserWarning: if rules cannot use a column in full. The summary says so too.
      ConvergenceWarning: if an exact search ran out of states. The fit's gap still holds.

    >>> fit = fit_decision_list({"age": range(100)}, ["minor"] * 18 + ["adult"] * 82)
    >>> fit.conditions, fit.predict({"age": [12, 40]}).tolist()
    (('age <= 17',), ['minor', 'adult'])
    """
    checks.untraced((table, labels, sample_weight, counts), "fit_decision_list", "DecisionList")
    checks.choice("loss", loss, LOSSES)
    most_rules = math.inf if max_rules is None else checks.count("max_rules", max_rules, least=0)
    max_terms = None if max_terms is None else checks.count("max_terms", max_terms)
    max_states = None if max_states is None else checks.count("max_states", max_states)
    lists = checks.count("lists", lists, most=_MOST_LISTS)
    if exact and lists > 1:
        raise ValueError(f"exact=True finds the one best list; got lists={lists}.")
    if exact and max_terms not in (None, 1):
        raise ValueError(f"exact=True searches single literals; got max_terms={max_terms}.")
    if max_states and not exact:
        raise ValueError("max_states applies only with exact=True.")

    sample = sampling.read(table, labels, classes, sample_weight, counts, exact)
    literals = Literals(sample, exact, negations)
    if not (len(literals) and np.ptp(sample.labels)):
        most_rules = 0
    if exact:
        searched = _describe_class(sample, max_rules, negations)
        fit = _fit_exactly(sample, literals, loss, most_rules, max_states)
        return dataclasses.replace(fit, searched=searched)
    if most_rules:
        learner = ListLearner.build(
            sample, literals, Limits(most_rules, max_terms or math.inf), loss
        )
        found = _learn(learner, lists)
    else:
        found = [((), Leaves.for_table(sample.totals, loss).smooth(sample.totals[None]))] * lists
    fits = tuple(DecisionListFit.from_sample(sample, *pair, loss) for pair in found)
    if lists == 1:
        return fits[0]
    probs = functools.reduce(np.add, (leaves[sample.fired(c)] for c, leaves in found)) / lists
    mean = mean_loss(probs, sample.tally(np.arange(sample.rows), sample.rows), loss)
    return ListAverageFit(fits, mean, sample.digest([c for each, _ in found for c in each]))


def _learn(learner: ListLearner, lists: int) -> list[tuple[Conditions, np.ndarray]]:
    """Each list's conditions and leaves. Several lists are learned on all cores."""
    sample = learner.sample

    def learn(seed: int) -> tuple[int, tuple[Conditions, np.ndarray]]:
        rng = np.random.default_rng(seed)
        weights = sample.thin(_SUBSAMPLE, rng) if lists > 1 else sample.weights
        with jax.enable_x64(True):  # The setting belongs to a thread.
            return seed, learner.learn(weights if weights.any() else sample.weights, rng, bar)

    with machine.on_cpu(), text.progress(None, "rule") as bar:
        if lists == 1:
            return [learn(0)[1]]
        found = dict(machine.in_parallel(learn, zip(range(lists)), machine.cores()))
    return [found[seed] for seed in range(lists)]


def _fit_exactly(
    sample: TableSample, literals: Literals, loss: str, max_rules: float, max_states: int | None
) -> DecisionListFit:
    conditions, gap = (
        _minimise(sample, literals, loss, max_rules, max_states) if max_rules else ((), 0.0)
    )
    if gap:
        message = f"The exact search ran out of states: the gap is {gap:.2g}."
        advice = "Raise max_states, lower max_rules, or use fewer distinct values."
        checks.warn(f"{message} {advice}", ConvergenceWarning)
    conditions = tidy.round_thresholds(tidy.plainer_last(conditions, literals), sample)
    counts = sample.tally(sample.fired(conditions), len(conditions) + 1)
    leaves = counts / counts.sum(1, keepdims=True)
    return DecisionListFit.from_sample(sample, conditions, leaves, loss, gap)


def _describe_class(sample: TableSample, max_rules: int | None, negations: bool) -> str:
    """The lists among which an exact search is optimal."""
    words = (
        "lists of single literals"
        if max_rules is None
        else f"at most {max_rules} single literal{'s' * (max_rules != 1)}"
    )
    if not negations:
        words += ", none negated"
    if any(column.note not in ("", CONSTANT) for column in sample.columns):
        words += ", on the columns as noted"
    return words


def _minimise(
    sample: TableSample, literals: Literals, loss: str, max_rules: float, max_states: int | None
) -> tuple[Conditions, float]:
    """The exact search's conditions and gap."""
    num_splits = len(literals) // 2
    if sample.rows * num_splits > exact_search.MOST_CELLS:
        widest = sample.columns[max(literals.bins, key=literals.num_ranges.__getitem__)].name
        raise ValueError(
            f"exact=True takes at most {exact_search.MOST_CELLS:,} distinct rows times splits, but "
            f"table has {sample.rows:,} times {num_splits:,}, the most from column {widest!r}. "
            "Round or drop such columns, or use the default search."
        )
    tests = map(literals.term, range(0, len(literals), 2))
    splits = np.array([term.holds(sample.values[term.column]) for term in tests]).T
    counts = sample.tally(np.arange(sample.rows), sample.rows)
    result = exact_search.minimise(splits, counts, loss, max_rules, max_states, literals.allowed)
    return tuple((literals.term(literal),) for literal in result.literals), result.gap
