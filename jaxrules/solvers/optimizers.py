"""Any optax optimizer as a solver."""

import inspect
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxrules import checks, simplex
from jaxrules.pytree import static
from jaxrules.solvers.adapters import is_optimizer, line_search_steps
from jaxrules.solvers.base import NAMED, positive, uniform
from jaxrules.solvers.constraints import CONSTRAINTS, REVIVED_SHARE, Constraint
from jaxrules.solvers.first_order import FirstOrderSolver, FirstOrderState, evaluate
from jaxrules.solvers.problems import Problem

Optimizer: TypeAlias = (
    optax.GradientTransformation | optax.MultiSteps | Callable[..., optax.GradientTransformation]
)


class Optax(FirstOrderSolver):
    """Runs an optax optimizer to a gap of `tol`: chains, schedules and wrappers included.

    Args:
      optimizer: a constructor such as `optax.adam`, or a built optimizer. Each new function or
        built optimizer recompiles.
      constraint: "project" to step along the centred gradient and project onto the simplex, or
        "softmax" to optimise the weights' logarithms.
      tol: the gap at which to stop; by default 1e-10 in float64 and 1e-5 in float32.
      **hyperparameters: the constructor's arguments. Floats and arrays are leaves: changing them
        does not recompile, and `vmap` can range over them. The rest are static.

    >>> from jaxrules import LogProblem, solve
    >>> problem = LogProblem([[0.8, 0.2], [0.2, 0.8]], sample_weight=[6, 4])
    >>> print(f"{solve(problem, Optax(optax.adam, learning_rate=0.01)).weights[0]:.3f}")
    0.667
    """

    hyperparameters: Any = None
    optimizer: Optimizer = static(default=None)
    constraint: str = static(default="project")
    options: tuple[tuple[str, Any], ...] = static(default=())

    def __init__(
        self,
        optimizer: Optimizer,
        *,
        constraint: str = "project",
        tol: ArrayLike | None = None,
        **hyperparameters: Any,
    ) -> None:
        checks.choice("constraint", constraint, CONSTRAINTS)
        if not (callable(optimizer) or is_optimizer(optimizer)):
            raise ValueError(
                f"optimizer must be an optax optimizer or its constructor; got {optimizer!r}."
            )
        try:
            _signature(optimizer).bind_partial(**hyperparameters)
        except TypeError as error:
            kind = "optimizer" if callable(optimizer) else "a built optimizer"
            raise ValueError(f"{kind} {error}.") from error
        if (rate := hyperparameters.get("learning_rate")) is not None:
            hyperparameters["learning_rate"] = positive("learning_rate", rate)
        leaves = {name: value for name, value in hyperparameters.items() if _is_leaf(value)}
        options = tuple(sorted(item for item in hyperparameters.items() if item[0] not in leaves))
        self._set(
            tol=tol,
            hyperparameters=leaves,
            optimizer=optimizer,
            constraint=constraint,
            options=options,
        )
        self.__post_init__()

    @property
    def missing(self) -> list[str]:
        """The arguments that the constructor needs and was not given."""
        return [
            name
            for name, parameter in _signature(self.optimizer).parameters.items()
            if parameter.default is parameter.empty
            and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            and name not in {**self.hyperparameters, **dict(self.options)}
        ]

    @property
    def lacks_rate(self) -> bool:
        return bool(self.missing)

    def with_rate(self, rate: ArrayLike) -> Self:
        rates = dict.fromkeys(self.missing[:1], rate)
        return self.replace(hyperparameters=self.hyperparameters | rates)

    def objective(self, problem: Problem) -> Problem:
        if self.missing:
            raise ValueError(f"Optax needs {self.missing[0]}= to build this optimizer.")
        return problem

    def init(self, problem: Problem, weights: Array | None) -> FirstOrderState:
        params = self._constraint.encode(uniform(problem) if weights is None else weights)
        return self._evaluate(
            problem, params, self._constraint.init(self.build(params.dtype), params)
        )

    def step(self, problem: Problem, state: FirstOrderState) -> FirstOrderState:
        params, inner = state.memory
        params, moved, updates = self._constraint.step(
            self.build(state.weights.dtype),
            lambda weights: problem.score(problem.predict(weights)),
            params,
            inner,
            state.loss,
            state.gradient,
        )
        after = self._evaluate(problem, params, moved, state)
        # An optimizer that only counts, as in a warm-up or while it accumulates, may move later.
        changes = jax.tree.leaves(jax.tree.map(lambda new, old: (new != old).any(), moved, inner))
        waiting = (updates == 0).all() & jnp.array(changes, bool).any()
        return after.replace(stalled=after.stalled & ~waiting)

    def passes(self, before: FirstOrderState | None, after: FirstOrderState) -> ArrayLike:
        searched = None if before is None else line_search_steps(after.memory[1])
        return 1 if searched is None else 1 + searched

    def build(self, dtype: Any) -> optax.GradientTransformation:
        """The optimizer, with its hyperparameters in this dtype."""
        if not callable(self.optimizer):
            return self.optimizer
        leaves = jax.tree.map(lambda leaf: jnp.asarray(leaf).astype(dtype), self.hyperparameters)
        return self.optimizer(**leaves, **dict(self.options))

    @property
    def _constraint(self) -> Constraint:
        return Constraint(self.constraint, True, simplex.project)

    def _evaluate(
        self, problem: Problem, params: Array, inner: Any, previous: FirstOrderState | None = None
    ) -> FirstOrderState:
        def at(params: Array) -> FirstOrderState:
            return evaluate(problem, self._constraint.decode(params), previous, (params, inner))

        state = at(params)
        if self.constraint == "softmax":
            return state
        # A zero weight can leave an example impossible, or so nearly that no optimizer recovers.
        steepest = jnp.where(params == 0, -state.gradient, 0).max()
        # A loop that runs once or not at all. Under vmap a `cond` would always pay the second pass.
        return jax.lax.while_loop(
            lambda carry: carry[1],
            lambda _: (at(self._constraint.rescue(params)), jnp.array(False)),
            (state, ~(steepest <= len(params) / REVIVED_SHARE)),
        )[0]


def _signature(optimizer: Optimizer) -> inspect.Signature:
    return inspect.signature(optimizer) if callable(optimizer) else inspect.Signature()


def _is_leaf(value: Any) -> bool:
    return isinstance(value, float | np.floating | np.ndarray | jax.Array)


NAMED["sgd"] = Optax(optax.sgd)
NAMED["adam"] = Optax(optax.adam)
NAMED["adam-softmax"] = Optax(optax.adam, constraint="softmax")
NAMED["lbfgs"] = Optax(optax.lbfgs)
NAMED["lbfgs-softmax"] = Optax(optax.lbfgs, constraint="softmax")
