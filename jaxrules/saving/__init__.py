"""Rules and fits in files that hold no pickle. docs/formats.md describes them."""

from jaxrules.saving.files import load, save

__all__ = ["load", "save"]
