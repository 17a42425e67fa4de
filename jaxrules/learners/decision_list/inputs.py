"""How a list, or an average of lists, reads new tables."""

import abc
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxrules import checks
from jaxrules.data import digest, frames, labels as labelling, weights
from jaxrules.data.alignment import require_aligned
from jaxrules.data.columns import Feature
from jaxrules.data.digest import Digest
from jaxrules.fit import Fit
from jaxrules.learners.decision_list import terms
from jaxrules.learners.decision_list.terms import Among, Between, Condition
from jaxrules.rules.decision_list import DecisionList


class NewRows(NamedTuple):
    """Labelled rows: the tested columns by number, and (m,) label indices and weights."""

    values: dict[int, np.ndarray]
    labels: np.ndarray
    weights: np.ndarray

    def digest(self, conditions: Sequence[Condition]) -> Digest | None:
        """Of the columns that these conditions test."""
        tested = [self.values[i] for i in terms.tested_columns(conditions)]
        return digest.of(np.column_stack(tested), self.labels) if tested else None


def ranked(use: Mapping[Hashable, float]) -> dict[Hashable, float]:
    """Each column's share of the total, largest first."""
    total = sum(use.values()) or 1.0
    return {name: use[name] / total for name in sorted(use, key=lambda name: -use[name])}


class TableFit(Fit):
    """A fit whose conditions test the columns of a table."""

    if TYPE_CHECKING:  # Subclasses make these fields or properties.

        @property
        def columns(self) -> tuple[Feature, ...]: ...

        @property
        def gap(self) -> float | None: ...

    @property
    @abc.abstractmethod
    def _all_conditions(self) -> Sequence[Condition]:
        """Those of every rule."""

    @property
    def converged(self) -> bool | None:
        """Whether an exact search proved its list the best; None for any other search."""
        return None if self.gap is None else self.gap == 0

    def encode(self, x: Any) -> np.ndarray:
        """Turns a table into the input of `rule`.

        Unless float64 is enabled, a number that float32 would round across a threshold is moved
        to the next float32 on its own side, so that `rule` agrees with `predict_proba`.

        Args:
          x: a table with the training table's columns.

        Returns:
          (m, n), the columns of numbers and times, then 0 or 1 for each test of categories.
        """
        sources = self._sources()
        values, rows = self._read(x, (s.column if isinstance(s, Among) else s for s in sources))
        encoded = np.zeros((rows, len(sources)))
        for i, s in enumerate(sources):
            encoded[:, i] = s.holds(values[s.column]) if isinstance(s, Among) else values[s]
            if not (isinstance(s, Among) or jax.enable_x64.value):
                self._protect_from_rounding(encoded[:, i], s)
        return encoded

    def _protect_from_rounding(self, values: np.ndarray, column: int) -> None:
        tests = (term for condition in self._all_conditions for term in condition)
        cuts = np.unique([t.cut for t in tests if isinstance(t, Between) and t.column == column])
        cuts = cuts[np.isfinite(cuts)]
        sides = np.searchsorted(cuts, values)

        def crosses(dtype: type) -> np.ndarray:
            return np.searchsorted(cuts.astype(dtype), values.astype(dtype)) != sides

        with np.errstate(over="ignore", under="ignore"):
            crossed = crosses(np.float32)
            values[crossed] = np.nextafter(values[crossed].astype(np.float32), np.inf)
            if (crosses(np.float32) | crosses(np.float64)).any():
                raise ValueError(
                    f"Column {self.columns[column].name!r} of x has thresholds that float32 cannot "
                    "tell apart. Call encode and the rule under jax.enable_x64(True)."
                )

    def _as_rule(self, conditions: Sequence[Condition], leaves: np.ndarray) -> DecisionList:
        position = {source: i for i, source in enumerate(self._sources())}

        def literal(term: Between | Among) -> tuple[float, ...]:
            if isinstance(term, Among):
                return position[term], True
            return position[term.column], term.low, term.high, term.missing

        return DecisionList([list(map(literal, condition)) for condition in conditions], leaves)

    def _sources(self) -> list[int | Among]:
        """Where each column of `encode` comes from."""
        tests = (term for condition in self._all_conditions for term in condition)
        numbers = (i for i, column in enumerate(self.columns) if not column.is_category)
        return [*numbers, *dict.fromkeys(term for term in tests if isinstance(term, Among))]

    def _read_examples(
        self, x: Any, labels: Any, sample_weight: ArrayLike | None, counts: ArrayLike | None
    ) -> NewRows:
        require_aligned(x=x, labels=labels, sample_weight=sample_weight, counts=counts)
        values, rows = self._read_tested(x)
        if not rows:
            raise ValueError("x has no rows.")
        index = labelling.infer(labels, rows, self.classes)[0]
        return NewRows(values, index, weights.read(sample_weight, counts, rows).evidence())

    def _digested(self, x: Any) -> np.ndarray:
        return np.column_stack([*self._read_tested(x)[0].values()])

    def _read_tested(self, x: Any) -> tuple[dict[int, np.ndarray], int]:
        return self._read(x, terms.tested_columns(self._all_conditions))

    def _read(self, x: Any, wanted: Iterable[int]) -> tuple[dict[int, np.ndarray], int]:
        """The encoded columns numbered in `wanted`, and the number of rows."""
        checks.untraced(x, "A fit", "Rule.probs, as fit.rule.probs(x),")
        frame = frames.read("x", x)
        given, names = tuple(frame.columns), tuple(column.name for column in self.columns)
        if given == tuple(range(len(given))) or not frames.match_by_name(given, names):
            if len(given) != len(names):
                raise ValueError(f"x has {len(given)} columns, but the fit has {len(names)}.")
            names = names if set(names) == set(given) else given
        values = {}
        for i in dict.fromkeys(wanted):
            if names[i] not in frame.columns:
                raise ValueError(f"x lacks the column {names[i]!r}.")
            values[i] = self.columns[i].encode(frames.values(frame.columns[names[i]]))
        return values, frame.rows
