"""`train`: the traceable loop under `fit_rule`."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, checks, losses
from jaxrules.rules import Rule
from jaxrules.solvers import Status
from jaxrules.solvers.constraints import CONSTRAINTS, Constraint
from jaxrules.solvers.solution import Verdict
from jaxrules.training import variables

DEFAULT_OPTIMIZER = optax.adam(0.05)
DEFAULT_TOL = 1e-5
DEFAULT_STEPS = 20_000
_MOST_STEPS = 10**8  # The record of losses has a place for each.


class Training(Verdict):
    """A trained rule with a verdict. Under `vmap` each field gains a leading axis.

    Attributes:
      rule: the rule at which the stop test fired, or else that of the least loss seen.
      loss: its mean loss on all examples.
      residual: zero exactly where no allowed change of the trained leaves lowers the loss to first
        order. If only a table or a mixture's weights are trained, it is a gap: it bounds `loss`
        minus the least loss.
      steps: the number of steps taken.
      status: the integer value of a `Status`.
      losses: the loss on all examples at the start and after each epoch; NaN after the stop.
    """

    rule: Rule
    loss: Array
    residual: Array
    steps: Array
    status: Array
    losses: Array


class _Settings(NamedTuple):
    optimizer: optax.GradientTransformation
    loss: Callable[..., Array]
    constraint: str
    mask: variables.Mask
    max_steps: int
    batch_size: int | None


class _Run(NamedTuple):
    params: Any
    state: optax.OptState
    best: tuple[Any, Array, Array]  # The values, their loss and their residual.
    steps: Array
    status: Array


def train(
    rule: Rule,
    x: Any,
    y: ArrayLike,
    optimizer: optax.GradientTransformation = DEFAULT_OPTIMIZER,
    *,
    loss: str = "log",
    sample_weight: ArrayLike | None = None,
    constraint: str = "softmax",
    trainable: Any = None,
    tol: ArrayLike = DEFAULT_TOL,
    max_steps: int = DEFAULT_STEPS,
    batch_size: int | None = None,
    key: Array | None = None,
) -> Training:
    """Trains any rule with any optax optimizer, under `jit`, `vmap` and `grad`.

    Bad values never raise: they show in the status. Derivatives are those of the steps taken.

    Args:
      rule: where to start.
      x: m inputs: an array, or a tree of arrays with m rows each.
      y: (m,) labels in 0..K-1.
      optimizer: a built optimizer; by default `optax.adam(0.05)`. A new object recompiles.
      loss: "log" or "quadratic".
      sample_weight: (m,), not negative.
      constraint: "softmax" to train the logarithms of distributions, or "project" to train them
        as they are and project after each step.
      trainable: True for all leaves, or a tree of Booleans; by default `rule.trainable()`.
      tol: the residual at which to stop. It is checked once an epoch, on all examples.
      max_steps: the most steps to take, up to 1e8. Under `vmap`, every lane pays for all of them.
      batch_size: the number of examples in a step; by default all.
      key: the source of the mini batches.

    >>> from jaxrules import Table
    >>> training = train(Table([[0.5, 0.5]]), [0, 0, 0, 0], [0, 0, 0, 1])
    >>> print(f"{training.rule.table[0, 0]:.3f}", training.converged)
    0.750 True
    """
    require_rule(rule)
    checks.built(optimizer)
    checks.choice("constraint", constraint, CONSTRAINTS)
    if batch_size is not None and key is None:
        raise ValueError("batch_size needs key=, the source of the batches.")
    settings = _Settings(
        optimizer,
        losses.read_loss(loss).mean,
        constraint,
        variables.read_mask(rule, trainable),
        checks.count("max_steps", max_steps, least=0),
        None if batch_size is None else checks.count("batch_size", batch_size),
    )
    if settings.max_steps > _MOST_STEPS:
        raise ValueError(f"max_steps must be at most {_MOST_STEPS:,}; got {max_steps!r}.")
    examples = as_inputs(x), arrays.as_leaf(y), arrays.as_leaf(sample_weight)
    return _train(rule, examples, tol, key, settings)


def require_rule(rule: Any) -> None:
    if not isinstance(rule, Rule):
        raise ValueError(f"rule must be a Rule, such as a Table; got {type(rule).__name__}.")


def as_inputs(x: Any) -> Any:
    """A tree of arrays, in which each list, data frame and tuple of numbers is one leaf."""

    def is_array(node: Any) -> bool:
        return isinstance(node, list) or (isinstance(node, tuple) and all(map(jnp.isscalar, node)))

    return jax.tree.map(arrays.as_leaf, x, is_leaf=is_array)


def steps_per_epoch(rows: int, batch_size: int | None) -> int:
    return 1 if batch_size is None else math.ceil(rows / batch_size)


@functools.partial(jax.jit, static_argnames="settings")
@jax.default_matmul_precision("highest")  # TF32 products would keep the residual above `tol`.
def _train(
    rule: Rule, examples: tuple[Any, Array, Any], tol: Array, key: Array, settings: _Settings
) -> Training:
    start, on_simplex = variables.split(rule, settings.mask)
    project = functools.partial(variables.project, rule)
    constraint = Constraint(settings.constraint, on_simplex, project)
    per_epoch = steps_per_epoch(len(examples[1]), settings.batch_size)

    def loss_on(batch: Any) -> Callable[[Any], Array]:
        return lambda values: settings.loss(variables.merge(values, rule), *batch)

    def evaluate(run: _Run, batch: Any) -> tuple[Array, Any]:
        return jax.value_and_grad(loss_on(batch))(constraint.decode(run.params))

    def step(run: _Run, batch: Any, value: Array, gradient: Any) -> _Run:
        moved = constraint.step(
            settings.optimizer, loss_on(batch), run.params, run.state, value, gradient
        )
        rescued = constraint.rescue(run.params), run.state
        params, state = optax.tree.where(jnp.isfinite(value), moved, rescued)
        return run._replace(params=params, state=state, steps=run.steps + 1)

    def step_on_rows(run: _Run, rows: Array) -> tuple[_Run, None]:
        batch = jax.tree.map(lambda leaf: leaf[rows], examples[:2])
        moved = step(run, batch, *evaluate(run, batch))
        return optax.tree.where(run.steps < settings.max_steps, moved, run), None

    def epoch(run: _Run, number: Array) -> tuple[_Run, Array]:
        value, gradient = evaluate(run, examples)
        run = _judge(run, constraint, value, gradient, tol, settings.max_steps)
        if per_epoch == 1:
            moved = step(run, examples, value, gradient)
        else:
            batches = _draw_batches(jax.random.fold_in(key, number), examples, per_epoch, settings)
            moved, _ = jax.lax.scan(step_on_rows, run, batches)
        return optax.tree.where(run.status == Status.RUNNING.value, moved, run), value

    nan = jnp.full((), jnp.nan, jax.eval_shape(loss_on(examples), start).dtype)

    # A scan that idles after the stop, since reverse mode cannot pass through a while loop.
    def epoch_unless_stopped(run: _Run, number: Array) -> tuple[_Run, Array]:
        running = run.status == Status.RUNNING.value
        return jax.lax.cond(running, epoch, lambda run, _: (run, nan), run, number)

    params = constraint.encode(start)
    state = settings.optimizer.init(params)
    run = _Run(params, state, (start, nan, nan), jnp.array(0), jnp.int32(Status.RUNNING.value))
    epochs = jnp.arange(math.ceil(settings.max_steps / per_epoch) + 1)
    run, curve = jax.lax.scan(epoch_unless_stopped, run, epochs)
    values, least, residual = run.best
    status = jnp.where(jnp.isfinite(least), run.status, Status.INVALID.value)
    return Training(variables.merge(values, rule), least, residual, run.steps, status, curve)


def _judge(
    run: _Run, constraint: Constraint, value: Array, gradient: Any, tol: Array, max_steps: int
) -> _Run:
    """Sets the status and keeps the best values, given the loss and gradient on all examples."""
    values = constraint.decode(run.params)
    residual = _residual(constraint, values, gradient).astype(value.dtype)
    finite = jnp.isfinite(value) & jnp.isfinite(residual)
    converged = finite & (residual <= jnp.asarray(tol).astype(value.dtype))
    rescuable = constraint.name == "project" and value == jnp.inf
    status = jnp.select(
        [~(finite | rescuable), converged, run.steps >= max_steps],
        [Status.INVALID.value, Status.CONVERGED.value, Status.MAX_STEPS.value],
        Status.RUNNING.value,
    )
    better = converged | (value < run.best[1]) | (run.steps == 0)
    best = optax.tree.where(better, (values, value, residual), run.best)
    return run._replace(best=best, status=status.astype(run.status.dtype))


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


def _draw_batches(key: Array, examples: Any, count: int, settings: _Settings) -> Array:
    """The rows of an epoch's batches: a shuffle, or draws in proportion to the sample weights."""
    _, y, sample_weight = examples
    shape = (count, settings.batch_size or 0)
    if sample_weight is None:
        return jnp.resize(jax.random.permutation(key, len(y)), shape)
    return jax.random.choice(key, len(y), shape, p=arrays.as_float(sample_weight))
