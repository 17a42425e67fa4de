"""Gives every optax optimizer one interface, and reads what its state tells."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array


def is_optimizer(value: Any) -> bool:
    """Whether it is a built optimizer. `optax.MultiSteps` is one, but no transformation."""
    return not isinstance(value, type) and hasattr(value, "init") and hasattr(value, "update")


def require_optimizer(optimizer: Any) -> None:
    if not is_optimizer(optimizer):
        raise ValueError(f"optimizer must be built, as optax.adam(0.1) is; got {optimizer!r}.")


def line_search_steps(state: optax.OptState) -> Array | None:
    """How many points the optimizer's last line search tried; None if it does not search."""
    found = optax.tree.get_all_with_path(state, "num_linesearch_steps")
    return jnp.stack([count for _, count in found]).sum() if found else None


def extra_arguments(state: optax.OptState) -> tuple[str, ...]:
    """What to pass to the update, which may refuse any other argument."""
    if _find(state, optax.contrib.SAMState):
        return ("grad_fn",)
    if _find(state, optax.contrib.SophiaState):
        return ("obj_fn",)
    return "value", "grad", "value_fn"


def adapt(optimizer: Any, params: Any) -> optax.GradientTransformationExtraArgs:
    """The optimizer as a transformation of plain parameters that takes any extra argument."""
    if isinstance(optimizer, optax.MultiSteps):
        optimizer = optax.GradientTransformationExtraArgs(optimizer.init, optimizer.update)
    optimizer = optax.with_extra_args_support(optimizer)
    state = jax.eval_shape(optimizer.init, optax.LookaheadParams(params, params))
    return _keep_slow_params(optimizer) if _find(state, optax.LookaheadState) else optimizer


def _keep_slow_params(lookahead: Any) -> optax.GradientTransformationExtraArgs:
    """Lookahead wants two copies of the parameters. This keeps the slow one in the state."""

    def init(params: Any) -> Any:
        return params, lookahead.init(optax.LookaheadParams(params, params))

    def update(gradient: Any, state: Any, params: Any, **extra: Any) -> tuple[Any, Any]:
        slow, inner = state
        # After a synchronisation the two are equal, but for the projection of the fast one.
        synchronised = _find(inner, optax.LookaheadState)[0].steps_since_sync == 0
        slow = optax.tree.where(synchronised, params, slow)
        both = optax.LookaheadParams(params, slow)
        updates, inner = lookahead.update(gradient, inner, both, **extra)
        return updates.fast, (slow, inner)

    return optax.GradientTransformationExtraArgs(init, update)


def _find(state: optax.OptState, kind: type) -> list[Any]:
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, kind))
    return [node for node in nodes if isinstance(node, kind)]
