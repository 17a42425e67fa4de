"""From a mixture's regret on a sample to its true excess loss. docs/theory.md has the proof."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from jaxrules.losses import Loss

# For each loss, the largest c such that exp(-c loss) is concave in the prediction.
EXP_CONCAVITY = {"log": 1.0, "quadratic": 0.25}

_RATES = 2 ** -np.arange(0.25, 16, 0.25)
_SPARE = 0.1  # The share of delta for the rates that suit an unexpected regret.


class ExcessBound(NamedTuple):
    """Lines in the regret, each of which bounds the summed true excess at every sample size.

    The regret is the summed loss of weights chosen without these examples, less the least summed
    loss of any mixture on them.
    """

    slopes: Any
    intercepts: Any

    @classmethod
    def tuned(cls, loss: Loss, loss_range: float, delta: float, typical_regret: float) -> Self:
        """The bound for weights that lose at most `loss_range` more than any others, anywhere.

        It fails with probability at most delta whatever `typical_regret` is, provided that this is
        chosen without the examples.
        """
        concavity = EXP_CONCAVITY[loss.name]
        reach = max(concavity * loss_range, 1e-3)  # A larger one is valid, and avoids 0 / 0.
        gains = _RATES - _remainder(_RATES * reach) / _remainder(reach)
        favoured = ((concavity * _RATES * typical_regret - math.log(delta)) / gains).argmin()
        shares = np.full(len(_RATES), _SPARE / (len(_RATES) - 1))
        shares[favoured] = 1 - _SPARE
        return cls(_RATES / gains, -(np.log(shares) + math.log(delta)) / (concavity * gains))

    def upper(self, regret: Any, m: Any) -> Any:
        """The bound on the mean excess after m examples, for NumPy or JAX numbers."""
        return (self.slopes * regret + self.intercepts).min().clip(0) / m


def _remainder(x: Any) -> Any:
    """What exp(-x) exceeds its tangent at zero by."""
    return np.expm1(-x) + x
