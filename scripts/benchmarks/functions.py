"""The other public functions, on small and large inputs, beside plain NumPy where that exists."""

from collections.abc import Callable

import jax
import numpy as np
from scipy import special, stats
from timing import seconds, warm
from workloads import classifiers

import jaxrules
from jaxrules import bounds, text

Call = Callable[[], object]


def contests(m: int, seed: int) -> dict[str, tuple[Call, Call | None]]:
    rng = np.random.default_rng(seed)
    (probs, y), rows, key = classifiers(m, 10, seed), np.arange(m), jax.random.key(seed)
    c, h, x = *rng.dirichlet(np.ones(3), (2, 1000)), rng.integers(1000, size=m)
    target, rule = jaxrules.Table(c), jaxrules.Table(h)
    fit, seen = jaxrules.fit_mixture(probs, y), probs[rows, :, y]
    logs, shares, epsilons = np.log(seen), rng.random(m), rng.uniform(0.01, 1, m // 10)
    events = rng.integers(1000, size=m // 10)
    one_hot, held_out = np.eye(3), classifiers(m, 10, seed + 1)
    return {
        "log_loss": (lambda: jaxrules.log_loss(rule, x, y), lambda: -np.log(h[x, y]).mean()),
        "quadratic_loss": (
            lambda: jaxrules.quadratic_loss(rule, x, y),
            lambda: ((h[x] - one_hot[y]) ** 2).sum() / m,
        ),
        "log_loss of fit.rule": (
            lambda: jaxrules.log_loss(fit.rule, probs, y),
            lambda: -np.log(probs[rows, :, y] @ fit.weights).mean(),
        ),
        "kl_divergence": (
            lambda: jaxrules.kl_divergence(target, rule, x),
            lambda: special.rel_entr(c[x], h[x]).sum() / m,
        ),
        "hellinger_distance": (
            lambda: jaxrules.hellinger_distance(target, rule, x),
            lambda: ((c[x] ** 0.5 - h[x] ** 0.5) ** 2).sum() / m,
        ),
        "Rule.probs": (lambda: rule.probs(x), lambda: h[x]),
        "Rule.sample": (
            lambda: rule.sample(key, x),
            lambda: (h[x].cumsum(1) < rng.random((m, 1))).sum(1),
        ),
        "fit.predict_proba": (lambda: fit.predict_proba(probs), lambda: fit.weights @ probs),
        "fit_mixture, likelihoods": (lambda: jaxrules.fit_mixture(seen), None),
        "fit_mixture, sample_weight": (
            lambda: jaxrules.fit_mixture(seen, sample_weight=shares),
            None,
        ),
        "fit_mixture, log=True": (lambda: jaxrules.fit_mixture(logs, log=True), None),
        "fit_mixture, labels": (lambda: jaxrules.fit_mixture(probs, y), None),
        "certify": (lambda: jaxrules.certify(fit, *held_out, shift=0.01), None),
        "influence": (lambda: jaxrules.influence(seen), None),
        "mixture_sample_size, m/10": (
            lambda: bounds.mixture_sample_size(epsilons, 0.1, 8, 2),
            None,
        ),
        "chernoff_upper, m/10": (lambda: bounds.chernoff_upper(epsilons, 1000, 0.1), None),
        "clopper_pearson, m/10": (
            lambda: bounds.clopper_pearson(events, 1000, 0.1),
            lambda: stats.beta.ppf(
                [[0.05], [0.95]], [events, events + 1], [1001 - events, 1000 - events]
            ),
        ),
    }


def report(seed: int) -> str:
    columns = []
    for m in 1000, 1_000_000:
        with jax.enable_x64(True):
            cells = {}
            for name, (ours, plain) in contests(m, seed).items():
                first, time = seconds(ours), warm(ours, 0.3)
                ratio = f"{warm(plain, 0.3) / time:.2f}" if plain else ""
                cells[name] = [f"{first:.2f}", f"{time:.2g}", ratio]
        columns.append(cells)
    header = ["function", "first", "m = 1,000", "ratio", "first", "m = 1,000,000", "ratio"]
    rows = [[name, *columns[0][name], *columns[1][name]] for name in columns[0]]
    return str(text.Grid(header, rows, [0]))
