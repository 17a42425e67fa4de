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

from jaxrules import arrays, losses, machine
from jaxrules.learners.acceptor import strings
from jaxrules.learners.acceptor.sample import StringSample
from jaxrules.learners.acceptor.selection import NEGLIGIBLE
from jaxrules.rules.acceptor import Acceptor
from jaxrules.solvers.adapters import line_search_steps
from jaxrules.training.trainer import Penalty, Progress, Settings, Trainer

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


@dataclasses.dataclass(frozen=True)
class Restarts:
    """How to train, and what to call at each check."""

    loss: str
    optimizer: optax.GradientTransformation
    effort: float
    rng: np.random.Generator
    tick: Callable[[], object]
    penalty: Penalty = None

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
            stacked = _stack(starts)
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

    def refine(self, start: Acceptor, sample: StringSample) -> Acceptor:
        """Trains a little longer, with no words held out. Keeps `start` if that does no good."""
        with jax.enable_x64(True):
            checks = math.ceil(PATIENCE * min(self.effort, 1))
            path = itertools.islice(self._path(_stack([start]), sample), checks)
            mean = jax.tree.map(lambda *leaves: np.mean(leaves, (0, 1)), *path)
        return min(
            [start, mean],
            key=lambda rule: sample.mean(
                sample.losses(strings.evaluate(rule, sample.words), self.loss)
            ),
        )

    def _path(self, starts: Acceptor, training: StringSample) -> Iterator[Acceptor]:
        """The mean over each stretch of steps, which is free of most of the batches' noise."""
        with np.errstate(divide="ignore"):
            logits = jax.tree.map(lambda probs: np.log(probs).clip(min=LOG_OF_ZERO), starts)
        settings = Settings(self.optimizer, _MEAN_LOSSES[self.loss], "softmax", (True, True))
        example = np.zeros((1, 1), np.int32), np.zeros(1, int), None
        runs = _start(Trainer(starts, example, settings), logits)
        searches = line_search_steps(runs.state) is not None
        batches = _batches(training, LINE_SEARCH_SCALE if searches else 1, self.rng)
        while True:
            machine.stop_if_cancelled()
            total = jax.tree.map(np.zeros_like, starts)
            for batch in itertools.islice(batches, STEPS_PER_CHECK):
                runs, total = _step(runs, total, batch, self.penalty, settings)
            yield jax.tree.map(lambda leaf: np.asarray(leaf) / STEPS_PER_CHECK, total)


def _stack(acceptors: Sequence[Acceptor]) -> Acceptor:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *acceptors)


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


def _mean_loss(loss: losses.Loss, acceptor: Acceptor, x: Array, y: Array, weights: Array) -> Array:
    """From `probs`, since under `vmap` the guard in `log_probs` would double the cost."""
    return arrays.average(loss.per_example(acceptor.probs(x), y), weights)


_MEAN_LOSSES = {name: functools.partial(_mean_loss, loss) for name, loss in losses.LOSSES.items()}


@jax.jit
def _start(trainer: Trainer, logits: Acceptor) -> Progress:
    return jax.vmap(lambda rule, params: trainer.replace(rule=rule).start(params))(
        trainer.rule, logits
    )


@functools.partial(jax.jit, static_argnames="settings")
def _step(
    runs: Progress, total: Acceptor, batch: Any, penalty: Penalty, settings: Settings
) -> tuple[Progress, Any]:
    """The next step of each run, and the sum of the probabilities so far."""
    runs = jax.vmap(lambda run: Trainer(run.best[0], batch, settings, penalty=penalty).step(run))(
        runs
    )
    return runs, optax.tree.add(total, jax.tree.map(jax.nn.softmax, runs.params))
