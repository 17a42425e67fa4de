"""Learning a mixture of fixed rules on a finite domain."""

import functools
from typing import Any, Self

import chex
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxrules import arrays, bounds, checks
from jaxrules.certificates import pac
from jaxrules.data import outputs, weights
from jaxrules.data.alignment import require_aligned
from jaxrules.experiments.task import Options, Outcome, Plan, SolverTask, derived
from jaxrules.experiments.trial import Trial, TrialJob
from jaxrules.experiments.truth import Truth
from jaxrules.learners.mixture import fit_mixture
from jaxrules.losses import LOSSES
from jaxrules.pytree import static
from jaxrules.rules.base import shift_probs
from jaxrules.solvers import Newton, Problem, Solver, slices
from jaxrules.solvers.problems import PROBLEMS

# These take as long as dozens of trials, and tasks of one shape share them.
_sample_estimate = functools.lru_cache(1024)(bounds.mixture_sample_estimate)
_plan_by_name = functools.lru_cache(1024)(pac.plan)


class MixturePlan(Plan):
    """The rules are shifted by `outer_shift` before the solver adds its own."""

    solver: Solver | None = None
    outer_shift: Any = 0.0
    allowed_gap: Any = 0.0
    max_steps: Any = None
    history: int | None = static(default=None)


class MixtureTask(SolverTask[MixturePlan]):
    """Learn the target on a finite domain by a mixture of fixed rules.

    Args:
      domain: (n,), the probability D(x) of each point.
      target: (n, K), the true rule c(y|x). It need not be a mixture of the rules.
      rules: (n, s, K).
      support: the flat indices x * K + y of the pairs that can occur; by default all. `sweep` and
        `from_data` fill it in, so that trials spend nothing on the others.
      least_loss: the true loss of the best mixture. `sweep` fills it in for its own loss.

    >>> task = MixtureTask([1.0], [[0.5, 0.5]], [[[1.0, 0.0], [0.0, 1.0]]])
    >>> float(task.population("quadratic").loss([0.5, 0.5]))
    0.5
    """

    takes_distance = True

    domain: Any
    target: Any
    rules: Any
    support: Any = None
    least_loss: Any = None
    best_weights: Any = derived()

    def __post_init__(self) -> None:
        self._set(**{name: arrays.as_leaf(leaf) for name, leaf in vars(self).items()})

    @classmethod
    def from_data(
        cls,
        probs: Any,
        labels: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> Self:
        """Takes a data set's rows as the population.

        Args:
          probs, labels, classes, sample_weight, counts: as in `fit_mixture`.

        Returns:
          A task with a point for each row, whose label is certain.
        """
        checks.untraced((probs, labels, sample_weight, counts), "from_data", "MixtureTask(...)")
        require_aligned(probs=probs, labels=labels, sample_weight=sample_weight, counts=counts)
        examples = outputs.read_examples(probs, labels, classes)
        domain = weights.read(sample_weight, counts, len(examples.labels)).shares()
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
        target = checks.distributions("target", target)
        target = target / target.sum(1, keepdims=True)
        rules = checks.distributions("rules", rules)
        support = np.flatnonzero(domain[:, None] * target)
        return self.replace(domain=domain, target=target, rules=rules, support=support)

    def prepare(self, loss: str) -> Self:
        task = self.checked()
        x, y = np.divmod(task.support, task.num_labels)
        impossible = np.flatnonzero(~task.rules[x, :, y].any(1))
        if impossible.size and not LOSSES[loss].bounded:
            raise ValueError(
                f"rules: every rule gives probability zero to label {y[impossible[0]]} at row "
                f"{x[impossible[0]]}, which the target allows. The best log loss is infinite, so "
                "no excess is defined. Add a rule that allows it, or use loss='quadratic'."
            )
        joint = task.domain[x] * task.target[x, y]
        best = fit_mixture(task.rules[x], y, loss=loss, sample_weight=joint)
        return task.replace(least_loss=best.loss, best_weights=best.weights)

    def truth(self) -> Truth:
        return Truth(self.domain, self.target, self.mixed(self.best_weights), self.rules.mean(1))

    def mixed(self, weights: Any, shift: ArrayLike = 0.0) -> Any:
        """The (n, K) probabilities of the mixture with these weights, shifted."""
        return shift_probs((self.rules * weights[None, :, None]).sum(1), shift, self.num_labels)

    def plan(self, epsilon: float, delta: float, options: Options) -> MixturePlan:
        sizes = self.num_rules, self.num_labels
        plan = _plan_by_name if isinstance(options.solver, str | None) else pac.plan
        chosen = plan(epsilon, delta, *sizes, options.loss, options.solver)
        chosen.solver.check_input("rules", self.rules, self.num_labels)
        return MixturePlan(
            loss=options.loss,
            sample_size=chosen.sample_size,
            shift=chosen.whole_shift,
            step_bound=chosen.solver.step_bound(self.num_rules),
            solver=chosen.solver,
            outer_shift=chosen.shift,
            allowed_gap=chosen.allowed_gap,
            max_steps=options.max_steps,
            history=options.history,
        )

    def sample_estimate(self, epsilon: float, delta: float) -> float:
        return _sample_estimate(epsilon, delta, self.num_rules)

    def job(self, plan: MixturePlan) -> TrialJob:
        settings = plan.sample_size, plan.solver or Newton(), plan.outer_shift, self.least_loss
        return TrialJob(self, *settings, plan.max_steps, plan.loss, plan.history)

    def runs_long(self, plan: MixturePlan) -> bool:
        return slices.are_needed(plan.solver or Newton(), self.footprint(plan), self.num_rules)

    def outcome(self, result: Trial, plan: MixturePlan) -> Outcome:
        shared = ("excess", "status", "steps", "gap", "weights", "history")
        fields = {name: getattr(result, name) for name in shared}
        if plan.distance:
            fields["excess"] = self.truth().excess(self.mixed(result.weights, result.shift), plan)
        return Outcome(guaranteed=result.gap <= plan.allowed_gap, **fields)

    def footprint(self, plan: MixturePlan) -> int:
        rows = len(self.support) * self.num_labels ** (PROBLEMS[plan.loss].ndim - 2)
        return (rows + min(self.num_rules, 2 * rows)) * self.num_rules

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
        return PROBLEMS[loss].from_probs(rules[x], y, joint).prepare()
