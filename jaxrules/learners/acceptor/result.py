"""What `fit_acceptor` returns."""

import dataclasses
import reprlib
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from jaxrules import checks, text
from jaxrules.data import frames, strings as words_of
from jaxrules.data.digest import Digest
from jaxrules.data.strings import Alphabet, Strings, Word
from jaxrules.fit import Fit
from jaxrules.learners.acceptor import drawing, edits, strings, tables
from jaxrules.learners.acceptor.dfa import DFA
from jaxrules.rules.acceptor import Acceptor
from jaxrules.schema import stored

ORIGINS = {
    "constant": "nothing beat the constant rule",
    "merging": "found by state merging",
    "following": "found by state merging, from the labels and the letters that follow each state",
    "gradient": "found by gradient descent",
    "positions": "found by gradient descent, with states that track position",
}


@stored("AcceptorFit.Attempt", "method states loss")
class Attempt(NamedTuple):
    """A method's best acceptor: its size, and its mean loss on the held-out strings."""

    method: str
    states: int
    loss: float


@stored(
    "AcceptorFit",
    "rule alphabet classes method loss accuracy loss_name attempts distinct held_out set_aside",
    added="columns digest unseen reject_label advice",
    axes={"alphabet": "A", "classes": "K", "rule.transitions": "S A S", "rule.outputs": "S K"},
)
@dataclasses.dataclass(frozen=True, eq=False)
class AcceptorFit(Fit):
    """A learned acceptor with the user's letters and labels. It holds none of the data.

    Attributes:
      rule: the traceable acceptor, whose every state is reachable. `encode` makes its input.
      alphabet: the letters, in the rule's order.
      classes: the labels in column order.
      method: what found the rule: "merging", "following", "gradient", "positions" or "constant".
      loss, accuracy: on all the strings given, so both are optimistic.
      loss_name: "log" or "quadratic".
      attempts: how each method did on the held-out strings, if there were any, best first.
      distinct: the number of distinct strings.
      held_out: how many of those judged the attempts; 0 if none were needed, or too few to spare.
      set_aside: how many were so much longer than the rest that the searches left them out.
      columns: the column names, if each row of a data frame was a sequence.
      unseen, reject_label: what a letter outside the alphabet does, as in `fit_acceptor`.
      advice: why the rule is constant, and what to try; otherwise empty.
    """

    rule: Acceptor
    alphabet: Alphabet
    classes: np.ndarray
    method: str
    loss: float
    accuracy: float
    loss_name: str
    attempts: tuple[Attempt, ...]
    distinct: int
    held_out: int
    set_aside: int
    columns: frames.Names | None = None
    digest: Digest | None = None
    unseen: str = "error"
    reject_label: Hashable = None
    advice: str = ""

    @property
    def gap(self) -> None:
        """Unknown, since the searches are local."""

    @property
    def converged(self) -> None:
        """Unknown, since the searches have no test of optimality."""

    @property
    def states(self) -> int:
        """The number of states."""
        return self.rule.num_states

    def predict_proba(self, x: Strings) -> np.ndarray:
        """Each string's distribution over the labels.

        Args:
          x: m strings, in any form that `fit_acceptor` takes.

        Returns:
          The (m, K) probabilities, with columns in the order of `classes`.
        """
        checks.untraced(x, "predict_proba", "Rule.probs, as fit.rule.probs(fit.encode(x)),")
        words, is_foreign = words_of.without_foreign(self._words(x), self.alphabet)
        probs = strings.evaluate(self.rule, words)
        probs[is_foreign] = [label == self.reject_label for label in self.classes.tolist()]
        return probs

    def with_unseen(self, unseen: str, reject_label: Hashable = None) -> "AcceptorFit":
        """Changes what a letter outside the alphabet does.

        Args:
          unseen, reject_label: as in `fit_acceptor`.

        Returns:
          A fit with the same rule.
        """
        label = read_unseen(unseen, reject_label, self.classes)
        return dataclasses.replace(self, unseen=unseen, reject_label=label)

    def path(self, string: Iterable[Hashable]) -> np.ndarray:
        """The states that one string visits: the likeliest run, if the moves are random.

        Args:
          string: a string, or a sequence of tokens.

        Returns:
          The start, and the state after each letter, numbered as in `draw`.
        """
        word = words_of.read_one(string, self.alphabet, self.unseen)
        return strings.likeliest_path(self.rule, word)

    def encode(self, x: Strings) -> np.ndarray:
        """The strings as `rule` takes them.

        Args:
          x: m strings.

        Returns:
          An (m, longest) array of letters, padded with -1. A rejected letter is A.
        """
        return strings.pad(self._words(x))

    def nearest_dfa(self) -> DFA:
        """Rounds the acceptor to each state's likeliest moves and label.

        Returns:
          That automaton, with equal states merged.
        """
        table, labels = tables.minimise(edits.nearest_table(self.rule), self.rule.outputs.argmax(1))
        reading = self.alphabet, self.columns, self.unseen, self.reject_label
        return DFA(table, self.classes[labels], *reading)

    def draw(self, threshold: float = 0.05) -> drawing.Drawing:
        """The acceptor as a picture.

        Args:
          threshold: transitions that are less likely than this are left out.

        Returns:
          Its source in Graphviz's language.
        """
        threshold = checks.number(
            "threshold", checks.fractions("threshold", threshold, allow_one=True)
        )
        transitions, outputs = self.rule.transitions, self.rule.outputs
        notes = [f"{self.classes[row.argmax()]} ({row.max():.2f})" for row in outputs]
        states, letters, targets = shown = np.nonzero(transitions >= threshold)
        moves = drawing.Moves(states, letters, targets, transitions[shown])
        return drawing.draw(moves, notes, self.alphabet)

    def summary(self) -> text.Report:
        """The acceptor's size and origin, and how each method fared.

        Returns:
          A report, which prints as text.
        """
        origin = ORIGINS.get(self.method, f"found by {self.method}")
        lines = [
            f"Acceptor of {counted(self.states, 'state')} over "
            f"{counted(len(self.alphabet), 'letter')}: {origin}.",
            f"On the {counted(self.distinct, 'distinct string')} given: {self.loss_name} loss "
            f"{self.loss:.4f}, accuracy {self.accuracy:.4f}.",
        ]
        if self.set_aside:
            lines.append(f"The searches left out {counted(self.set_aside, 'very long string')}.")
        if self.advice:
            lines.append(self.advice)
        if not self.held_out:
            return text.Report("\n".join(lines))
        header = ["method", "states", f"loss on {self.held_out:,} held out"]
        rows = [[name, str(states), f"{loss:.4f}"] for name, states, loss in self.attempts]
        return text.Report("\n".join(lines), text.Grid(header, rows, left=(0,)))

    def __repr__(self) -> str:
        return f"AcceptorFit(states={self.states}, method={self.method!r}, loss={self.loss:.4f})"

    def _words(self, x: Strings) -> list[Word]:
        return words_of.read_words(x, self.alphabet, self.columns, self.unseen)

    def _digested(self, x: Strings) -> np.ndarray:
        return strings.hashes(self._words(x))


def read_unseen(unseen: str, reject_label: Hashable, classes: np.ndarray) -> Hashable:
    """Checks the arguments of these names. Returns the class that rejects, if one is needed."""
    checks.choice("unseen", unseen, words_of.UNSEEN)
    if unseen != "reject":
        return None
    labels = classes.tolist()
    wanted = 0 if reject_label is None and set(labels) == {0, 1} else reject_label
    if wanted not in labels:
        raise ValueError(
            f"unseen='reject' needs reject_label to be one of the classes {reprlib.repr(labels)}; "
            f"got {reject_label!r}."
        )
    return labels[labels.index(wanted)]


def counted(number: int, noun: str) -> str:
    """A number with its noun, in the plural if need be."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
