"""A mixture's fit, together with the problem behind it."""

from typing import Any, NamedTuple

import numpy as np

from jaxrules.learners.mixture import MixtureFit, inputs, tables
from jaxrules.learners.mixture.fit import fit_inputs, read_names, read_prior
from jaxrules.solvers import Problem


class FittedSample(NamedTuple):
    """The `problem` that `fit` solves. Those of `data` are its `rows`, after the prior's."""

    fit: MixtureFit
    data: tables.Inputs
    problem: Problem
    rows: slice


def fit(
    probs: Any,
    labels: Any,
    loss: str,
    log: bool,
    classes: Any,
    sample_weight: Any,
    counts: Any,
    prior: Any,
    names: Any,
) -> FittedSample:
    """Reads and fits the arguments of `fit_mixture`."""
    data = inputs.read(probs, labels, loss, log, classes, sample_weight, counts)
    names = read_names(names, data.names, data.compact.num_rules)
    prior = read_prior(prior, names)
    found = fit_inputs(data, loss, names, prior)
    problem = data.compact if prior is None else tables.with_prior(data, prior)
    start = 0 if prior is None else np.count_nonzero(prior)
    return FittedSample(found, data, problem, slice(start, start + len(data.shares)))
