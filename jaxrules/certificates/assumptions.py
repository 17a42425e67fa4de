"""What a certificate assumes of its examples, and the part of that which can be checked."""

from typing import Any

import numpy as np

from jaxrules.certificates.models import Model, ModelFit
from jaxrules.data import digest
from jaxrules.fit import Fit


def in_words(anytime: bool) -> str:
    """A line of a certificate's summary."""
    size = "it holds however often you look" if anytime else "their number was fixed in advance"
    joint = ";" if anytime else ", and that"
    return f"It assumes i.i.d. examples that played no part in the fit{joint} {size}."


def require_held_out(name: str, model: Model, x: Any, labels: np.ndarray | None, rows: int) -> None:
    """Refuses the examples that the argument `name`, or a fit inside it, was trained on."""
    if not isinstance(model, Fit):
        return
    own, same_form = model.digest, (model.classes is None) == (labels is None)
    if own and own[0] == rows and same_form and digest.matches(own, model._digested(x), labels):
        raise ValueError(
            f"These are the very {rows:,} examples that {name} was trained on, where its loss is "
            "optimistic and a certificate would be false. Hold some examples out of the fit."
        )
    if isinstance(model, ModelFit):
        require_held_out(name, model.model, x, labels, rows)
