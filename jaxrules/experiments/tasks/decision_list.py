"""Learning a decision list of single literals: Theorem 4.1."""

import functools
import warnings
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, bounds, checks
from jaxrules.bounds.covers import allowed_gap, default_shift
from jaxrules.experiments.task import Options, Outcome, Plan, Task, derived
from jaxrules.experiments.truth import Truth
from jaxrules.fit import ConvergenceWarning
from jaxrules.learners.decision_list import DecisionListFit, fit_decision_list, subcubes
from jaxrules.losses import FROM_COUNTS
from jaxrules.pytree import static
from jaxrules.rules.base import shift_probs
from jaxrules.rules.decision_list import DecisionList, within
from jaxrules.sampling import draw_counts

_MOST_TABULATED = 16  # Variables.
_MOST_VARIABLES = 10**6
_BLOCK = 256  # Examples that are drawn at once.
_MOST_PRODUCTS, _MOST_DRAWN = 10**11, 2**28  # In a trial that draws every example.


class DecisionListPlan(Plan):
    """The theorem needs the shifted list within `allowed_gap` of the least loss on the sample."""

    allowed_gap: ArrayLike = 0.0
    most_examples: int | None = None

    def resized(self, sample_size: int) -> Self:
        if self.most_examples is not None and sample_size > self.most_examples:
            raise ValueError(
                f"With so many variables every example is drawn, so give sample_sizes of at most "
                f"{self.most_examples:,}; got {sample_size:,}."
            )
        return super().resized(sample_size)


class DecisionListTask(Task[DecisionListPlan]):
    """Learn the target by a list of at most `max_rules` single literals.

    A trial's excess is the learned list's exact true distance, less that of the best such list.
    Trials run under `jit` and `vmap` as `best_decision_list` does. At sizes beyond that, and with
    `exact=False`, they call `fit_decision_list` one at a time.

    Args:
      domain: (n,), the probability D(x) of each point.
      target: (n, K), the true rule c(y|x). It need not be a list.
      inputs: (n, variables), each point's Booleans.
      exact: whether to learn by the exact search. No theorem covers the default search.
      least_loss: the true loss of the best list. `sweep` fills it in for its own loss.
      irrelevant: how many more variables the learner sees, each a fair coin. They are not
        tabulated, so there may be thousands, but a trial's cost then grows with its sample.

    >>> from jaxrules import sweep
    >>> truth = DecisionList([(2, True)], [[0.9, 0.1], [0.3, 0.7]])
    >>> trials = sweep(DecisionListTask.from_rule(truth, variables=4), 0.2, 0.05, seeds=5)
    >>> print(trials.guaranteed, trials.failure_rate().tolist())
    True [[0.0]]
    """

    takes_distance = True

    domain: Any
    target: Any
    inputs: Any
    max_rules: int = static()
    exact: bool = static(default=True)
    least_loss: ArrayLike | None = None
    irrelevant: int = static(default=0)
    best: Any = derived()

    def __post_init__(self) -> None:
        tables = ("domain", "target", "inputs")
        self._set(**{name: arrays.as_leaf(getattr(self, name)) for name in tables})

    @classmethod
    def from_rule(
        cls, rule: DecisionList, variables: int, *, max_rules: int | None = None, exact: bool = True
    ) -> Self:
        """Takes a list as the target, on uniform Booleans.

        Args:
          rule: the target.
          variables: how many the learner sees. Above 16, those that `rule` does not test become
            `irrelevant`.
          max_rules: by default the length of `rule`.
          exact: as for the task.

        Returns:
          The task.
        """
        variables = checks.count("variables", variables, most=_MOST_VARIABLES)
        max_rules = len(rule.conditions) if max_rules is None else max_rules
        conditions = np.array(rule.conditions, float)
        if (conditions[..., 0] >= variables).any():
            raise ValueError(f"rule must test only the first {variables} columns.")
        kept = np.arange(variables)
        if variables > _MOST_TABULATED:
            kept = np.unique(conditions[..., 0]) if conditions.size else kept[:1]
            checks.count("The number of columns that rule tests", len(kept), most=_MOST_TABULATED)
            conditions[..., 0] = kept.searchsorted(conditions[..., 0])
        inputs = (np.arange(2 ** len(kept))[:, None] >> np.arange(len(kept))) % 2 == 1
        with jax.enable_x64(True):
            target = np.asarray(rule.replace(conditions=conditions).probs(inputs))
        domain = np.full(len(inputs), 1 / len(inputs))
        return cls(domain, target, inputs, max_rules, exact, irrelevant=variables - len(kept))

    @property
    def num_variables(self) -> int:
        return self.inputs.shape[1] + self.irrelevant

    @property
    def traceable(self) -> bool:  # type: ignore[override]
        rows = _BLOCK if self.irrelevant else len(self.inputs)
        table = rows * subcubes.num_sets(self.num_variables, self.max_rules - 1)
        work = subcubes.work(self.num_variables, self.max_rules)
        return self.exact and max(table, work) <= subcubes.MOST_WORK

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
            max_rules=checks.count("max_rules", self.max_rules, least=0),
            irrelevant=checks.count("irrelevant", self.irrelevant, 0, _MOST_VARIABLES),
        )
        # A rule that tests a coin only splits what is left in two, so the best list has none.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            best = task._fit(task.inputs, task._joint, loss, exact=True)
        if best.gap:
            raise ValueError(
                f"The best list is known only to within {best.gap:.2g}, so no excess is defined. "
                "Use fewer variables or a smaller max_rules."
            )
        return task.replace(least_loss=best.loss, best=best.predict_proba(task.inputs))

    def truth(self) -> Truth:
        guess = np.full(self.target.shape, 1 / self.target.shape[1])
        return Truth(self.domain, self.target, self.best, guess)

    def plan(self, epsilon: float, delta: float, options: Options) -> DecisionListPlan:
        sizes = self.max_rules, self.num_variables, self.target.shape[1]
        shift = default_shift(epsilon, options.loss)
        most = _MOST_DRAWN // self.num_variables
        if self.traceable:
            products = subcubes.num_sets(self.num_variables, self.max_rules - 1) * sizes[1]
            most = min(_MOST_PRODUCTS // max(products, 1), _MOST_DRAWN)
        return DecisionListPlan(
            loss=options.loss,
            sample_size=bounds.decision_list_sample_size(epsilon, delta, *sizes, options.loss),
            shift=shift,
            allowed_gap=allowed_gap(np.asarray(epsilon), shift, options.loss, "paper"),
            most_examples=most if self.irrelevant else None,
        )

    def trial(self, key: Array, plan: DecisionListPlan) -> Outcome:
        origins = jnp.minimum(jnp.arange(self.num_variables), self.inputs.shape[1])
        if self.irrelevant:  # In a random order, so that ties do not favour those that matter.
            key, ordering = jax.random.split(key)
            origins = jax.random.permutation(ordering, origins)
        if self.traceable:
            moments = self._draw_moments(key, origins, plan.sample_size)
            rule, counts = subcubes.search(moments, self.num_variables, self.max_rules, plan.loss)
            return _judge(self, plan, rule, counts, origins, 0.0)
        rows = int(plan.sample_size) if self.irrelevant else 0
        x, seen = jax.device_get(_draw(self, key, origins, plan.sample_size, rows))
        fit = self._fit(x, seen, plan.loss, self.exact)
        rule = fit.rule
        counts = np.eye(len(rule.leaves))[np.asarray(rule.fired(x))].T @ seen
        return _judge(self, plan, rule, counts, origins, fit.gap)

    def footprint(self, plan: DecisionListPlan) -> int:
        subcube_counts = subcubes.num_sets(self.num_variables, self.max_rules) << self.max_rules
        drawn = _BLOCK * self.num_variables if self.irrelevant else len(self.inputs)
        return (min(subcube_counts, subcubes.MOST_WORK) + drawn) * self.target.shape[1]

    @property
    def _joint(self) -> Any:
        return self.domain[:, None] * self.target

    def _draw_moments(self, key: Array, origins: Array, size: ArrayLike) -> Array:
        def of_block(block: ArrayLike) -> Array:
            x, counts = _draw(
                self, jax.random.fold_in(key, block), origins, size - block * _BLOCK, _BLOCK
            )
            return subcubes.moments(x, counts, self.max_rules)

        if not self.irrelevant:
            return subcubes.moments(*_draw(self, key, origins, size, 0), self.max_rules)
        shape = self.target.shape[1], subcubes.num_sets(self.num_variables, self.max_rules)
        blocks = jnp.ceil(jnp.asarray(size, float) / _BLOCK).astype(int)
        return jax.lax.fori_loop(0, blocks, lambda i, sums: sums + of_block(i), jnp.zeros(shape))

    def _fit(self, x: np.ndarray, counts: np.ndarray, loss: str, exact: bool) -> DecisionListFit:
        """Fits the rows `x`, with these (m, K) counts of their labels."""
        rows, y = counts.nonzero()
        return fit_decision_list(  # type: ignore[return-value]  # It is asked for one list.
            x[rows],
            y,
            loss=loss,
            max_rules=self.max_rules,
            max_terms=1,
            exact=exact,
            classes=np.arange(counts.shape[1]),
            counts=counts[rows, y],
        )


@functools.partial(jax.jit, static_argnames="rows")
def _draw(
    task: DecisionListTask, key: Array, origins: Array, size: ArrayLike, rows: int
) -> tuple[Array, Array]:
    """A sample's inputs and label counts: of every point, or else the first `size` of `rows`.

    `origins` gives each variable's column in `task.inputs`. One past the last marks a coin.
    """
    joint, (_, num_labels) = task._joint.ravel(), task.target.shape
    if not task.irrelevant:
        return task.inputs, draw_counts(key, size, joint).reshape(task.target.shape)
    pairs, tosses = jax.random.split(key)
    points, y = jnp.divmod(jax.random.choice(pairs, len(joint), (rows,), p=joint), num_labels)
    bits = jax.random.bits(tosses, (rows, -(-len(origins) // 8)), jnp.uint8)
    coins = jnp.unpackbits(bits, 1, count=len(origins)) == 1
    known = task.inputs[points].take(origins, 1, mode="clip")
    x = jnp.where(origins[None] < task.inputs.shape[1], known, coins)
    return x, jnp.where(jnp.arange(rows)[:, None] < size, jax.nn.one_hot(y, num_labels), 0)


@jax.jit
def _judge(
    task: DecisionListTask,
    plan: DecisionListPlan,
    rule: DecisionList,
    counts: Array,
    origins: Array,
    search_gap: ArrayLike | None,
) -> Outcome:
    """The outcome for a list with these label `counts` in its leaves."""
    column, low, high, _ = jnp.moveaxis(rule.conditions, -1, 0)
    chances = jnp.pad(task.inputs.astype(float), ((0, 0), (0, 1)), constant_values=0.5)
    true = chances[:, origins[column.astype(int)]]
    passes = [within(value, low, high, False).astype(float)[None] for value in (0.0, 1.0)]
    # No coin is tested twice, so at each point the conditions hold independently.
    holds = ((1 - true) * passes[0] + true * passes[1]).prod(-1)
    reaches = jnp.pad((1 - holds).cumprod(1), ((0, 0), (1, 0)), constant_values=1)
    takes = reaches * jnp.pad(holds, ((0, 0), (0, 1)), constant_values=1)

    leaves, truth = shift_probs(rule.leaves, plan.shift, counts.shape[1]), task.truth()
    if task.irrelevant:  # A point is then shared among the leaves.
        domain = (task.domain[:, None] * takes).ravel()
        truth = Truth(domain, *(jnp.repeat(probs, len(leaves), 0) for probs in truth[1:]))
        excess = truth.excess(jnp.tile(leaves, (len(takes), 1)), plan)
    else:
        excess = truth.excess(leaves[takes.argmax(1)], plan)
    if search_gap is None:
        return Outcome(excess)
    # Shifted lists are lists, so none has less loss than the least of any list.
    shifted, plain = (FROM_COUNTS[plan.loss](p, counts, 1).sum() for p in (leaves, rule.leaves))
    gap = (shifted - plain) / counts.sum() + search_gap
    return Outcome(excess, gap=gap, guaranteed=gap <= plan.allowed_gap)
