"""What every fit can do."""

import abc
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrules import text
from jaxrules.data.digest import Digest
from jaxrules.rules import Rule


class ConvergenceWarning(UserWarning):
    """A solver stopped before it converged. The reported gap still holds."""


class Fit(text.Summarised):
    """A fitted rule that speaks in the user's own inputs and labels.

    Attributes:
      classes: the labels in column order; None if the fit saw no labels.
      rule: the traceable rule, over encoded inputs and the labels 0..K-1.
      digest: a hash of the training rows, by which certificates refuse them; None if unknown.
    """

    digest: Digest | None = None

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
        return self._labels(self.predict_proba(x))

    def _labels(self, probs: np.ndarray) -> np.ndarray:
        index = probs.argmax(1)
        return index if self.classes is None else self.classes[index]

    def _digested(self, x: Any) -> Any:
        """What `digest.of` was given in place of the training inputs, for the inputs `x`."""
        return x
