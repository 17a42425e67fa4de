"""Deterministic automata as (S, A) tables of next states. State 0 is the start."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

OPEN = -1  # A transition that is not decided.
MAX_STATES = 1024


def ends(table: np.ndarray, words: Sequence[Sequence[int]]) -> np.ndarray:
    """The state in which each word leaves a complete table."""
    rows = table.tolist()

    def end(word: Sequence[int]) -> int:
        state = 0
        for letter in word:
            state = rows[state][letter]
        return state

    return np.fromiter(map(end, words), int, len(words))


def walk(rows: list[list[int]], word: Sequence[int]) -> Iterator[int]:
    """The start, and the state after each letter, in a complete table given as lists."""
    return itertools.accumulate(word, lambda state, letter: rows[state][letter], initial=0)


def path(table: np.ndarray, word: Sequence[int]) -> np.ndarray:
    """`walk` for one word."""
    return np.fromiter(walk(table.tolist(), word), int)


def reachable(table: np.ndarray) -> np.ndarray:
    """The states that strings reach, by the first to reach each: equal automata agree on it."""
    order, seen = [0], {0, OPEN}
    for state in order:
        found = [target for target in dict.fromkeys(table[state].tolist()) if target not in seen]
        order += found
        seen.update(found)
    return np.array(order)


def keep(table: np.ndarray, states: np.ndarray) -> np.ndarray:
    """The table of these `states`, numbered in this order. Transitions to others are opened."""
    numbers = np.full(len(table) + 1, OPEN)
    numbers[states] = np.arange(len(states))
    return numbers[table[states]]


def without(table: np.ndarray, is_lost: np.ndarray) -> np.ndarray:
    """`keep` for the start, and the other states that are not lost."""
    return keep(table, np.flatnonzero(np.append(True, ~is_lost[1:])))


def complete(table: np.ndarray) -> np.ndarray:
    """Sends each open transition where most others go: to one state, or round a loop."""
    commonest = target_counts(table).argmax()
    guess = np.arange(len(table))[:, None] if commonest == len(table) else commonest
    return np.where(table == OPEN, guess, table)


def with_sink(table: np.ndarray) -> np.ndarray:
    """Sends each open transition to a new last state, which no letter leaves."""
    return np.pad(
        np.where(table == OPEN, len(table), table), [(0, 1), (0, 0)], constant_values=len(table)
    )


def target_counts(table: np.ndarray) -> np.ndarray:
    """How many transitions enter each state from another, and last, how many are loops."""
    size = len(table)
    targets = np.where(table == np.arange(size)[:, None], size, table)
    return np.bincount(targets[table >= 0], minlength=size + 1)


def minimise(table: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least complete table, with its states' labels, that labels every string alike."""
    blocks, num_blocks = labels, 0
    while num_blocks < (num_blocks := len(np.unique(blocks))):  # Moore's refinement.
        rows = np.column_stack([blocks, blocks[table]])
        _, members, blocks = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    members = np.sort(members)  # The start's block comes first.
    merged = np.argsort(blocks[members])[blocks[table[members]]]
    states = reachable(merged)
    return keep(merged, states), labels[members[states]]
