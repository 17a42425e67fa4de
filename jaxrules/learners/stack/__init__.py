"""The best predictions from several classifiers, by pools that can sharpen them."""

from jaxrules.learners.stack.fit import fit_stack
from jaxrules.learners.stack.result import StackFit

__all__ = ["StackFit", "fit_stack"]
