"""Where the searches set out from."""

import itertools
from collections.abc import Iterator

import numpy as np
import scipy

from jaxrules.learners.acceptor import strings, tables
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.rules.acceptor import Acceptor
from jaxrules.rules.base import shift_probs

MODULI = range(2, 9)
MOST_TRIED = 1024  # Words, counters or endings.


def typical_length(sample: StringSample) -> float:
    return max(sample.mean(strings.lengths(sample.words)), 2)


def random(
    rng: np.random.Generator, states: int, sample: StringSample, *, permute: bool, certain: bool
) -> Acceptor:
    """An acceptor that strays about once in a word. One that mixes faster leaves no gradient.

    Letters mostly leave the state alone, which suits patterns, or `permute` the states, which
    suits counting. The states lean to the labels in turn, or are `certain` of them.
    """
    targets = np.tile(np.arange(states)[:, None], sample.num_letters)
    targets = rng.permuted(targets, axis=0) if permute else targets
    logits = np.log(states * typical_length(sample)) * np.eye(states)[targets]
    # The start alone answers for the empty word.
    first = rng.integers(sample.num_labels) if sample.words[0] else sample.counts[0].argmax()
    outputs = np.eye(sample.num_labels)[(first + np.arange(states)) % sample.num_labels]
    transitions = scipy.special.softmax(logits + rng.normal(size=logits.shape), -1)
    return Acceptor(transitions, outputs if certain else scipy.special.softmax(2 * outputs, -1))


def loosened(acceptor: Acceptor, sample: StringSample, strays: float) -> Acceptor:
    """The acceptor made to stray so many times in a word, so that every move has a gradient."""
    rate = strays / typical_length(sample)
    return acceptor.replace(
        transitions=shift_probs(acceptor.transitions, rate, acceptor.num_states)
    )


def guesses(sample: StringSample, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Tables of two kinds that merging misses in long strings, since no prefix hints at them."""
    if 0 < sample.num_letters <= MOST_TRIED:
        sample = sample.take(rng.permutation(len(sample.words)) < MOST_TRIED)
        yield from _counters(sample)
        yield from _endings(sample)


def _endings(sample: StringSample) -> Iterator[np.ndarray]:
    """For each small k, the least table that gives the commonest label of the last k letters."""
    letters, overall = sample.num_letters, sample.counts.sum(0) / sample.counts.sum()
    for k in range(1, 5):
        if letters**k > min(len(sample.words), MOST_TRIED):
            return
        size = sum(letters**length for length in range(k + 1))  # The prefix tree, by levels.
        table = np.arange(size * letters).reshape(size, letters) + 1
        table = np.where(table < size, table, size - letters**k + (table - size) % letters**k)
        votes = np.tile(overall * sample.weights.min(), (size, 1))
        np.add.at(votes, tables.ends(table, [word[-k:] for word in sample.words]), sample.counts)
        yield tables.minimise(table, votes.argmax(1))[0]


def _counters(sample: StringSample) -> Iterator[np.ndarray]:
    """For each small modulus, the table that counts letters in step with the labels.

    Such languages show no trend until the whole automaton is right, so descent misses them too.
    They are peaks of the labels' Fourier transform.
    """
    letters = sample.num_letters
    tallies = np.array([np.bincount(np.array(w, int), minlength=letters) for w in sample.words])
    surprises = sample.counts - np.outer(sample.weights, sample.counts.sum(0) / sample.counts.sum())
    for modulus in MODULI:
        if modulus**letters <= MOST_TRIED:
            steps = np.array(list(itertools.product(range(modulus), repeat=letters)))
        else:  # One letter, or all.
            steps = np.vstack([np.eye(letters, dtype=int), np.ones(letters, int)])
        roots = np.exp(2j * np.pi * np.arange(modulus) / modulus)
        sums = (steps.astype(float) @ tallies.T).astype(int) % modulus
        peak = steps[np.linalg.norm(roots[sums] @ surprises, axis=1).argmax()]
        yield (np.arange(modulus)[:, None] + peak) % modulus
