"""Stochastic rules: conditional distributions p(y|x), as pytrees."""

from jaxrules.rules.base import Rule
from jaxrules.rules.column import Column
from jaxrules.rules.function import FunctionRule
from jaxrules.rules.mixture import Mixture
from jaxrules.rules.shifted import Shifted
from jaxrules.rules.table import Table

__all__ = ["Column", "FunctionRule", "Mixture", "Rule", "Shifted", "Table"]
