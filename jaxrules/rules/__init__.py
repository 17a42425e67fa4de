"""Stochastic rules: conditional distributions p(y|x), as pytrees."""

from jaxrules.rules.acceptor import Acceptor
from jaxrules.rules.base import Rule, Shifted
from jaxrules.rules.bayes import BayesRule
from jaxrules.rules.column import Column
from jaxrules.rules.decision_list import DecisionList
from jaxrules.rules.function import FunctionRule
from jaxrules.rules.gated import Gated
from jaxrules.rules.log_linear import GeometricMean, LogLinearPool
from jaxrules.rules.mixture import Mixture
from jaxrules.rules.sequences import NextLetter
from jaxrules.rules.table import Table
from jaxrules.rules.tempered import TemperedMixture

__all__ = [
    "Acceptor",
    "BayesRule",
    "Column",
    "DecisionList",
    "FunctionRule",
    "Gated",
    "GeometricMean",
    "LogLinearPool",
    "Mixture",
    "NextLetter",
    "Rule",
    "Shifted",
    "Table",
    "TemperedMixture",
]
