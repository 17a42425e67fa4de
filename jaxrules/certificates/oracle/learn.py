"""`learn_mixture`: draws as many examples as the theorem asks, and fits them as it asks."""

import dataclasses
import warnings
from typing import Any

import jax
import numpy as np

from jaxrules import checks, text
from jaxrules.certificates import models, pac
from jaxrules.certificates.models import ModelFit
from jaxrules.certificates.oracle import sample, streaming
from jaxrules.certificates.oracle.sample import Batch, Oracle
from jaxrules.data import labels
from jaxrules.fit import ConvergenceWarning
from jaxrules.losses import LOSSES
from jaxrules.rules import Mixture, Rule
from jaxrules.schema import stored
from jaxrules.solvers.problems import PROBLEMS


@stored(
    "PacFit",
    "model shift classes weights names epsilon delta sample_size loss gap allowed_gap loss_name",
)
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PacFit(ModelFit):
    """A shifted mixture with its promise.

    If `guaranteed`, then with probability at least 1 - delta its KL or quadratic distance from the
    target exceeds that of the best unshifted mixture by at most epsilon.

    Attributes:
      weights: (s,), on the simplex.
      names: the rules' names, or their numbers.
      epsilon, delta: as above.
      sample_size: the number of examples drawn.
      loss: the mean loss on them.
      gap: an upper bound on `loss` minus the least loss of any mixture with the same shift.
      allowed_gap: the most that the theorem allows.
      loss_name: "log" or "quadratic".
    """

    weights: np.ndarray
    names: tuple[Any, ...]
    epsilon: float
    delta: float
    sample_size: int
    loss: float
    gap: float
    allowed_gap: float
    loss_name: str

    @property
    def guaranteed(self) -> bool:
        """Whether the gap is as small as the theorem asks."""
        return self.gap <= self.allowed_gap

    def summary(self) -> text.Report:
        """The promise, and the weights."""
        distance = "KL divergence" if self.loss_name == "log" else "quadratic distance"
        lines = [
            f"Mixture of {len(self.weights)} rules from {self.sample_size:,} examples: "
            f"{self.loss_name} loss {self.loss:.6f}.",
            f"Its {distance} from the target is within {self.epsilon:g} of the best mixture's, "
            f"except with probability {self.delta:g}."
            if self.guaranteed
            else f"Nothing is promised: the gap, {self.gap:.2g}, is above {self.allowed_gap:.2g}.",
        ]
        if self.shift:
            lines.append(f"Predictions are shifted by {self.shift:g}.")
        rows = zip(map(str, self.names), map("{:.6f}".format, self.weights), strict=True)
        table = text.Grid(["rule", "weight"], rows, left=(0,), importance=self.weights)
        return text.Report("\n".join(lines), table)


def learn_mixture(
    oracle: Oracle,
    rules: Any,
    epsilon: float,
    delta: float,
    *,
    loss: str = "log",
    solver: pac.SolverChoice = None,
    classes: Any = None,
    max_examples: int = 10**8,
) -> PacFit:
    """Theorems 5.1 and 5.2: learns a mixture that is within epsilon of the best, for any target.

    It takes the sample size, the shift and the solver's accuracy that `sweep` takes. Its memory
    does not grow with the sample: under log loss, a large one waits in a temporary file.

    Args:
      oracle: `oracle(n)` returns (x, y) for n new i.i.d. examples.
      rules: a list of rules, or a mapping from their names.
      epsilon: the promised excess distance, in (0, 1].
      delta: the chance that the promise may fail, in (0, 1).
      loss: "log" for KL divergence, or "quadratic".
      solver: as in `sweep`. The theorems' own are "find-nearest" and "descent".
      classes: the labels in column order, unless they are Booleans or the integers 0..K-1.
      max_examples: a promise that needs more is refused, after one example.

    Raises:
      ValueError: for bad input.

    Warns:
      ConvergenceWarning: if the fit is not accurate enough for the promise.

    >>> from jaxrules import Table
    >>> rng = np.random.default_rng(0)
    >>> def oracle(n):
    ...     return np.zeros(n, int), rng.random(n) < 0.7
    >>> fit = learn_mixture(oracle, [Table([[0.9, 0.1]]), Table([[0.1, 0.9]])], 0.01, 0.05)
    >>> print(fit.sample_size, fit.predict_proba([0]).round(1), fit.guaranteed)
    167795 [[0.3 0.7]] True
    """
    named = _read_rules(rules)
    checks.untraced((tuple(named.values()), epsilon, delta), "learn_mixture", "run_trial")
    if not callable(oracle):
        raise ValueError(f"oracle must be a function; got {type(oracle).__name__}.")
    checks.choice("loss", loss, LOSSES)
    epsilon = checks.number("epsilon", checks.fractions("epsilon", epsilon, allow_one=True))
    delta = checks.number("delta", checks.fractions("delta", delta, allow_one=False))
    max_examples = checks.count("max_examples", max_examples)

    # The sample size depends on the number of labels, which the first example shows.
    first = sample.draw(oracle, named, 1, None if classes is None else labels.read_classes(classes))
    num_labels = len(first.classes)
    plan = pac.plan(epsilon, delta, len(named), num_labels, loss, solver)
    _check_plan(plan, first, loss, max_examples)
    batches = sample.complete(oracle, named, first, plan.sample_size)
    if loss == "log":
        result = streaming.least_log_loss(batches, plan, len(named), num_labels)
    else:
        result = streaming.least_quadratic_loss(batches, plan)

    fit = PacFit(
        model=Mixture(jax.device_get(list(named.values())), result.weights),
        shift=plan.whole_shift,
        classes=first.classes,
        names=tuple(named),
        epsilon=epsilon,
        delta=delta,
        sample_size=plan.sample_size,
        allowed_gap=plan.allowed_gap,
        loss_name=loss,
        **result._asdict(),
    )
    if not fit.guaranteed:
        message = f"The gap is {fit.gap:.2g}, but the promise needs {fit.allowed_gap:.2g}."
        warnings.warn(f"{message} Use the default solver.", ConvergenceWarning, stacklevel=2)
    return fit


def _read_rules(rules: Any) -> dict[Any, Any]:
    named = models.read_many(rules)
    for name, rule in named.items():
        if not isinstance(rule, Rule):
            raise ValueError(
                f"rules[{name!r}] is a fit, but must be a rule. Pass its .rule, or have oracle "
                "return the fits' probabilities as x, and read them with jaxrules.Column."
            )
    return named


def _check_plan(plan: pac.Recipe, first: Batch, loss: str, max_examples: int) -> None:
    """Refuses what would otherwise fail only once the sample is drawn."""
    if plan.sample_size > max_examples:
        raise ValueError(
            f"This promise needs {plan.sample_size:.3g} examples, but max_examples is "
            f"{max_examples:.3g}. Raise it, or epsilon."
        )
    plan.solver.objective(PROBLEMS[loss].from_probs(first.probs, first.labels))
    plan.solver.check_input("rules", first.probs, len(first.classes))
    if plan.allowed_gap <= 0:
        raise ValueError(
            f"solver shifts the rules by {plan.whole_shift:g}, which costs more of epsilon than "
            "the theorem can spare. Pass its name, so that its accuracy is chosen to suit."
        )
