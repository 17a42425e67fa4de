"""Ready-made mixture tasks, each hard in its own way."""

import numpy as np

from jaxrules import checks
from jaxrules.experiments.tasks.mixture import MixtureTask
from jaxrules.rules.base import shift_probs

KINDS = ("interior", "boundary", "collinear", "rare", "agnostic", "hard")
_SOFTENING = 0.02  # Of the "hard" rules, so that every label can occur.


def make_task(
    kind: str,
    points: int | None = None,
    rules: int = 8,
    labels: int = 2,
    seed: int = 0,
    *,
    noise: float = 0.0,
) -> MixtureTask:
    """A random `MixtureTask`.

    Args:
      kind: one of
        "interior": the target mixes every rule;
        "boundary": it mixes the first third of them, so the others' best weights are zero;
        "collinear": the rules lie within 0.001 of a line, so the weights are barely identified;
        "rare": every label but the first has a probability of about 0.001;
        "agnostic": the target is no mixture of the rules;
        "hard": the rules are nearly certain and unrelated, and the first has a weight of 0.8. So
          uniform weights are far off however many rules there are, and every weight matters.
      points, rules, labels: the sizes n, s and K. By default n is 64; for "hard" at least 4 s.
      seed: the source of the rules and the target.
      noise: the chance that a label is replaced by a uniform draw. The target and the rules both
        have it, so the best weights of a target that is a mixture stay as they are.

    Returns:
      The task.

    >>> make_task("boundary", points=10, rules=4).rules.shape
    (10, 4, 2)
    """
    checks.choice("kind", kind, KINDS)
    rules = checks.count("rules", rules)
    if points is None:
        points = max(64, 4 * rules) if kind == "hard" else 64
    points, noise = checks.count("points", points), checks.number("noise", noise)
    checks.require("noise", np.array(noise), np.array(0 <= noise <= 1), "must lie in [0, 1]")
    labels = checks.count("labels", labels, least=2)
    checks.affordable("rules", rules, 32 * points * rules * labels)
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
    elif kind == "hard":
        said = outputs.argmax(2)
        said[:, 1:2] = (said[:, :1] + 1) % labels  # Even two rules then differ everywhere.
        outputs = shift_probs(np.eye(labels)[said], _SOFTENING, labels)
        weights = np.r_[4 * max(rules - 1, 1), np.ones(rules - 1)]
    target = (weights / weights.sum()) @ outputs
    if kind == "agnostic":
        # Sharper than the first rule, which every mixture can only blur.
        target = outputs[:, 0] ** 2 + 0.2 * draw(1)[:, 0]
        target /= target.sum(1, keepdims=True)
    return MixtureTask(domain, *(shift_probs(p, noise, labels) for p in (target, outputs)))
