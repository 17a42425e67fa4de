"""How mixture weights depend on the sample."""

from jaxrules.learners.sensitivity.examples import Influence, influence
from jaxrules.learners.sensitivity.resampling import Bootstrap, bootstrap

__all__ = ["Bootstrap", "Influence", "bootstrap", "influence"]
