"""How mixture weights depend on the sample."""

from jaxrules.certificates.sensitivity.examples import Influence, influence
from jaxrules.certificates.sensitivity.resampling import Bootstrap, bootstrap

__all__ = ["Bootstrap", "Influence", "bootstrap", "influence"]
