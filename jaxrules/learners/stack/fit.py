"""`fit_stack`: the combination of classifiers that predicts best, with nothing to tune."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules import arrays, builds, checks
from jaxrules.data import digest, targets, weights
from jaxrules.data.alignment import require_aligned
from jaxrules.data.weights import Weights
from jaxrules.fit import ConvergenceWarning
from jaxrules.learners.mixture import fit_mixture, gains
from jaxrules.learners.mixture.fit import read_names
from jaxrules.learners.mixture.result import digested
from jaxrules.learners.stack import blocks, ridge
from jaxrules.learners.stack.result import StackFit
from jaxrules.rules import GeometricMean, LogLinearPool, Rule, Shifted, TemperedMixture
from jaxrules.rules.base import shift_probs
from jaxrules.rules.column import all_columns

# The same for every table. docs/stacking.md says how they were chosen.
_SHIFT = 1e-4
_POWERS = np.array([1.0, 3.0])
_BASE_PRIOR, _TEMPERED_PRIOR = 3.0, 1.0  # Pseudo-counts, over all of a mixture's rules.
_BLEND = np.array([2 / 3, 1 / 3])  # The log-linear pool, and the tempered mixture.
_FLOOR = 0.01  # The final shift, in examples.


def fit_stack(
    probs: Any,
    labels: Any,
    *,
    classes: Any = None,
    sample_weight: Any = None,
    counts: Any = None,
    names: Any = None,
) -> StackFit:
    """Combines s classifiers for the least log loss on new rows.

    It is the geometric mean of a ridge log-linear pool and a mixture of tempered copies, which can
    both be surer than any member. Each fit inside is convex, and has a proved gap. It computes in
    float64, and gives no label probability zero.

    Args:
      probs: the members' held-out or out-of-fold probabilities, (m, s, K), or (m, s) holding
        P(label 1), in any container that `fit_mixture` takes.
      labels: (m,), the observed labels; or (m, K), soft labels.
      classes, names: as in `fit_mixture`.
      sample_weight: (m,), relative weights, not negative. Their scale does not matter.
      counts: (m,), how many examples each row stands for.

    Returns:
      The stack, with what each member contributes to it.

    Raises:
      ValueError: for bad input, naming the argument, row and column.

    Warns:
      ConvergenceWarning: if a solver stopped early. The fit's gap still holds.

    >>> timid = {"a": [0.6, 0.4] * 200, "b": [0.55, 0.45] * 200}  # Always right, and never sure.
    >>> fit = fit_stack(timid, [1, 0] * 200)
    >>> print(fit.predict_proba({"a": [0.6], "b": [0.55]})[0, 1] > 0.9, fit.gap < 1e-9)
    True True
    """
    probe = jax.lax.stop_gradient(0.0)  # Under jit, even constants are traced.
    checks.untraced((probs, labels, sample_weight, counts, probe), "fit_stack", "LogLinearPool")
    require_aligned(probs=probs, labels=labels, sample_weight=sample_weight, counts=counts)
    examples = targets.read_examples(probs, labels, classes)
    table, is_soft = examples.probs, examples.labels.ndim == 2
    (rows, size), num_labels = table.shape[:2], len(examples.classes)
    checks.affordable(
        "probs.shape", table.shape, 8 * num_labels * ((5 * size + 10) * rows + 27 * size**2)
    )
    names = read_names(names, examples.names, size)
    given = weights.read(sample_weight, counts, rows)
    soft = examples.labels if is_soft else examples.labels[:, None] == np.arange(num_labels)
    cells = given.evidence()[:, None] * soft
    evidence = max(float(cells.sum()), 10.0)

    (base, base_gap), (tempered, tempered_gap) = _fit_mixtures(table, cells)
    pool, pool_gap, pool_shares = _fit_pool(base, table, cells, epsilon=1 / evidence)
    rule = Shifted(GeometricMean([pool, tempered], _BLEND.copy()), _FLOOR / evidence)
    contributions = _BLEND @ [pool_shares, tempered.weights.sum(1)]
    heaviest = digested(table[:, contributions.argmax()])
    fit = StackFit(
        rule=rule,
        gaps={"mixture": base_gap, "tempered": tempered_gap, "log-linear": pool_gap},
        contributions=contributions,
        form=examples.form._replace(aliases=names),
        digest=None if is_soft else digest.of(heaviest, examples.labels),
        **_losses(rule, base, table, soft, given),
    )
    if not pool_gap <= ridge.TOLERANCE:
        checks.warn(f"The log-linear pool stopped at a gap of {pool_gap:.2g}.", ConvergenceWarning)
    return fit


def _fit_mixtures(table: np.ndarray, cells: np.ndarray) -> list[tuple[TemperedMixture, float]]:
    """The plain mixture and the tempered one, with their gaps. `cells` counts each row's labels."""
    size, (rows, labels) = table.shape[1], np.nonzero(cells)
    copies = TemperedMixture(np.zeros((size, len(_POWERS))), _POWERS, _SHIFT)
    is_whole = np.array_equal(rows, np.arange(len(table)))
    likelihoods = blocks.map_rows(_likelihoods, copies, table if is_whole else table[rows], labels)

    def fit(used: np.ndarray, prior: float) -> tuple[TemperedMixture, float]:
        # Copies that are left out become zeros, so that both fits share a compilation.
        mask = np.tile(used, size)
        found = fit_mixture(
            likelihoods.T * mask, counts=cells[rows, labels], prior=prior * mask / mask.sum()
        )
        shares = found.weights.reshape(size, -1)[:, used]
        return TemperedMixture(shares, _POWERS[used], _SHIFT), found.gap

    return [fit(_POWERS == 1, _BASE_PRIOR), fit(_POWERS > 0, _TEMPERED_PRIOR)]


def _fit_pool(
    base: TemperedMixture, table: np.ndarray, cells: np.ndarray, epsilon: float
) -> tuple[LogLinearPool, float, np.ndarray]:
    """The log-linear pool, its gap, and each member's share of its scores."""
    size, num_labels = table.shape[1], cells.shape[1]

    def by_column(*values: float) -> np.ndarray:
        """For ln p, -ln(1 - p), p, the base's ln q, the constant and the context."""
        return np.repeat(np.array(values, float), [size, size, size, 1, 1, num_labels])

    # The pool is drawn to halfway between the base and an even pool of all the members.
    penalty = ridge.Penalty(
        centre=by_column(0.2 / size, 0.3 / size, 0, 0.5, 0, 0),
        common=by_column(20, 20, 20 / 16, 5, 1, 1),
        specific=by_column(100, 100, 100 / 16, 100, 2, 25),
        negative=by_column(300, 300, 300 / 16, 300, 0, 0),
    )
    pool = LogLinearPool(base, np.zeros(0), np.zeros(0), epsilon)  # Its features need no more.
    columns = blocks.map_rows(_features, pool, table)
    design = ridge.Design(columns[:, :-1], columns[:, -1])
    parameters, gap = ridge.minimise(design, cells.T.copy(), penalty)
    coefficients, confusion = np.split(parameters, [-num_labels], 1)

    # The scores' variance is the sum of each term's covariance with them.
    scores = design.scores(parameters)
    terms = (parameters * design.transposed(cells.sum(1) * (scores - scores.mean(0)))).sum(0)
    own = terms[: 3 * size].reshape(3, size).sum(0) + terms[3 * size] * base.weights[:, 0]
    shares = own.clip(0) if own.max() > 0 else base.weights[:, 0]
    return (
        pool.replace(coefficients=coefficients, confusion=confusion),
        gap,
        np.divide(shares, shares.sum()),
    )


def _losses(
    rule: Rule, base: Rule, table: np.ndarray, soft: np.ndarray, given: Weights
) -> dict[str, Any]:
    """The fields of a `StackFit` that compare it with the base mixture and with each member."""
    losses = blocks.map_rows(_example_losses, (rule, base), table, soft)
    own = losses[2:] @ given.shares()
    means, errors = gains.compare(lambda at: losses[[0, 2 + own.argmin(), 1], at], given)
    return {
        "loss": float(means[0]),
        "own_losses": own,
        "mixture_loss": float(means[2]),
        "gain_errors": errors,
    }


@builds.Tiered
def _likelihoods(rule: TemperedMixture, table: Array, labels: Array) -> Array:
    return arrays.pick(rule.copies(table), labels).reshape(len(labels), -1).T


@builds.Tiered
def _features(pool: LogLinearPool, table: Array) -> Array:
    features, context = pool.features(table)
    return jnp.concatenate([features, context[:, None]], 1)


@builds.Tiered
def _example_losses(rules: tuple[Rule, Rule], table: Array, soft: Array) -> Array:
    members = shift_probs(all_columns(table), _SHIFT, soft.shape[1])
    probs = jnp.concatenate([*(rule.probs(table)[:, None] for rule in rules), members], 1)
    return -(soft[:, None].astype(float) * jnp.log(probs)).sum(2).T
