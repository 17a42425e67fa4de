"""A rule whose outputs were computed elsewhere."""

from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jaxrules import arrays
from jaxrules.pytree import static
from jaxrules.rules.base import Rule
from jaxrules.schema import stored


class OutputReader(Rule):
    """A rule whose input is other models' outputs."""


@stored("Column", "index")
class Column(OutputReader):
    """Reads one model's outputs from an input that holds those of all s models.

    The input is (m, s, K), or (m, s) holding P(label 1) for two labels.

    >>> Column(1).probs([[0.5, 0.25]]).tolist()
    [[0.75, 0.25]]
    """

    index: int = static()

    def probs(self, x: Any) -> Array:
        x = arrays.as_leaf(x)
        chex.assert_rank(x, {2, 3})
        chex.assert_axis_dimension_gt(x, 1, self.index)
        outputs = arrays.as_float(x[:, self.index])  # Only this column goes to the device.
        return every_label(outputs, x.ndim == 3)


def every_label(outputs: Array, has_labels: bool) -> Array:
    """Outputs with a last axis of labels. Without one, they are P(label 1)."""
    return outputs if has_labels else jnp.stack([1 - outputs, outputs], -1)


def all_columns(x: Any) -> Array:
    """Every model's (m, s, K) probabilities, from an input of the kind that `Column` reads."""
    outputs = arrays.as_float(arrays.as_leaf(x))
    chex.assert_rank(outputs, {2, 3})
    return every_label(outputs, outputs.ndim == 3)


def reads_outputs(rule: object) -> bool:
    """Whether `rule` is or holds an `OutputReader`."""
    parts = jax.tree.leaves(rule, is_leaf=lambda node: isinstance(node, OutputReader))
    return any(isinstance(part, OutputReader) for part in parts)
