"""Lets a single example come without its first axis."""

from typing import Any

import numpy as np

from jaxrules import checks
from jaxrules.data import frames


def as_rows(probs: Any, labels: Any) -> tuple[Any, Any]:
    """Gives a single example its first axis: it has one label, or one likelihood for each rule."""
    named = dict(probs) if hasattr(probs, "keys") and not frames.is_frame(probs) else None
    if labels is not None:
        if isinstance(labels, list | tuple) or np.ndim(labels):
            return probs, labels
        labels = np.asarray(labels).reshape(1)
    elif isinstance(probs, list | tuple) or named:
        if not np.isscalar(next(iter(named.values() if named else probs), None)):
            return probs, None
    elif np.ndim(probs) != 1:
        return probs, None
    if frames.is_frame(probs):
        return probs, labels
    if named is None:
        return checks.floats("probs", probs)[None], labels
    return {key: _as_row(part) for key, part in named.items()}, labels


def _as_row(part: Any) -> Any:
    """One rule's forecast for one example. A series keeps the classes' names."""
    if frames.is_frame(part):
        return part
    return part.to_frame().T if hasattr(part, "iloc") else checks.floats("probs", part)[None]
