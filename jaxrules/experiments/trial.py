"""One PAC trial: draw a sample, fit, and measure the true excess."""

import functools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrules.sampling import draw_counts
from jaxrules.solvers import Solution, Solver, Status, solve

if TYPE_CHECKING:
    from jaxrules.experiments.tasks.mixture import MixtureTask


class Trial(Solution):
    """The solution on a sample, and how good it truly is.

    `shift` is the whole shift, the solver's own included. `loss` and `gap` are on the sample and
    over the rules shifted by that much: this is the gap that the sample-size theorem limits.

    Attributes:
      excess: the true distance of the learned rule, less that of the best unshifted mixture.
    """

    excess: Array


def run_trial(
    task: "MixtureTask",
    key: Array,
    sample_size: ArrayLike,
    solver: Solver | None = None,
    shift: ArrayLike = 0.0,
    *,
    loss: str = "log",
    least_loss: ArrayLike | None = None,
    max_steps: ArrayLike | None = None,
    history: int | None = None,
) -> Trial:
    """Runs one trial, under `jit` and `vmap`, at a cost that does not grow with `sample_size`.

    Args:
      task: the truth and the rules.
      key: the source of the sample.
      sample_size: the number of examples. Above 2^24, enable float64 to keep the counts exact.
      solver: by default `Newton()`.
      shift: the epsilon-Bayesian shift of the rules. Descent adds its own, so give it 0.
      loss: "log" for KL divergence, or "quadratic".
      least_loss: the true loss of the best mixture, if known; by default it is solved for. If it
        is infinite, the trial is `INVALID`.
      max_steps, history: as in `solve`.

    >>> from jaxrules import MixtureTask
    >>> task = MixtureTask([1.0], [[0.3, 0.7]], [[[0.9, 0.1], [0.1, 0.9]]])
    >>> bool(run_trial(task, jax.random.key(0), 100_000).excess < 1e-3)
    True
    """
    if not isinstance(sample_size, jax.Array):
        sample_size = np.asarray(sample_size, float)  # As an int32 it could wrap around.
    return _run_trial(task, key, sample_size, solver, shift, least_loss, max_steps, loss, history)


@functools.partial(jax.jit, static_argnames=("loss", "history"))
def _run_trial(
    task: "MixtureTask",
    key: Array,
    sample_size: ArrayLike,
    solver: Solver | None,
    shift: ArrayLike,
    least_loss: ArrayLike | None,
    max_steps: ArrayLike | None,
    loss: str,
    history: int | None,
) -> Trial:
    population = task.population(loss)
    dtype = population.outputs.dtype
    shift = jnp.asarray(shift).astype(dtype)
    shift = jnp.where((shift >= 0) & (shift <= 1), shift, jnp.nan)

    # On a finite domain a sample is its table of counts.
    counts = draw_counts(key, sample_size, population.sample_weight)
    sample = population.replace(sample_weight=counts).prepare()
    solution = solve(
        sample.shift(shift, task.num_labels), solver, max_steps=max_steps, history=history
    )

    shift += (1 - shift) * solution.shift
    _, gap = sample.shift(shift, task.num_labels).certify(solution.weights)
    if least_loss is None:
        least_loss = solve(population).loss
    true_loss = population.shift(shift, task.num_labels).loss(solution.weights)
    excess = true_loss - jnp.asarray(least_loss).astype(dtype)
    valid = (solution.status != Status.INVALID.value) & jnp.isfinite(least_loss)
    status = jnp.where(valid, solution.status, Status.INVALID.value)
    gap, excess = jnp.where(valid, gap, jnp.nan), jnp.where(valid, excess, jnp.nan)
    return Trial(**vars(solution.replace(shift=shift, gap=gap, status=status)), excess=excess)
