"""The exponentiated gradient method."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxrules.solvers.base import NAMED, positive
from jaxrules.solvers.first_order import FirstOrderSolver, FirstOrderState, evaluate, positive_start
from jaxrules.solvers.problems import Problem


class ExponentiatedGradient(FirstOrderSolver):
    """Multiplies each weight by exp(-rate * gradient) and renormalises. For both losses.

    Args:
      learning_rate: a fixed rate. By default the rate adapts: it grows after each step that
        provably lowers the loss, and any other step is taken back and halves it.
      tol: the gap at which to stop; by default 1e-10 in float64 and 1e-5 in float32.

    >>> from jaxrules import LogProblem, solve
    >>> problem = LogProblem([[0.8, 0.2], [0.2, 0.8]], sample_weight=[6, 4])
    >>> print(f"{solve(problem, ExponentiatedGradient()).weights[0]:.3f}")
    0.667
    """

    learning_rate: Any = None

    def __init__(
        self, learning_rate: ArrayLike | None = None, tol: ArrayLike | None = None
    ) -> None:
        self._set(learning_rate=positive("learning_rate", learning_rate), tol=tol)
        self.__post_init__()

    def init(self, problem: Problem, weights: Array | None) -> FirstOrderState:
        weights = positive_start(problem, weights)
        rate = jnp.asarray(1.0 if self.learning_rate is None else self.learning_rate)
        # The logarithms keep a weight that underflows able to come back.
        return evaluate(problem, weights, memory=(jnp.log(weights), rate.astype(weights.dtype)))

    def step(self, problem: Problem, state: FirstOrderState) -> FirstOrderState:
        logs, rate = state.memory
        centre = state.weights @ state.gradient
        logs = jax.nn.log_softmax(logs - rate * (state.gradient - centre))
        trial = evaluate(problem, jnp.exp(logs), state, (logs, rate))
        if self.learning_rate is not None:
            return trial

        # By convexity the loss fell by at least the slope at the end of the move. Unlike a
        # difference of losses, that keeps its digits close to the optimum.
        move = trial.weights - state.weights
        before, after = (state.gradient - centre) @ move, (trial.gradient - centre) @ move
        longer = jnp.minimum(1.25 * rate, 1 / jnp.finfo(rate.dtype).eps)
        return optax.tree.where(
            after <= 0.01 * before,
            trial.replace(memory=(logs, longer)),
            state.replace(memory=(state.memory[0], rate / 2), stalled=rate == 0),
        )


NAMED["exponentiated-gradient"] = ExponentiatedGradient()
