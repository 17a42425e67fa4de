"""Probabilistic acceptors, learned from labelled strings."""

from jaxrules.learners.acceptor.dfa import DFA
from jaxrules.learners.acceptor.fit import fit_acceptor
from jaxrules.learners.acceptor.result import AcceptorFit

__all__ = ["DFA", "AcceptorFit", "fit_acceptor"]
