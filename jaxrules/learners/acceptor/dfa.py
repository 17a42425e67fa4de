"""A deterministic automaton in the user's own letters and labels."""

import dataclasses
import re
from collections.abc import Hashable, Iterable

import numpy as np

from jaxrules.data import frames, strings as words_of
from jaxrules.data.strings import Alphabet, Strings
from jaxrules.learners.acceptor import drawing, tables
from jaxrules.schema import stored

# The syntax has no escapes, and its readers strip blanks and braces and look for these marks.
_UNWRITABLE = re.compile(r'["\\]|->|__start0|doublecircle|^[\s{]|\s$|^$')


@stored(
    "DFA",
    "table labels alphabet",
    added="columns unseen reject_label",
    axes={"table": "S A", "labels": "S", "alphabet": "A"},
)
@dataclasses.dataclass(frozen=True, eq=False)
class DFA:
    """A minimal deterministic automaton, which starts in state 0. A notebook shows its drawing.

    Attributes:
      table: (S, A), the next state for each state and letter.
      labels: (S,), each state's label.
      alphabet: the letters, in the order of the table's columns.
      columns, unseen, reject_label: as in `AcceptorFit`.
    """

    table: np.ndarray
    labels: np.ndarray
    alphabet: Alphabet
    columns: frames.Names | None = None
    unseen: str = "error"
    reject_label: Hashable = None

    def predict(self, x: Strings) -> np.ndarray:
        """The label of the state in which each string ends.

        Args:
          x: m strings, in any form that `fit_acceptor` takes.

        Returns:
          The (m,) labels.
        """
        words = words_of.read_words(x, self.alphabet, self.columns, self.unseen)
        words, is_foreign = words_of.without_foreign(words, self.alphabet)
        labels = self.labels[tables.ends(self.table, words)]
        if is_foreign.any():
            return np.where(is_foreign, np.asarray(self.reject_label), labels)
        return labels

    def path(self, string: Iterable[Hashable]) -> np.ndarray:
        """The states that one string visits.

        Args:
          string: a string, or a sequence of tokens.

        Returns:
          The start, and the state after each letter.
        """
        return tables.path(self.table, words_of.read_one(string, self.alphabet, self.unseen))

    def draw(self) -> drawing.Drawing:
        """The automaton as a picture.

        Returns:
          Its source in Graphviz's language.
        """
        states, letters = np.indices(self.table.shape).reshape(2, -1)
        moves = drawing.Moves(states, letters, self.table.ravel(), np.ones(self.table.size))
        return drawing.draw(moves, list(map(str, self.labels)), self.alphabet)

    def export(self) -> str:
        """The automaton in the DOT syntax of the Automata Wiki, which AALpy loads.

        Returns:
          The text of a file. Load it as a "dfa" if the labels are 0 and 1 or False and True, and
          otherwise as a "moore" machine. AALpy reads letters and labels of digits as integers.

        Raises:
          ValueError: if the syntax cannot hold a letter or a label.
        """
        letters = _written("letter", self.alphabet)
        if set(self.labels.tolist()) <= {0, 1}:
            shapes = np.where(self.labels.astype(bool), "doublecircle", "circle")
            lines = [f's{q} [label="s{q}", shape={shape}];' for q, shape in enumerate(shapes)]
        else:
            labels = _written("label", self.labels.tolist())
            lines = [f's{q} [label="s{q}|{text}", shape=record];' for q, text in enumerate(labels)]
        for (state, letter), target in np.ndenumerate(self.table):
            lines.append(f's{state} -> s{target} [label="{letters[letter]}"];')
        lines += ['__start0 [label="", shape=none];', '__start0 -> s0 [label=""];']
        return "\n".join(["digraph automaton {", *lines, "}\n"])

    def _repr_svg_(self) -> str | None:
        return self.draw()._repr_svg_()


def _written(kind: str, values: Iterable[Hashable]) -> list[str]:
    """The values as text, checked to be read back whole and apart."""
    texts, owners = [], dict[str | int, Hashable]()
    for value in values:
        texts.append(text := str(value))
        is_legible = text.isprintable() and not _UNWRITABLE.search(text)
        if (
            not is_legible
            or owners.setdefault(int(text) if text.isdecimal() else text, value) != value
        ):
            raise ValueError(
                f"The {kind} {value!r} would be misread in this syntax. Rename it, as with "
                "dataclasses.replace(dfa, alphabet=..., labels=...)."
            )
    return texts
