"""What `fit_sequences` returns."""

import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxrules import checks, text
from jaxrules.data import frames, strings as words_of
from jaxrules.data.digest import Digest
from jaxrules.data.strings import Alphabet, Strings, Word
from jaxrules.fit import Fit
from jaxrules.learners.acceptor import drawing, strings, tables
from jaxrules.learners.acceptor.dfa import DFA
from jaxrules.learners.acceptor.result import counted
from jaxrules.learners.sequences.steps import Steps
from jaxrules.rules.sequences import NextLetter
from jaxrules.schema import stored


@stored("SequenceFit.Deviation", "step found expected")
class Deviation(NamedTuple):
    """Where a string first went wrong.

    Attributes:
      step: the index of the letter, or the string's length if it ended too soon.
      found: that letter, or the fit's `end`.
      expected: what could have come there, likeliest first.
    """

    step: int
    found: Hashable
    expected: tuple[Hashable, ...]


@stored(
    "SequenceFit",
    "rule alphabet counts loss distinct unseen columns digest",
    axes={"alphabet": "A", "counts": "S A+", "rule.table": "S A"},
)
@dataclasses.dataclass(frozen=True, eq=False)
class SequenceFit(Fit):
    """A learned automaton of what may come next. It holds none of the data.

    Attributes:
      rule: the traceable rule, which gives every step some probability. `encode` makes its input.
      alphabet: the letters, in the rule's order.
      counts: (S, A + 1), how often each letter, and the end, followed each state in training.
      loss: the mean log loss of a step on the strings given, so it is optimistic.
      distinct: the number of distinct strings.
      unseen: "reject", "skip" or "error", for a letter outside the alphabet.
      columns: the column names, if each row of a data frame was a sequence.
    """

    rule: NextLetter
    alphabet: Alphabet
    counts: np.ndarray
    loss: float
    distinct: int
    unseen: str = "reject"
    columns: frames.Names | None = None
    digest: Digest | None = None

    @property
    def end(self) -> str:
        """The label of a string's end: "<end>", in more brackets if that is a letter."""
        name = "<end>"
        while name in self.alphabet:
            name = f"<{name}>"
        return name

    @property
    def classes(self) -> np.ndarray:
        """The letters, and last `end`."""
        return np.fromiter((*self.alphabet, self.end), object)

    @property
    def gap(self) -> None:
        """Unknown, since the search is local."""

    @property
    def converged(self) -> None:
        """Unknown, since the search has no test of optimality."""

    @property
    def states(self) -> int:
        """The number of states."""
        return len(self.counts)

    def predict_proba(self, x: Strings) -> np.ndarray:
        """What follows each prefix.

        Args:
          x: m prefixes. A letter outside the alphabet is an error, unless `unseen` is "skip".

        Returns:
          The (m, A + 1) probabilities, with columns in the order of `classes`.
        """
        checks.untraced(x, "predict_proba", "Rule.probs, as fit.rule.probs(fit.encode(x)),")
        words = self._words(x, "skip" if self.unseen == "skip" else "error")
        return self._outputs[tables.ends(self._table, words)]

    def log_probability(self, x: Strings) -> np.ndarray:
        """Scores whole strings.

        Args:
          x: m strings.

        Returns:
          The (m,) logarithms of their probabilities; minus infinity only for a rejected letter.
        """
        steps = Steps.of(self._table, self._words(x, self.unseen))
        logs = np.pad(np.log(self._outputs), [(0, 0), (0, 1)], constant_values=-np.inf)
        return np.bincount(steps.rows, logs[steps.states, steps.letters])

    def accepts(self, x: Strings, threshold: float = 0.0) -> np.ndarray:
        """Tells strings like the training strings from anomalies.

        Args:
          x: m strings.
          threshold: a step that is less likely than this is an anomaly too.

        Returns:
          For each string, whether some training string took each of its steps, and its end.
        """
        steps = Steps.of(self._table, self._words(x, self.unseen))
        return np.bincount(steps.rows, ~self._allowed(threshold)[steps.states, steps.letters]) == 0

    def deviations(self, x: Strings, threshold: float = 0.0) -> list[Deviation | None]:
        """Names the step at which each string went wrong.

        Args:
          x, threshold: as in `accepts`.

        Returns:
          For each string its first deviation, or None if it is accepted.
        """
        rows, allowed = words_of.read_rows(x, self.columns), self._allowed(threshold)
        table, known, classes = self._table.tolist(), set(self.alphabet), self.classes

        def first(row: Sequence[Hashable], word: Word) -> Deviation | None:
            places = [i for i, token in enumerate(row) if self.unseen != "skip" or token in known]
            state = 0
            for place, letter in zip([*places, len(row)], [*word, len(known)], strict=True):
                is_end = place == len(row)
                if not (allowed[state, letter] and (is_end or letter < len(known))):
                    order = np.argsort(-self._outputs[state], kind="stable")
                    expected = tuple(classes[order[allowed[state, order]]])
                    return Deviation(place, self.end if is_end else row[place], expected)
                state = state if is_end else table[state][letter]
            return None

        return list(map(first, rows, words_of.encode("x", rows, self.alphabet, self.unseen)))

    def sample(self, n: int, seed: int = 0) -> list[tuple[Hashable, ...]]:
        """Draws strings, at the rates of the training strings' steps. So the fit accepts them all.

        Args:
          n: how many.
          seed: the source of the draws.

        Returns:
          Each string as a tuple of letters. Use `"".join` for text.
        """
        n, rng = checks.count("n", n, least=0), np.random.default_rng(checks.count("seed", seed, 0))
        checks.affordable("n", n, n * (64 + 8 * self.counts.sum() / self.counts[:, -1].sum()))
        size, width = self.counts.shape
        sums = self.counts.cumsum(1)
        levels = (np.arange(size)[:, None] + sums / sums[:, -1:]).ravel()  # State q's: q to q + 1.
        drawn: list[list[Hashable]] = [[] for _ in range(n)]
        rows, states = np.arange(n), np.zeros(n, int)
        while len(rows):
            letters = levels.searchsorted(states + rng.random(len(rows)), "right") - states * width
            goes_on = letters < width - 1
            rows, letters = rows[goes_on], letters[goes_on]
            states = self._table[states[goes_on], letters]
            for row, letter in zip(rows.tolist(), letters.tolist(), strict=True):
                drawn[row].append(self.alphabet[letter])
        return list(map(tuple, drawn))

    def path(self, string: Iterable[Hashable]) -> np.ndarray:
        """The states that one string visits.

        Args:
          string: a string, or a sequence of tokens.

        Returns:
          The start, and the state after each letter, numbered as in `draw`.
        """
        return tables.path(self._table, words_of.read_one(string, self.alphabet, self.unseen))

    def encode(self, x: Strings) -> np.ndarray:
        """The strings as `rule` takes them.

        Args:
          x: m strings.

        Returns:
          An (m, longest) array of letters, padded with -1. A rejected letter is A.
        """
        return strings.pad(self._words(x, self.unseen))

    def nearest_dfa(self) -> DFA:
        """The language of `accepts`.

        Returns:
          Its minimal automaton, with the labels False and True.
        """
        table = tables.with_sink(np.where(self.counts[:, :-1] > 0, self._table, tables.OPEN))
        table, labels = tables.minimise(table, np.append(self.counts[:, -1] > 0, False))
        return DFA(table, labels, self.alphabet, self.columns, self.unseen, reject_label=False)

    def draw(self, threshold: float = 0.0) -> drawing.Drawing:
        """The automaton as a picture, with each state's probability of ending.

        Args:
          threshold: steps that are less likely than this are left out.

        Returns:
          Its source in Graphviz's language.
        """
        rates = self.counts / self.counts.sum(1, keepdims=True)
        notes = [f"end ({rate:.2f})" if rate else "" for rate in rates[:, -1]]
        states, letters = np.nonzero(self._allowed(threshold)[:, :-2])
        moves = drawing.Moves(states, letters, self._table[states, letters], rates[states, letters])
        return drawing.draw(moves, notes, self.alphabet)

    def summary(self) -> text.Report:
        """The automaton's size and loss.

        Returns:
          A report, which prints as text.
        """
        # Good-Turing: a new string takes a new step about as often as old ones took a unique step.
        unique = np.count_nonzero((self.counts > 0) & (self.counts <= 1))
        novelty = min(unique / self.counts[:, -1].sum(), 1)
        transitions = int(np.count_nonzero(self.counts[:, :-1]))
        return text.Report(
            f"Automaton of {counted(self.states, 'state')} and "
            f"{counted(transitions, 'transition')} over "
            f"{counted(len(self.alphabet), 'letter')}.\n"
            f"On the {counted(self.distinct, 'distinct string')} given: log loss {self.loss:.4f} "
            f"a step.\nExpect it to flag about {novelty:.1%} or more of new strings like these."
        )

    def __repr__(self) -> str:
        return f"SequenceFit(states={self.states}, loss={self.loss:.4f})"

    @property
    def _table(self) -> np.ndarray:
        return np.asarray(self.rule.table)

    @property
    def _outputs(self) -> np.ndarray:
        return np.asarray(self.rule.outputs)

    def _allowed(self, threshold: float) -> np.ndarray:
        """Which steps are no anomaly, (S, A + 2): the letters, the end, and a foreign letter."""
        if not 0 <= (threshold := checks.number("threshold", threshold)) <= 1:
            raise ValueError(f"threshold must be a probability, from 0 to 1; got {threshold!r}.")
        return np.pad((self.counts > 0) & (self._outputs >= threshold), [(0, 0), (0, 1)])

    def _words(self, x: Strings, unseen: str) -> list[Word]:
        return words_of.read_words(x, self.alphabet, self.columns, unseen)

    def _digested(self, x: Strings) -> np.ndarray:
        return strings.hashes(self._words(x, self.unseen))
