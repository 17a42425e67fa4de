"""The name under which classifiers that 0.2.0 pickled know their columns."""

from jaxrules.data.columns import Feature

Column = Feature
