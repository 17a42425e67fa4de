"""`fit_decision_list`: a short list of rules from a table."""

import math
from typing import Any

import jax
import numpy as np

from jaxrules import checks, machine
from jaxrules.data import digest
from jaxrules.fit import ConvergenceWarning
from jaxrules.learners.decision_list import (
    exact as exact_search,
    sample as sampling,
    search,
    terms,
    tidy,
)
from jaxrules.learners.decision_list.draft import Objective
from jaxrules.learners.decision_list.leaves import Leaves, mean_loss
from jaxrules.learners.decision_list.literals import Literals
from jaxrules.learners.decision_list.result import DecisionListFit
from jaxrules.learners.decision_list.sample import TableSample
from jaxrules.learners.decision_list.terms import Condition
from jaxrules.losses import LOSSES

_MAX_TERMS = 4


def fit_decision_list(
    table: Any,
    labels: Any,
    *,
    loss: str = "log",
    max_rules: int | None = None,
    max_terms: int | None = None,
    exact: bool = False,
    max_states: int | None = None,
    classes: Any = None,
    sample_weight: Any = None,
    counts: Any = None,
) -> DecisionListFit:
    """Learns a list of if-then rules, each of which gives the labels' probabilities.

    It computes in float64, whatever JAX's setting, and leaves its inputs unchanged. The result
    does not depend on the order of the rows.

    Args:
      table: a pandas or polars data frame, a mapping of columns, or an array or list of rows. It
        may hold numbers, Booleans, strings, categories, dates and missing values.
      labels: (m,), of any type.
      loss: "log" or "quadratic".
      max_rules: the most rules before the default. The default search stops sooner by itself.
      max_terms: the most tests in a condition; by default 4, and with `exact` only 1.
      exact: whether to minimise the training loss over all lists of single literals. The leaves
        are then the observed frequencies, without smoothing.
      max_states: how many partial lists an exact search may extend; by default, as many as take
        about ten seconds.
      classes: the labels in column order; by default those that occur, sorted.
      sample_weight: (m,), relative weights, whose scale never matters.
      counts: (m,), how many examples each row stands for.

    Raises:
      ValueError: for bad input, and for an exact search of a table with too many literals.

    Warns:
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
    if exact and max_terms not in (None, 1):
        raise ValueError(f"exact=True searches single literals; got max_terms={max_terms}.")
    if max_states and not exact:
        raise ValueError("max_states applies only with exact=True.")

    sample = sampling.read(table, labels, classes, sample_weight, counts, exact)
    literals = Literals(sample, exact)
    smoother = Leaves.for_table(sample.tally(np.zeros(sample.rows, int), 1)[0], loss)
    conditions: tuple[Condition, ...] = ()
    gap = 0.0 if exact else None
    if len(literals) and most_rules and np.ptp(sample.labels):
        if exact:
            conditions, gap = _minimise(sample, literals, loss, most_rules, max_states)
        else:
            with jax.enable_x64(True), machine.on_cpu():
                objective = Objective(sample, literals, smoother)
                conditions = search.search(objective, most_rules, max_terms or _MAX_TERMS)

    conditions = tidy.round_thresholds(tidy.plainer_last(conditions, literals), sample)
    fired = terms.first_to_hold(conditions, sample.values, sample.rows)
    counts = sample.tally(fired, len(conditions) + 1)
    thresholds = sum(literals.is_threshold(term) for condition in conditions for term in condition)
    leaves = counts / counts.sum(1, keepdims=True) if exact else smoother.smooth(counts, thresholds)
    if gap:
        message = f"The exact search ran out of states: the gap is {gap:.2g}."
        advice = "Raise max_states, lower max_rules, or use fewer distinct values."
        checks.warn(f"{message} {advice}", ConvergenceWarning)
    mean = mean_loss(leaves, counts, loss)
    tested = [sample.values[i][sample.examples] for i in terms.tested_columns(conditions)]
    seen = digest.of(np.column_stack(tested), sample.labels[sample.examples]) if tested else None
    return DecisionListFit(
        leaves, counts, sample.classes, mean, gap, loss, sample.columns, conditions, seen
    )


def _minimise(
    sample: TableSample, literals: Literals, loss: str, max_rules: float, max_states: int | None
) -> tuple[tuple[Condition, ...], float]:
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
    result = exact_search.minimise(splits, counts, loss, max_rules, max_states)
    return tuple((literals.term(literal),) for literal in result.literals), result.gap
