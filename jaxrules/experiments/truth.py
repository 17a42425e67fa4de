"""What a task knows and its learner does not, and the distances by which a sweep judges."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import distances
from jaxrules.losses import ALL_LOSSES
from jaxrules.rules import Table

DISTANCES = {"hellinger": distances.hellinger_distance, "variation": distances.variation_distance}
REALISABLE = 1e-9  # The distance from a class that rounding and a solver's tolerance can explain.

# What a loss's own distance must reach, for K labels: H^2 <= KL, V^2 <= 2 KL, H^4 <= V^2 <= K Q.
ACCURACIES: dict[tuple[str, str], Callable[[float, int], float]] = {
    ("hellinger", "log"): lambda epsilon, labels: epsilon,
    ("variation", "log"): lambda epsilon, labels: epsilon**2 / 2,
    ("hellinger", "quadratic"): lambda epsilon, labels: epsilon**2 / labels,
    ("variation", "quadratic"): lambda epsilon, labels: epsilon**2 / labels,
}


class Judged(Protocol):
    """`Options` or a `Plan`."""

    @property
    def loss(self) -> str: ...

    @property
    def distance(self) -> str | None: ...


def distance_of(settings: Judged) -> Callable[..., Array]:
    """The distance to judge by, called as `kl_divergence` is. By default it is the loss's own."""
    return DISTANCES[settings.distance] if settings.distance else ALL_LOSSES[settings.loss].distance


class Truth(NamedTuple):
    """A task on n points. Each rule is given by its (n, K) probabilities.

    Attributes:
      domain: (n,), the probability of each point.
      target: the true rule.
      best: the rule of the least true loss in the learner's class.
      guess: the rule that one would use with no data.
    """

    domain: ArrayLike
    target: ArrayLike
    best: ArrayLike
    guess: ArrayLike

    def distance(self, probs: ArrayLike, settings: Judged) -> Array:
        """From the target to the rule with these probabilities."""
        return _between(self.target, probs, self.domain, distance_of(settings))

    def excess(self, probs: ArrayLike, settings: Judged) -> Array:
        """That distance, less the best rule's."""
        return self.distance(probs, settings) - self.distance(self.best, settings)


def _of_tables(target: Array, probs: Array, domain: Array, distance: Callable[..., Array]) -> Array:
    return distance(Table(target), Table(probs), jnp.arange(len(domain)), domain)


_between = jax.jit(_of_tables, static_argnums=3)
