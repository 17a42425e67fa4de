"""What every fit can do."""

import abc
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrules import text
from jaxrules.rules import Rule


class ConvergenceWarning(UserWarning):
    """A solver stopped before it converged. The reported gap still holds."""


class Fit(text.Summarised):
    """A fitted rule that speaks in the user's own inputs and labels.

    Attributes:
      classes: the labels in column order; None if the fit saw no labels.
      rule: the traceable rule, over encoded inputs and the labels 0..K-1.
    """

    if TYPE_CHECKING:  # Subclasses make these fields or properties.

        @property
        def classes(self) -> np.ndarray | None: ...

        @property
        def rule(self) -> Rule: ...

    @abc.abstractmethod
    def predict_proba(self, x: Any) -> np.ndarray:
        """The (m, K) probabilities, with columns in the order of `classes`."""

    def predict(self, x: Any) -> np.ndarray:
        """The most probable label for each input; the first of them in a tie."""
        index = self.predict_proba(x).argmax(1)
        return index if self.classes is None else self.classes[index]
