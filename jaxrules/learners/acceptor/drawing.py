"""Automata in Graphviz's DOT language."""

import shutil
import subprocess
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from jaxrules.learners.acceptor import tables

MOST_LETTERS = 8  # On one edge.
MOST_EDGES = 400  # Graphviz takes minutes to lay out many more, and nobody could read them.


class Drawing(str):
    """DOT source. A notebook shows it as a picture where Graphviz is installed, else as text."""

    def __repr__(self) -> str:
        return str(self)

    def svg(self) -> str:
        """The picture, made by Graphviz's `dot` program."""
        if not shutil.which("dot"):
            raise FileNotFoundError("A picture needs Graphviz's dot program on the PATH.")
        done = subprocess.run(
            ["dot", "-Tsvg"], input=self, capture_output=True, encoding="utf-8", check=True
        )
        return done.stdout

    def _repr_svg_(self) -> str | None:
        return self.svg() if shutil.which("dot") and self.count(" -> ") <= MOST_EDGES else None


class Moves(NamedTuple):
    """Transitions: from which state, on which letter, to which state, and how likely."""

    states: np.ndarray
    letters: np.ndarray
    targets: np.ndarray
    probs: np.ndarray


def draw(moves: Moves, notes: Sequence[str], alphabet: Sequence[Hashable]) -> Drawing:
    """The states that the moves reach, each with its note, and the moves."""
    edges: list[dict[int, list[str]]] = [{} for _ in notes]
    for state, letter, target, prob in zip(*moves, strict=True):
        edges[state].setdefault(target, []).append(_name(alphabet[letter], prob))
    successors = np.full((len(notes), len(notes)), tables.OPEN)
    successors[moves.states, moves.targets] = moves.targets
    lines = ["rankdir=LR", "start [shape=point]", "start -> 0"]
    for state in tables.reachable(successors):
        lines.append(f'{state} [label="q{state}\\n{_escape(notes[state])}"]')
        for target, names in sorted(edges[state].items()):
            more = [f"and {len(names) - MOST_LETTERS} more"] if names[MOST_LETTERS:] else []
            label = _escape(", ".join(names[:MOST_LETTERS] + more))
            lines.append(f'{state} -> {target} [label="{label}"]')
    return Drawing("\n  ".join(["digraph {", *lines]) + "\n}\n")


def _name(letter: Hashable, prob: float) -> str:
    token, chance = str(letter), f"{prob:.2f}"
    shown = token if token.strip() and "," not in token else repr(token)
    return shown if chance == "1.00" else f"{shown} ({chance})"


def _escape(text: str) -> str:
    """Keeps text from being read as DOT, as one of its escapes or as an HTML entity."""
    text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
