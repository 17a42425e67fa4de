"""What `fit_decision_list` returns for several lists."""

import collections
import dataclasses
import functools
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks, text
from jaxrules.data import columns as features
from jaxrules.data.columns import Feature
from jaxrules.data.digest import Digest
from jaxrules.learners.decision_list import terms
from jaxrules.learners.decision_list.inputs import TableFit, ranked
from jaxrules.learners.decision_list.leaves import mean_loss
from jaxrules.learners.decision_list.result import DecisionListFit
from jaxrules.learners.decision_list.terms import Condition
from jaxrules.rules.mixture import Mixture
from jaxrules.schema import stored

if TYPE_CHECKING:
    import pandas as pd


@stored("ListAverageFit", "lists loss digest")
@dataclasses.dataclass(frozen=True, eq=False)
class ListAverageFit(TableFit):
    """The mean of n decision lists, whose rules were each chosen on a random part of the rows.

    Attributes:
      lists: the n `DecisionListFit`s.
      loss: the mean loss on the training rows.
    """

    lists: tuple[DecisionListFit, ...]
    loss: float
    digest: Digest | None = None

    @property
    def classes(self) -> np.ndarray:
        """The labels in column order."""
        return self.lists[0].classes

    @property
    def columns(self) -> tuple[Feature, ...]:
        """The name and kind of each of the table's columns."""
        return self.lists[0].columns

    @property
    def loss_name(self) -> str:
        """Either "log" or "quadratic"."""
        return self.lists[0].loss_name

    @property
    def gap(self) -> None:
        """Unknown, since the search has no guarantee."""
        return None

    @property
    def rule(self) -> Mixture:
        """The lists as one traceable rule on `encode(x)`."""
        rules = [self._as_rule(fit.terms, fit.leaves) for fit in self.lists]
        return Mixture(rules, np.full(len(rules), 1 / len(rules)))

    @property
    def importances(self) -> dict[Hashable, float]:
        """The tested columns, most used first, with their mean shares in the lists."""
        use: dict[Hashable, float] = collections.defaultdict(float)
        for fit in self.lists:
            for name, share in fit.importances.items():
                use[name] += share
        return ranked(use)

    def fired(self, x: Any) -> np.ndarray:
        """Finds the rule of each list that answers for each row.

        Args:
          x: a table. Named columns are matched by name, and those that no rule tests may be absent.

        Returns:
          (m, n), the rules' numbers from 0; a list's `num_rules` means its default.
        """
        values, rows = self._read_tested(x)
        return np.stack([terms.first_to_hold(fit.terms, values, rows) for fit in self.lists], 1)

    def predict_proba(self, x: Any) -> np.ndarray:
        """Averages the leaves that each row reaches.

        Args:
          x: a table, as for `fired`.

        Returns:
          The (m, K) probabilities, with columns in the order of `classes`.
        """
        pairs = zip(self.lists, self.fired(x).T, strict=True)
        return functools.reduce(np.add, (fit.leaves[i] for fit, i in pairs)) / len(self.lists)

    def refit(
        self,
        x: Any,
        labels: Any,
        *,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> Self:
        """Keeps the rules, and estimates every list's leaves again from new rows alone.

        Args:
          x, labels, sample_weight, counts: as for `DecisionListFit.refit`.

        Returns:
          A new fit.
        """
        new = self._read_examples(x, labels, sample_weight, counts)
        lists = tuple(fit._refit(new) for fit in self.lists)
        tallies = np.eye(len(self.classes))[new.labels] * new.weights[:, None]
        refitted = dataclasses.replace(self, lists=lists, digest=new.digest(self._all_conditions))
        loss = mean_loss(refitted.predict_proba(x), tallies, self.loss_name)
        return dataclasses.replace(refitted, loss=loss)

    def to_frame(self, delta: float = 0.05) -> "pd.DataFrame":
        """All the rules as a pandas data frame, indexed by list and rule as `fired` numbers them.

        Args:
          delta: as for `DecisionListFit.intervals`.

        Returns:
          The columns of `DecisionListFit.to_frame`.
        """
        tables = dict(enumerate(fit.to_frame(delta) for fit in self.lists))
        return checks.extra("pandas", "tables").concat(tables, names=["list"])

    def to_sql(self, label: Hashable) -> str:
        """The average as an expression in standard SQL.

        Args:
          label: the label whose probability the expression gives.

        Returns:
          The mean of one `CASE` expression for each list.
        """
        cases = " + ".join(fit.to_sql(label) for fit in self.lists)
        return f"({cases}) / {len(self.lists)}"

    def summary(self) -> text.Report:
        """The lists' lengths, and the columns by their use. Each of `lists` shows its own rules."""
        num_rules = len(self._all_conditions)
        title = (
            f"Average of {len(self.lists)} decision lists, {num_rules} rules in all: "
            f"{self.loss_name} loss {self.loss:.6f} on the training rows."
        )
        users = collections.Counter(name for fit in self.lists for name in fit.importances)
        shares = self.importances
        rows = [[str(name), f"{share:.3f}", str(users[name])] for name, share in shares.items()]
        grid = text.Grid(["column", "use", "lists"], rows, left=(0,), importance=shares.values())
        return text.Report("\n".join([title, *features.notes(self.columns)]), grid)

    def __repr__(self) -> str:
        return f"ListAverageFit(lists={len(self.lists)}, loss={self.loss:.6f})"

    @property
    def _all_conditions(self) -> list[Condition]:
        return [condition for fit in self.lists for condition in fit.terms]
