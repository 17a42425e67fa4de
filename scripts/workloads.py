"""The benchmark's inputs, and the peer that its ratios are taken against."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, minimize
from scipy.special import softmax


def stacking(m: int, s: int, seed: int = 0) -> np.ndarray:
    """Likelihoods of s correlated, miscalibrated three-class classifiers."""
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.normal(size=(m, 3))
    labels = (rng.random(m)[:, None] > softmax(logits, 1).cumsum(1)).sum(1).clip(0, 2)
    table = np.empty((m, s))
    for i in range(s):
        noisy = rng.uniform(0.5, 1.6) * logits + rng.uniform(0.3, 1.5) * rng.normal(size=(m, 3))
        table[:, i] = softmax(noisy, 1)[np.arange(m), labels]
    return table


def scale_grid(m: int, s: int, seed: int = 0) -> np.ndarray:
    """Heavy-tailed data under a fine grid of normal scales: nearly collinear columns."""
    rng = np.random.default_rng(seed)
    u = rng.random(m)
    effects = np.where(
        u < 0.5, rng.normal(size=m), np.where(u < 0.7, rng.standard_t(4, m), rng.standard_t(6, m))
    )
    x = effects + rng.normal(size=m)
    variances = 1 + np.r_[0, np.geomspace(0.1, 2 * np.sqrt((x**2).max() - 1), s - 1)] ** 2
    logs = -0.5 * x[:, None] ** 2 / variances - 0.5 * np.log(variances)
    return np.exp(logs - logs.max(1, keepdims=True))


def location_grid(m: int, s: int, seed: int = 0) -> np.ndarray:
    """Three clusters under a fine grid of normal means: a sparse optimum."""
    rng = np.random.default_rng(seed)
    x = rng.choice([-2, 0, 0, 0, 3], m) + rng.normal(size=m)
    return np.exp(-0.5 * (x[:, None] - np.linspace(x.min(), x.max(), s)) ** 2)


WORKLOADS = {
    "small": (stacking, 1_000, 5),
    "mid": (stacking, 100_000, 20),
    "grid": (scale_grid, 100_000, 100),
    "wide": (stacking, 5_000, 500),
    "npmle": (location_grid, 20_000, 300),
    "tall": (stacking, 1_000_000, 50),
}


def log_gap(table: np.ndarray, weights: np.ndarray) -> float:
    """Upper bound on the excess mean log loss, independent of any solver."""
    return float(np.log(((1 / (table @ weights)) @ table).max() / len(table)))


def slsqp(table: np.ndarray, on_step: Callable[[np.ndarray], None] | None = None) -> np.ndarray:
    """Mixture weights as a careful SciPy user would fit them."""
    m, s = table.shape
    shares = np.full(m, 1 / m)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixed = np.maximum(table @ weights, 1e-300)
        return -shares @ np.log(mixed), -(shares / mixed) @ table

    return minimize(
        loss,
        np.full(s, 1 / s),
        jac=True,
        method="SLSQP",
        bounds=Bounds(0, 1),
        constraints=LinearConstraint(np.ones(s), 1, 1),
        callback=on_step,
        options={"ftol": 1e-14, "maxiter": 1000},
    ).x
