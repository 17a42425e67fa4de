"""Automata in Graphviz's DOT language."""

import shutil
import subprocess
from collections.abc import Hashable, Sequence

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


def draw(transitions: np.ndarray, notes: Sequence[str], alphabet: Sequence[Hashable]) -> Drawing:
    """The states that (S, A, S) `transitions` reach, each with its note, and the moves above 0."""
    edges = transitions.sum(1) > 0
    lines = ["rankdir=LR", "start [shape=point]", "start -> 0"]
    for state in tables.reachable(np.where(edges, np.arange(len(edges)), tables.OPEN)):
        lines.append(f'{state} [label="q{state}\\n{_escape(notes[state])}"]')
        for target in np.flatnonzero(edges[state]):
            label = _edge_label(transitions[state, :, target], alphabet)
            lines.append(f'{state} -> {target} [label="{label}"]')
    return Drawing("\n  ".join(["digraph {", *lines]) + "\n}\n")


def _edge_label(probs: np.ndarray, alphabet: Sequence[Hashable]) -> str:
    def name(letter: int) -> str:
        token, chance = str(alphabet[letter]), f"{probs[letter]:.2f}"
        shown = token if token.strip() and "," not in token else repr(token)
        return shown if chance == "1.00" else f"{shown} ({chance})"

    letters = np.flatnonzero(probs)
    names = [name(letter) for letter in letters[:MOST_LETTERS]]
    if len(letters) > MOST_LETTERS:
        names.append(f"and {len(letters) - MOST_LETTERS} more")
    return _escape(", ".join(names))


def _escape(text: str) -> str:
    """Keeps text from being read as DOT, as one of its escapes or as an HTML entity."""
    text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
