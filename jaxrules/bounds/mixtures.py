"""Theorem 4.3 with explicit constants, and its fast rate. docs/theory.md has the derivations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln

from jaxrules import checks
from jaxrules.losses import LOSSES


def mixture_sample_size(
    epsilon: ArrayLike,
    delta: ArrayLike,
    rules: int,
    labels: int,
    loss: str = "log",
    rate: str = "fast",
    shift: ArrayLike | None = None,
) -> Any:
    """How many examples suffice to learn a mixture of fixed rules.

    Take this many i.i.d. examples of any target, shift the rules by `shift`, and find weights whose
    gap is at most `mixture_allowed_gap` (with the default shift, epsilon/10 will do). Then with
    probability at least 1 - delta, the KL or quadratic distance of the shifted mixture exceeds that
    of the best unshifted one by at most epsilon. With N the size of a cover and M the loss's range:

        rate="paper":  8 M^2 ln(2N/delta) / epsilon^2
        rate="fast":   (14 + 12 M) ln(N/delta) / epsilon, or 44 ln(N/delta) / epsilon if quadratic

    Args:
      epsilon: in (0, 1]. It broadcasts with `delta` and `shift`.
      delta: in (0, 1).
      rules: the number of rules.
      labels: the number of labels.
      loss: "log" or "quadratic".
      rate: "fast" (Bernstein's inequality) or "paper" (Hoeffding's).
      shift: by default epsilon/8 for log loss. Quadratic loss takes none.

    Returns:
      An int, or an array: int64, or float64 if a size is beyond that type.

    >>> mixture_sample_size(0.1, 0.05, rules=3, labels=2)
    15462
    """
    epsilon, shift = _epsilon_and_shift(epsilon, shift, loss)
    delta = checks.fractions("delta", delta, allow_one=False)
    rules, labels = checks.count("rules", rules), checks.count("labels", labels, least=2)
    affordable = np.asarray(mixture_allowed_gap(epsilon, loss, rate, shift)) > 0
    checks.require("shift", shift, affordable, "costs more of epsilon than the theorem can spare")

    with np.errstate(all="ignore"):
        loss_range, lipschitz = (
            (np.log(labels / shift), labels / shift) if loss == "log" else (2, 4)
        )
        # The factor keeps a whole number whole when decimal inputs round it up by a last digit.
        grid = np.ceil(2 * rules * lipschitz / epsilon * (1 - 1e-14))
        log_cover = -np.log(grid + rules) - betaln(grid + 1, rules)  # ln C(grid + s - 1, s - 1)
        confidence = log_cover - np.log(delta)
        if rate == "paper":
            size = 8 * loss_range**2 * (confidence + np.log(2)) / epsilon**2
        else:
            size = (14 + 12 * loss_range if loss == "log" else 44) * confidence / epsilon
    size = np.maximum(np.ceil(size * (1 + 1e-14)), 1)
    if not np.isfinite(size).all():
        raise ValueError("epsilon or shift is so small that the sample size overflows float64.")
    if size.ndim == 0:
        return int(size)
    return size.astype(np.int64) if (size < 2.0**63).all() else size


def mixture_allowed_gap(
    epsilon: ArrayLike, loss: str = "log", rate: str = "fast", shift: ArrayLike | None = None
) -> Any:
    """The largest gap, on the shifted rules, for which `mixture_sample_size` is a theorem.

    The arguments are that function's. The result is not positive if the shift is too large.

    >>> round(float(mixture_allowed_gap(0.1)), 4)
    0.0104
    """
    epsilon, shift = _epsilon_and_shift(epsilon, shift, loss)
    checks.choice("rate", rate, ("fast", "paper"))
    cost_of_shift = -np.log1p(-shift)
    if rate == "paper":
        return epsilon / 4 - cost_of_shift
    return (0.334 * epsilon - cost_of_shift) / 2 if loss == "log" else epsilon / 10


def default_shift(epsilon: Any, loss: str) -> Any:
    return epsilon / 8 if loss == "log" else 0 * epsilon


def _epsilon_and_shift(epsilon: Any, shift: Any, loss: str) -> tuple[np.ndarray, ...]:
    checks.choice("loss", loss, LOSSES)
    epsilon = checks.fractions("epsilon", epsilon, allow_one=True)
    shift = checks.floats("shift", default_shift(epsilon, loss) if shift is None else shift)
    if loss == "log":
        checks.require("shift", shift, shift != 0, "must be positive, or log loss is unbounded")
        checks.fractions("shift", shift, allow_one=False)
    else:
        checks.require("shift", shift, shift == 0, "must be 0 for quadratic loss, which is bounded")
    return tuple(np.broadcast_arrays(epsilon, shift))
