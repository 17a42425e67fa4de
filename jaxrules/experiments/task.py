"""A learning problem whose truth is known, so that a fit's true excess can be computed."""

from typing import Any, Self

import chex
import jax.numpy as jnp
import numpy as np

from jaxrules import arrays, checks
from jaxrules.learners import outputs
from jaxrules.losses import LOSSES
from jaxrules.pytree import Pytree
from jaxrules.solvers import LogProblem, Problem, QuadraticProblem


class MixtureTask(Pytree):
    """Learn the target on a finite domain by a mixture of fixed rules.

    Args:
      domain: (n,), the probability D(x) of each point.
      target: (n, K), the true rule c(y|x). It need not be a mixture of the rules.
      rules: (n, s, K).
      support: the flat indices x * K + y of the pairs that can occur; by default all. `sweep` and
        `from_data` fill it in, so that trials spend nothing on the others.

    >>> task = MixtureTask([1.0], [[0.5, 0.5]], [[[1.0, 0.0], [0.0, 1.0]]])
    >>> float(task.population("quadratic").loss([0.5, 0.5]))
    0.5
    """

    domain: Any
    target: Any
    rules: Any
    support: Any = None

    def __post_init__(self) -> None:
        self._set(**{name: arrays.as_leaf(leaf) for name, leaf in vars(self).items()})

    @classmethod
    def from_data(
        cls, probs: Any, labels: Any, *, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Takes a data set's rows as the population. The arguments are as in `fit_mixture`."""
        checks.untraced((probs, labels, sample_weight), "from_data", "MixtureTask(...)")
        examples = outputs.read_examples(probs, labels, classes)
        domain = outputs.example_shares(sample_weight, len(examples.labels))
        target = examples.labels[:, None] == np.arange(len(examples.classes))
        return cls(domain, target, outputs.per_label(examples.probs)).checked()

    @property
    def num_rules(self) -> int:
        return self.rules.shape[1]

    @property
    def num_labels(self) -> int:
        return self.rules.shape[2]

    def checked(self) -> Self:
        """The task in float64 with its support found. Raises `ValueError` for bad values."""
        domain, target, rules = (
            checks.floats(name, getattr(self, name)) for name in ("domain", "target", "rules")
        )
        if rules.ndim != 3 or 0 in rules.shape or rules.shape[2] < 2:
            raise ValueError(
                f"rules must have shape (points, rules, labels), with at least two labels; "
                f"got {rules.shape}."
            )
        if (domain.shape, target.shape) != (rules.shape[:1], rules.shape[::2]):
            raise ValueError(
                f"With rules of shape {rules.shape}, domain must have shape {rules.shape[:1]} and "
                f"target {rules.shape[::2]}; got {domain.shape} and {target.shape}."
            )
        domain = checks.shares("domain", domain, len(rules), per="point")
        target = target / checks.distributions("target", target)[:, None]
        checks.distributions("rules", rules)
        return type(self)(domain, target, rules, np.flatnonzero(domain[:, None] * target))

    def population(self, loss: str) -> Problem:
        """The problem whose loss is the true expected loss: one weighted row per pair (x, y)."""
        checks.choice("loss", loss, LOSSES)
        rules = arrays.as_float(self.rules)
        chex.assert_rank(rules, 3)
        chex.assert_shape([self.domain, self.target], [rules.shape[:1], rules.shape[::2]])
        domain, target = (jnp.asarray(p).astype(rules.dtype) for p in (self.domain, self.target))
        pairs = jnp.arange(target.size) if self.support is None else self.support
        x, y = jnp.divmod(pairs, self.num_labels)
        joint = domain[x] * target[x, y]
        if loss == "log":
            return LogProblem(rules[x, :, y], joint).prepare()
        return QuadraticProblem(rules[x], y, joint).prepare()
