"""Labelled strings, with repeats merged into counts."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import numpy as np

from jaxrules import losses
from jaxrules.data.strings import Word
from jaxrules.learners.acceptor import strings

HELD_OUT = 0.2
MOST_HELD_OUT = 5000
LEAST_TO_SPLIT = 25


class StringSample(NamedTuple):
    """Distinct words, in sorted order, with the (m, K) weight of each label on each."""

    words: list[Word]
    counts: np.ndarray
    num_letters: int

    @classmethod
    def merge(
        cls,
        words: Sequence[Word],
        labels: np.ndarray,
        weights: np.ndarray,
        num_labels: int,
        num_letters: int,
    ) -> Self:
        """Adds up repeats, and drops words of no weight."""
        distinct = sorted(set(words))
        place = {word: row for row, word in enumerate(distinct)}
        slots = np.array([place[word] for word in words]) * num_labels + labels
        counts = np.bincount(slots, weights, len(distinct) * num_labels).reshape(-1, num_labels)
        return cls(distinct, counts, num_letters).take(counts.sum(1) > 0)

    @property
    def weights(self) -> np.ndarray:
        return self.counts.sum(1)

    @property
    def num_labels(self) -> int:
        return self.counts.shape[1]

    def take(self, chosen: np.ndarray) -> Self:
        words = [self.words[row] for row in np.flatnonzero(chosen)]
        return self._replace(words=words, counts=self.counts[chosen])

    def split(self, rng: np.random.Generator) -> tuple[Self, Self]:
        """A part to train on and a part to hold out. Too few words make both the whole."""
        size = len(self.words)
        if size < LEAST_TO_SPLIT:
            return self, self
        held = rng.permutation(size) < min(HELD_OUT * size, MOST_HELD_OUT)
        held[0] &= self.words[0] != ()  # Nothing else tells the start state's label.
        return self.take(~held), self.take(held)

    def without_outliers(self) -> Self:
        """Leaves out the odd word that is so long that it would take up most of a search."""
        sizes = strings.lengths(self.words)
        return self.take(sizes <= max(256, 8 * np.quantile(sizes, 0.98, method="lower")))

    def evidence(self) -> np.ndarray:
        """The counts, scaled to the number of independent examples that each word is worth.

        Where most words' repeats disagree, they were labelled one by one, and all count. Otherwise
        they may be mere copies, and a word counts once, unless there are few words to go on.
        """
        weights = self.weights
        if np.count_nonzero(self.counts.max(1) < weights) > len(weights) / 2:
            return self.counts
        most = max(1, LEAST_TO_SPLIT / len(weights)) ** 2
        worth = np.minimum(weights / max(1, np.median(weights) / most), most)
        return self.counts * (worth / weights)[:, None]

    def losses(self, probs: np.ndarray, loss: str) -> np.ndarray:
        """Each word's mean loss, (m,), under its (m, K) probabilities."""
        rows, labels = self.counts.nonzero()
        with jax.enable_x64(True):
            each = np.asarray(losses.ALL_LOSSES[loss].per_example(probs[rows], labels))
        return np.bincount(rows, each * self.counts[rows, labels]) / self.weights

    def mean(self, values: np.ndarray) -> float:
        return float(self.weights @ values / self.weights.sum())

    def standard_error(self, values: np.ndarray) -> float:
        """That of `mean(values)`, over the draw of the words."""
        shares = self.weights / self.weights.sum()
        return float(np.linalg.norm(shares * (values - self.mean(values))))
