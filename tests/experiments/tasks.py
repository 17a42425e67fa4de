import numpy as np

from jaxrules import MixtureTask

_rng = np.random.default_rng(0)
RULES = _rng.dirichlet([0.7] * 2, (6, 3))
DOMAIN = _rng.dirichlet([3] * 6)
# The target is a mixture of the rules, so the excess is the distance itself.
TARGET = np.array([0.8, 0.2, 0]) @ RULES
REALISABLE = MixtureTask(DOMAIN, TARGET, RULES)


def distance(loss, weights, shift):
    """From the target to shifted mixtures, over any leading axes."""
    shift = np.asarray(shift)[..., None, None]
    mixed = (1 - shift) * np.einsum("nsk,...s->...nk", RULES, weights) + shift / 2
    terms = TARGET * np.log(TARGET / mixed) if loss == "log" else (TARGET - mixed) ** 2
    return terms.sum(-1) @ DOMAIN
