"""What `fit_decision_list` returns."""

import collections
import dataclasses
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from jaxrules import bounds, checks, text
from jaxrules.data import columns as features
from jaxrules.data.columns import Feature
from jaxrules.data.digest import Digest
from jaxrules.learners.decision_list import terms, wording
from jaxrules.learners.decision_list.inputs import NewRows, TableFit, ranked
from jaxrules.learners.decision_list.leaves import Leaves, mean_loss
from jaxrules.learners.decision_list.sample import TableSample
from jaxrules.learners.decision_list.terms import Conditions
from jaxrules.rules.decision_list import DecisionList
from jaxrules.schema import stored

if TYPE_CHECKING:
    import pandas as pd

_MOST_LABELS_SHOWN = 6
_TESTS_PER_COLUMN = 32


@stored(
    "DecisionListFit",
    "leaves counts classes loss gap loss_name columns terms",
    added="digest searched refitted",
    axes={"terms": "s", "classes": "K", "leaves": "s+ K*", "counts": "s+ K"},
)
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
      searched: the class of lists that an exact search covered.
      refitted: whether `refit` gave the leaves and counts.
    """

    leaves: np.ndarray
    counts: np.ndarray
    classes: np.ndarray
    loss: float
    gap: float | None
    loss_name: str
    columns: tuple[Feature, ...]
    terms: Conditions
    digest: Digest | None = None
    searched: str = ""
    refitted: bool = False

    @classmethod
    def from_sample(
        cls,
        sample: TableSample,
        conditions: Conditions,
        leaves: np.ndarray,
        loss: str,
        gap: float | None = None,
    ) -> Self:
        """What a search found, with the columns back in the user's order."""
        counts = sample.tally(sample.fired(conditions), len(leaves))
        columns = tuple(sample.columns[i] for i in np.argsort(sample.positions))
        renumbered = tuple(
            terms.conjoin(term._replace(column=sample.positions[term.column]) for term in condition)
            for condition in conditions
        )
        mean, seen = mean_loss(leaves, counts, loss), sample.digest(conditions)
        return cls(leaves, counts, sample.classes, mean, gap, loss, columns, renumbered, seen)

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

    @property
    def importances(self) -> dict[Hashable, float]:
        """The tested columns, most used first. Each rule shares its support among its columns."""
        use: dict[Hashable, float] = collections.defaultdict(float)
        for condition, support in zip(self.terms, self.support.tolist(), strict=False):
            tested = terms.tested_columns([condition])
            for i in tested:
                use[self.columns[i].name] += support / len(tested)
        return ranked(use)

    def fired(self, x: Any) -> np.ndarray:
        """Finds the rule that answers for each row.

        Args:
          x: a table. Named columns are matched by name, and those that no rule tests may be absent.

        Returns:
          (m,), the rules' numbers from 0; `num_rules` means the default.
        """
        return terms.first_to_hold(self.terms, *self._read_tested(x))

    def predict_proba(self, x: Any) -> np.ndarray:
        """Gives each row the leaf of its rule.

        Args:
          x: a table, as for `fired`.

        Returns:
          The (m, K) probabilities, with columns in the order of `classes`.
        """
        return self.leaves[self.fired(x)]

    def refit(
        self,
        x: Any,
        labels: Any,
        *,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> Self:
        """Keeps the rules, and estimates the leaves again from new rows alone.

        Args:
          x: a table, as for `fired`.
          labels: (m,), among `classes`.
          sample_weight: (m,), relative weights.
          counts: (m,), how many examples each row stands for.

        Returns:
          A new fit, with smoothed leaves. A leaf that no new row reaches keeps its probabilities.
        """
        return self._refit(self._read_examples(x, labels, sample_weight, counts))

    def intervals(self, delta: float = 0.05) -> np.ndarray:
        """Clopper-Pearson intervals for each label's true probability at each leaf.

        After `refit` on fresh rows, each holds with probability 1 - delta. On the rows that chose
        the rules they are widened, by Bonferroni's correction for the choice of one test, and are
        only approximate.

        Args:
          delta: in (0, 1).

        Returns:
          (s + 1, K, 2), the lower and upper ends.
        """
        delta = float(checks.fractions("delta", checks.number("delta", delta), allow_one=False))
        if self.terms and not self.refitted:
            delta /= _TESTS_PER_COLUMN * len(self.columns)
        events = self.counts.round()
        sizes = events.sum(1, keepdims=True)
        ends = np.stack(bounds.clopper_pearson(events, sizes.clip(min=1), delta), -1)
        return np.where(sizes[..., None] > 0, ends, [0.0, 1.0])

    def to_frame(self, delta: float = 0.05) -> "pd.DataFrame":
        """The rules as a pandas data frame, indexed by their numbers.

        Args:
          delta: as for `intervals`.

        Returns:
          The columns `condition` and `support`, then `P(k)`, `lower(k)` and `upper(k)` for each
          label k. The default's condition is "else".
        """
        table = {"condition": [*self.conditions, "else"], "support": self.support}
        ends = self.intervals(delta)
        for k, label in enumerate(self.classes):
            table[f"P({label})"] = self.leaves[:, k]
            table[f"lower({label})"], table[f"upper({label})"] = ends[:, k].T
        return checks.extra("pandas", "tables").DataFrame(table).rename_axis("rule")

    def to_sql(self, label: Hashable = None) -> str:
        """The list as an expression in standard SQL, with names and values quoted.

        Args:
          label: the label whose probability the expression gives. By default it gives the rule's
            number, as `fired` does.

        Returns:
          A `CASE` expression, for a table like the training table.
        """
        if label is None:
            *answers, default = range(len(self.leaves))
        elif label in (known := self.classes.tolist()):
            *answers, default = self.leaves[:, known.index(label)].tolist()
        else:
            raise ValueError(f"label must be among the classes {known}; got {label!r}.")
        tests = (wording.describe(condition, self.columns, wording.SQL) for condition in self.terms)
        cases = [f"  WHEN {test} THEN {a!r}" for test, a in zip(tests, answers, strict=True)]
        return "\n".join(["CASE", *cases, f"  ELSE {default!r}", "END"]) if cases else repr(default)

    def summary(self) -> text.Report:
        """The rules in order, each with its support and probabilities."""
        title = (
            f"Decision list of {self.num_rules} rule{'s' * (self.num_rules != 1)}: "
            f"{self.loss_name} loss {self.loss:.6f} on the training rows"
        )
        if self.gap is not None:
            title += f", {f'at most {self.gap:.1e} above ' if self.gap else ''}the least possible"
            title += f" with {self.searched}" if self.searched else ""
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

    def _refit(self, new: NewRows) -> Self:
        counts, seen = np.zeros(self.counts.shape), new.digest(self.terms)
        fired = terms.first_to_hold(self.terms, new.values, len(new.labels))
        np.add.at(counts, (fired, new.labels), new.weights)
        smoothed = Leaves.for_table(counts.sum(0), self.loss_name).smooth(counts)
        leaves = np.where(counts.any(1, keepdims=True), smoothed, self.leaves)
        return dataclasses.replace(
            self,
            leaves=leaves,
            counts=counts,
            loss=mean_loss(leaves, counts, self.loss_name),
            gap=None,
            digest=seen,
            searched="",
            refitted=self.refitted or seen != self.digest,
        )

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
    def _all_conditions(self) -> Conditions:
        return self.terms
