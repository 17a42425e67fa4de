"""Ready-made mixture tasks, each hard in its own way."""

import numpy as np

from jaxrules import checks
from jaxrules.experiments.tasks.mixture import MixtureTask

KINDS = ("interior", "boundary", "collinear", "rare", "agnostic")


def make_task(
    kind: str, points: int = 64, rules: int = 8, labels: int = 2, seed: int = 0
) -> MixtureTask:
    """A random `MixtureTask`.

    Args:
      kind: one of
        "interior": the target mixes every rule;
        "boundary": it mixes the first third of them, so the others' best weights are zero;
        "collinear": the rules lie within 0.001 of a line, so the weights are barely identified;
        "rare": every label but the first has a probability of about 0.001;
        "agnostic": the target is no mixture of the rules.
      points, rules, labels: the sizes n, s and K.
      seed: the source of the rules and the target.

    >>> make_task("boundary", points=10, rules=4).rules.shape
    (10, 4, 2)
    """
    checks.choice("kind", kind, KINDS)
    points, rules = checks.count("points", points), checks.count("rules", rules)
    labels = checks.count("labels", labels, least=2)
    rng = np.random.default_rng(checks.count("seed", seed, least=0))

    def draw(count: int) -> np.ndarray:
        return rng.dirichlet(np.full(labels, 0.7), (points, count))

    outputs, domain = draw(rules), rng.dirichlet(np.full(points, 3.0))
    weights = rng.dirichlet(np.full(rules, 2.0))
    if kind == "boundary":
        weights[-(-rules // 3) :] = 0
    elif kind == "collinear":
        along = np.linspace(0, 1, rules)[:, None]
        outputs = 0.999 * (along * draw(1) + (1 - along) * draw(1)) + 0.001 * outputs
    elif kind == "rare":
        outputs = 0.998 * (np.arange(labels) == 0) + 0.002 * outputs
    target = (weights / weights.sum()) @ outputs
    if kind == "agnostic":
        # Sharper than the first rule, which every mixture can only blur.
        target = outputs[:, 0] ** 2 + 0.2 * draw(1)[:, 0]
        target /= target.sum(1, keepdims=True)
    return MixtureTask(domain, target, outputs)
