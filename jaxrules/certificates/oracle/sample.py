"""Draws examples from an oracle, a batch at a time, as the rules' outputs and encoded labels."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxrules import text
from jaxrules.certificates import models, scores
from jaxrules.rules import Rule

Oracle = Callable[[int], tuple[Any, Any]]

_BATCH_ROWS = 2**16
_BATCH_ENTRIES = 2**21


class Batch(NamedTuple):
    """Checked probabilities, (n, s, K), each label's column, (n,), and the classes."""

    probs: np.ndarray
    labels: np.ndarray
    classes: np.ndarray


def draw(oracle: Oracle, rules: dict[Any, Rule], size: int, classes: np.ndarray | None) -> Batch:
    examples = oracle(size)
    if not (isinstance(examples, tuple | list) and len(examples) == 2):
        raise ValueError(f"oracle must return a pair (x, y); got {type(examples).__name__}.")
    x, y = models.shared_inputs(examples[0], rules.values()), examples[1]
    outputs = [models.probabilities(f"rules[{name!r}]", rule, x) for name, rule in rules.items()]
    expected = size, outputs[0].shape[1]
    for name, output in zip(rules, outputs, strict=True):
        if output.shape != expected:
            raise ValueError(
                f"On oracle({size}), rules[{name!r}] gives probabilities of shape {output.shape} "
                f"in place of {expected}."
            )
    return Batch(np.stack(outputs, 1), *scores.encode("each rule", outputs[0], y, classes))


def complete(oracle: Oracle, rules: dict[Any, Rule], first: Batch, size: int) -> Iterator[Batch]:
    """The batches of a sample of `size` examples that begins with `first`."""
    rows = min(max(_BATCH_ENTRIES // first.probs[0].size, 1), _BATCH_ROWS)
    yield first
    with text.progress(size - len(first.labels), "example") as progress:
        for start in range(len(first.labels), size, rows):
            batch = draw(oracle, rules, min(rows, size - start), first.classes)
            yield batch
            progress.update(len(batch.labels))
