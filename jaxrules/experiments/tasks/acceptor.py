"""Theorem 4.2 on trial: learn an acceptor from strings short enough to list them all."""

import functools
import itertools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxrules import arrays, bounds, checks
from jaxrules.experiments.task import Options, Outcome, Plan, Task
from jaxrules.learners.acceptor import strings
from jaxrules.losses import LOSSES
from jaxrules.pytree import static
from jaxrules.rules.acceptor import Acceptor
from jaxrules.sampling import draw_counts
from jaxrules.solvers import Status
from jaxrules.training import train

MAX_LETTERS = 10**6  # In the padded array of all strings.
_OPTIMIZER = optax.adam(0.1)


class AcceptorTask(Task[Plan]):
    """Train acceptors from random starts by gradient descent, and keep that of least sample loss.

    A trial's excess is its exact distance from the target, summed over all strings. The sample size
    and shift are those of `bounds.acceptor_sample_size`. The search is local, so the theorem is
    not known to apply.

    Args:
      target: the true `Acceptor`.
      length: the most letters in a string.
      domain: the probability of each of `strings()`. By default the lengths are equally likely, and
        so are the strings of a length.
      states: the learner's, at least the target's, which is the default.
      restarts, steps: how many acceptors a trial trains, and for how long.

    >>> AcceptorTask(Acceptor.from_dfa([[1, 0], [0, 1]], [0.9, 0.1]), length=2).strings().tolist()
    [[-1, -1], [0, -1], [1, -1], [0, 0], [0, 1], [1, 0], [1, 1]]
    """

    target: Acceptor
    length: int = static()
    domain: Any = None
    states: int = static(default=None)
    restarts: int = static(default=8)
    steps: int = static(default=300)

    def __post_init__(self) -> None:
        if not isinstance(self.target, Acceptor):
            raise ValueError(f"target must be an Acceptor; got {type(self.target).__name__}.")
        least = self.target.num_states
        self._set(
            domain=arrays.as_leaf(self.domain),
            states=least if self.states is None else checks.count("states", self.states, least),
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
        return self.replace(
            target=Acceptor(*(p / p.sum(-1, keepdims=True) for p in (transitions, outputs))),
            domain=checks.shares("domain", domain, len(lengths), per="string"),
        )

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
        x = self.strings()
        joint = self.domain[:, None] * self.target.probs(x)
        counts = draw_counts(drawing, plan.sample_size, joint.ravel())
        rows, labels = np.divmod(np.arange(joint.size), joint.shape[1])
        training = functools.partial(train, loss=plan.loss, max_steps=self.steps)

        def learn(key: Array) -> Any:
            start = self._start(key).shift(plan.shift)
            return training(start, x[rows], labels, _OPTIMIZER, sample_weight=counts)

        runs = jax.vmap(learn)(jax.random.split(starting, self.restarts))
        best = jax.tree.map(lambda leaf: leaf[runs.loss.argmin()], runs)
        excess = LOSSES[plan.loss].distance(self.target, best.rule, x, self.domain)
        status = jnp.where(jnp.isfinite(best.loss), Status.CONVERGED.value, Status.INVALID.value)
        return Outcome(excess, status=status, steps=best.steps)

    def footprint(self, plan: Plan) -> int:
        examples = len(self.domain) * self.target.outputs.shape[1]
        return self.restarts * examples * self.length * self.states * self.target.num_letters

    def _start(self, key: Array) -> Acceptor:
        """Sharp random moves, since even ones leave no gradient."""
        moves, labels = jax.random.split(key)
        shape = self.states, self.target.num_letters, self.states
        transitions = jax.nn.softmax(2 * jax.random.normal(moves, shape))
        logits = jax.random.normal(labels, (self.states, self.target.outputs.shape[1]))
        return Acceptor(transitions, jax.nn.softmax(logits))
