"""What `fit_decision_list` returns."""

import dataclasses
from typing import Any

import numpy as np

from jaxrules import text
from jaxrules.data import columns as features
from jaxrules.data.columns import Feature
from jaxrules.data.digest import Digest
from jaxrules.learners.decision_list import terms, wording
from jaxrules.learners.decision_list.inputs import TableFit
from jaxrules.learners.decision_list.terms import Condition
from jaxrules.rules.decision_list import DecisionList
from jaxrules.schema import stored

_MOST_LABELS_SHOWN = 6


@stored("DecisionListFit", "leaves counts classes loss gap loss_name columns terms", added="digest")
@dataclasses.dataclass(frozen=True, eq=False)
class DecisionListFit(TableFit):
    """A list of s rules and a default. It holds NumPy arrays, and none of the data.

    Attributes:
      leaves: (s + 1, K), the probabilities that each rule gives; the default's come last.
      counts: (s + 1, K), the training rows of each label that each rule answered for.
      classes: the labels in column order.
      loss: the mean loss on the training rows.
      gap: an upper bound on `loss` minus the least loss of any list of at most `max_rules` single
        literals. None unless the search was exact.
      loss_name: "log" or "quadratic".
      columns: the name and kind of each of the table's columns.
      terms: each rule's tests of those columns.
    """

    leaves: np.ndarray
    counts: np.ndarray
    classes: np.ndarray
    loss: float
    gap: float | None
    loss_name: str
    columns: tuple[Feature, ...]
    terms: tuple[Condition, ...]
    digest: Digest | None = None

    @property
    def num_rules(self) -> int:
        """The number of rules before the default."""
        return len(self.terms)

    @property
    def conditions(self) -> tuple[str, ...]:
        """Each rule's condition, in the table's own names and values."""
        return tuple(wording.describe(condition, self.columns) for condition in self.terms)

    @property
    def support(self) -> np.ndarray:
        """(s + 1,), the training rows that each rule answered for."""
        return self.counts.sum(1)

    @property
    def rule(self) -> DecisionList:
        """The list as a traceable rule on `encode(x)`, which for a table of numbers is `x`."""
        return self._as_rule(self.terms, self.leaves)

    def fired(self, x: Any) -> np.ndarray:
        """The rule that answers for each row of `x`, from 0; `num_rules` means the default.

        Named columns are matched by name. One that no rule tests is not read, and may be absent.
        """
        return terms.first_to_hold(self.terms, *self._read_tested(x))

    def predict_proba(self, x: Any) -> np.ndarray:
        """The (m, K) probabilities, with columns in the order of `classes`."""
        return self.leaves[self.fired(x)]

    def summary(self) -> text.Report:
        """The rules in order, each with its support and probabilities."""
        title = (
            f"Decision list of {self.num_rules} rule{'s' * (self.num_rules != 1)}: "
            f"{self.loss_name} loss {self.loss:.6f} on the training rows"
        )
        if self.gap is not None:
            title += f", {f'at most {self.gap:.1e} above ' if self.gap else ''}the least possible"
        tests = [f"{'else ' * (i > 0)}if {test}" for i, test in enumerate(self.conditions)]
        tests.append("else" if tests else "always")
        header, cells = self._probabilities()
        rows = [
            [str(i), f"{self.support[i]:.1f}".removesuffix(".0"), *cells[i], test]
            for i, test in enumerate(tests)
        ]
        header = ["rule", "support", *header, "condition"]
        grid = text.Grid(header, rows, left=(len(header) - 1,))
        return text.Report("\n".join([f"{title}.", *features.notes(self.columns)]), grid)

    def __repr__(self) -> str:
        gap = "" if self.gap is None else f", gap={self.gap:.1e}"
        return f"DecisionListFit(num_rules={self.num_rules}, loss={self.loss:.6f}{gap})"

    def _probabilities(self) -> tuple[list[str], list[list[str]]]:
        if len(self.classes) <= _MOST_LABELS_SHOWN:
            cells = [[f"{p:.4f}" for p in leaf] for leaf in self.leaves]
            return [f"P({label})" for label in self.classes], cells
        likeliest = np.argsort(-self.leaves, kind="stable")[:, :3]
        cells = [
            [f"{self.classes[k]}: {leaf[k]:.4f}" for k in order]
            for leaf, order in zip(self.leaves, likeliest, strict=True)
        ]
        return ["likeliest", "second", "third"], cells

    @property
    def _all_conditions(self) -> tuple[Condition, ...]:
        return self.terms
