"""`fit_acceptor` with default settings, each in a new process, beside AALpy's EDSM."""

import csv
import multiprocessing
import pathlib
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from timing import optional

import jaxrules
from jaxrules import text

DATA = pathlib.Path(__file__).parents[3] / "shared" / "data" / "acceptors"
LIMIT, PEER_LIMIT = 60, 30  # Seconds.
HEADER = ["data", "method", "states", "accuracy", "seconds", "EDSM's accuracy", "seconds"]


class Split(NamedTuple):
    strings: Sequence[str]
    labels: np.ndarray
    tests: Sequence[str]
    truth: np.ndarray

    def noisy(self, seed: int) -> "Split":
        flips = np.random.default_rng(seed).permutation(len(self.labels)) < len(self.labels) / 10
        return self._replace(labels=self.labels ^ flips)


def at_random(labels: dict[str, int]) -> Split:
    """The distinct strings, sorted: four fifths to train on, in one fixed shuffle."""
    strings = np.array(sorted(labels))[np.random.default_rng(0).permutation(len(labels))].tolist()
    truth, cut = np.array([labels[string] for string in strings]), int(0.8 * len(strings))
    return Split(strings[:cut], truth[:cut], strings[cut:], truth[cut:])


def read_rows(name: str) -> list[dict[str, str]]:
    with open(DATA / f"{name}.csv", newline="") as file:
        return list(csv.DictReader(file))


def subregular(name: str) -> Split:
    def part(split: str) -> tuple[list[str], np.ndarray]:
        rows = [row for row in read_rows(name) if row["split"] == split]
        return [row["string"] for row in rows], np.array([int(row["label"]) for row in rows])

    return Split(*part("train"), *part("test_long"))


def random_dfa(states: int, letters: str, count: int, seed: int) -> Split:
    rng = np.random.default_rng(seed)
    table = rng.integers(states, size=(states, len(letters)))
    dfa = jaxrules.DFA(table, rng.permutation(states) % 2, tuple(letters))
    strings = ["".join(rng.choice(list(letters), size)) for size in rng.integers(21, size=count)]
    return at_random(dict(zip(strings, dfa.predict(strings), strict=True)))


def splits(seed: int) -> Iterator[tuple[str, Split]]:
    yield "random DFA, 40 states, 10% noise", random_dfa(40, "ab", 5000, seed).noisy(seed)
    if not DATA.is_dir():
        print("Skipping the public data, as ../shared/data/acceptors is absent.")
        return
    for name in "subregular_sl", "subregular_tsl2":
        yield name, subregular(name)
        yield f"{name}, 10% noise", subregular(name).noisy(seed)
    for name in "stamina_02", "stamina_07":
        strings, labels = jaxrules.read_abbadingo(DATA / f"{name}.dat")
        yield name, at_random(dict(zip(map("".join, strings), labels, strict=True)))
    yield "splice", at_random({r["sequence"]: int(r["class"] != "N") for r in read_rows("splice")})


def ours(split: Split, seed: int) -> list[str]:
    alphabet = set("".join([*split.strings, *split.tests]))
    started = time.perf_counter()
    fit = jaxrules.fit_acceptor(split.strings, split.labels, seed=seed, alphabet=alphabet)
    seconds = time.perf_counter() - started
    accuracy = np.mean(fit.predict(split.tests) == split.truth)
    return [fit.method, str(fit.states), f"{accuracy:.3f}", f"{seconds:.1f}"]


def edsm(split: Split) -> list[str]:
    from aalpy.learning_algs import run_EDSM

    examples = dict(zip(map(tuple, split.strings), map(bool, split.labels), strict=True))
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):  # Of the states that no string labels.
        dfa = run_EDSM(list(examples.items()), "dfa", "sink_state", print_info=False)
    seconds = time.perf_counter() - started

    def accepts(string: str) -> bool:
        state = dfa.initial_state
        for letter in string:
            state = state.transitions.get(letter, state)
        return bool(state.is_accepting)

    return [f"{np.mean(list(map(accepts, split.tests)) == split.truth):.3f}", f"{seconds:.1f}"]


def within(limit: float, run: Callable[..., list[str]], *arguments: object) -> list[str] | None:
    """Runs in a new process, so that compilation counts and an overrun can be ended."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            cells = pool.apply_async(run, arguments).get(limit)
        except multiprocessing.TimeoutError:
            return None
        pool.close()
        pool.join()
    return cells


def report(seed: int) -> str:
    has_peer = optional("aalpy") is not None
    rows = [
        [
            name,
            *(within(LIMIT, ours, split, seed) or ["", "", "", f">{LIMIT}"]),
            *(
                (within(PEER_LIMIT, edsm, split) or ["", f">{PEER_LIMIT}"])
                if has_peer
                else ["", ""]
            ),
        ]
        for name, split in splits(seed)
    ]
    return str(text.Grid(HEADER, rows, left=(0, 1)))
