"""Theorem 4.2 on trial: learn an acceptor from strings short enough to list them all."""

import functools
import itertools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, bounds, checks
from jaxrules.experiments.task import Options, Outcome, Plan, Task, derived
from jaxrules.experiments.truth import Truth
from jaxrules.learners.acceptor import strings
from jaxrules.losses import FROM_COUNTS
from jaxrules.pytree import static
from jaxrules.rules.acceptor import Acceptor
from jaxrules.rules.base import shift_probs
from jaxrules.sampling import draw_counts
from jaxrules.solvers import Status
from jaxrules.solvers.adapters import require_optimizer
from jaxrules.training.trainer import Progress, Settings, Trainer

MAX_LETTERS = 10**6  # In the padded array of all strings.
_OPTIMIZER = optax.adam(0.1)
_STEPS_PER_CHECK = 20
_NEGLIGIBLE = 0.05  # Of the total loss. Each parameter's sampling error costs about 0.5.
_THOROUGH = {"restarts": 64, "steps": 2000, "optimizer": None}  # For the best smaller acceptor.


class _Learned(NamedTuple):
    probs: Array
    loss: Array
    steps: Array


class AcceptorTask(Task[Plan]):
    """Train acceptors from random starts by gradient descent, and keep that of least sample loss.

    A trial's excess is its exact distance from the target, summed over all strings, less that of
    the best acceptor. The sample size and shift are those of `bounds.acceptor_sample_size`. The
    search is local, so the theorem is not known to apply.

    Args:
      target: the true `Acceptor`.
      length: the most letters in a string.
      domain: the probability of each of `strings()`. By default the lengths are equally likely, and
        so are the strings of a length.
      states: the learner's; by default the target's. With fewer, the best acceptor is that of a
        long search on the true distribution, which a trial may beat.
      restarts: how many acceptors a trial trains.
      steps: the most for each. A trial stops sooner once none of them, at its present pace, would
        still improve on the best by a small part of the sampling error.
      optimizer: a built optax optimizer for the logits; by default `optax.adam(0.1)`.

    >>> AcceptorTask(Acceptor.from_dfa([[1, 0], [0, 1]], [0.9, 0.1]), length=2).strings().tolist()
    [[-1, -1], [0, -1], [1, -1], [0, 0], [0, 1], [1, 0], [1, 1]]
    """

    takes_distance = True

    target: Acceptor
    length: int = static()
    domain: Any = None
    states: int = static(default=None)
    restarts: int = static(default=8)
    steps: int = static(default=300)
    optimizer: optax.GradientTransformation | None = static(default=None)
    best: Any = derived()

    def __post_init__(self) -> None:
        if not isinstance(self.target, Acceptor):
            raise ValueError(f"target must be an Acceptor; got {type(self.target).__name__}.")
        if self.optimizer is not None:
            require_optimizer(self.optimizer)
        self._set(
            domain=arrays.as_leaf(self.domain),
            states=checks.count(
                "states", self.target.num_states if self.states is None else self.states
            ),
            **{n: checks.count(n, getattr(self, n)) for n in ("length", "restarts", "steps")},
        )
        sizes = itertools.accumulate(self.target.num_letters**n for n in range(self.length + 1))
        if any(size * self.length > MAX_LETTERS for size in sizes):
            raise ValueError(
                f"length={self.length} gives too many strings to list: padded, they may have "
                f"{MAX_LETTERS:,} letters. SampledTask estimates distances instead."
            )

    def strings(self) -> np.ndarray:
        """Every string, shortest first, as a padded array."""
        letters = range(self.target.num_letters)
        words = [w for n in range(self.length + 1) for w in itertools.product(letters, repeat=n)]
        return strings.pad(words, self.length)

    def prepare(self, loss: str) -> Self:
        size, letters = self.target.num_states, self.target.num_letters
        transitions = checks.floats("target.transitions", self.target.transitions)
        outputs = checks.floats("target.outputs", self.target.outputs)
        if transitions.shape != (size, letters, size) or outputs.shape[:-1] != (size,):
            raise ValueError(
                "target must have transitions of shape (S, A, S) and outputs of shape (S, K); "
                f"got {transitions.shape} and {outputs.shape}."
            )
        checks.distributions("target.transitions", transitions)
        checks.distributions("target.outputs", outputs)
        lengths = (self.strings() >= 0).sum(1)
        domain = float(letters) ** -lengths if self.domain is None else self.domain
        task = self.replace(
            target=Acceptor(*(p / p.sum(-1, keepdims=True) for p in (transitions, outputs))),
            domain=checks.shares("domain", domain, len(lengths), per="string"),
        )
        if task.states >= size:
            return task
        best = _learn_from_truth(task.replace(**_THOROUGH), loss)
        return task.replace(best=np.asarray(best))

    def truth(self) -> Truth:
        target = _all_probs(self.target, self.length)
        guess = jnp.full_like(target, 1 / target.shape[1])
        return Truth(self.domain, target, target if self.best is None else self.best, guess)

    def plan(self, epsilon: float, delta: float, options: Options) -> Plan:
        sizes = self.states, self.target.num_letters, self.length
        labels = self.target.outputs.shape[1]
        return Plan(
            options.loss,
            bounds.acceptor_sample_size(epsilon, delta, *sizes, options.loss, labels=labels),
            bounds.acceptor_cover(epsilon, *sizes, options.loss, labels=labels).shift,
        )

    def trial(self, key: Array, plan: Plan) -> Outcome:
        drawing, starting = jax.random.split(key)
        truth = self.truth()
        joint = self.domain[:, None] * truth.target
        counts = draw_counts(drawing, plan.sample_size, joint.ravel()).reshape(joint.shape)
        learned = self._learn(starting, counts, plan.loss, plan.shift)
        status = jnp.where(jnp.isfinite(learned.loss), Status.CONVERGED.value, Status.INVALID.value)
        return Outcome(truth.excess(learned.probs, plan), status=status, steps=learned.steps)

    def footprint(self, plan: Plan) -> int:
        # Narrow chunks, since each waits for its slowest trial.
        return 16 * self.restarts * len(self.domain) * (self.states + self.target.outputs.shape[1])

    def _learn(self, key: Array, counts: Array, loss: str, shift: ArrayLike) -> _Learned:
        """The best of the restarts on these (strings, K) counts."""

        def predict(rule: Acceptor) -> Array:
            return shift_probs(_all_probs(rule, self.length), shift, counts.shape[1])

        def mean_loss(rule: Acceptor, _: None, shares: Array) -> Array:
            return FROM_COUNTS[loss](predict(rule), shares, 1).sum()

        starts = jax.vmap(self._start)(jax.random.split(key, self.restarts))
        settings = Settings(self.optimizer or _OPTIMIZER, mean_loss, "softmax", (True, True))

        def trainer(rule: Acceptor) -> Trainer:
            return Trainer(rule, (None, counts / counts.sum()), settings, max_steps=self.steps)

        def go_on(run: Progress) -> Progress:
            epoch = trainer(run.best[0]).epoch
            return jax.lax.scan(epoch, run, jnp.arange(_STEPS_PER_CHECK))[0]

        def may_improve(carry: tuple[Progress, Array]) -> Array:
            runs, before = carry
            losses, left = runs.best[1], (self.steps - runs.steps).astype(float)
            hoped = losses - (before - losses) * left / _STEPS_PER_CHECK
            settled = hoped >= jnp.nanmin(losses) - _NEGLIGIBLE / counts.sum()
            return ((runs.status == Status.RUNNING.value) & ~settled).any()

        runs = jax.vmap(lambda rule: trainer(rule).start())(starts)
        runs, _ = jax.lax.while_loop(
            may_improve,
            lambda carry: (jax.vmap(go_on)(carry[0]), carry[0].best[1]),
            (runs, runs.best[1]),
        )
        rule, least, _ = jax.tree.map(lambda leaf: leaf[jnp.nanargmin(runs.best[1])], runs.best)
        return _Learned(predict(rule), least, runs.steps.max())

    def _start(self, key: Array) -> Acceptor:
        """Sharp random moves, since even ones leave no gradient."""
        moves, labels = jax.random.split(key)
        shape = self.states, self.target.num_letters, self.states
        transitions = jax.nn.softmax(2 * jax.random.normal(moves, shape))
        logits = jax.random.normal(labels, (self.states, self.target.outputs.shape[1]))
        return Acceptor(transitions, jax.nn.softmax(logits))


@functools.partial(jax.jit, static_argnames="loss")
def _learn_from_truth(task: AcceptorTask, loss: str) -> Array:
    counts = 1e9 * task.domain[:, None] * task.truth().target
    return task._learn(jax.random.key(0), counts, loss, 0.0).probs


@functools.partial(jax.jit, static_argnames="length")
@jax.default_matmul_precision("highest")
def _all_probs(rule: Acceptor, length: int) -> Array:
    """`rule.probs` of every string, in order. A string's states follow from its prefix's."""
    states = [jax.nn.one_hot(jnp.zeros(1, int), rule.num_states, dtype=rule.outputs.dtype)]
    moves = rule.transitions.reshape(rule.num_states, -1)
    if rule.num_letters == 1:  # Then strings may be long, and each length has one shape.
        longer = jax.lax.scan(lambda last, _: (last @ moves,) * 2, states[0], length=length)[1]
        states.append(longer[:, 0])
    else:
        for _ in range(length):
            states.append((states[-1] @ moves).reshape(-1, rule.num_states))
    return jnp.concatenate(states) @ rule.outputs
