"""A sample that comes in batches, as a problem for `solve`, in memory that does not grow with it.

Quadratic loss needs only the rules' Gram matrix. Log loss keeps its rows in a temporary file, and
the solver's loop reads them through a callback.
"""

import abc
import functools
import tempfile
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrules import arrays
from jaxrules.certificates.oracle.sample import Batch
from jaxrules.certificates.pac import Recipe
from jaxrules.learners.mixture import gram
from jaxrules.rules.base import shift_probs
from jaxrules.solvers import LogProblem, Newton, Problem, Solver, slices, solve
from jaxrules.solvers.blockwise import SummedProblem

_BLOCK_ENTRIES = 2**21

# A program finds its sample by a number, so that one compilation serves every sample.
_SPOOLS: "weakref.WeakValueDictionary[bytes, _Spool]" = weakref.WeakValueDictionary()


class Stream(abc.ABC):
    """The examples so far, for the rules shifted as `recipe` says. It computes in float64."""

    def __init__(self, recipe: Recipe, num_rules: int, num_labels: int) -> None:
        self.recipe, self.num_rules, self.num_labels = recipe, num_rules, num_labels

    @abc.abstractmethod
    def add(self, batch: Batch) -> None:
        """Takes in more examples."""

    @abc.abstractmethod
    def problem(self) -> Problem:
        """The mean loss on all the examples. Its shapes do not depend on their number."""

    def minimise(self) -> np.ndarray:
        """The weights that the recipe's solver finds."""
        return _weights(self.problem(), self.recipe.solver)

    def close(self) -> None:  # noqa: B027
        """Releases what holds the examples."""


class _Gram(Stream):
    moments: Any = 0.0

    def add(self, batch: Batch) -> None:
        self.moments = self.moments + gram.moments(batch.probs, batch.labels)

    def problem(self) -> Problem:
        return gram.condense(self.moments).prepare()


class _Spool(Stream):
    def __init__(self, recipe: Recipe, num_rules: int, num_labels: int) -> None:
        super().__init__(recipe, num_rules, num_labels)
        self._block_bytes = 8 * num_rules * max(_BLOCK_ENTRIES // num_rules, 1)
        self._file = tempfile.SpooledTemporaryFile(self._block_bytes)  # noqa: SIM115
        self._last: tuple[bytes, _Derivatives] | None = None
        self._handle = np.array([id(self)], np.uint64).view(np.uint32)
        _SPOOLS[self._handle.tobytes()] = self

    def add(self, batch: Batch) -> None:
        self._file.seek(0, 2)
        self._file.write(batch.probs[np.arange(len(batch.labels)), :, batch.labels].tobytes())
        self._last = None

    def problem(self) -> Problem:
        return _SpooledProblem(self.num_rules, self._handle)

    def minimise(self) -> np.ndarray:
        """Runs the recipe's solver on one block, then Newton's method on all if the gap asks."""
        block = _merged(next(self._blocks()), self.recipe.shift, self.num_labels)
        weights = _weights(block, self.recipe.solver)
        if certify(self.problem(), weights)[1] <= self.recipe.allowed_gap:
            return weights
        return np.array(
            solve(self.problem(), Newton(self.recipe.allowed_gap), init=weights).weights
        )

    def close(self) -> None:
        self._file.close()

    def derivatives(self, weights: np.ndarray) -> "_Derivatives":
        """One pass over the file, unless the last was for the same weights."""
        if self._last is None or self._last[0] != weights.tobytes():
            self._last = weights.tobytes(), self._pass(weights)
        return self._last[1]

    def _pass(self, weights: np.ndarray) -> "_Derivatives":
        rows, loss, slopes, hessian = 0, 0.0, 0 * weights, np.zeros((len(weights),) * 2)
        for block in self._blocks():
            likelihoods = shift_probs(block, self.recipe.whole_shift, self.num_labels)
            predictions = likelihoods @ weights
            centred = likelihoods / predictions[:, None] - 1
            rows, loss = rows + len(block), loss - np.log(predictions).sum()
            slopes, hessian = slopes + centred.sum(0), hessian + centred.T @ centred
        return _Derivatives(np.array(loss / rows), -1 - slopes / rows, hessian / rows)

    def _blocks(self) -> Iterator[np.ndarray]:
        self._file.seek(0)
        while data := self._file.read(self._block_bytes):
            yield np.frombuffer(data).reshape(-1, self.num_rules)


STREAMS: dict[str, type[Stream]] = {"log": _Spool, "quadratic": _Gram}


class _Derivatives(NamedTuple):
    loss: Any
    gradient: Any
    hessian: Any


class _SpooledProblem(SummedProblem):
    handle: Any

    def __init__(self, num_rules: int, handle: np.ndarray) -> None:
        super().__init__(num_rules)
        self._set(handle=handle)

    def score(self, predictions: Array) -> Array:
        return self._fetch("loss", predictions[0], ())

    def gradient(self, predictions: Array) -> Array:
        return self._fetch("gradient", predictions[0], predictions.shape[1:])

    def hessian(self, weights: Array) -> Array:
        return self._fetch("hessian", weights, weights.shape * 2)

    def safe_length(self, predictions: Array, goal: Array) -> Array:
        return jnp.ones((), predictions.dtype)  # The shift keeps every example from the pole.

    def _fetch(self, field: str, weights: Array, shape: tuple[int, ...]) -> Array:
        # A callback may run on a thread that lacks float64, so numbers cross as pairs of words.
        words = jax.lax.bitcast_convert_type(weights, jnp.uint32)
        result = jax.ShapeDtypeStruct((*shape, 2), jnp.uint32)
        words = jax.pure_callback(functools.partial(_read, field), result, self.handle, words)
        return jax.lax.bitcast_convert_type(words, jnp.float64)


def _read(field: str, handle: Array, words: Array) -> np.ndarray:
    spool, weights = _SPOOLS[np.asarray(handle).tobytes()], np.array(words).view(float)[:, 0]
    return np.array(getattr(spool.derivatives(weights), field)[..., None], order="C").view(
        np.uint32
    )


@jax.jit
def certify(problem: Problem, weights: Array) -> tuple[Array, Array]:
    """The loss and the gap of these weights on a stream's problem."""
    return problem.certify(weights)


def _merged(likelihoods: np.ndarray, shift: float, num_labels: int) -> Problem:
    """Equal rows become one, so that on a small domain Descent's many steps are cheap."""
    as_bytes = likelihoods.view(f"V{likelihoods[0].nbytes}")[:, 0]
    _, rows, counts = np.unique(as_bytes, return_index=True, return_counts=True)
    padding = 0, arrays.bucket(len(rows)) - len(rows)
    distinct = shift_probs(likelihoods[np.pad(rows, padding)], shift, num_labels)
    return LogProblem(distinct, np.pad(counts, padding))


def _weights(problem: Problem, solver: Solver) -> np.ndarray:
    runs_long = slices.are_needed(solver, problem.outputs.size, problem.num_rules)
    return np.array((slices.solve if runs_long else solve)(problem, solver).weights)
