"""The best list of single literals, by dynamic programming with fixed shapes.

The rules of a list so far leave a subcube: the inputs on which each tested variable has the value
that fails its test. What later rules can do depends on that subcube alone. So the least loss of
reaching a subcube that fixes j variables follows from those that fix j - 1 of them.

The label counts of all subcubes come from moments, the counts of the rows on which every variable
of a set is true, by inclusion and exclusion. Moments add up over rows.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy
from jax import Array
from jax.typing import ArrayLike

from jaxrules import arrays, checks, losses
from jaxrules.rules.decision_list import DecisionList

MOST_WORK = 2**24
_FEW_SETS = 1024  # Up to here a product for each set is quicker than one for each pair of parts.


class _Level(NamedTuple):
    """All sets of j variables, in colexicographic order. Bit i of a mask is for a set's i-th.

    Attributes:
      sets: (sets, j), ascending.
      parents: (sets, j), the place in the level below of each set without its i-th variable.
      subsets: (sets, 2^j), the place among all levels of each subset, by its mask.
    """

    sets: np.ndarray
    parents: np.ndarray
    subsets: np.ndarray


def best_decision_list(
    x: ArrayLike, counts: ArrayLike, max_rules: int, *, loss: str = "log"
) -> DecisionList:
    """The list of single literals with the least loss, under `jit`, `vmap` and `grad`.

    Of lists that tie, it takes a shortest. The work grows as (4 n)^max_rules / max_rules!, and
    `fit_decision_list` serves where that is too much. Bad values never raise: they give NaN leaves.

    Args:
      x: (m, n) Booleans, or zeros and ones.
      counts: (m, K), the weight of each label in each row, such as `jax.nn.one_hot(y, K)`.
      max_rules: the most rules, not counting the default.
      loss: "log" or "quadratic".

    Returns:
      A list whose leaves are the observed frequencies, with min(`max_rules`, n) conditions. Those
      that it does not need come last, and never hold.

    >>> rule = best_decision_list([[0, 0], [0, 1], [1, 1]], [[3, 1], [0, 2], [0, 5]], max_rules=1)
    >>> rule.probs([[1, 0], [0, 1]]).tolist()
    [[0.75, 0.25], [0.0, 1.0]]
    """
    x, counts = arrays.as_leaf(x), arrays.as_leaf(counts)
    chex.assert_rank([x, counts], 2)
    chex.assert_equal_shape_prefix([x, counts], 1)
    max_rules = checks.count("max_rules", max_rules, least=0)
    if work(x.shape[1], max_rules) > MOST_WORK:
        raise ValueError(
            f"max_rules={max_rules} on {x.shape[1]} variables leaves too many subcubes to list. "
            "Lower it, or use fit_decision_list."
        )
    return _best_list(x, counts, max_rules, losses.read_loss(loss).name)


def num_sets(variables: int, size: int) -> int:
    """How many sets have at most `size` variables."""
    return sum(math.comb(variables, j) for j in range(min(size, variables) + 1))


def work(variables: int, max_rules: int) -> int:
    """The products for each label that turn moments into the counts of all subcubes."""
    return sum(math.comb(variables, j) * 4**j for j in range(min(max_rules, variables) + 1))


@jax.default_matmul_precision("highest")
def moments(x: Array, counts: Array, max_rules: int) -> Array:
    """(K, sets): the label counts of the rows of Booleans `x` that are true on each set."""
    levels = _levels(x.shape[1], max_rules)
    columns, true_on = x.T, [jnp.ones((1, len(x)), bool)]
    is_small = num_sets(x.shape[1], max_rules) <= _FEW_SETS or len(levels) == 1
    for level in levels[1 : None if is_small else -1]:
        true_on.append(true_on[-1][level.parents[:, -1]] & columns[level.sets[:, -1]])
    table = jnp.concatenate(true_on).astype(counts.dtype)
    if is_small:
        return jnp.einsum("mk,cm->kc", counts, table)
    # A set is its last variable with the rest, so the largest level need not be written out.
    pairs = jnp.einsum("kvm,cm->kvc", counts.T[:, None] * columns[None].astype(table.dtype), table)
    last = np.concatenate([level.sets[:, -1] for level in levels[1:]])
    rest = np.concatenate([_parent_rows(level)[:, -1] for level in levels[1:]])
    return jnp.concatenate([counts.sum(0)[:, None], pairs[:, last, rest]], 1)


@jax.default_matmul_precision("highest")
def search(moments: Array, variables: int, max_rules: int, loss: str) -> tuple[DecisionList, Array]:
    """The best list for these `moments`, and the (leaves, K) label counts of its leaves."""
    levels = _levels(variables, max_rules)
    counts = jnp.concatenate([_subcube_counts(moments, level) for level in levels], 1)
    costs = losses.FROM_COUNTS[loss](frequencies(counts, 0), counts, 0)
    # Each rule is charged a rounding error, so that one that gains nothing is left out.
    charge = 64 * jnp.finfo(moments.dtype).eps * moments[:, 0].sum()
    by_level = jnp.split(costs, np.cumsum([level.subsets.size for level in levels[:-1]], dtype=int))
    spent = [jnp.zeros_like(by_level[0])]
    for level, cost in zip(levels[1:], by_level[1:], strict=True):
        ways = (_by_variable(spent[-1], cost, level, i) for i in range(level.sets.shape[1]))
        spent.append(functools.reduce(jnp.minimum, ways) + charge)
    conditions, leaves = _walk_back(levels, jnp.concatenate(spent), costs)
    taken = jnp.where(leaves[:, None] < 0, 0, counts.T[leaves])
    return DecisionList(conditions[:, None], frequencies(taken, 1)), taken


def frequencies(counts: Array, axis: int) -> Array:
    """Each label's share of the counts; equal shares where there are none."""
    sizes = counts.sum(axis, keepdims=True)
    return jnp.where(sizes == 0, 1 / counts.shape[axis], counts / jnp.where(sizes == 0, 1, sizes))


@functools.partial(jax.jit, static_argnames=("max_rules", "loss"))
def _best_list(x: Array, counts: Array, max_rules: int, loss: str) -> DecisionList:
    x, counts = arrays.as_float(x), arrays.as_float(counts)
    sums = moments(x == 1, jax.lax.stop_gradient(counts), max_rules)
    rule, _ = search(sums, x.shape[1], max_rules, loss)
    # From the rows, since the differences of moments can lose a small weight.
    leaves = frequencies(jax.ops.segment_sum(counts, rule.fired(x), len(rule.leaves)), 1)
    valid = ((x == 0) | (x == 1)).all() & (counts >= 0).all() & (counts.sum() < jnp.inf)
    return rule.replace(leaves=jnp.where(valid, leaves, jnp.nan))


def _subcube_counts(moments: Array, level: _Level) -> Array:
    """(K, sets * 2^j). Within a set, a subcube's mask holds the values of its variables."""
    signs: np.ndarray = np.ones((1, 1))
    for _ in level.sets.T:
        signs = np.kron(signs, [[1, 0], [-1, 1]])
    counts = jnp.tensordot(moments[:, level.subsets], signs.astype(moments.dtype), 1)
    return jnp.maximum(counts, 0).reshape(len(moments), -1)


def _by_variable(spent: Array, cost: Array, level: _Level, i: int) -> Array:
    """The least loss of reaching each subcube by a last rule that tests its i-th variable."""
    half = level.subsets.shape[1] // 2
    before = spent.reshape(-1, half)[level.parents[:, i]].reshape(-1, 1, 2**i)
    return (before + cost.reshape(-1, 2, 2**i)[:, ::-1]).ravel()


def _walk_back(levels: list[_Level], spent: Array, costs: Array) -> tuple[Array, Array]:
    """The best list's conditions, and the subcube of each leaf, or -1 for an unused one."""
    end, most = (spent + costs).argmin(), len(levels) - 1
    if not most:
        return jnp.zeros((0, 4)), end[None]

    # The sets of all levels in one table, with each one's first subcube and its parents' rows.
    def table(part: Callable[[_Level], np.ndarray]) -> Array:
        padded = (np.pad(part(level), ((0, 0), (0, most - j))) for j, level in enumerate(levels))
        return jnp.asarray(np.concatenate(list(padded)))

    lengths = np.arange(most + 1).repeat([len(level.sets) for level in levels])
    sizes, starts = jnp.asarray(lengths), jnp.asarray(np.cumsum(2**lengths) - 2**lengths)
    sets, parents = table(lambda level: level.sets), table(_parent_rows)
    bits = 2 ** jnp.arange(most)

    def undo(place: tuple[Array, Array], j: Array) -> tuple[Any, tuple[Array, Array]]:
        row, mask = place
        masks = mask // (2 * bits) * bits + mask % bits  # Without the i-th bit.
        taken = starts[row] + (mask ^ bits)
        totals = jnp.where(bits < 2**j, spent[starts[parents[row]] + masks] + costs[taken], jnp.inf)
        i, is_used = totals.argmin(), sizes[row] == j
        limits = jnp.where(mask & bits[i], jnp.array([-jnp.inf, 0.5]), jnp.array([0.5, jnp.inf]))
        condition = jnp.hstack([sets[row, i].astype(float), limits, 0.0])
        moved = (parents[row, i], masks[i]), (condition, taken[i])
        return optax.tree.where(is_used, moved, (place, (jnp.zeros(4), -1)))

    row = (starts <= end).sum() - 1
    _, found = jax.lax.scan(undo, (row, end - starts[row]), jnp.arange(1, most + 1), reverse=True)
    return found[0], jnp.append(found[1], end)


def _parent_rows(level: _Level) -> np.ndarray:
    j = level.sets.shape[1]
    return level.subsets[:, 2**j - 1 - 2 ** np.arange(j)]


@functools.lru_cache(8)
def _levels(variables: int, max_rules: int) -> list[_Level]:
    levels = [_Level(np.zeros((1, 0), int), np.zeros((1, 0), int), np.zeros((1, 1), int))]
    for j in range(1, min(max_rules, variables) + 1):
        below = [math.comb(last, j - 1) for last in range(variables)]
        rest = np.concatenate(list(map(np.arange, below)))
        sets = np.c_[levels[-1].sets[rest], np.arange(variables).repeat(below)]
        # The combinatorial number system gives each subset's rank among those of its size.
        ranks, sizes = np.zeros((len(sets), 1), int), np.zeros(1, int)
        for column in sets.T:
            longer = ranks + scipy.special.comb(column[:, None], sizes + 1).round().astype(int)
            ranks, sizes = np.c_[ranks, longer], np.r_[sizes, sizes + 1]
        starts = np.cumsum([0, *(len(level.sets) for level in levels)])
        levels.append(_Level(sets, ranks[:, 2**j - 1 - 2 ** np.arange(j)], starts[sizes] + ranks))
    return levels
