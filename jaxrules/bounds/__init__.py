"""Concentration and sample sizes with explicit constants: numbers in, numbers out.

Numbers and counts may be arrays, which broadcast. Everything is computed in NumPy, in float64.
"""

from jaxrules.bounds.acceptors import acceptor_cover, acceptor_epsilon, acceptor_sample_size
from jaxrules.bounds.betting import betting_upper
from jaxrules.bounds.covers import Cover
from jaxrules.bounds.decision_lists import (
    decision_list_cover,
    decision_list_epsilon,
    decision_list_sample_size,
)
from jaxrules.bounds.descent import (
    descent_epsilon,
    descent_excess_bound,
    descent_progress_bound,
    descent_step_bound,
)
from jaxrules.bounds.finite import (
    erm_epsilon,
    erm_sample_size,
    hoeffding_epsilon,
    hoeffding_sample_size,
)
from jaxrules.bounds.information import binary_relative_entropy, entropy, relative_entropy
from jaxrules.bounds.intervals import (
    bernstein_upper,
    binomial_upper,
    chernoff_lower,
    chernoff_upper,
    clopper_pearson,
    hoeffding_lower,
    hoeffding_upper,
    markov_upper,
)
from jaxrules.bounds.mixtures import (
    mixture_allowed_gap,
    mixture_cover,
    mixture_epsilon,
    mixture_sample_estimate,
    mixture_sample_size,
)
from jaxrules.bounds.shifts import Reduction, reduction_settings, shift_cost, shifted_kl_bound
from jaxrules.bounds.tails import (
    chernoff_lower_tail,
    chernoff_upper_tail,
    hoeffding_tail,
    markov_tail,
)

__all__ = [
    "Cover",
    "Reduction",
    "acceptor_cover",
    "acceptor_epsilon",
    "acceptor_sample_size",
    "bernstein_upper",
    "betting_upper",
    "binary_relative_entropy",
    "binomial_upper",
    "chernoff_lower",
    "chernoff_lower_tail",
    "chernoff_upper",
    "chernoff_upper_tail",
    "clopper_pearson",
    "decision_list_cover",
    "decision_list_epsilon",
    "decision_list_sample_size",
    "descent_epsilon",
    "descent_excess_bound",
    "descent_progress_bound",
    "descent_step_bound",
    "entropy",
    "erm_epsilon",
    "erm_sample_size",
    "hoeffding_epsilon",
    "hoeffding_lower",
    "hoeffding_sample_size",
    "hoeffding_tail",
    "hoeffding_upper",
    "markov_tail",
    "markov_upper",
    "mixture_allowed_gap",
    "mixture_cover",
    "mixture_epsilon",
    "mixture_sample_estimate",
    "mixture_sample_size",
    "reduction_settings",
    "relative_entropy",
    "shift_cost",
    "shifted_kl_bound",
]
