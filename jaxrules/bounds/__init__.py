"""Sample sizes with explicit constants: numbers in, numbers out."""

from jaxrules.bounds.mixtures import mixture_allowed_gap, mixture_sample_size

__all__ = ["mixture_allowed_gap", "mixture_sample_size"]
