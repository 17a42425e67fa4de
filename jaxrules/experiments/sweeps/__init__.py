"""Grids of PAC trials."""

from jaxrules.experiments.sweeps.run import sweep
from jaxrules.experiments.sweeps.store import read_store
from jaxrules.experiments.sweeps.trials import Trials

__all__ = ["Trials", "read_store", "sweep"]
