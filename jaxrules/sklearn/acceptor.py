"""`fit_acceptor` as a scikit-learn classifier."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from jaxrules.learners.acceptor import fit_acceptor
from jaxrules.sklearn.base import Classifier, read_labels


class AcceptorClassifier(Classifier):
    """An automaton that labels strings. The parameters are those of `fit_acceptor`.

    `X` holds a string, or a sequence of tokens, for each example. `random_state` is the seed, or a
    source of one as elsewhere in scikit-learn. Give `alphabet` or `unseen` if a fold may lack a
    letter.

    Attributes:
      fit_: the `AcceptorFit`, with its `summary()`, `draw()` and `nearest_dfa()`.
      classes_: the labels in column order.

    >>> strings = [format(n, "b") for n in range(100)]
    >>> model = AcceptorClassifier(method="merging").fit(strings, [n % 3 == 0 for n in range(100)])
    >>> model.predict([format(3**40, "b"), "1000"]).tolist()
    [True, False]
    """

    unseen, reject_label, exact = "error", None, False  # Older pickles lack these.

    def __init__(
        self,
        *,
        states: int | None = None,
        loss: str = "log",
        alphabet: Any = None,
        unseen: str = "error",
        reject_label: Hashable = None,
        exact: bool = False,
        accepting_set: bool = False,
        method: str = "auto",
        restarts: int = 8,
        effort: float = 1.0,
        random_state: Any = 0,
    ) -> None:
        self.states = states
        self.loss = loss
        self.alphabet = alphabet
        self.unseen = unseen
        self.reject_label = reject_label
        self.exact = exact
        self.accepting_set = accepting_set
        self.method = method
        self.restarts = restarts
        self.effort = effort
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> Self:
        """Learns the acceptor. Rows are paired by position, whatever their index.

        Args:
          X, y: the strings and their labels.
          sample_weight, counts: relative weights, and repeats, as for `fit_acceptor`.

        Returns:
          The classifier itself.
        """
        labels, seed = read_labels(y), self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        self.fit_ = fit_acceptor(
            X,
            labels,
            states=self.states,
            loss=self.loss,
            alphabet=self.alphabet,
            unseen=self.unseen,
            reject_label=self.reject_label,
            exact=self.exact,
            accepting_set=self.accepting_set,
            method=self.method,
            restarts=self.restarts,
            effort=self.effort,
            seed=seed,
            classes=np.unique(labels),
            sample_weight=None if sample_weight is None else np.asanyarray(sample_weight),
            counts=None if counts is None else np.asanyarray(counts),
        )
        self.classes_ = self.fit_.classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The (m, K) probabilities, with columns in the order of `classes_`."""
        check_is_fitted(self, "fit_")
        return self.fit_.predict_proba(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags
