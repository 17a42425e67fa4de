"""`fit_acceptor` and `fit_sequences` with default settings, each in a new process.

The peer is AALpy's EDSM, on the data that is small enough for it. This takes about 25 minutes.
"""

import csv
import gzip
import math
import multiprocessing
import pathlib
import tempfile
import time
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats
from timing import optional

import jaxrules
from jaxrules import text

DATA = pathlib.Path(__file__).parents[3] / "shared" / "data" / "acceptors"
LIMIT, PEER_LIMIT = 180, 30  # Seconds.
HEADER = ["data", "method", "states", "accuracy", "balanced rate", "seconds", "EDSM's accuracy"]
ABBADINGO = (64, 2499), (128, 7553), (128, 10_723), (256, 28_413), (512, 87_500)


class Split(NamedTuple):
    strings: Sequence[Sequence[Hashable]]
    labels: np.ndarray
    tests: Sequence[Sequence[Hashable]]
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


def abbadingo(states: int, count: int, seed: int) -> Split:
    """Abbadingo One's recipe: a random DFA of about this size and of the usual depth."""
    rng, nodes, bits = np.random.default_rng(seed), round(1.25 * states), 2 * math.log2(states)
    depth = None
    while depth != round(bits - 2):
        table, reached, depth = rng.integers(nodes, size=(nodes, 2)), {0}, 0
        while further := set(table[list(reached)].flat) - reached:
            reached, depth = reached | further, depth + 1
    dfa = jaxrules.DFA(table, rng.integers(2, size=nodes), ("0", "1"))
    numbers = rng.choice(2 ** round(bits + 4) - 1, count + 1800, replace=False)
    strings = [format(number + 1, "b")[1:] for number in numbers]
    labels = dfa.predict(strings)
    return Split(strings[:count], labels[:count], strings[count:], labels[count:])


def handshake(seed: int) -> Split:
    """Every prefix of random traces, and of each departure from a handshake of four steps."""
    rng, letters = np.random.default_rng(seed), list("hkcfxyz")
    traces = ["".join(trace) for trace in rng.choice(letters, (300, 10))]
    traces += ["hkcf"[:n] + letter for n in range(5) for letter in letters]
    strings = [trace[:n] for trace in traces for n in range(1, len(trace) + 1)]
    tests = ["hkcf"[:n] + tail for n in range(1, 5) for tail in ("", "hk", "xf", "fff")]
    steps = [np.array([len(s) * "hkcf".startswith(s) for s in part]) for part in (strings, tests)]
    return Split(strings, steps[0], tests, steps[1])


def stamina(path: pathlib.Path) -> Split:
    """Holds out a fifth of the distinct strings. The others keep their repeats."""
    with tempfile.TemporaryDirectory() as folder:
        plain = pathlib.Path(folder) / "strings.dat"
        plain.write_bytes((gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()))
        strings, labels = jaxrules.read_abbadingo(plain)
    rows = [(tuple(map(int, s)), label) for s, label in zip(strings, labels, strict=True)]
    distinct = sorted(set(rows))
    order = np.random.default_rng(0).permutation(len(distinct))
    held = {distinct[row] for row in order[: len(distinct) // 5]}
    words, y = zip(*(row for row in rows if row not in held), strict=True)
    tests, truth = zip(*sorted(held), strict=True)
    return Split(words, np.array(y), tests, np.array(truth))


def splice(names: dict[str, int]) -> Split:
    return at_random({row["sequence"]: names[row["class"]] for row in read_rows("splice")})


def splits(seed: int) -> Iterator[tuple[str, Split, int]]:
    """Each problem's name and data, and the seed of its fit."""
    for states in 10, 30, 50:
        split = random_dfa(states, "ab", 5000, seed).noisy(seed)
        yield f"random DFA, {states} states, 10% noise", split, seed
    for own in range(seed, seed + 5):
        yield f"handshake, seed {own}", handshake(own), own
    for states, count in ABBADINGO:
        yield f"Abbadingo, {states} states, {count:,} strings", abbadingo(states, count, seed), seed
    if not DATA.is_dir():
        print("Skipping the public data, as ../shared/data/acceptors is absent.")
        return
    for name in "subregular_sl", "subregular_tsl2":
        yield name, subregular(name), seed
        yield f"{name}, 10% noise", subregular(name).noisy(seed), seed
    yield "splice, 2 classes", splice({"N": 0, "EI": 1, "IE": 1}), seed
    yield "splice, 3 classes", splice({"N": 0, "EI": 1, "IE": 2}), seed
    for number, path in enumerate(sorted(DATA.glob("stamina_*"))):
        letters, share = (2, 5, 10, 20, 50)[number // 4], 2 ** -(number % 4)
        yield f"{path.name.partition('.')[0]}, {letters} letters, {share:.1%}", stamina(path), seed


def ours(split: Split, seed: int) -> list[str]:
    alphabet = set().union(*split.strings, *split.tests)
    started = time.perf_counter()
    fit = jaxrules.fit_acceptor(split.strings, split.labels, seed=seed, alphabet=alphabet)
    seconds = time.perf_counter() - started
    hits = fit.predict(split.tests) == split.truth
    # StaMinA's score: the harmonic mean of the accuracies on the labels.
    rate = stats.hmean([hits[split.truth == label].mean() for label in np.unique(split.truth)])
    return [fit.method, str(fit.states), f"{hits.mean():.4f}", f"{rate:.4f}", f"{seconds:.1f}"]


def hdfs(seed: int) -> list[str]:
    """Trains on 70% of the normal traces, and tests on the rest and on 450 abnormal ones."""
    rng, parts = np.random.default_rng(seed), []
    for name in "normal", "abnormal":
        lines = gzip.decompress((DATA / f"hdfs_{name}.txt.gz").read_bytes()).decode().splitlines()
        parts.append([line.split() for line in rng.permutation(lines) if line.strip()])
    (normal, abnormal), cut = parts, int(0.7 * len(parts[0]))
    started = time.perf_counter()
    fit = jaxrules.fit_sequences(normal[:cut], seed=seed)
    seconds = time.perf_counter() - started
    alarms, caught = (np.sum(~fit.accepts(part)) for part in (normal[cut:], abnormal[:450]))
    logs = fit.log_probability(normal[cut:])
    steps = np.array([len(trace) + 1 for trace in normal[cut:]])
    return [
        f"log loss {-logs[logs > -np.inf].sum() / steps[logs > -np.inf].sum():.3f} a step",
        f"{alarms} false alarms in {len(normal) - cut:,}",
        f"F1 {2 * caught / (caught + alarms + 450):.4f}",
        f"{fit.states} states",
        f"{seconds:.1f} s",
    ]


def edsm(split: Split) -> list[str]:
    from aalpy.learning_algs import run_EDSM

    examples = dict(zip(map(tuple, split.strings), map(bool, split.labels), strict=True))
    with warnings.catch_warnings(action="ignore"):  # Of the states that no string labels.
        dfa = run_EDSM(list(examples.items()), "dfa", "sink_state", print_info=False)

    def accepts(string: Sequence[Hashable]) -> bool:
        state = dfa.initial_state
        for letter in string:
            state = state.transitions.get(letter, state)
        return bool(state.is_accepting)

    return [f"{np.mean(list(map(accepts, split.tests)) == split.truth):.4f}"]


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


def measure(name: str, split: Split, seed: int) -> list[str]:
    cells = within(LIMIT, ours, split, seed) or ["", "", "", "", f">{LIMIT}"]
    if not (name.startswith("subregular") and optional("aalpy")):
        return [name, *cells, ""]
    return [name, *cells, *(within(PEER_LIMIT, edsm, split) or [f">{PEER_LIMIT} s"])]


def report(seed: int) -> str:
    rows = [measure(*problem) for problem in splits(seed)]
    lines = [str(text.Grid(HEADER, rows, left=(0, 1)))]
    if DATA.is_dir():
        rates = [float(row[4] or 0) for row in rows if row[0].startswith("stamina")]
        lines.append(f"StaMinA's mean balanced rate: {np.mean(rates):.3f}")
        for own in range(seed, seed + 5):
            cells = within(LIMIT, hdfs, own) or [f">{LIMIT} s"]
            lines.append(f"HDFS, from normal traces alone, seed {own}: {', '.join(cells)}")
    return "\n".join(lines)
