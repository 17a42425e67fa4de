"""`train`, and its interruptible twin under `fit_rule`."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, checks, losses, platforms, text
from jaxrules.rules import Rule
from jaxrules.runner import Pace
from jaxrules.solvers import Status
from jaxrules.solvers.adapters import require_optimizer
from jaxrules.solvers.constraints import CONSTRAINTS
from jaxrules.training import variables
from jaxrules.training.trainer import (
    Penalty,
    Progress,
    Settings,
    Trainer,
    Training,
    steps_per_epoch,
)

DEFAULT_OPTIMIZER = optax.adam(0.05)
DEFAULT_TOL = 1e-5
DEFAULT_STEPS = 20_000
_MOST_STEPS = 10**8  # The record of losses has a place for each.
_EPOCHS_IN_A_SLICE = 2048


def train(
    rule: Rule,
    x: Any,
    y: ArrayLike,
    optimizer: optax.GradientTransformation = DEFAULT_OPTIMIZER,
    *,
    loss: str = "log",
    sample_weight: ArrayLike | None = None,
    penalty: Penalty = None,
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
      penalty: added to the mean loss. A function from the rule to a number; or a ridge, which
        multiplies the sum of squares of the trained leaves that hold no distributions.
      constraint: "softmax" to train the logarithms of distributions, or "project" to train them
        as they are and project after each step.
      trainable: True for all leaves, or a tree of Booleans; by default `rule.trainable()`.
      tol: the residual at which to stop. It is checked once an epoch, on all examples.
      max_steps: the most steps to take, up to 1e8. Under `vmap`, every lane pays for all of them.
      batch_size: the number of examples in a step; by default all.
      key: the source of the mini batches.

    Returns:
      The trained rule, with its loss, a status and the curve of losses.

    >>> from jaxrules import Table
    >>> training = train(Table([[0.5, 0.5]]), [0, 0, 0, 0], [0, 0, 0, 1])
    >>> print(f"{training.rule.table[0, 0]:.3f}", training.converged)
    0.750 True
    """
    options = loss, sample_weight, penalty, constraint, trainable, tol, max_steps, batch_size, key
    trainer = build_trainer(rule, x, y, optimizer, *options)
    epochs = math.ceil(max_steps / steps_per_epoch(len(trainer.examples[1]), batch_size)) + 1
    return _train(trainer, platforms.placeholder(), epochs)


def train_in_slices(*arguments: Any, **options: Any) -> Training:
    """`train` for entry points, with every argument given. It can be interrupted."""
    trainer = build_trainer(*arguments, **options)
    size = sum(map(np.size, jax.tree.leaves(trainer.examples)))
    with text.progress(trainer.max_steps, "step") as progress:  # type: ignore[arg-type]
        trainer = jax.device_put(arrays.fresh(trainer))
        run = _start(trainer)
        curve: list[float] = []
        checks.untraced(run, "fit_rule", "train")  # Under jit, even constants are traced.
        for count in Pace(size).slices():
            count = min(count, _EPOCHS_IN_A_SLICE)
            run, values = _advance(trainer, run, len(curve), count)
            curve += np.asarray(values)[:count].tolist()
            progress.update(int(run.steps) - progress.n)
            if int(run.status) != Status.RUNNING:
                break
    return _finish(trainer, run, None).replace(losses=np.array(curve))


def require_rule(rule: Any) -> None:
    if not isinstance(rule, Rule):
        raise ValueError(f"rule must be a Rule, such as a Table; got {type(rule).__name__}.")


def as_inputs(x: Any) -> Any:
    """A tree of arrays, in which each list, data frame and tuple of numbers is one leaf."""

    def is_array(node: Any) -> bool:
        return isinstance(node, list) or (isinstance(node, tuple) and all(map(jnp.isscalar, node)))

    return jax.tree.map(arrays.as_leaf, x, is_leaf=is_array)


def build_trainer(
    rule: Rule,
    x: Any,
    y: ArrayLike,
    optimizer: optax.GradientTransformation,
    loss: str,
    sample_weight: ArrayLike | None,
    penalty: Penalty,
    constraint: str,
    trainable: Any,
    tol: ArrayLike,
    max_steps: int,
    batch_size: int | None,
    key: Array | None,
) -> Trainer:
    """Checks the arguments of `train`."""
    require_rule(rule)
    require_optimizer(optimizer)
    checks.choice("constraint", constraint, CONSTRAINTS)
    if batch_size is not None and key is None:
        raise ValueError("batch_size needs key=, the source of the batches.")
    max_steps = checks.count("max_steps", max_steps, 0, _MOST_STEPS)
    batch_size = None if batch_size is None else checks.count("batch_size", batch_size)
    mask = variables.read_mask(rule, trainable)
    settings = Settings(optimizer, losses.read_loss(loss).mean, constraint, mask, batch_size)
    examples = as_inputs(x), arrays.as_leaf(y), arrays.as_leaf(sample_weight)
    if callable(penalty):
        penalty = jax.tree_util.Partial(penalty)
    elif penalty is not None and all(jax.tree.leaves(variables.split(rule, mask)[1])):
        raise ValueError(
            f"A number as penalty is a ridge, but this {type(rule).__name__} trains only "
            "distributions. Give a function of the rule."
        )
    return Trainer(rule, examples, settings, tol, max_steps, key, penalty)


@functools.partial(jax.jit, static_argnames="epochs")
def _train(trainer: Trainer, unused: Array, epochs: int) -> Training:
    return trainer.finish(*trainer.epochs(trainer.start(), jnp.arange(epochs), epochs, unused))


@jax.jit
def _advance(trainer: Trainer, run: Progress, first: Array, count: Array) -> tuple[Progress, Array]:
    return trainer.epochs(run, first + jnp.arange(_EPOCHS_IN_A_SLICE), first + count, 0.0)


_start, _finish = jax.jit(Trainer.start), jax.jit(Trainer.finish)
