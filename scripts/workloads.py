"""The inputs of the benchmarks."""

import numpy as np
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


def classifiers(m: int, s: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The class probabilities, (m, s, 3), of models like those of `stacking`, and the labels."""
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.normal(size=(m, 3))
    probs = np.empty((m, s, 3))
    for i in range(s):
        noise = rng.uniform(0.3, 1.5) * rng.normal(size=(m, 3))
        probs[:, i] = softmax(rng.uniform(0.5, 1.6) * logits + noise, 1)
    return probs, (logits + rng.gumbel(size=(m, 3))).argmax(1)


def sweep_task(points: int = 64, s: int = 8, seed: int = 0) -> tuple[np.ndarray, ...]:
    """Domain (n,), target (n, 2) and rules (n, s, 2); the target mixes the first three."""
    rng = np.random.default_rng(seed)
    rules = rng.dirichlet([0.7, 0.7], (points, s))
    domain = rng.dirichlet(np.full(points, 3.0))
    return domain, np.einsum("nsk,s->nk", rules[:, :3], [0.5, 0.3, 0.2]), rules
