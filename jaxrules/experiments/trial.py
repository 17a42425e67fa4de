"""One PAC trial: draw a sample, fit, and measure the true excess."""

from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, programs
from jaxrules.pytree import static
from jaxrules.sampling import draw_counts
from jaxrules.schema import stored
from jaxrules.solvers import Newton, Problem, Solution, Solver, Status, solve
from jaxrules.solvers.slices import SolverJob


class Population(Protocol):
    """What a trial needs of a `MixtureTask`."""

    @property
    def num_labels(self) -> int: ...

    def population(self, loss: str) -> Problem: ...


@stored("Trial", "weights loss gap steps status shift history excess")
class Trial(Solution):
    """The solution on a sample, and how good it truly is.

    `shift` is the whole shift, the solver's own included. `loss` and `gap` are on the sample and
    over the rules shifted by that much: this is the gap that the sample-size theorem limits.

    Attributes:
      excess: the true distance of the learned rule, less that of the best unshifted mixture.
    """

    excess: Array


def run_trial(
    task: Population,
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
      task: a `MixtureTask`: the truth and the rules.
      key: the source of the sample.
      sample_size: the number of examples. Above 2^24, enable float64 to keep the counts exact.
      solver: by default `Newton()`.
      shift: the epsilon-Bayesian shift of the rules. Descent adds its own, so give it 0.
      loss: "log" for KL divergence, or "quadratic".
      least_loss: the true loss of the best mixture, if known; by default it is solved for. If it
        is infinite, the trial is `INVALID`.
      max_steps, history: as in `solve`.

    Returns:
      The solution on the sample, with its true `excess`.

    >>> from jaxrules import MixtureTask
    >>> task = MixtureTask([1.0], [[0.3, 0.7]], [[[0.9, 0.1], [0.1, 0.9]]])
    >>> bool(run_trial(task, jax.random.key(0), 100_000).excess < 1e-3)
    True
    """
    if not isinstance(sample_size, jax.Array):
        sample_size = np.asarray(sample_size, float)  # As an int32 it could wrap around.
    solver = Newton() if solver is None else solver
    job = TrialJob(task, sample_size, solver, shift, least_loss, max_steps, loss, history)
    with programs.tracing():
        return _run_trial(job, key)


class TrialJob(SolverJob):
    """`run_trial` in parts, with its arguments as fields. Its item is the key."""

    task: Population
    sample_size: ArrayLike
    solver: Solver
    shift: ArrayLike
    least_loss: ArrayLike | None
    max_steps: ArrayLike | None
    loss: str = static()
    history: int | None = static()

    def draw(self, item: Array) -> Array:
        # On a finite domain a sample is its table of counts.
        return draw_counts(item, self.sample_size, self.task.population(self.loss).sample_weight)

    def arguments(self, sample: Array) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("solver", "max_steps", "history")}
        return {"problem": self._shifted(self._outer_shift(), sample), **settings}

    def judge(self, sample: Array, solution: Solution) -> Trial:
        outer = self._outer_shift().astype(solution.loss.dtype)
        shift = outer + (1 - outer) * solution.shift
        _, gap = self._shifted(shift, sample).certify(solution.weights)
        least_loss = self.least_loss
        if least_loss is None:
            least_loss = solve(self.task.population(self.loss)).loss
        true_loss = self._shifted(shift).loss(solution.weights)
        excess = true_loss - jnp.asarray(least_loss).astype(true_loss.dtype)
        valid = (solution.status != Status.INVALID.value) & jnp.isfinite(least_loss)
        status = jnp.where(valid, solution.status, Status.INVALID.value)
        gap, excess = jnp.where(valid, gap, jnp.nan), jnp.where(valid, excess, jnp.nan)
        return Trial(**vars(solution.replace(shift=shift, gap=gap, status=status)), excess=excess)

    def _outer_shift(self) -> Array:
        shift = arrays.as_float(self.shift)
        return jnp.where((shift >= 0) & (shift <= 1), shift, jnp.nan)

    def _shifted(self, shift: Array, counts: Array | None = None) -> Problem:
        """The problem of the shifted rules on the whole population, or on a sample's counts."""
        problem = self.task.population(self.loss)
        if counts is not None:
            problem = problem.replace(sample_weight=counts).prepare()
        return problem.shift(shift, self.task.num_labels)


_run_trial = jax.jit(TrialJob.whole)
