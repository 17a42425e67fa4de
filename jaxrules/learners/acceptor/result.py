"""What `fit_acceptor` returns."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from jaxrules import checks, text
from jaxrules.data import frames, strings as words_of
from jaxrules.data.digest import Digest
from jaxrules.data.strings import Alphabet, Word
from jaxrules.fit import Fit
from jaxrules.learners.acceptor import drawing, edits, strings, tables
from jaxrules.rules.acceptor import Acceptor
from jaxrules.schema import stored

ORIGINS = {
    "constant": "nothing beat the constant rule",
    "merging": "found by state merging",
    "gradient": "found by gradient descent",
    "refining": "found by state merging and refined by gradient descent",
    "positions": "found by gradient descent, with states that track position",
    "pooling": "a pool of several candidates",
}


@stored("AcceptorFit.Attempt", "method states loss")
class Attempt(NamedTuple):
    """A method's best acceptor: its size, and its mean loss on the held-out strings."""

    method: str
    states: int
    loss: float


@stored("DFA", "table labels alphabet", added="columns")
@dataclasses.dataclass(frozen=True, eq=False)
class DFA:
    """A minimal deterministic automaton, which starts in state 0. A notebook shows its drawing.

    Attributes:
      table: (S, A), the next state for each state and letter.
      labels: (S,), each state's label.
      alphabet: the letters, in the order of the table's columns.
      columns: as in `AcceptorFit`.
    """

    table: np.ndarray
    labels: np.ndarray
    alphabet: Alphabet
    columns: frames.Names | None = None

    def predict(self, x: Any) -> np.ndarray:
        """The label of the state in which each string ends."""
        return self.labels[tables.ends(self.table, _words(x, self.alphabet, self.columns))]

    def draw(self) -> drawing.Drawing:
        """The automaton in Graphviz's language."""
        transitions = np.eye(len(self.table))[self.table]
        return drawing.draw(transitions, list(map(str, self.labels)), self.alphabet)

    def _repr_svg_(self) -> str | None:
        return self.draw()._repr_svg_()


@stored(
    "AcceptorFit",
    "rule alphabet classes method loss accuracy loss_name attempts distinct held_out set_aside",
    added="columns digest",
)
@dataclasses.dataclass(frozen=True, eq=False)
class AcceptorFit(Fit):
    """A learned acceptor with the user's letters and labels. It holds none of the data.

    Attributes:
      rule: the traceable acceptor, whose every state is reachable. `encode` makes its input.
      alphabet: the letters, in the rule's order.
      classes: the labels in column order.
      method: what found the rule: "merging", "gradient", "refining" (both in turn), "positions",
        "pooling" or "constant".
      loss, accuracy: on all the strings given, so both are optimistic.
      loss_name: "log" or "quadratic".
      attempts: how each method did on the held-out strings, best first.
      distinct: the number of distinct strings.
      held_out: how many of those judged the attempts; 0 if there were too few to spare.
      set_aside: how many were so much longer than the rest that the searches left them out.
      columns: the column names, if each row of a data frame was a sequence.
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

    def predict_proba(self, x: Any) -> np.ndarray:
        """The (m, K) probabilities of the strings `x`, with columns in the order of `classes`."""
        checks.untraced(x, "predict_proba", "Rule.probs, as fit.rule.probs(fit.encode(x)),")
        return strings.evaluate(self.rule, _words(x, self.alphabet, self.columns))

    def encode(self, x: Any) -> np.ndarray:
        """The strings as `rule` takes them: an (m, longest) array of letters, padded with -1."""
        words = _words(x, self.alphabet, self.columns)
        return strings.pad(words, max(map(len, words), default=0))

    def nearest_dfa(self) -> DFA:
        """The automaton of each state's likeliest moves and label, with equal states merged."""
        table, labels = tables.minimise(edits.nearest_table(self.rule), self.rule.outputs.argmax(1))
        return DFA(table, self.classes[labels], self.alphabet, self.columns)

    def draw(self, threshold: float = 0.05) -> drawing.Drawing:
        """The acceptor in Graphviz's language, without transitions less likely than `threshold`."""
        threshold = checks.number(
            "threshold", checks.fractions("threshold", threshold, allow_one=True)
        )
        transitions, outputs = self.rule.transitions, self.rule.outputs
        notes = [f"{self.classes[row.argmax()]} ({row.max():.2f})" for row in outputs]
        return drawing.draw(transitions * (transitions >= threshold), notes, self.alphabet)

    def summary(self) -> text.Report:
        """The acceptor's size and origin, and how each method fared."""
        lines = [
            f"Acceptor of {_count(self.states, 'state')} over "
            f"{_count(len(self.alphabet), 'letter')}: {ORIGINS[self.method]}.",
            f"On the {_count(self.distinct, 'distinct string')} given: {self.loss_name} loss "
            f"{self.loss:.4f}, accuracy {self.accuracy:.4f}.",
        ]
        if self.set_aside:
            lines.append(f"The searches left out {_count(self.set_aside, 'very long string')}.")
        if not self.held_out:
            return text.Report("\n".join([*lines, "There were too few strings to hold any out."]))
        header = ["method", "states", f"loss on {self.held_out:,} held out"]
        rows = [[name, str(states), f"{loss:.4f}"] for name, states, loss in self.attempts]
        return text.Report("\n".join(lines), text.Grid(header, rows, left=(0,)))

    def __repr__(self) -> str:
        return f"AcceptorFit(states={self.states}, method={self.method!r}, loss={self.loss:.4f})"

    def _digested(self, x: Any) -> np.ndarray:
        return strings.hashes(_words(x, self.alphabet, self.columns))


def _words(x: Any, alphabet: Alphabet, columns: frames.Names | None) -> list[Word]:
    return words_of.encode("x", words_of.read("x", frames.in_order("x", x, columns)), alphabet)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
