"""Short, readable lists of if-then rules with probabilities, learned from tables."""

from jaxrules.learners.decision_list.average import ListAverageFit
from jaxrules.learners.decision_list.fit import fit_decision_list
from jaxrules.learners.decision_list.result import DecisionListFit

__all__ = ["DecisionListFit", "ListAverageFit", "fit_decision_list"]
