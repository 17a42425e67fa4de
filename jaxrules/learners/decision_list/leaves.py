"""What a leaf predicts and costs, from the (..., K) weights of the labels that reach it."""

from typing import Any, Self

import numpy as np
import scipy

from jaxrules.pytree import Pytree, static


def least_loss(counts: np.ndarray, loss: str) -> np.ndarray:
    """The total loss of the best leaf, which predicts the observed frequencies."""
    sizes = np.einsum("...k->...", counts)
    if loss == "log":
        return scipy.special.xlogy(sizes, sizes) - np.einsum(
            "...k->...", scipy.special.xlogy(counts, counts)
        )
    return sizes - np.einsum("...k,...k->...", counts, counts) / np.where(sizes > 0, sizes, 1)


def mean_loss(probs: np.ndarray, counts: np.ndarray, loss: str) -> float:
    """The mean loss of leaves that predict `probs`."""
    if loss == "log":
        total = -scipy.special.xlogy(counts, probs).sum()
    else:
        total = (counts * (1 - 2 * probs + (probs**2).sum(-1, keepdims=True))).sum()
    return float(total / counts.sum()) + 0.0


class Leaves(Pytree):
    """Leaves smoothed by one more row, whose label follows `prior`. For NumPy or JAX arrays.

    Attributes:
      prior: (K,), the table's label frequencies, none zero.
      unit: how much quadratic loss is worth one nat.
      held_out: 1 if a leaf costs its leave-one-out loss, and 0 if its training loss.
    """

    prior: Any
    unit: Any
    held_out: Any
    loss: str = static()

    @classmethod
    def for_table(cls, counts: np.ndarray, loss: str) -> Self:
        """From the (K,) weights of the labels in the whole table."""
        prior = (counts + 1 / len(counts)) / (counts.sum() + 1)
        spread, entropy = (least_loss(prior, name) for name in ("quadratic", "log"))
        if len(counts) == 1:
            return cls(prior, 1.0, 1.0, loss)
        # The ratio of the two losses' gains, from a slight change and from a perfect one.
        return cls(prior, max(2 * spread / (len(counts) - 1), spread / entropy), 1.0, loss)

    def losses(self, counts: Any, held_out: Any = 0.0) -> Any:
        """The loss on each label, (..., K), of the leaf that lacks `held_out` rows of it."""
        xp = counts.__array_namespace__()
        padded = counts + xp.broadcast_to(self.prior, counts.shape)
        own, size = padded - held_out, padded.sum(-1, keepdims=True) - held_out
        if self.loss == "log":
            return xp.log(size / own)
        squares = (padded**2).sum(-1, keepdims=True) - padded**2 + own**2
        return (1 - 2 * own / size + squares / size**2) / self.unit

    def cost(self, counts: Any) -> Any:
        """The total loss of each leaf, (...)."""
        return (counts * self.losses(counts, counts.clip(max=self.held_out))).sum(-1)

    def smooth(self, counts: np.ndarray) -> np.ndarray:
        """The (s + 1, K) leaves for fixed rules, padded by as many rows as suits them all.

        That number is averaged over its Dirichlet-multinomial posterior.
        """
        strengths = np.geomspace(0.5, 1000, 31)
        priors = strengths[:, None, None] * self.prior
        sizes = counts.sum(1, keepdims=True)
        evidence = (scipy.special.gammaln(counts + priors) - scipy.special.gammaln(priors)).sum(
            (1, 2)
        )
        evidence -= (
            scipy.special.gammaln(sizes + strengths) - scipy.special.gammaln(strengths)
        ).sum(0)
        probs = (counts + priors) / (sizes + strengths[:, None, None])
        probs = np.tensordot(scipy.special.softmax(evidence), probs, 1)
        return probs / probs.sum(1, keepdims=True)
