"""Labelled strings, with repeats merged into counts."""

import itertools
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
LARGE_ALPHABET, RARE_USES = 100, 10
FREQUENT = 3  # Times the median weight.
ENOUGH_WORDS, ENOUGH_LETTERS = 4000, 150_000  # A thinned sample has at least both.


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

    @property
    def has_conflicts(self) -> bool:
        """Whether some word has several labels."""
        return bool((np.count_nonzero(self.counts, 1) > 1).any())

    def take(self, chosen: np.ndarray) -> Self:
        words = [self.words[row] for row in np.flatnonzero(chosen)]
        return self._replace(words=words, counts=self.counts[chosen])

    def split(self, rng: np.random.Generator) -> tuple[Self, Self]:
        """A part to train on, with every frequent word, and a part to hold out.

        Too few words make both the whole.
        """
        size = len(self.words)
        if size < LEAST_TO_SPLIT:
            return self, self
        held = self._draw_rare(min(HELD_OUT * size, MOST_HELD_OUT), rng)
        held[0] &= self.words[0] != ()  # Nothing else tells the start state's label.
        return self.take(~held), self.take(held)

    def thinned(self, rng: np.random.Generator) -> Self:
        """A random part that is enough for a search, with the frequent words."""
        size, letters = len(self.words), strings.lengths(self.words).sum()
        enough = max(ENOUGH_WORDS, ENOUGH_LETTERS * size / max(letters, 1))
        return self.take(~self._draw_rare(size - enough, rng))

    def _draw_rare(self, count: float, rng: np.random.Generator) -> np.ndarray:
        """Marks so many words at random. Those of many times the usual weight come last."""
        ratios = self.weights / np.median(self.weights)
        order = np.lexsort([rng.permutation(len(ratios)), ratios * (ratios > FREQUENT)])
        return order.argsort() < count

    def pool_rare_letters(self) -> tuple[Self, np.ndarray]:
        """Makes one letter of a large alphabet's rare ones. Also returns their new numbers."""
        uses = np.bincount(
            np.fromiter(itertools.chain(*self.words), int), minlength=self.num_letters
        )
        is_kept = (uses >= RARE_USES) | (self.num_letters <= LARGE_ALPHABET)
        if is_kept.all():
            return self, np.arange(self.num_letters)
        letters = is_kept.cumsum() * is_kept
        rename, (rows, labels) = letters.tolist().__getitem__, self.counts.nonzero()
        words = [tuple(map(rename, self.words[row])) for row in rows]
        sizes = self.num_labels, int(is_kept.sum()) + 1
        return self.merge(words, labels, self.counts[rows, labels], *sizes), letters

    def without_outliers(self) -> Self:
        """Leaves out the odd word that is so long that it would take up most of a search."""
        sizes = strings.lengths(self.words)
        return self.take(sizes <= max(256, 8 * np.quantile(sizes, 0.98, method="lower")))

    def evidence(self) -> np.ndarray:
        """The counts, scaled to the number of independent examples that each word is worth.

        Where most words' repeats disagree, they were labelled one by one, and all count. Otherwise
        the sample may hold mere copies, so the typical word counts once, unless there are few
        words to go on. A word that is seen more often than that counts for more.
        """
        weights = self.weights
        if np.count_nonzero(self.counts.max(1) < weights) > len(weights) / 2:
            return self.counts
        typical = max(1, LEAST_TO_SPLIT / len(weights)) ** 2
        return self.counts / max(1, np.median(weights) / typical)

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
