"""Empirical risk minimisation over lists of single literals, by dynamic programming with bounds.

What the rest of a list can do depends only on the rows that its first rules leave. So the search
lengthens all lists a rule at a time, and of those that leave the same rows it keeps the cheapest.
It drops a list once its loss so far, plus what no rules could save on its remaining rows, reaches
that of the best list found.
"""

from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from jaxrules import text
from jaxrules.learners.decision_list.leaves import least_loss

MOST_CELLS = 2**25  # Of the table of rows by splits.
_OPERATIONS = 1e11  # The default budget: about ten seconds.
_BLOCK = 2**21  # The entries in an intermediate array.
_ROUNDING = 1e-13  # In the mean loss.


class BestList(NamedTuple):
    """A list's literals, 2i for split i and 2i + 1 for its negation; its mean loss; its gap."""

    literals: tuple[int, ...]
    loss: float
    gap: float


class _Prefixes(NamedTuple):
    """The first rules of several lists.

    Attributes:
      literals: (lists, rules).
      spent: the loss on the rows that these rules take.
      stopped: the loss if a default leaf follows.
      bound: a loss that no continuation beats.
    """

    literals: np.ndarray
    spent: np.ndarray
    stopped: np.ndarray
    bound: np.ndarray

    def take(self, index: np.ndarray | slice) -> "_Prefixes":
        return _Prefixes(*(field[index] for field in self))


def minimise(
    splits: np.ndarray,
    counts: np.ndarray,
    loss: str,
    max_rules: float,
    max_states: int | None,
    allowed: np.ndarray,
) -> BestList:
    """The list of least loss, or the best found within the budget.

    Args:
      splits: (n, variables) Booleans.
      counts: (n, K), the weight of each label in each row.
      max_states: how many partial lists may be extended.
      allowed: (2 * variables,), marks the literals that rules may use.
    """
    first, group = _distinct(np.packbits(splits, 1))
    merged = np.zeros((len(first), counts.shape[1]))
    np.add.at(merged, group, counts)
    search = _BranchAndBound(splits[first], merged, loss, allowed)
    if max_states is None:
        max_states = max(int(_OPERATIONS / search.operations_per_state), 1)
    prefixes = search.root
    with text.progress(max_states, "list") as bar:
        for rules_left in range(int(min(max_rules, splits.shape[1])), 0, -1):
            max_states -= len(prefixes.spent)
            # Of the budget, each later length may spend its share and what earlier ones left.
            room = max(max_states // min(rules_left - 1, 8), 1) if rules_left > 1 else 0
            prefixes = search.lengthen(prefixes, room, bar)
            if not len(prefixes.spent):
                break
    gap = search.best.loss - search.unexplored
    return search.best._replace(gap=gap if gap > _ROUNDING else 0.0)


def _distinct(bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row of bytes first occurs, and which of them each row is."""
    rows = np.ascontiguousarray(bits).view(f"V{bits.shape[1]}")[:, 0]
    return np.unique(rows, return_index=True, return_inverse=True)[1:]


class _BranchAndBound:
    """Holds the best list so far, and a bound on the lists that the budget left unexplored."""

    def __init__(
        self, splits: np.ndarray, counts: np.ndarray, loss: str, allowed: np.ndarray
    ) -> None:
        self.barred = np.where(allowed, 0, np.inf).reshape(1, -1, 2)
        self.loss, self.total, self.splits = loss, counts.sum(), splits.astype(float)
        self.sums = np.c_[counts, least_loss(counts, loss)].T
        self.failing = np.packbits(np.stack([~splits.T, splits.T], 1), -1).reshape(
            2 * splits.shape[1], -(-len(splits) // 8)
        )
        whole = self.sums.sum(1)[None]
        self.root = _Prefixes(np.zeros((1, 0), int), np.zeros(1), self._leaf(whole), np.zeros(1))
        self.best = BestList((), float(self.root.stopped[0]), 0.0)
        self.unexplored = np.inf
        self.operations_per_state = (splits.shape[1] + 50) * len(self.sums) * (len(splits) + 1000)

    def lengthen(self, prefixes: _Prefixes, room: int, bar: tqdm) -> _Prefixes:
        """Tries every next rule. Returns at most `room` of the longer lists, to be continued."""
        step = max(_BLOCK // (len(self.sums) * max(self.splits.shape)), 1)
        kept: list[_Prefixes] = []
        for start in range(0, len(prefixes.spent), step):
            block = prefixes.take(slice(start, start + step))
            kept.append(self._children(block, continued=room > 0))
            if sum(len(part.spent) for part in kept) > 4 * room:
                kept = [self._sift(kept, room)]
            bar.update(len(block.spent))
        return self._sift(kept, room)

    def _children(self, parents: _Prefixes, continued: bool) -> _Prefixes:
        remaining = np.unpackbits(self._remaining(parents), axis=1, count=len(self.splits))
        sums = remaining[:, None] * self.sums
        inside = (sums.reshape(-1, len(self.splits)) @ self.splits).reshape(*sums.shape[:2], -1).mT
        taken = np.stack([inside, (sums.sum(2)[:, None] - inside).clip(min=0)], 2)
        leaves = self._leaf(taken)
        spent = parents.spent[:, None, None] + leaves + self.barred
        stopped = spent + leaves[..., ::-1]
        bound = spent + taken[..., ::-1, -1] / self.total
        spent, stopped, bound = (a.reshape(len(a), -1) for a in (spent, stopped, bound))

        parent, literal = np.unravel_index(stopped.argmin(), stopped.shape)
        if stopped[parent, literal] < self.best.loss - _ROUNDING:
            literals = (*parents.literals[parent].tolist(), int(literal))
            self.best = BestList(literals, float(stopped[parent, literal]), 0.0)

        takes_rows = taken[..., :-1].any(-1).reshape(bound.shape)
        index = (continued & takes_rows & (bound < self.best.loss - _ROUNDING)).nonzero()
        longer = np.c_[parents.literals[index[0]], index[1]]
        return _Prefixes(longer, spent[index], stopped[index], bound[index])

    def _sift(self, parts: list[_Prefixes], room: int) -> _Prefixes:
        """Of the lists that might still win, the cheapest for each set of remaining rows."""
        prefixes = _Prefixes(*map(np.concatenate, zip(*parts, strict=True)))
        prefixes = prefixes.take(prefixes.bound < self.best.loss - _ROUNDING)
        # Lists that leave the same rows differ in `stopped` just as they do in `spent`.
        prefixes = prefixes.take(prefixes.stopped.argsort(kind="stable"))
        first = np.sort(_distinct(self._remaining(prefixes))[0])
        self.unexplored = prefixes.bound[first[room:]].min(initial=self.unexplored)
        return prefixes.take(first[:room])

    def _remaining(self, prefixes: _Prefixes) -> np.ndarray:
        """The rows that each list leaves, as bits."""
        remaining = np.full((len(prefixes.spent), self.failing.shape[1]), 255, np.uint8)
        for literals in prefixes.literals.T:
            remaining &= self.failing[literals]
        return remaining

    def _leaf(self, sums: np.ndarray) -> np.ndarray:
        return least_loss(sums[..., :-1], self.loss) / self.total
