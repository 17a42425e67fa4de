"""Draws examples from an oracle, a batch at a time, as the rules' outputs and encoded labels."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxrules.certificates import models, scores
from jaxrules.data import ambiguity, frames
from jaxrules.data.alignment import require_aligned
from jaxrules.rules import Rule

Oracle = Callable[[int], tuple[Any, Any]]

_BATCH_ROWS = 2**16
_BATCH_ENTRIES = 2**21
_TELLING_ROWS = 128


class Batch(NamedTuple):
    """Checked probabilities, (n, s, K), and each label's column, (n,)."""

    probs: np.ndarray
    labels: np.ndarray


class Source:
    """An oracle, whose first example is drawn at once to settle the form of all the others.

    Attributes:
      first: that example, which `batches` hands out before any other.
      classes: the labels in column order.
      columns: the column names of x, if it is a data frame.
    """

    def __init__(self, oracle: Oracle, rules: dict[Any, Rule], classes: np.ndarray | None) -> None:
        self._oracle, self._rules, self._tested = oracle, rules, False
        x, y = self._ask(1)
        self.columns = models.columns_of(x)
        self.first, self.classes = self._read(x, y, 1, classes)
        self._waiting = [self.first]

    def batches(self, size: int) -> Iterator[Batch]:
        """The next `size` examples."""
        most = min(max(_BATCH_ENTRIES // self.first.probs.size, 1), _BATCH_ROWS)
        if self._waiting:
            size -= 1
            yield self._waiting.pop()
        for start in range(0, size, most):
            rows = min(most, size - start)
            x, y = self._ask(rows)
            yield self._read(frames.in_order("x", x, self.columns), y, rows, self.classes)[0]

    def _ask(self, size: int) -> tuple[Any, Any]:
        examples = self._oracle(size)
        if not (isinstance(examples, tuple | list) and len(examples) == 2):
            raise ValueError(f"oracle must return a pair (x, y); got {type(examples).__name__}.")
        require_aligned(x=examples[0], y=examples[1])
        return examples

    def _read(
        self, x: Any, y: Any, size: int, classes: np.ndarray | None
    ) -> tuple[Batch, np.ndarray]:
        rules, x = self._rules, models.shared_inputs(x, self._rules.values())
        outputs = [models.probabilities(f"rules[{key!r}]", rule, x) for key, rule in rules.items()]
        expected = size, outputs[0].shape[1]
        for name, output in zip(rules, outputs, strict=True):
            if output.shape != expected:
                raise ValueError(
                    f"On oracle({size}), rules[{name!r}] gives probabilities of shape "
                    f"{output.shape} in place of {expected}."
                )
        index, classes = scores.encode("each rule", outputs[0], y, classes)
        if size == 1 or (size >= _TELLING_ROWS and not self._tested):
            self._tested |= size > 1  # A test of every batch would fail some by chance.
            rule = next(iter(rules.values()))
            ambiguity.check_rule_classes(rule, x, np.mean(outputs, 0), index, classes)
        return Batch(np.stack(outputs, 1), index), classes
