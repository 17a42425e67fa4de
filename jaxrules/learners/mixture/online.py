"""`fit_online`: mixture weights learned one example at a time, and their regret."""

import dataclasses
import functools
from typing import Any, Self

import jax
import numpy as np
import scipy

from jaxrules import checks, text
from jaxrules.data import digest, weights
from jaxrules.data.digest import Digest
from jaxrules.data.outputs import Examples, Form
from jaxrules.data.rows import as_rows
from jaxrules.fit import Fit
from jaxrules.learners.mixture import gram, inputs, prediction, stream, tables
from jaxrules.learners.mixture.fit import fit_inputs, read_names
from jaxrules.learners.mixture.result import MixtureFit, digested, read_digested
from jaxrules.learners.mixture.stream import Segment
from jaxrules.losses import read_loss
from jaxrules.rules import Column, Mixture, Rule
from jaxrules.schema import Fields, stored
from jaxrules.solvers import OnlineTracking, online
from jaxrules.solvers.base import positive
from jaxrules.solvers.online import OnlineMethod, OnlineState
from jaxrules.solvers.problems import PROBLEMS

_LEARNERS = {
    "newton": online.OnlineNewton(),
    "exponentiated-gradient": online.OnlineExponentiatedGradient(),
    "tracking": OnlineTracking(),
}


def _from_finished_run(fields: Fields) -> Fields:
    """The fields of a fit from 0.2.0, which kept no state to go on from."""
    best, losses = fields["best"], fields["losses"]
    return {
        "weights": fields["weights"],
        "loss": float(losses.mean()),
        "examples": len(losses),
        "form": best.form,
        "loss_name": best.loss_name,
        "segments": (Segment(fields["path"], losses, fields["bound"]),),
        "hindsight": (best, fields["regret"]),
    }


@stored(
    "ResumableOnlineFit",
    "weights loss examples form loss_name segments log history method state hindsight digest",
    axes={"weights": "s*", "names": "s", "path": "m s", "losses": "m", "bound": "m"},
)
@stored("OnlineFit", "weights path losses regret bound best", upgrade=_from_finished_run)
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class OnlineFit(Fit):
    """An online learner after m examples. It predicts with `weights`, and `update` goes on.

    With `history=False`, `path`, `losses` and `bound` cover the last call's examples alone.

    Attributes:
      weights: (s,), the weights for the next example.
      loss: the mean loss of all its predictions so far.
      examples: their number, m.
      form, loss_name, log: what the input was like, to which new input is held.
      segments, history: the record of the examples, and whether it keeps them all.
      method, state: the learner, and where it stands.
      hindsight: `best` and `regret`, where the examples behind them are gone.
    """

    weights: np.ndarray
    loss: float
    examples: int
    form: Form
    loss_name: str
    segments: tuple[Segment, ...]
    log: bool = False
    history: bool = True
    method: OnlineMethod | None = None
    state: OnlineState | None = None
    hindsight: tuple[MixtureFit, np.ndarray] | None = None
    digest: Digest | None = None

    gap = converged = None  # The guarantee is `bound`.

    @property
    def classes(self) -> np.ndarray | None:
        """The labels in column order; None for likelihoods."""
        return self.form.classes

    @property
    def names(self) -> tuple[Any, ...]:
        """The rules' names, or their numbers."""
        return self.form.aliases or ()

    @property
    def rule(self) -> Rule:
        """The mixture with `weights`, as a traceable rule."""
        return Mixture([Column(i) for i in range(len(self.weights))], self.weights)

    @functools.cached_property
    def path(self) -> np.ndarray:
        """(m, s), the weights that predicted each example before its label was seen."""
        return np.concatenate([segment.path for segment in self.segments])

    @functools.cached_property
    def losses(self) -> np.ndarray:
        """(m,), the loss of each of those predictions."""
        return np.concatenate([segment.losses for segment in self.segments])

    @functools.cached_property
    def bound(self) -> np.ndarray:
        """(m,), a proved upper bound on the regret so far against any fixed mixture."""
        return np.concatenate([segment.bound for segment in self.segments])

    @property
    def best(self) -> MixtureFit | None:
        """The best fixed mixture in hindsight, fitted when first read; None without history."""
        return self._hindsight[0]

    @property
    def regret(self) -> np.ndarray | None:
        """(m,), the sum of `losses` so far, less that of `best`; None without history."""
        return self._hindsight[1]

    def switching_bound(self, switches: int) -> float:
        """Bounds the regret so far against every sequence of rules with few switches.

        Args:
          switches: how often the sequence may change from one rule to another.

        Returns:
          The most by which the summed loss can exceed that of any such sequence. Infinite for a
          learner that does not track, unless `switches` is zero.
        """
        switches = checks.count("switches", switches, least=0)
        fixed = np.inf if switches else float(self.segments[-1].bound[-1])
        if self.method is None or self.state is None:
            return fixed
        rate = PROBLEMS[self.loss_name].exp_concavity
        bound = self.method.learner.switching_bound(switches, self.examples, len(self.names), rate)
        return min(fixed, bound + float(self.state.smoothing_cost))

    def update(self, probs: Any, labels: Any = None) -> Self:
        """Goes on with more examples, at a cost that depends on those alone.

        Args:
          probs: their rows, of the kind that `fit_online` was given, logarithms included. Named
            rules are matched by name. A single example may come without its first axis.
          labels: their labels, if `fit_online` was given any.

        Returns:
          The fit that `fit_online` gives on all the examples. This one is unchanged.
        """
        checks.untraced((probs, labels), "update", "run_online")
        if self.method is None:
            raise ValueError("This fit is from jaxrules 0.2.0, which kept no state. Fit it again.")
        missing = self.method.missing == "share"
        probs, labels = as_rows(probs, labels)
        size = len(self.names)
        data = inputs.read_like(self.form, size, probs, labels, self.loss_name, self.log, missing)
        return self._after(self.method, data)

    def predict_proba(self, x: Any, *, missing: str | None = None) -> np.ndarray:
        """As `MixtureFit.predict_proba`. By default `missing` is as in the run."""
        missing = missing or (self.method.missing if self.method else "error")
        return prediction.probabilities(x, self.form, self.weights, missing)

    def summary(self) -> text.Report:
        """The regret beside its bound, and the weights beside the best fixed ones."""
        title = f"Online mixture over {self.examples:,} examples: {self.loss_name} loss "
        title, columns = f"{title}{self.loss:.6f}", {"next weight": self.weights}
        if self.best is None or self.regret is None:
            lines = [f"{title}.", f"The regret is at most {self.bound[-1]:.4g}."]
        else:
            columns["best fixed"] = self.best.weights
            lines = [
                f"{title}, against {self.best.loss:.6f} for the best fixed mixture.",
                f"Regret {self.regret[-1]:.4g}; its bound is {self.bound[-1]:.4g}.",
            ]
        if (few := self.switching_bound(1)) < np.inf:
            lines.append(
                f"Against any sequence of rules with 1, 10 or 100 switches it is at most {few:.4g},"
                f" {self.switching_bound(10):.4g} or {self.switching_bound(100):.4g}."
            )
        rows = zip(self.names, *columns.values(), strict=True)
        return text.Report(
            "\n".join(lines),
            text.Grid(
                ["rule", *columns],
                ([str(name), *(f"{weight:.6f}" for weight in row)] for name, *row in rows),
                left=[0],
                importance=np.max(list(columns.values()), 0),
            ),
        )

    def __repr__(self) -> str:
        bound = self.segments[-1].bound[-1]
        return f"OnlineFit(examples={self.examples}, loss={self.loss:.6f}, bound={bound:.4g})"

    def _after(self, method: OnlineMethod, data: tables.Inputs) -> Self:
        state, next_weights, new = stream.run(method, self.state, data)
        count = self.examples + len(new.losses)
        return dataclasses.replace(
            self,
            weights=next_weights,
            loss=float(self.loss * self.examples + new.losses.sum()) / count,
            examples=count,
            segments=stream.append(self.segments, new) if self.history else (Segment(*new[:3]),),
            method=method,
            state=state,
            digest=None if data.absent is not None else self._digest_after(data),
        )

    def _digest_after(self, data: tables.Inputs) -> Digest:
        rows, hashes = digest.of(digested(data.given[:, 0]), data.labels)
        earlier_rows, earlier_hashes = self.digest or (0, 0)
        return earlier_rows + rows, (earlier_hashes + hashes) % 2**64

    def _digested(self, x: Any) -> np.ndarray:
        return read_digested(x, self.form, len(self.names), 0, self.log)

    @functools.cached_property
    def _hindsight(self) -> tuple[MixtureFit | None, np.ndarray | None]:
        *_, table, labels = stream.join(*self.segments)
        if table is None:
            return self.hindsight or (None, None)
        equal = weights.read(None, None, self.examples)
        if labels is None or self.classes is None:
            data = tables.likelihoods(table, equal, self.form, log=True, missing=False)
            best = fit_inputs(data, self.loss_name, self.names)
            losses = -scipy.special.logsumexp(table, 1, best.weights)
        else:
            rows = Examples(table, labels, self.classes, self.form)
            data = tables.labelled(rows, equal, self.loss_name, condense=True, missing=False)
            best = fit_inputs(data, self.loss_name, self.names)
            losses = gram.row_losses(table, labels, best.weights[None])[0]
        return dataclasses.replace(best, log=self.log, digest=None), np.cumsum(self.losses - losses)


def fit_online(
    probs: Any,
    labels: Any = None,
    *,
    learner: online.OnlineLearner | str = "newton",
    smoothing: float = online.SMOOTHING,
    missing: str = "error",
    history: bool = True,
    loss: str = "log",
    log: bool = False,
    classes: Any = None,
    names: Any = None,
) -> OnlineFit:
    """Predicts each example from those before it, and compares with the best fixed mixture.

    It computes in float64.

    Args:
      probs, labels, log, classes, names: as in `fit_mixture`, without soft labels.
      learner: "newton", "exponentiated-gradient", "tracking" or a built learner.
      smoothing: as in `run_online`.
      missing: "share" if a forecast may be NaN, or be left out of named input to `update`. Those
        present then share its weight, and `best` scores it as if it had said what they did.
      history: whether to keep every example's record, which `best` and `regret` need. Without it
        the fit does not grow.
      loss: "log", or with `labels` also "quadratic".

    Returns:
      The weights for the next example, with each prediction's loss and a bound on the regret.

    Raises:
      ValueError: for bad input, or if without smoothing the learner rules out an example.

    >>> fit = fit_online([[0.8, 0.2], [0.8, 0.2], [0.2, 0.8]] * 100)
    >>> print(f"{fit.best.weights[0]:.2f}", fit.regret[-1] < fit.bound[-1] < 10)
    0.78 True
    >>> fit.update([[0.2, 0.8]]).examples
    301
    """
    checks.untraced((probs, labels, learner, smoothing), "fit_online", "run_online")
    if not 0 <= (smoothing := checks.number("smoothing", smoothing)) < 1:
        raise ValueError(f"smoothing must lie in [0, 1); got {smoothing!r}.")
    checks.choice("missing", missing, online.MISSING)
    method = OnlineMethod(_read_learner(learner), smoothing, missing)
    loss = read_loss(loss).name
    data = inputs.read(probs, labels, loss, log, classes, None, missing=missing == "share")
    if labels is not None and data.labels is None:
        raise ValueError(
            "labels must hold one label for each example: soft labels need fit_mixture."
        )
    form = data.form._replace(aliases=read_names(names, data.names, data.compact.num_rules))
    blank = OnlineFit(np.zeros(0), 0.0, 0, form, loss, (), data.log, bool(history))
    return blank._after(method, data)


def _read_learner(learner: online.OnlineLearner | str) -> online.OnlineLearner:
    if not isinstance(learner, online.OnlineLearner):
        checks.choice("learner", learner, _LEARNERS)
        return _LEARNERS[learner]

    def checked(path: jax.tree_util.KeyPath, value: Any) -> float:
        name = f"learner{jax.tree_util.keystr(path)}"
        return positive(name, checks.number(name, value))

    return jax.tree.map_with_path(checked, learner)
