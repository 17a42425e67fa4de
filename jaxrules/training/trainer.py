"""The steps and epochs by which an optax optimizer trains any rule."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxrules import arrays
from jaxrules.pytree import Pytree, static
from jaxrules.rules import Rule
from jaxrules.schema import stored
from jaxrules.solvers import Status
from jaxrules.solvers.adapters import line_search_steps
from jaxrules.solvers.constraints import Constraint
from jaxrules.solvers.solution import Verdict
from jaxrules.training import variables

Examples = tuple[Any, ...]  # The inputs, the labels, and perhaps the sample weights.
Penalty = Callable[[Any], ArrayLike] | ArrayLike | None


@stored("Training", "rule loss residual steps status losses", added="penalty")
class Training(Verdict):
    """A trained rule with a verdict. Under `vmap` each field gains a leading axis.

    Attributes:
      rule: the rule that converged, or else that of the least loss seen.
      loss: its mean loss on all examples, without the penalty.
      residual: zero exactly where no allowed change of the trained leaves lowers the loss to first
        order. If only a table or a mixture's weights are trained, it is a gap: it bounds `loss`
        minus the least loss.
      steps: the number of steps taken.
      status: the integer value of a `Status`.
      losses: the loss on all examples, with the penalty, at the start and after each epoch; NaN
        after the stop.
      penalty: its value at `rule`. With one, the residual is that of the sum.
    """

    rule: Rule
    loss: Array
    residual: Array
    steps: Array
    status: Array
    losses: Array
    penalty: ArrayLike = 0.0


class Settings(NamedTuple):
    """What shapes a trainer's program. `loss` takes a rule and the examples, as `log_loss` does."""

    optimizer: optax.GradientTransformation
    loss: Callable[..., Array]
    constraint: str
    mask: variables.Mask
    batch_size: int | None = None


class Progress(NamedTuple):
    """Where training stands."""

    params: Any
    state: optax.OptState
    best: tuple[Any, Array, Array]  # The values, their loss and their residual.
    steps: Array
    status: Array


class Trainer(Pytree):
    """A rule's training, with the arguments of `train` as fields."""

    rule: Rule
    examples: Examples
    settings: Settings = static()
    tol: ArrayLike = 0.0
    max_steps: ArrayLike = 0
    key: Any = None
    penalty: Penalty = None

    def start(self, params: Any = None) -> Progress:
        """The progress before the first step: at the rule, or at these parameters."""
        values, _ = variables.split(self.rule, self.settings.mask)
        params = self._constraint.encode(values) if params is None else params
        state = self._constraint.init(self.settings.optimizer, params)
        unknown = jnp.full((), jnp.inf, jax.eval_shape(self._loss, values).dtype)
        running = jnp.int32(Status.RUNNING.value)
        return Progress(params, state, (values, unknown, unknown), jnp.zeros((), int), running)

    def step(self, run: Progress) -> Progress:
        """One step on all the examples."""
        return self._move(run, *self._evaluate(run))

    @jax.default_matmul_precision("highest")
    def steps(self, run: Progress, first: Array, last: Array) -> tuple[Progress, Array]:
        """Takes the steps that `epochs` would from `first` to `last`, but judges none of them.

        It also counts the passes over the data. A line search pays for each point that it tries.
        """
        rows = len(self.examples[1])
        count = steps_per_epoch(rows, self.settings.batch_size)
        share = 1.0 if count == 1 else (self.settings.batch_size or rows) / rows

        def epoch(number: Array, carry: tuple[Progress, Array]) -> tuple[Progress, Array]:
            batches = None if count == 1 else self._draw_batches(number, count)

            def step(index: Array, carry: tuple[Progress, Array]) -> tuple[Progress, Array]:
                run = (self if batches is None else self._on_rows(batches[index])).step(carry[0])
                tried = line_search_steps(run.state)
                return run, carry[1] + share * (1 if tried is None else 1 + tried.astype(float))

            start, stop = (jnp.clip(end - number * count, 0, count) for end in (first, last))
            return jax.lax.fori_loop(start, stop, step, carry)

        return jax.lax.fori_loop(first // count, -(-last // count), epoch, (run, jnp.zeros(())))

    @jax.default_matmul_precision("highest")
    def standing(self, run: Progress) -> tuple[Rule, Array, Array]:
        """The present rule, its loss on all examples with the penalty, and its residual."""
        values, (value, gradient) = self._constraint.decode(run.params), self._evaluate(run)
        residual = _residual(self._constraint, values, gradient)
        return variables.merge(values, self.rule), value, residual

    @jax.default_matmul_precision("highest")  # TF32 products would keep the residual above `tol`.
    def epochs(
        self, run: Progress, numbers: Array, stop: ArrayLike, unused: ArrayLike
    ) -> tuple[Progress, Array]:
        """Runs the epochs whose `numbers` are below `stop`. Their losses fill in for `unused`."""
        blank = jnp.asarray(unused).astype(run.best[1].dtype)

        # A scan that idles after the stop, since reverse mode cannot pass through a while loop.
        def epoch_unless_stopped(run: Progress, number: Array) -> tuple[Progress, Array]:
            running = (run.status == Status.RUNNING.value) & (number < stop)
            return jax.lax.cond(running, self.epoch, lambda run, _: (run, blank), run, number)

        return jax.lax.scan(epoch_unless_stopped, run, numbers)

    def epoch(self, run: Progress, number: Array) -> tuple[Progress, Array]:
        """Judges the run, and takes an epoch's steps unless it has ended. Gives the loss before."""

        def step_on_rows(run: Progress, rows: Array) -> tuple[Progress, None]:
            moved = self._on_rows(rows).step(run)
            return optax.tree.where(run.steps < self.max_steps, moved, run), None

        value, gradient = self._evaluate(run)
        run = self._judge(run, value, gradient)
        if (count := steps_per_epoch(len(self.examples[1]), self.settings.batch_size)) == 1:
            moved = self._move(run, value, gradient)
        else:
            moved, _ = jax.lax.scan(step_on_rows, run, self._draw_batches(number, count))
        return optax.tree.where(run.status == Status.RUNNING.value, moved, run), value

    def finish(self, run: Progress, losses: Any) -> Training:
        """The best rule seen, with the verdict."""
        values, least, residual = run.best
        status = jnp.where(jnp.isfinite(least), run.status, Status.INVALID.value)
        rule = variables.merge(values, self.rule)
        # Not a difference, in which a large penalty would swallow the loss.
        loss = least if self.penalty is None else self.settings.loss(rule, *self.examples)
        penalty = self._penalty(values, loss.dtype)
        return Training(rule, loss, residual, run.steps, status, losses, penalty)

    @property
    def _constraint(self) -> Constraint:
        _, on_simplex = variables.split(self.rule, self.settings.mask)
        project = functools.partial(variables.project, self.rule)
        return Constraint(self.settings.constraint, on_simplex, project)

    def _loss(self, values: Any) -> Array:
        loss = self.settings.loss(variables.merge(values, self.rule), *self.examples)
        return loss + self._penalty(values, loss.dtype)

    def _penalty(self, values: Any, dtype: DTypeLike) -> Array:
        if self.penalty is None:
            return jnp.zeros((), dtype)
        if callable(self.penalty):
            return jnp.asarray(self.penalty(variables.merge(values, self.rule))).astype(dtype)
        leaves = zip(*map(jax.tree.leaves, (values, self._constraint.on_simplex)), strict=True)
        squares = sum(
            (leaf**2).sum().astype(dtype) for leaf, on_simplex in leaves if not on_simplex
        )
        return jnp.asarray(self.penalty).astype(dtype) * squares

    def _on_rows(self, rows: Array) -> Self:
        return self.replace(examples=jax.tree.map(lambda leaf: leaf[rows], self.examples[:2]))

    def _evaluate(self, run: Progress) -> tuple[Array, Any]:
        return jax.value_and_grad(self._loss)(self._constraint.decode(run.params))

    def _move(self, run: Progress, value: Array, gradient: Any) -> Progress:
        constraint, optimizer = self._constraint, self.settings.optimizer
        moved = constraint.step(optimizer, self._loss, run.params, run.state, value, gradient)[:2]
        rescued = constraint.rescue(run.params), run.state
        params, state = optax.tree.where(jnp.isfinite(value), moved, rescued)
        return run._replace(params=params, state=state, steps=run.steps + 1)

    def _judge(self, run: Progress, value: Array, gradient: Any) -> Progress:
        """Sets the status and keeps the best values, from the loss and gradient on all examples."""
        constraint = self._constraint
        values = constraint.decode(run.params)
        residual = _residual(constraint, values, gradient).astype(value.dtype)
        finite = jnp.isfinite(value) & jnp.isfinite(residual)
        converged = finite & (residual <= jnp.asarray(self.tol).astype(value.dtype))
        rescuable = constraint.name == "project" and value == jnp.inf
        status = jnp.select(
            [~(finite | rescuable), converged, run.steps >= self.max_steps],
            [Status.INVALID.value, Status.CONVERGED.value, Status.MAX_STEPS.value],
            Status.RUNNING.value,
        )
        better = converged | (value < run.best[1]) | (run.steps == 0)
        best = optax.tree.where(better, (values, value, residual), run.best)
        return run._replace(best=best, status=status.astype(run.status.dtype))

    def _draw_batches(self, epoch: Array, count: int) -> Array:
        """The rows of an epoch's batches: a shuffle, or draws in proportion to the weights."""
        _, y, sample_weight = self.examples
        key, shape = jax.random.fold_in(self.key, epoch), (count, self.settings.batch_size or 0)
        if sample_weight is None:
            return jnp.resize(jax.random.permutation(key, len(y)), shape)
        return jax.random.choice(key, len(y), shape, p=arrays.as_float(sample_weight))


def steps_per_epoch(rows: int, batch_size: int | None) -> int:
    return 1 if batch_size is None else math.ceil(rows / batch_size)


def _residual(constraint: Constraint, values: Any, gradient: Any) -> Array:
    """Sums the Frank-Wolfe gaps of distributions and the projected gradients of other leaves."""

    def of_leaf(on_simplex: bool, value: Array, slope: Array, stepped: Array) -> Array:
        if on_simplex:
            return (value * (slope - slope.min(-1, keepdims=True))).sum().astype(float)
        # Where no constraint acts the slope is the step, and no large value can swallow it.
        move = jnp.where(stepped == value - slope, slope, value - stepped)
        return jnp.abs(move).max(initial=0).astype(float)

    stepped = constraint.project(optax.tree.sub(values, gradient))
    parts = jax.tree.map(of_leaf, constraint.on_simplex, values, gradient, stepped)
    return jax.tree.reduce(operator.add, parts)
