"""Reads the outputs of several rules from arrays, lists, data frames and mappings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.data import absent, ambiguity, frames, headers, labels
from jaxrules.data.alignment import require_aligned, require_same_axes
from jaxrules.data.frames import Names
from jaxrules.schema import stored


@stored("Form", "names classes headers ndim aliases")
class Form(NamedTuple):
    """What a table of outputs says of its axes. A fit holds new input to it.

    Attributes:
      names: the rules' names, if the table has any.
      classes: the labels in column order, if known.
      headers: the names of label columns that were read by position.
      ndim: 3 for the probability of every label, 2 for one number a rule; None if unknown.
      aliases: other names for the rules, as from `names=`.
    """

    names: Names | None = None
    classes: np.ndarray | None = None
    headers: tuple[Names, ...] = ()
    ndim: int | None = None
    aliases: Names | None = None


_UNKNOWN = Form()


class Outputs(NamedTuple):
    """Values, (m, s) in float64 or (m, s, K) for `check_probs`, and their form."""

    values: np.ndarray
    form: Form


class Examples(NamedTuple):
    """Normalised probabilities, (m, s, K) or (m, s) holding P(label 1), with encoded labels."""

    probs: np.ndarray
    labels: np.ndarray
    classes: np.ndarray
    form: Form

    @property
    def names(self) -> Names | None:
        """The rules' names, if the table has any."""
        return self.form.names


def read(
    name: str,
    data: Any,
    form: Form | None = None,
    *,
    rows: int | None = None,
    rules: int | None = None,
) -> Outputs:
    """Reads the argument `name`, without a look at its values.

    Args:
      name: what the caller calls it.
      data: an array, a nested list, a data frame, or one vector or table for each rule.
      form: the classes, in whose order named columns are put, and the headers seen so far.
      rows, rules: their numbers, if known, which settle which way a list of arrays runs.
    """
    names, form = rule_names(name, data), form or _UNKNOWN
    if type(data) is np.ndarray and names is None:
        # `check_probs` widens single precision as it normalises it, in one pass.
        values = data if data.ndim == 3 and data.dtype == np.float32 else checks.floats(name, data)
    elif (parts := _parts(data, names)) is not None:
        require_aligned(**{name: parts})
        values, form = _stack(name, parts, form)
    else:
        ambiguity.check_orientation(name, data, rows, rules)
        values = checks.floats(name, data, names)
    if values.ndim not in (2, 3):
        raise ValueError(
            f"{name} must have shape (examples, rules) or (examples, rules, labels); "
            f"got {values.shape}."
        )
    if 0 in values.shape[1:]:
        raise ValueError(f"{name} has no columns; its shape is {values.shape}.")
    return Outputs(values, Form(names, form.classes, form.headers, values.ndim))


def read_examples(
    probs: Any, observed: ArrayLike, classes: ArrayLike | None, missing: bool = False
) -> Examples:
    """Reads and checks class probabilities and the labels that were observed."""
    require_aligned(probs=probs, labels=observed)
    observed = labels.vector("labels", observed)
    known = _name_classes(probs, observed) if classes is None else labels.read_classes(classes)
    values, form = read("probs", probs, Form(classes=known), rows=len(observed))
    require_rows("probs", values)
    if values.ndim == 3 and values.shape[2] < 2:
        raise ValueError(f"probs must cover at least two labels; its shape is {values.shape}.")
    num_labels, hint = values.shape[-1], ""
    if values.ndim == 2:
        num_labels, hint = 2, " (a two-dimensional probs holds each rule's P(label 1))"
        if form.names is not None:
            seen = labels.distinct("labels", observed) if known is None else known
            ambiguity.check_not_classes("probs", values, form.names, seen)
            if known is not None and isinstance(probs, Mapping):
                own = tuple(getattr(part, "name", None) or "" for part in probs.values())
                ambiguity.check_not_classes("probs", values, own, known)
    index, known = labels.encode(observed, form.classes, len(values), num_labels, hint)
    values = check_probs("probs", values, form.names, missing)
    if values.ndim == 2 and classes is not None:
        ambiguity.check_positive_class("probs", values, index, known)
    return Examples(values, index, known, form._replace(classes=known))


def read_likelihoods(name: str, table: Any, log: bool) -> Outputs:
    """Reads (m, s) likelihoods or their logarithms, which may come as any array for each rule."""
    if log and isinstance(table, Mapping) and table:
        table = flatten(name, table)
    if type(table) in (np.ndarray, np.memmap) and table.dtype == np.float32 and table.ndim == 2:
        values, form = np.asarray(table), read(name, table[:1]).form  # Widening would copy it.
    else:
        values, form = read(name, table)
    if values.ndim == 3:
        advice = (
            "If the examples have several axes, pass a mapping from each rule's name to its array."
            if log
            else "Probabilities of every label need labels= too."
        )
        raise ValueError(f"{name} must have shape (examples, rules); got {values.shape}. {advice}")
    require_rows(name, values)
    ambiguity.check_all_rules(name, values, form.names)
    return Outputs(values, form)


def read_rules(name: str, data: Any, form: Form, size: int, used: np.ndarray) -> Outputs:
    """The outputs of the rules numbered in `used`, of the `size` that a fit of this `form` has.

    Named rules are matched by name, and the others are not read. The result's `names` are for
    error messages.
    """
    require_aligned(**{name: data})
    present = rule_names(name, data)
    known = [keys for keys in (form.names, form.aliases) if keys is not None]
    if present and (known := [keys for keys in known if frames.match_by_name(present, keys)]):
        options = [[keys[i] for i in used] for keys in known]
        keys = next((keys for keys in options if set(keys) <= set(present)), None)
        if keys is None:
            missing = next(key for key in options[0] if key not in present)
            raise ValueError(f"{name} lacks the rule {missing!r}; it has {list(present)}.")
        if _is_split(data):
            return read(name, {key: data[key] for key in keys}, form)
        return read(name, frames.select(data, keys), form, rules=len(keys))

    values, found = read(name, data, form, rules=size)
    if values.shape[1] != size:
        raise ValueError(f"{name} has {values.shape[1]} rules, but the fit has {size}.")
    if present and values.ndim == 2 and form.classes is not None:
        ambiguity.check_not_classes(name, values, present, form.classes)
    values = values if len(used) == size else values.take(used, 1)
    return Outputs(values, found._replace(names=tuple(used.tolist())))


def read_like(
    name: str, data: Any, form: Form, size: int, used: np.ndarray, missing: bool = False
) -> np.ndarray:
    """As `read_rules`, for probabilities: checked, normalised, and held to the fitted `form`."""
    probs, found = read_rules(name, data, form, size, used)
    if probs.ndim == 2 and form.classes is None:
        raise ValueError(
            f"This fit saw no labels, so {name} must have shape (examples, rules, labels). "
            "For the mixture's likelihoods, use fit.log_density."
        )
    if probs.ndim == 2 and form.ndim == 3:
        raise ValueError(
            f"This fit was given the probability of every label, so {name} needs a table of shape "
            "(examples, labels) for each rule, even for one example; got a vector."
        )
    num_labels = probs.shape[2] if probs.ndim == 3 else 2
    if form.classes is not None and num_labels != len(form.classes):
        raise ValueError(f"{name} is for {num_labels} labels, but the fit has {len(form.classes)}.")
    return check_probs(name, probs, found.names, missing)


def require_rows(name: str, values: np.ndarray) -> None:
    """Refuses an empty table."""
    if len(values) == 0:
        raise ValueError(f"{name} has no rows.")


def check_probs(
    name: str, probs: np.ndarray, names: checks.Names, missing: bool = False
) -> np.ndarray:
    """Returns `probs` normalised, if it holds distributions or, in two dimensions, P(label 1).

    With `missing`, a forecast that is all NaN passes, and stays so.
    """
    if missing:
        patched, mask = absent.patch(name, probs)
        probs = check_probs(name, patched, names)
        probs[mask] = np.nan
        return probs
    if probs.ndim == 3:
        return checks.distributions(name, probs, names)
    if probs.min(initial=0) >= 0 and probs.max(initial=0) <= 1:
        return probs
    checks.non_negative(name, probs, names)
    valid = probs <= 1 + np.maximum(checks.sum_rounding(2), checks.half_rounding(probs))
    checks.require(name, probs, valid, "must hold P(label 1), at most 1", names)
    return np.minimum(probs, 1)


def per_label(probs: np.ndarray) -> np.ndarray:
    """Expands (m, s) holding P(label 1) to (m, s, 2); leaves (m, s, K) as it is."""
    return probs if probs.ndim == 3 else np.stack([1 - probs, probs], -1)


def rule_names(name: str, data: Any) -> Names | None:
    """A mapping's keys or a data frame's column names; None for anything else."""
    if frames.is_frame(data) and _is_split(data):
        return tuple(data.columns.unique(0))
    return frames.names(name, data)


def _is_split(data: Any) -> bool:
    """Whether named `data` comes rule by rule: as a mapping, or in columns named (rule, class)."""
    return not frames.is_frame(data) or (hasattr(data, "iloc") and data.columns.nlevels == 2)


def _parts(data: Any, names: Names | None) -> dict[Any, Any] | None:
    """Each rule's vector or table; None if `data` is one table of all."""
    if names is not None:
        return {key: data[key] for key in names} if _is_split(data) else None
    is_list = isinstance(data, list | tuple) and data and frames.is_frame(data[0])
    return dict(enumerate(data)) if is_list else None


def _name_classes(probs: Any, observed: np.ndarray) -> np.ndarray | None:
    """The labels in the order of the first rule's columns, if names such as "p_yes" give one."""
    parts = list((_parts(probs, rule_names("probs", probs)) or {}).values())
    if not (parts and all(map(frames.is_frame, parts))):
        return None
    header, seen = frames.names("probs", parts[0]) or (), labels.distinct("labels", observed)
    order = None if set(seen) <= set(header) else headers.find_columns(header, seen)
    return None if order is None else seen[np.argsort(order)]


def flatten(name: str, parts: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Each rule's log densities as a vector, if all have the same several axes."""
    key, first = next(iter(parts.items()))
    if checks.floats(f"{name}[{key!r}]", first).ndim < 2:
        return parts
    flat = {}
    for key, part in parts.items():
        logs = checks.floats(place := f"{name}[{key!r}]", part)
        if logs.shape != np.shape(first):
            raise ValueError(
                f"{place} has shape {logs.shape}, but the first has {np.shape(first)}."
            )
        ambiguity.check_pointwise(place, part, logs)
        require_same_axes(place, part, first)
        flat[key] = logs.ravel()
    return flat


def _stack(name: str, parts: dict[Any, Any], form: Form) -> Outputs:
    """Joins one vector or table per rule along a new second axis."""
    if not parts:
        raise ValueError(f"{name} holds no rules.")
    found = {
        key: frames.names(f"{name}[{key!r}]", part) if frames.is_frame(part) else None
        for key, part in parts.items()
    }
    classes = form.classes
    if classes is None and any(found.values()):
        if not all(found.values()):
            raise ValueError(
                f"{name} mixes data frames with arrays, whose column order only classes= can give."
            )
        classes = labels.read_classes(next(iter(found.values())))

    tables: list[np.ndarray] = []
    positional = {frozenset(header): header for header in form.headers}
    for key, header in found.items():
        place = f"{name}[{key!r}]"
        table = checks.floats(place, parts[key], header)
        if table.ndim == 0 or (tables and table.shape != tables[0].shape):
            raise ValueError(
                f"{place} has shape {table.shape}, but each rule needs one row per example "
                "and the shape of the first."
            )
        if header is not None and classes is not None and header not in positional.values():
            earlier = positional.get(frozenset(header), header)
            if earlier is header and (order := headers.find_columns(header, classes)) is not None:
                table = table[:, order]
            elif form.classes is None:
                raise headers.mismatch(place, header, classes)
            else:
                headers.check_positional(place, header, classes, earlier)
                positional[frozenset(header)] = header
        tables.append(table)
    return Outputs(np.stack(tables, 1), Form(None, classes, tuple(positional.values())))
