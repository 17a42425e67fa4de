"""`learn_mixture`: draws the theorem's sample, or as many examples as prove its promise."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxrules import checks, text
from jaxrules.certificates import models, pac
from jaxrules.certificates.oracle import streaming
from jaxrules.certificates.oracle.result import PacFit
from jaxrules.certificates.oracle.sample import Batch, Oracle, Source
from jaxrules.certificates.stopping import Progress, StoppingRule
from jaxrules.data import labels
from jaxrules.fit import ConvergenceWarning
from jaxrules.losses import Loss, read_loss
from jaxrules.rules import Mixture, Rule
from jaxrules.solvers import Newton, Problem
from jaxrules.solvers.problems import PROBLEMS


def learn_mixture(
    oracle: Oracle,
    rules: Iterable[Rule] | Mapping[Any, Rule],
    epsilon: float,
    delta: float,
    *,
    loss: str = "log",
    solver: pac.SolverChoice = None,
    classes: ArrayLike | None = None,
    max_examples: int = 10**8,
    stop: str = "theorem",
) -> PacFit:
    """Theorems 5.1 and 5.2: learns a mixture that is within epsilon of the best, for any target.

    By default it takes the sample size, the shift and the solver's accuracy that `sweep` takes. Its
    memory does not grow with the sample: under log loss, a large one waits in a temporary file.

    Args:
      oracle: `oracle(n)` returns (x, y) for n new i.i.d. examples.
      rules: a list of rules, or a mapping from their names.
      epsilon: the promised excess distance, in (0, 1].
      delta: the chance that the promise may fail, in (0, 1).
      loss: "log" for KL divergence, or "quadratic".
      solver: as in `sweep`. The theorems' own are "find-nearest" and "descent".
      classes: the labels in column order, unless they are Booleans or the integers 0..K-1.
      max_examples: the most to draw. A promise that is known to need more is refused, after one.
      stop: "theorem" draws the theorem's sample size. "certified" stops as soon as the examples
        prove the same promise, usually with a hundredth as many.

    Returns:
      The mixture, with its promise.

    Raises:
      ValueError: for bad input.

    Warns:
      ConvergenceWarning: if the fit is not accurate enough for the promise, or `max_examples` did
        not prove it.

    >>> from jaxrules import Table
    >>> rng = np.random.default_rng(0)
    >>> def oracle(n):
    ...     return np.zeros(n, int), rng.random(n) < 0.7
    >>> coins = [Table([[0.9, 0.1]]), Table([[0.1, 0.9]])]
    >>> fit = learn_mixture(oracle, coins, 0.01, 0.05)
    >>> print(fit.sample_size, fit.predict_proba([0]).round(1), fit.guaranteed)
    167795 [[0.3 0.7]] True
    >>> fit = learn_mixture(oracle, coins, 0.01, 0.05, stop="certified")
    >>> print(fit.sample_size < 4000, fit.guaranteed)
    True True
    """
    named = _read_rules(rules)
    checks.untraced((tuple(named.values()), epsilon, delta), "learn_mixture", "run_trial")
    if not callable(oracle):
        raise ValueError(f"oracle must be a function; got {type(oracle).__name__}.")
    criterion = read_loss(loss)
    checks.choice("stop", stop, ("theorem", "certified"))
    epsilon = checks.number("epsilon", checks.fractions("epsilon", epsilon, allow_one=True))
    delta = checks.number("delta", checks.fractions("delta", delta, allow_one=False))
    max_examples = checks.count("max_examples", max_examples)

    # The sample size depends on the number of labels, which the first example shows.
    source = Source(oracle, named, None if classes is None else labels.read_classes(classes))
    sizes = len(named), len(source.classes)
    recipe, rule = pac.plan(epsilon, delta, *sizes, loss, solver), None
    if stop == "certified":
        rule = _stopping_rule(epsilon, delta, sizes, criterion, recipe)
        recipe = rule.recipe
    _check_size(recipe.sample_size if rule is None else rule.fewest, max_examples)
    _check_solver(recipe, source.first, loss)

    with contextlib.closing(streaming.STREAMS[loss](recipe, *sizes)) as stream:
        size, excess_bound = min(recipe.sample_size, max_examples), None
        if rule is None:
            weights = _draw_all(source, stream, size)
        else:
            weights, size, excess_bound = _draw_rounds(source, stream, rule, size)
        with jax.enable_x64(True):
            mean_loss, gap = map(float, streaming.certify(stream.problem(), weights))

    fit = PacFit(
        model=Mixture(list(map(models.owned, named.values())), weights),  # type: ignore[arg-type]
        shift=recipe.whole_shift,
        classes=source.classes,
        columns=source.columns,
        weights=weights,
        names=tuple(named),
        epsilon=epsilon,
        delta=delta,
        sample_size=size,
        loss=mean_loss,
        gap=gap,
        allowed_gap=recipe.allowed_gap,
        loss_name=loss,
        excess_bound=excess_bound,
    )
    if not fit.guaranteed:
        checks.warn(
            f"The gap is {gap:.2g}, but the promise needs {fit.allowed_gap:.2g}. "
            "Use the default solver."
            if rule is None
            else f"{size:,} examples prove an excess of {excess_bound:.3g}, but the promise needs "
            f"{epsilon:g}. Raise max_examples.",
            ConvergenceWarning,
        )
    return fit


def _draw_all(source: Source, stream: streaming.Stream, size: int) -> np.ndarray:
    with text.progress(size, "example") as bar:
        for batch in source.batches(size):
            stream.add(batch)
            bar.update(len(batch.labels))
    with jax.enable_x64(True):
        return stream.minimise()


def _draw_rounds(
    source: Source, stream: streaming.Stream, rule: StoppingRule, limit: int
) -> tuple[np.ndarray, int, float]:
    """The weights, the examples drawn and the excess proved. The oracle keeps its own precision."""
    with jax.enable_x64(True):
        progress = rule.start(stream.num_rules)
        added = int(rule.round_size(progress, limit))
    with text.progress(None, "example") as bar:
        while added:
            losses = np.zeros(2)
            for batch in source.batches(added):
                stream.add(batch)
                bar.update(len(batch.labels))
                with jax.enable_x64(True):
                    losses += np.asarray(_summed_losses(rule, progress.tested, batch))
            with jax.enable_x64(True):
                progress, following = _end_round(rule, progress, losses, stream.problem(), limit)
                added = int(following)
    end = jax.device_get(progress)
    return np.array(end.weights), int(end.size), float(end.excess_bound)


@jax.jit
def _summed_losses(rule: StoppingRule, tested: Array, batch: Batch) -> Array:
    rows, _, num_labels = batch.probs.shape
    problem = PROBLEMS[rule.loss].from_probs(*batch).shift(rule.recipe.shift, num_labels)
    return rows * jax.vmap(problem.loss)(tested)


@jax.jit
def _end_round(
    rule: StoppingRule, progress: Progress, losses: Array, problem: Problem, limit: int
) -> tuple[Progress, Array]:
    """The run after this round, and the size of the next."""
    progress = rule.update(progress, limit, losses, problem)
    return progress, rule.round_size(progress, limit)


def _stopping_rule(
    epsilon: float, delta: float, sizes: tuple[int, int], loss: Loss, asked: pac.Recipe
) -> StoppingRule:
    if not isinstance(asked.solver, Newton):
        raise ValueError(
            "stop='certified' refits after every round by Newton's method, so it takes no other "
            "solver. Leave solver out, or use stop='theorem'."
        )
    return StoppingRule.plan(epsilon, delta, *sizes, loss)


def _read_rules(rules: Any) -> dict[Any, Any]:
    named = models.read_many(rules)
    for name, rule in named.items():
        if not isinstance(rule, Rule):
            raise ValueError(
                f"rules[{name!r}] is a fit, but must be a rule. Pass its .rule, or have oracle "
                "return the fits' probabilities as x, and read them with jaxrules.Column."
            )
    return named


def _check_size(size: float, max_examples: int) -> None:
    if size > max_examples:
        raise ValueError(
            f"This promise needs at least {size:.3g} examples, but max_examples is "
            f"{max_examples:.3g}. Raise it, or epsilon. stop='certified' needs the fewest."
        )


def _check_solver(recipe: pac.Recipe, first: Batch, loss: str) -> None:
    """Refuses what would otherwise fail only once the sample is drawn."""
    recipe.solver.objective(PROBLEMS[loss].from_probs(first.probs, first.labels))
    recipe.solver.check_input("rules", first.probs, first.probs.shape[2])
    if recipe.allowed_gap <= 0:
        raise ValueError(
            f"solver shifts the rules by {recipe.whole_shift:g}, which costs more of epsilon than "
            "the theorem can spare. Pass its name, so that its accuracy is chosen to suit."
        )
