"""The PAC learner of Theorems 5.1 and 5.2, from an example oracle to a rule with its promise."""

from jaxrules.certificates.oracle.learn import learn_mixture
from jaxrules.certificates.oracle.result import PacFit

__all__ = ["PacFit", "learn_mixture"]
