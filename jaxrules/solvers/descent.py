"""Descent: Fig. 2 of the paper, repaired."""

import numbers
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrules import bounds, checks, simplex
from jaxrules.pytree import static
from jaxrules.solvers.base import NAMED, Solver, State, uniform
from jaxrules.solvers.problems import Problem

_FLOOR = 0.75  # Lemma 5.1: no weight falls below this share of the slack.


class DescentState(State):
    direction: Array
    length: Array


class Descent(Solver[DescentState]):
    """The gradient method for log loss of Theorem 5.2. Likelihoods must be at most 1.

    It shifts the rules by epsilon/4 and follows the gradient, projected so that no weight within
    the slack epsilon/(8s) of zero falls further, until the slope is below epsilon/sqrt(2). Its
    loss then exceeds that of the best unshifted mixture by at most

        epsilon - ln(1 - epsilon/8) - ln(1 - epsilon/4) - ln(1 - epsilon/2),

    about 1.9 epsilon; the last term is the round-off's. Predict with the solution's `shift`.

    Args:
      epsilon: the figure's own accuracy parameter, in (0, 1].
      num_labels: K, the number of labels.
      step: "paper" for the fixed step epsilon^2/(64 s K^2), which float32 can lose; "adaptive" to
        search for a longer one. Lemmas 5.1, 5.3 and 5.4 hold for both.
      round_off: whether to round the final weights to powers of 1 - epsilon/2.

    >>> from jaxrules import LogProblem, solve
    >>> solution = solve(LogProblem([[0.9, 0.7, 0.1]]), Descent(0.2, 2, step="adaptive"))
    >>> print(f"{solution.weights[0]:.2f}", solution.converged)
    0.99 True
    """

    losses = ("log",)
    scale_invariant = False  # The shift does not commute with a change of scale.

    epsilon: Any
    num_labels: int = static()
    adaptive: bool = static()
    round_off: bool = static()

    def __init__(
        self, epsilon: ArrayLike, num_labels: int, step: str = "paper", round_off: bool = True
    ) -> None:
        checks.choice("step", step, ("paper", "adaptive"))
        if isinstance(epsilon, numbers.Real):
            epsilon = float(checks.fractions("epsilon", epsilon, allow_one=True))
        self._set(
            epsilon=epsilon,
            num_labels=checks.count("num_labels", num_labels, least=2),
            adaptive=step == "adaptive",
            round_off=bool(round_off),
        )

    @property
    def shift(self) -> ArrayLike:
        return self.epsilon / 4

    def check_input(
        self, name: str, probs: np.ndarray, num_labels: int | None, columns: checks.Names = None
    ) -> None:
        if num_labels not in (None, self.num_labels):
            raise ValueError(
                f"solver has num_labels={self.num_labels}, but there are {num_labels} labels."
            )
        checks.require(
            name, probs, probs <= checks.MAX_PROBABILITY, "must be at most 1 for Descent", columns
        )

    def objective(self, problem: Problem) -> Problem:
        problem = super().objective(problem)
        # Outside these ranges nothing is guaranteed, and a NaN ends the run as invalid.
        valid = ((problem.outputs >= 0) & (problem.outputs <= checks.MAX_PROBABILITY)).all()
        valid &= (self.epsilon > 0) & (self.epsilon <= 1)
        return problem.shift(jnp.where(valid, self.shift, jnp.nan), self.num_labels)

    def init(self, problem: Problem, weights: Array | None) -> DescentState:
        weights = uniform(problem) if weights is None else self.project(weights)
        return self._state(problem, weights, length=jnp.ones((), weights.dtype))

    def step(self, problem: Problem, state: DescentState) -> DescentState:
        return (self._search_step if self.adaptive else self._paper_step)(problem, state)

    def has_converged(self, state: DescentState) -> Array:
        return self.slope(state) < self._epsilon(state.weights) / 2**0.5

    def default_max_steps(self, problem: Problem) -> Array:
        """Lemma 5.4's bound, with the repaired constant."""
        epsilon = self._epsilon(problem.outputs)
        return jnp.ceil(330.0 * problem.num_rules * self.num_labels**2 / epsilon**3)

    def step_bound(self, num_rules: int) -> float:
        return float(bounds.descent_step_bound(self.epsilon, num_rules, self.num_labels))

    def least_weight(self, num_rules: int) -> float:
        kept = 1 - self.epsilon / 2 if self.round_off else 1
        return float(kept * _FLOOR * self.epsilon / (8 * num_rules))

    def within(self, tol: float | None, num_labels: int | None) -> Self:
        if tol is None or num_labels is None:
            raise ValueError(
                "By name, Descent needs tol= and labelled probabilities. "
                "Or pass solver=Descent(epsilon, num_labels)."
            )
        # Without round-off, the excess is below epsilon / 0.7.
        epsilon = 0.7 * float(checks.fractions("tol", tol, allow_one=True))
        return self.replace(epsilon=epsilon, num_labels=num_labels, round_off=False)

    def for_promise(self, epsilon: float, num_labels: int) -> Self:
        # Its small shift, epsilon/32, leaves it a gap of 0.151 epsilon; it needs 0.143.
        return self.replace(epsilon=epsilon / 8, num_labels=num_labels, round_off=False)

    def passes(self, before: DescentState | None, after: DescentState) -> ArrayLike:
        if before is None or not self.adaptive:
            return 1
        # The search doubles its last length, then halves it for each retry.
        return jnp.ceil(jnp.log2(4 * before.length / after.length) - 1e-6)

    def slope(self, state: DescentState) -> Array:
        return jnp.linalg.norm(state.direction)

    def output(self, state: DescentState) -> Array:
        if self.round_off:
            return simplex.round_to_powers(state.weights, 1 - self._epsilon(state.weights) / 2)
        return state.weights / state.weights.sum()

    def certify(self, problem: Problem, weights: Array) -> tuple[Array, Array]:
        # Jensen's inequality holds for any predictions, so the shifted ones meet the given rules.
        predictions = problem.shift(self.shift, self.num_labels).predict(weights)
        ratios = -problem.gradient(predictions)
        return problem.score(predictions), jnp.maximum(jnp.log(ratios.max()), 0)

    def _paper_step(self, problem: Problem, state: DescentState) -> DescentState:
        move = self.paper_length(state.weights) * state.direction
        weights = state.weights + move
        # Rounding can swallow the move, or swallow one side of it and so leave the simplex.
        lost = jnp.linalg.norm(weights - state.weights - move) > jnp.linalg.norm(move) / 2
        adrift = jnp.abs(weights.sum() - 1) > self._epsilon(weights) / 64
        return self._state(problem, weights, state.length).replace(stalled=lost | adrift)

    def _search_step(self, problem: Problem, state: DescentState) -> DescentState:
        """A projected gradient step, as long as the curvature along it allows.

        The paper's point is among those that the projection chooses from, so any accepted step
        gains what Lemma 5.3 promises. The shortest is the inverse of the worst possible curvature.
        """
        shortest = 4 * self.paper_length(state.weights)
        downhill = state.weights @ state.gradient - state.gradient

        def halve(carry: tuple[DescentState, Array]) -> tuple[DescentState, Array]:
            length = jnp.maximum(carry[0].length / 2, shortest)
            trial = self._state(problem, self.project(state.weights + length * downhill), length)
            move = trial.weights - state.weights
            # By convexity this bounds the loss's rise over its tangent, without a cancellation.
            bend = (trial.gradient - state.gradient) @ move
            return trial, (2 * length * bend > move @ move) & (length > shortest)

        untried = state.replace(length=4 * state.length), jnp.array(True)
        trial, _ = jax.lax.while_loop(lambda carry: carry[1], halve, untried)
        moved = jnp.abs(trial.weights - state.weights).max()
        lost = (moved <= jnp.finfo(moved.dtype).eps) & (trial.length <= state.length)
        return trial.replace(stalled=lost)

    def _state(self, problem: Problem, weights: Array, length: Array) -> DescentState:
        gradient = problem.gradient(problem.predict(weights))
        direction = simplex.project_direction(-gradient, weights <= self.slack(weights))
        return DescentState(weights, gradient, jnp.array(False), direction, length)

    def project(self, weights: Array) -> Array:
        """Onto the weights that Lemma 5.1 allows."""
        return simplex.project(weights, floor=_FLOOR * self.slack(weights))

    def slack(self, weights: Array) -> Array:
        return self._epsilon(weights) / (8 * len(weights))

    def paper_length(self, weights: Array) -> Array:
        return self._epsilon(weights) ** 2 / (64.0 * len(weights) * self.num_labels**2)

    def _epsilon(self, like: Array) -> Array:
        return jnp.asarray(self.epsilon).astype(like.dtype)


# A race runs these as they are. The guarantee holds with any number of labels, and two give the
# longest step.
NAMED["descent"] = Descent(0.1, 2)
NAMED["descent-adaptive"] = Descent(0.1, 2, step="adaptive")
