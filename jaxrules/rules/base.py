"""What every rule can do, the epsilon-Bayesian shift (equation 4 of the paper) included."""

import abc
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays
from jaxrules.pytree import Pytree
from jaxrules.schema import stored

MOST_LEVELS = 100  # Deeper rules would exhaust Python's stack.
MOST_TRACED_LEVELS = 12  # Under a transform, each level of mixtures doubles the work.


class Rule(Pytree, abc.ABC):
    """A conditional distribution p(y|x) over the labels 0..K-1.

    A subclass declares its leaves as fields and defines `probs`. It overrides `project` if its
    leaves are constrained, and `trainable` if some are frozen.
    """

    @abc.abstractmethod
    def probs(self, x: Any) -> Array:
        """The probability of each label at each of m inputs, (m, K)."""

    def log_probs(self, x: Any) -> Array:
        """The logarithm of `probs`: minus infinity where a label is impossible."""
        return arrays.log(self.probs(x))

    def sample(self, key: Array, x: Any) -> Array:
        """Draws a label for each input, (m,). Where `probs` is NaN it gives K, which is none."""
        return _draw(key, self.probs(x))

    def shift(self, epsilon: ArrayLike) -> "Rule":
        """The epsilon-Bayesian shift, (1 - epsilon) p + epsilon / K."""
        return Shifted(self, epsilon)

    def floor(self, num_labels: int) -> Array:
        """A proved lower bound on every probability that the rule can give."""
        return jnp.zeros(())

    def round_to_cover(self, grid: ArrayLike) -> Self:
        """The member of the class's finite cover whose parameters are multiples of 1/grid."""
        raise TypeError(f"{type(self).__name__} has no finite cover.")

    def project(self) -> Self:
        """The nearest rule whose leaves lie on their simplices: call it after a gradient step."""
        return self

    def trainable(self) -> Self:
        """A tree like this rule with True at each leaf that training may change."""
        return jax.tree.map(lambda _: True, self)


def require_shallow(rule: Rule, most: int = MOST_LEVELS) -> None:
    """Refuses rules within rules more than `most` levels deep."""
    level = [rule]
    for _ in range(most + 1):
        fields = (value for outer in level for value in vars(outer).values())
        parts = (p for value in fields for p in (value if type(value) is tuple else [value]))
        if not (level := list({id(p): p for p in parts if isinstance(p, Rule)}.values())):
            return
    raise ValueError(
        f"Rules are nested more than {most} deep. Make one Mixture of the innermost rules, with "
        "the products of their weights."
    )


def shift_probs(probs: Any, epsilon: Any, num_labels: int) -> Any:
    """(1 - epsilon) p + epsilon / K, for NumPy or JAX arrays."""
    return (1 - epsilon) * probs + epsilon / num_labels


@stored("Shifted", "rule epsilon", axes={"epsilon": ""})
class Shifted(Rule):
    """Mixes `rule` with the uniform rule, which bounds its log loss by ln(K / epsilon).

    The shift adds at most -ln(1 - epsilon + epsilon / K) to the log loss of any example.

    >>> from jaxrules import Table
    >>> Table([[1.0, 0.0]]).shift(0.5).probs([0]).tolist()
    [[0.75, 0.25]]
    """

    rule: Rule
    epsilon: ArrayLike

    def probs(self, x: Any) -> Array:
        probs = self.rule.probs(x)
        return shift_probs(probs, jnp.asarray(self.epsilon).astype(probs.dtype), probs.shape[-1])

    def floor(self, num_labels: int) -> Array:
        floor = self.rule.floor(num_labels)
        return shift_probs(floor, jnp.asarray(self.epsilon).astype(floor.dtype), num_labels)

    def round_to_cover(self, grid: ArrayLike) -> Self:
        return self.replace(rule=self.rule.round_to_cover(grid))

    def project(self) -> Self:
        return self.replace(rule=self.rule.project(), epsilon=jnp.clip(self.epsilon, 0, 1))

    def trainable(self) -> Self:
        return self.replace(rule=self.rule.trainable(), epsilon=False)


@jax.jit
def _draw(key: Array, probs: Array) -> Array:
    """Inverts the distribution function: one random number for each input, not for each label."""
    ends = jnp.where(probs == 0, 0, probs.cumsum(-1))  # Rounding gives no room to a zero.
    level = jax.random.uniform(key, ends.shape[:-1], ends.dtype) * ends.max(-1)
    return jnp.where(
        jnp.isnan(probs).any(-1), probs.shape[-1], (level[..., None] < ends).argmax(-1)
    )
