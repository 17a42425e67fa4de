"""Two updates on the simplex as optax transformations, for users' own training loops.

Every leaf of the parameters must hold distributions along its last axis. Use `optax.masked` or
`optax.partition` to apply them to a part of a model.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxrules import simplex
from jaxrules.solvers.descent import Descent


def descent_update(epsilon: ArrayLike, num_labels: int) -> optax.GradientTransformation:
    """The step of `Descent`: along the gradient, projected so that no small weight falls further.

    The weights stay on the simplex if the gradient is that of log loss over rules shifted by
    epsilon/4, and they start at least epsilon/(8s) each. The stop test is left to the caller.

    Args:
      epsilon, num_labels: as for `Descent`.

    Returns:
      A transformation whose `update` needs the weights as `params`.

    >>> weights, update = jnp.array([0.5, 0.5]), descent_update(1.0, 2)
    >>> updates, _ = update.update(jnp.array([-2.0, 0.0]), update.init(weights), weights)
    >>> (512 * updates).tolist()
    [1.0, -1.0]
    """
    solver = Descent(epsilon, num_labels)

    def move(gradient: Array, weights: Array) -> Array:
        direction = simplex.project_direction(-gradient, weights <= solver.slack(weights))
        return solver.paper_length(weights) * direction

    return _along_last_axis(move)


def exponentiated_gradient_update(
    learning_rate: optax.ScalarOrSchedule,
) -> optax.GradientTransformation:
    """Multiplies each weight by exp(-learning_rate * gradient) and renormalises.

    Args:
      learning_rate: a number or a schedule.

    Returns:
      A transformation whose `update` needs the weights as `params`.

    >>> weights, update = jnp.array([0.5, 0.5]), exponentiated_gradient_update(jnp.log(3.0))
    >>> updates, _ = update.update(jnp.array([-1.0, 0.0]), update.init(weights), weights)
    >>> print(f"{optax.apply_updates(weights, updates)[0]:.3f}")
    0.750
    """

    def move(exponent: Array, weights: Array) -> Array:
        return jax.nn.softmax(jnp.log(weights) + exponent) - weights

    return optax.chain(optax.scale_by_learning_rate(learning_rate), _along_last_axis(move))


def _along_last_axis(move: Callable[[Array, Array], Array]) -> optax.GradientTransformation:
    def update(updates: optax.Updates, params: optax.Params | None) -> optax.Updates:
        if params is None:
            raise ValueError("This update depends on the weights: pass them to update as params.")
        return jax.tree.map(jnp.vectorize(move, signature="(s),(s)->(s)"), updates, params)

    return optax.stateless(update)
