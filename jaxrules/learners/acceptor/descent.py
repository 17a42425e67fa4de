"""Gradient descent from many starts at once, each stopped where it does best on held-out words."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array

from jaxrules import arrays, losses
from jaxrules.learners.acceptor import strings
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.acceptor.selection import NEGLIGIBLE
from jaxrules.rules.acceptor import Acceptor
from jaxrules.solvers.constraints import Constraint, line_search_steps

DEFAULT_OPTIMIZER = optax.adam(0.2)
BATCH_LETTERS, LEAST_BATCH, MOST_BATCH = 4096, 16, 96
LINE_SEARCH_SCALE = 8  # A line search on a small batch leaps to fit that batch alone.
STEPS_PER_CHECK = 25
PATIENCE = 6  # Checks without progress.
MAX_CHECKS = 80
LOG_OF_ZERO = -800.0  # Its exponential is exactly 0, and so is its gradient.


class Trained(NamedTuple):
    """An acceptor, with its probabilities and mean loss on the held-out words."""

    rule: Acceptor
    probs: np.ndarray
    loss: float


class _Run(NamedTuple):
    logits: Any
    state: optax.OptState
    total: Any  # Of the probabilities since the last check.


@dataclasses.dataclass(frozen=True)
class Trainer:
    """How to train, and what to call at each check."""

    loss: str
    optimizer: optax.GradientTransformation
    effort: float
    rng: np.random.Generator
    tick: Callable[[], object]

    def run(
        self, starts: Sequence[Acceptor], training: StringSample, held_out: StringSample
    ) -> list[Trained]:
        """Trains acceptors of one shape. A probability that starts at zero stays there."""
        chunks = list(strings.chunks(held_out.words))

        def score(acceptors: Acceptor) -> Iterator[Trained]:
            probs = np.empty((len(starts), *held_out.counts.shape))
            for rows, x in chunks:
                probs[:, rows] = np.asarray(_each_probs(acceptors, x))[:, : len(rows)]
            for *leaves, each in zip(acceptors.transitions, acceptors.outputs, probs, strict=True):
                loss = held_out.mean(held_out.losses(each, self.loss))
                yield Trained(Acceptor(*leaves), each, loss)

        with jax.enable_x64(True):
            stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *starts)
            best = list(score(stacked))
            record, idle = min(entry.loss for entry in best), 0
            path = self._path(stacked, training)
            for acceptors in itertools.islice(path, math.ceil(MAX_CHECKS * self.effort)):
                pairs = zip(best, score(acceptors), strict=True)
                best = [min(pair, key=lambda entry: entry.loss) for pair in pairs]
                least = min(entry.loss for entry in best)
                record, idle = (least, 0) if least < record - NEGLIGIBLE else (record, idle + 1)
                self.tick()
                if idle == PATIENCE or least < NEGLIGIBLE:
                    break
        return best

    def _path(self, starts: Acceptor, training: StringSample) -> Iterator[Acceptor]:
        """The mean over each stretch of steps, which is free of most of the batches' noise."""
        with np.errstate(divide="ignore"):
            logits = jax.tree.map(lambda probs: np.log(probs).clip(min=LOG_OF_ZERO), starts)
        zeros = jax.tree.map(np.zeros_like, starts)
        run = _Run(logits, _init(logits, self.optimizer), zeros)
        searches = line_search_steps(run.state) is not None
        batches = _batches(training, LINE_SEARCH_SCALE if searches else 1, self.rng)
        while True:
            run = run._replace(total=zeros)
            for batch in itertools.islice(batches, STEPS_PER_CHECK):
                run = _step(run, batch, self.optimizer, self.loss)
            yield jax.tree.map(lambda total: np.asarray(total) / STEPS_PER_CHECK, run.total)


def _batches(sample: StringSample, scale: int, rng: np.random.Generator) -> Iterator[Any]:
    """Endless weighted examples. Those of a batch come from one group of similar lengths."""
    groups = []
    for members, width in strings.by_length(sample.words):
        x, counts = (
            strings.pad([sample.words[row] for row in members], width),
            sample.counts[members],
        )
        groups.append((x, *counts.nonzero(), counts[counts > 0]))
    shares = np.array([weights.sum() for *_, weights in groups]) / sample.counts.sum()
    while True:
        x, rows, labels, weights = groups[rng.choice(len(groups), p=shares)]
        size = scale * min(max(BATCH_LETTERS // x.shape[1], LEAST_BATCH), MOST_BATCH)
        if len(rows) <= size:
            yield x[rows], labels, weights
        else:
            drawn = rng.choice(len(rows), size, p=weights / weights.sum())
            yield x[rows[drawn]], labels[drawn], np.ones(size)


_each_probs = jax.jit(jax.vmap(Acceptor.probs, (0, None)))


@functools.partial(jax.jit, static_argnames="optimizer")
def _init(logits: Acceptor, optimizer: optax.GradientTransformation) -> optax.OptState:
    return jax.vmap(optimizer.init)(logits)


@functools.partial(jax.jit, static_argnames=("optimizer", "loss"))
def _step(runs: _Run, batch: Any, optimizer: optax.GradientTransformation, loss: str) -> _Run:
    x, labels, weights = batch

    def mean_loss(acceptor: Acceptor) -> Array:
        return arrays.average(
            losses.ALL_LOSSES[loss].per_example(acceptor.probs(x), labels), weights
        )

    def step(run: _Run) -> _Run:
        softmax = Constraint("softmax", run.logits.trainable(), project=lambda acceptor: acceptor)
        value, gradient = jax.value_and_grad(mean_loss)(softmax.decode(run.logits))
        logits, state = softmax.step(optimizer, mean_loss, run.logits, run.state, value, gradient)
        return _Run(logits, state, optax.tree.add(run.total, softmax.decode(logits)))

    return jax.vmap(step)(runs)
