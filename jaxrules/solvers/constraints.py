"""One optax step that keeps distributions on their simplices: `Optax` and `train` share it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrules import simplex
from jaxrules.solvers.adapters import adapt, extra_arguments, line_search_steps

CONSTRAINTS = ("softmax", "project")
REVIVED_SHARE = 1e-3


def revive(probs: Array) -> Array:
    """Gives the zeros of each distribution a small part of an equal share, so they can grow."""
    lifted = jnp.where(probs == 0, REVIVED_SHARE / probs.shape[-1], probs)
    return lifted / lifted.sum(-1, keepdims=True)


class Constraint(NamedTuple):
    """Links a tree of values to the parameters that an optimizer moves.

    Attributes:
      name: "softmax" to move the logarithms of distributions, or "project" to move them directly.
      on_simplex: a tree of Booleans: which values are distributions along their last axis.
      project: maps a tree of values to the nearest that is allowed.
    """

    name: str
    on_simplex: Any
    project: Callable[[Any], Any]

    def encode(self, values: Any) -> Any:
        """The parameters that stand for `values`."""
        return self._map(lambda p: jnp.log(revive(p)), values) if self._softmax else values

    def decode(self, params: Any) -> Any:
        """The values that `params` stand for."""
        return self._map(jax.nn.softmax, params) if self._softmax else params

    def rescue(self, params: Any) -> Any:
        """Parameters to go on from, when a projection has made an example impossible."""
        return params if self._softmax else self._map(revive, params)

    def init(self, optimizer: optax.GradientTransformation, params: Any) -> optax.OptState:
        """The optimizer's first state."""
        return adapt(optimizer, params).init(params)

    def step(
        self,
        optimizer: optax.GradientTransformation,
        loss: Callable[[Any], Array],
        params: Any,
        state: optax.OptState,
        value: Array,
        gradient: Any,
    ) -> tuple[Any, optax.OptState, Any]:
        """The next parameters and state, and the optimizer's updates.

        `value` and `gradient` are those of `loss` at `decode(params)`.
        """
        searches = line_search_steps(state) is not None

        def in_params(gradient: Any, params: Any) -> Any:
            if self._softmax:
                return jax.vjp(self.decode, params)[1](gradient)[0]
            if not searches:
                # Log loss falls along every coordinate. Adam would raise them all alike, in vain.
                return self._map(lambda g, p: g - (p * g).sum(-1, keepdims=True), gradient, params)
            # A line search needs true slopes, so it stays on the face that the gradient picks.
            return self._map(lambda g, p: -simplex.project_direction(-g, p <= 0), gradient, params)

        def settle(moved: Any) -> Any:
            moved = optax.tree.cast_like(moved, params)  # A line search may have widened them.
            if self._softmax:  # The logarithms may be anything.
                return self._map(lambda _, logs: logs, self.project(self.decode(moved)), moved)
            return self.project(
                self._map(_hold_zeros, moved, params, gradient) if searches else moved
            )

        def value_at(moved: Any) -> Array:
            return loss(self.decode(settle(moved)))

        def gradient_at(moved: Any, _: int) -> Any:
            moved = self.rescue(settle(moved))
            return in_params(jax.grad(loss)(self.decode(moved)), moved)

        gradient = in_params(gradient, params)
        known = {"value": value, "grad": gradient, "grad_fn": gradient_at}
        known |= {"value_fn": value_at, "obj_fn": value_at}
        extra = {name: known[name] for name in extra_arguments(state)}
        # Optax's own code, Adam's included, fails where a user has made promotion strict.
        with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
            updates, new_state = adapt(optimizer, params).update(gradient, state, params, **extra)
            moved = optax.apply_updates(params, updates)
        return settle(moved), optax.tree.cast_like(new_state, state), updates

    @property
    def _softmax(self) -> bool:
        return self.name == "softmax"

    def _map(self, function: Callable[..., Array], tree: Any, *others: Any) -> Any:
        """Applies `function` to the distributions, and keeps the other leaves of `tree`."""
        return jax.tree.map(
            lambda applies, *leaves: function(*leaves) if applies else leaves[0],
            self.on_simplex,
            tree,
            *others,
        )


def _hold_zeros(moved: Array, probs: Array, gradient: Array) -> Array:
    """Masks, for the projection, the zeros that the gradient does not raise."""
    return jnp.where((probs <= 0) & (gradient >= 0), -jnp.inf, moved)
