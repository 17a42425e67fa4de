"""Automata for the next letter of a string, learned with no labels."""

from jaxrules.learners.sequences.fit import fit_sequences
from jaxrules.learners.sequences.result import Deviation, SequenceFit

__all__ = ["Deviation", "SequenceFit", "fit_sequences"]
