"""Ways to tear part of a DFA out, so that a search can build it again.

Each takes a `Site`, and returns a table that is open where the damage was done.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxrules.learners.acceptor import tables
from jaxrules.learners.acceptor.suffixes import DEPTH, Suffixes
from jaxrules.learners.acceptor.tables import OPEN


class Site(NamedTuple):
    """A table and its (K, S) label counts, and the strings with their (K, m) labels and loads."""

    table: np.ndarray
    counts: np.ndarray
    suffixes: Suffixes
    labels: np.ndarray
    loads: np.ndarray
    rng: np.random.Generator

    def steps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The string, state and next letter at each step of a loaded string. The end is A."""
        strings, states, rests = self.suffixes.run(self.table)[2]
        order = np.flatnonzero(self.loads[strings] > 0)
        order = order[strings[order].argsort(kind="stable")]
        letters = self.suffixes.first[rests[order]] % (self.table.shape[1] + 1)
        self.suffixes.work += 10 * len(order)
        return strings[order], states[order], letters

    def frayed(self, table: np.ndarray, most: float) -> np.ndarray:
        """The table with a random share of its transitions opened."""
        return np.where(self.rng.random(table.shape) < self.rng.uniform(0, most), OPEN, table)


Damage = Callable[[Site], np.ndarray]


def with_new_start(harm: Damage) -> Damage:
    """Now and then also gives the table a start of its own. No repair could: state 0 stays."""

    def both(site: Site) -> np.ndarray:
        table = harm(site)
        if site.rng.random() > 0.25:
            return table
        return np.where(table == OPEN, OPEN, table + 1)[[0, *range(len(table))]]

    return both


def scattered(site: Site) -> np.ndarray:
    """Removes states and transitions at random."""
    is_lost = site.rng.random(len(site.table)) < site.rng.uniform(0, 0.4)
    return site.frayed(tables.without(site.table, is_lost), 0.4)


def far(site: Site) -> np.ndarray:
    """Removes the states far from the start, which rest on the choices made nearer to it."""
    size, rng = len(site.table), site.rng
    depths = np.arange(size) / size * rng.uniform(0.5, 1.5, size)
    return site.frayed(tables.without(site.table, depths >= rng.uniform(0.1, 1)), 0.3)


def mistaken(site: Site) -> np.ndarray:
    """Removes the states that make the mistakes, and little else."""
    mistakes = (site.counts.sum(0) - site.counts.max(0))[: len(site.table)]
    if not mistakes.any():
        return one_state(site)
    is_lost = mistakes >= site.rng.random() * mistakes.max()
    return site.frayed(tables.without(site.table, is_lost), 0.1)


def little_used(site: Site) -> np.ndarray:
    """Opens the transitions that rest on few strings, and so removes the states behind them."""
    strings, states, letters = site.steps()
    traffic = np.zeros(np.add(site.table.shape, (0, 1)))
    np.add.at(traffic, (states, letters), site.loads[strings])
    levels = traffic.max() ** site.rng.uniform(0, 0.7) * site.rng.random(site.table.shape) ** 2
    table = np.where(traffic[:, :-1] < levels, OPEN, site.table)
    return tables.keep(table, tables.reachable(table))


def suspect(site: Site) -> np.ndarray:
    """Opens the transitions whose strings are often mislabelled, or need rare transitions.

    A wrong merge near the start does harm only far from it, but to all the strings that pass it.
    """
    strings, states, letters = site.steps()
    size, end = site.table.shape
    edges, loads = states * (end + 1) + letters, site.loads[strings]
    hits = site.labels[site.counts.argmax(0)[states], strings] / site.labels.sum(0)[strings]
    shares = loads / np.bincount(edges, loads)[edges]
    blame = np.bincount(strings, shares + (letters == end) * (1 - hits))[strings]
    excess = np.bincount(edges, blame - blame[letters == end].mean(), size * (end + 1))
    worst = np.argsort(-excess.reshape(size, -1)[:, :end].ravel())
    table = site.table.copy()
    table.flat[worst[: int(table.size ** site.rng.uniform(0.2, 0.7))]] = OPEN
    return table


def one_state(site: Site) -> np.ndarray:
    """Removes one state, which may be the double of another."""
    size = len(site.table)
    return tables.without(site.table, np.arange(size) == site.rng.integers(size))


def discordant(site: Site) -> np.ndarray:
    """Opens a transition that seems wrongly merged, or gives it a new state or a copy of its own.

    A repair would seldom choose that: it charges the strings in a new state at bigram rates.
    """
    table, rng = site.table.copy(), site.rng
    odds = ((_discord(site) + 0.1) * (table != OPEN)).ravel()
    if not odds.any():
        return table
    edge, kind = rng.choice(table.size, p=odds / odds.sum()), rng.integers(3)
    row = site.table[table.flat[edge]] if kind == 1 else np.full(table.shape[1], OPEN)
    table.flat[edge] = len(table) if kind else OPEN
    return np.vstack([table, row]) if kind else table


def _discord(site: Site) -> np.ndarray:
    """For each transition, the nats by which its strings' next few letters differ from others'."""
    strings, states, letters = site.steps()
    loads, width = site.loads[strings], site.table.shape[1] + 1
    steps, size = states * width + letters, len(site.table) * width
    rates = np.bincount(steps, loads)[steps] / np.bincount(states, loads)[states]
    scores = np.zeros(size)
    for lag in range(1, DEPTH):
        later = np.flatnonzero(strings[lag:] == strings[:-lag]) + lag
        sources, weights = steps[later - lag], loads[later]
        same, total = (_totals(sources * size + key[later], weights) for key in (steps, states))
        # A log likelihood ratio, less the half nat that each free rate gains by chance.
        gains = np.log(same / total / rates[later]) - (1 / same - 1 / total) / 2
        scores = np.maximum(scores, np.bincount(sources, gains * weights, size))
    site.suffixes.work += 10 * DEPTH * len(strings)
    return scores.reshape(-1, width)[:, :-1]


def _totals(keys: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each key, the weight of all that equal it."""
    index = np.unique(keys, return_inverse=True)[1]
    return np.bincount(index, weights)[index]
