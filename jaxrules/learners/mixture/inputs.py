"""Reads the arguments of `fit_mixture`, and new examples for a fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxrules import checks
from jaxrules.data import absent, loo, outputs, targets, weights
from jaxrules.data.alignment import require_aligned
from jaxrules.data.labels import encode
from jaxrules.data.outputs import Examples, Form
from jaxrules.learners.mixture import tables
from jaxrules.learners.mixture.tables import Inputs, table_name
from jaxrules.losses import LOSSES
from jaxrules.solvers import LogProblem, SquaredProblem

LOSS_NAMES = (*LOSSES, SquaredProblem.loss_name)
_LOGS_WITH_LABELS = "log=True takes (examples, rules) log likelihoods, and no labels."


def read(
    probs: Any,
    labels: Any,
    loss: str,
    log: bool,
    classes: Any,
    sample_weight: Any,
    counts: Any = None,
    *,
    condense: bool = False,
    missing: bool = False,
) -> Inputs:
    """Checks `fit_mixture`'s arguments of these names.

    `condense` if the rows need not stay; `missing` if NaN marks an absent forecast.
    """
    checks.choice("loss", loss, LOSS_NAMES)
    weighing = {"sample_weight": sample_weight, "counts": counts}
    if labels is None:
        if loss != LogProblem.loss_name:
            raise ValueError(f"loss={loss!r} needs labels, as well as the rules' predictions.")
        if classes is not None:
            raise ValueError("classes= needs labels.")
        if loo.holds_results(probs):
            probs, log = loo.log_densities("log_likelihoods", probs), True
        require_aligned(**{table_name(log): probs}, **weighing)
        values, form = outputs.read_likelihoods(table_name(log), probs, log)
        given, mapped = weights.read(**weighing, rows=len(values)), isinstance(probs, np.memmap)
        uncopied = tables.in_place(values, given, form, mapped) if condense and not log else None
        return uncopied or tables.likelihoods(values, given, form, log, missing)
    if log:
        raise ValueError(_LOGS_WITH_LABELS)
    if loss not in LOSSES:
        if classes is not None:
            raise ValueError(f"loss={loss!r} is for real targets, which have no classes=.")
        require_aligned(predictions=probs, targets=labels, **weighing)
        (values, form), observed = targets.read_real(probs, labels)
        given = weights.read(**weighing, rows=len(values))
        return tables.squared(values, observed, given.shares(), given, form, values)
    require_aligned(probs=probs, labels=labels, **weighing)
    if missing and not targets.are_soft(labels):
        examples = outputs.read_examples(probs, labels, classes, missing)
    else:
        examples = targets.read_examples(probs, labels, classes)
    given = weights.read(**weighing, rows=len(examples.labels))
    return tables.labelled(examples, given, loss, condense, missing)


def read_like(
    form: Form, size: int, probs: Any, labels: Any, loss: str, log: bool, missing: bool = False
) -> Inputs:
    """As `read`, for new examples of all the `size` rules of a fit, held to its `form`."""
    name = table_name(log) if labels is None else "probs"
    require_aligned(**{name: probs}, labels=labels)
    if (labels is None) != (form.classes is None):
        kind = "likelihoods, without labels" if labels is not None else "probabilities and labels"
        raise ValueError(f"This fit was given {kind}, and new examples must be too.")
    rules = present_rules(name, probs, form, size) if missing else np.arange(size)
    if form.classes is None:
        log = log or loo.holds_results(probs)
        values = absent.widen(read_likelihoods(probs, form, size, rules, log), rules, size)
        _require_matrix(values, log)
        return tables.likelihoods(values, weights.read(None, None, len(values)), form, log, missing)
    values = absent.widen(outputs.read_like(name, probs, form, size, rules, missing), rules, size)
    outputs.require_rows(name, values)
    index, _ = encode(labels, form.classes, len(values), len(form.classes))
    given = weights.read(None, None, len(values))
    return tables.labelled(Examples(values, index, form.classes, form), given, loss, False, missing)


def read_likelihoods(table: Any, form: Form, size: int, used: np.ndarray, log: bool) -> np.ndarray:
    """The unchecked likelihoods of new examples, or their logarithms, for the rules `used`."""
    name = table_name(log)
    if loo.holds_results(table):
        table = loo.log_densities(name, table)
    elif log and isinstance(table, Mapping) and table:
        table = outputs.flatten(name, table)
    return outputs.read_rules(name, table, form, size, used).values


def read_log_likelihoods(
    table: Any,
    labels: Any,
    form: Form,
    size: int,
    used: np.ndarray,
    log: bool | None,
    fitted_to_logs: bool,
) -> np.ndarray:
    """The checked (m, len(used)) log likelihoods, from the arguments of `log_density`."""
    if labels is not None:
        if log:
            raise ValueError(_LOGS_WITH_LABELS)
        require_aligned(probs=table, labels=labels)
        probs = outputs.per_label(outputs.read_like("probs", table, form, size, used))
        index, _ = encode(labels, form.classes, len(probs), probs.shape[2])
        values = probs[np.arange(len(probs)), :, index]
    elif form.classes is not None and form.ndim == 2:
        raise ValueError("This fit was given each rule's P(label 1), so it needs labels here too.")
    else:
        log = True if loo.holds_results(table) else log
        values = read_likelihoods(table, form, size, used, fitted_to_logs if log is None else log)
        if log is None and fitted_to_logs and not (log := values.min(initial=np.inf) < 0):
            raise ValueError(
                "This fit was given logarithms, but no entry here is negative. Pass log=True or "
                "log=False."
            )
    _require_matrix(values, bool(log))
    names = [(form.aliases or range(size))[i] for i in used]
    (tables.check_logs if log else tables.check_likelihoods)(table_name(bool(log)), values, names)
    with np.errstate(divide="ignore"):
        return values if log else np.log(values)


def present_rules(name: str, table: Any, form: Form, size: int) -> np.ndarray:
    """The numbers of the rules that a table holds, where named ones may be left out."""
    return absent.find_present(outputs.rule_names(name, table), [form.names, form.aliases], size)


def _require_matrix(values: np.ndarray, log: bool) -> None:
    if values.ndim != 2:
        raise ValueError(
            f"{table_name(log)} must have shape (examples, rules); got {values.shape}. "
            "Probabilities of every label need labels too."
        )
