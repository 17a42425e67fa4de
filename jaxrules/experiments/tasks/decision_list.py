"""Learning a decision list of single literals on a finite domain: Theorem 4.1."""

import warnings
from typing import Any, Self

import jax
import numpy as np
from jax import Array

from jaxrules import arrays, bounds, checks
from jaxrules.bounds.covers import allowed_gap, default_shift
from jaxrules.experiments.task import Options, Outcome, Plan, Task
from jaxrules.fit import ConvergenceWarning
from jaxrules.learners.decision_list import DecisionListFit, fit_decision_list
from jaxrules.learners.decision_list.leaves import mean_loss
from jaxrules.pytree import static
from jaxrules.rules.base import shift_probs
from jaxrules.rules.decision_list import DecisionList
from jaxrules.sampling import draw_counts

_MOST_VARIABLES = 16

_draw_counts = jax.jit(draw_counts)


class DecisionListPlan(Plan):
    """The theorem needs the shifted list within `allowed_gap` of the least loss on the sample."""

    allowed_gap: Any = 0.0


class DecisionListTask(Task[DecisionListPlan]):
    """Learn the target by a list of at most `max_rules` single literals.

    A trial's excess is the learned list's true distance, less that of the best such list.

    Args:
      domain: (n,), the probability D(x) of each point.
      target: (n, K), the true rule c(y|x). It need not be a list.
      inputs: (n, variables), each point's Booleans.
      exact: whether to learn by the exact search. No theorem covers the default search.
      least_loss: the true loss of the best list. `sweep` fills it in for its own loss.

    >>> from jaxrules import sweep
    >>> truth = DecisionList([(2, True)], [[0.9, 0.1], [0.3, 0.7]])
    >>> trials = sweep(DecisionListTask.from_rule(truth, variables=4), 0.2, 0.05, seeds=5)
    >>> print(trials.guaranteed, trials.failure_rate().tolist())
    True [[0.0]]
    """

    traceable = False

    domain: Any
    target: Any
    inputs: Any
    max_rules: int = static()
    exact: bool = static(default=True)
    least_loss: Any = None

    def __post_init__(self) -> None:
        tables = ("domain", "target", "inputs")
        self._set(**{name: arrays.as_leaf(getattr(self, name)) for name in tables})

    @classmethod
    def from_rule(
        cls, rule: DecisionList, variables: int, *, max_rules: int | None = None, exact: bool = True
    ) -> Self:
        """The target `rule`, on uniform Booleans. `max_rules` is by default its own length."""
        if (variables := checks.count("variables", variables)) > _MOST_VARIABLES:
            raise ValueError(f"variables must be at most {_MOST_VARIABLES}; got {variables}.")
        inputs = (np.arange(2**variables)[:, None] >> np.arange(variables)) % 2 == 1
        with jax.enable_x64(True):
            target = np.asarray(rule.probs(inputs))
        if np.isnan(target).any():
            raise ValueError(f"rule gives NaN. Does it test only the first {variables} columns?")
        max_rules = len(rule.conditions) if max_rules is None else max_rules
        return cls(np.full(len(inputs), 1 / len(inputs)), target, inputs, max_rules, exact)

    def prepare(self, loss: str) -> Self:
        inputs, target = checks.floats("inputs", self.inputs), checks.floats("target", self.target)
        if not (inputs.ndim == target.ndim == 2 and len(inputs) == len(target) and inputs.size):
            raise ValueError(
                "inputs must have shape (points, variables) and target (points, labels); "
                f"got {inputs.shape} and {target.shape}."
            )
        checks.require("inputs", inputs, (inputs == 0) | (inputs == 1), "must hold Booleans")
        checks.distributions("target", target)
        task = self.replace(
            domain=checks.shares("domain", self.domain, len(inputs), per="point"),
            target=target / target.sum(1, keepdims=True),
            inputs=inputs == 1,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            best = task._fit(task._joint, loss, exact=True)
        if best.gap:
            raise ValueError(
                f"The best list is known only to within {best.gap:.2g}, so no excess is defined. "
                "Use fewer variables or a smaller max_rules."
            )
        return task.replace(least_loss=best.loss)

    def plan(self, epsilon: float, delta: float, options: Options) -> DecisionListPlan:
        sizes = self.max_rules, self.inputs.shape[1], self.target.shape[1]
        shift = default_shift(epsilon, options.loss)
        return DecisionListPlan(
            loss=options.loss,
            sample_size=bounds.decision_list_sample_size(epsilon, delta, *sizes, options.loss),
            shift=shift,
            allowed_gap=allowed_gap(np.asarray(epsilon), shift, options.loss, "paper"),
        )

    def trial(self, key: Array, plan: DecisionListPlan) -> Outcome:
        counts = np.asarray(_draw_counts(key, plan.sample_size, self._joint.ravel()))
        counts = counts.reshape(self.target.shape)
        fit = self._fit(counts, plan.loss, self.exact)
        probs = shift_probs(fit.predict_proba(self.inputs), float(plan.shift), counts.shape[1])
        excess = mean_loss(probs, self._joint, plan.loss) - self.least_loss
        if fit.gap is None:
            return Outcome(excess=excess)
        # Shifted lists are lists, so none has less loss than the least of any list.
        gap = mean_loss(probs, counts, plan.loss) - (fit.loss - fit.gap)
        return Outcome(excess=excess, gap=gap, guaranteed=gap <= plan.allowed_gap)

    @property
    def _joint(self) -> np.ndarray:
        return np.asarray(self.domain)[:, None] * np.asarray(self.target)

    def _fit(self, weights: np.ndarray, loss: str, exact: bool) -> DecisionListFit:
        """Fits the pairs (x, y), with these (n, K) weights."""
        x, y = weights.nonzero()
        return fit_decision_list(
            np.asarray(self.inputs)[x],
            y,
            loss=loss,
            max_rules=self.max_rules,
            max_terms=1,
            exact=exact,
            classes=np.arange(weights.shape[1]),
            counts=weights[x, y],
        )
