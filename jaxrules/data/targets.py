"""Reads what is predicted where it is no single label: soft labels, and real numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.data import absent, ambiguity, frames, headers, labels, outputs
from jaxrules.data.outputs import Examples, Form, Outputs


def are_soft(observed: Any) -> bool:
    """Whether the labels are a table with a column for each class. Tuples are single labels."""
    if isinstance(observed, list | tuple):
        first = observed[0] if observed else None
        return isinstance(first, list | np.ndarray) and np.size(first) > 1
    shape = getattr(observed, "shape", ())
    return len(shape) == 2 and max(shape[1:]) > 1


def read_examples(probs: Any, observed: Any, classes: ArrayLike | None) -> Examples:
    """As `outputs.read_examples`, but soft labels are taken too, and come back as (m, K)."""
    if not are_soft(observed):
        if classes is None:
            _refuse_fractions(labels.vector("labels", observed))
        return outputs.read_examples(probs, observed, classes)
    header = frames.names("labels", observed)
    stated = header if classes is None else classes
    form = Form(classes=None if stated is None else labels.read_classes(stated))
    table = checks.floats("labels", observed, header)
    values, form = outputs.read("probs", probs, form, rows=len(table))
    outputs.require_rows("probs", values)
    shape = len(values), outputs.per_label(values[:1]).shape[2]
    if table.shape != shape:
        raise ValueError(
            f"labels must have shape {shape[:1]}, or {shape} if soft; got {table.shape}."
        )
    known = np.arange(shape[1]) if form.classes is None else form.classes
    if len(known) != shape[1]:
        raise ValueError(f"classes has {len(known)} entries, but probs is for {shape[1]} labels.")
    if header is not None:
        if (order := headers.find_columns(header, known)) is None:
            headers.check_positional("labels", header, known, header)
        table = table[:, order or slice(None)]
    table = checks.distributions("labels", table)
    values = outputs.check_probs("probs", values, form.names)
    if values.ndim == 2:
        if form.names is not None:
            ambiguity.check_not_classes("probs", values, form.names, known)
        ambiguity.check_positive_class("probs", values, table[:, 1], known)
    return Examples(values, table, known, form._replace(classes=known))


def read_real(predictions: Any, targets: ArrayLike) -> tuple[Outputs, np.ndarray]:
    """Reads (m, s) predictions of the (m,) real `targets`."""
    observed = checks.floats("targets", labels.vector("targets", targets))
    checks.require("targets", observed, np.isfinite(observed), "must be finite")
    values, form = outputs.read("predictions", predictions, rows=len(observed))
    values = check_real("predictions", values, form.names)
    outputs.require_rows("predictions", values)
    if len(values) != len(observed):
        raise ValueError(
            f"targets has {len(observed)} entries, but predictions has {len(values)} rows. "
            "Arrays are ordered (examples, rules)."
        )
    for i, name in enumerate(form.names or ()):  # By name alone: predictions may count up.
        ambiguity.check_all_rules("predictions", values[:3, i : i + 1], (name,))
    return Outputs(values, form), observed


def check_real(
    name: str, values: np.ndarray, names: checks.Names, missing: bool = False
) -> np.ndarray:
    """Returns `values` as (m, s), if each rule gives one finite number for each example."""
    if np.atleast_3d(values).shape[2] != 1:
        raise ValueError(
            f"{name} must have shape (examples, rules); got {values.shape}. For class "
            "probabilities, use loss='quadratic'."
        )
    values = values.reshape(values.shape[:2]).astype(float, copy=False)
    patched = absent.patch(name, values)[0] if missing else values
    checks.require(name, patched, np.isfinite(patched), "must be finite", names)
    return values


def _refuse_fractions(observed: np.ndarray) -> None:
    if observed.dtype.kind == "f":
        demand = (
            "must be Booleans or integers, unless classes= lists them (soft labels need a column "
            "for each class, and real targets need fit_mixture with loss='squared')"
        )
        checks.require("labels", observed, ~(np.modf(np.abs(observed))[0] > 0), demand)
