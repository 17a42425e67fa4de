"""Promises about fits: held-out bounds, PAC learners, the reduction, and the weights' spread."""

from jaxrules.certificates.excess import ExcessCertificate, certify_excess
from jaxrules.certificates.finite import FiniteFit, fit_finite_class
from jaxrules.certificates.holdout import (
    Certificate,
    PairedCertificate,
    certify,
    certify_difference,
)
from jaxrules.certificates.oracle import PacFit, learn_mixture
from jaxrules.certificates.reduction import ReductionFit, quadratic_to_kl

__all__ = [
    "Certificate",
    "ExcessCertificate",
    "FiniteFit",
    "PacFit",
    "PairedCertificate",
    "ReductionFit",
    "certify",
    "certify_difference",
    "certify_excess",
    "fit_finite_class",
    "learn_mixture",
    "quadratic_to_kl",
]
