"""The names under which files know types. A class may move or be renamed; its name here may not."""

import collections
import dataclasses
import datetime
import decimal
import fractions
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxrules import rules
from jaxrules.experiments.race import Comparison, Curve
from jaxrules.experiments.sweeps import Trials
from jaxrules.learners.acceptor.result import DFA, AcceptorFit, Attempt
from jaxrules.learners.decision_list import DecisionListFit, columns, terms
from jaxrules.learners.finite import FiniteFit
from jaxrules.learners.holdout import Certificate, PairedCertificate
from jaxrules.learners.mixture import MixtureFit
from jaxrules.learners.online import OnlineFit
from jaxrules.learners.oracle import PacFit
from jaxrules.learners.reduction import ReductionFit
from jaxrules.learners.sensitivity import Bootstrap, Influence
from jaxrules.learners.training import RuleFit
from jaxrules.rules.acceptor import Acceptor
from jaxrules.rules.bayes import BayesRule
from jaxrules.rules.decision_list import DecisionList
from jaxrules.solvers import History, Status

OWN = "own:"  # Begins the tag of a user's function or class.

CLASSES: dict[str, type] = {
    "Acceptor": Acceptor,
    "BayesRule": BayesRule,
    "Column": rules.Column,
    "DecisionList": DecisionList,
    "FunctionRule": rules.FunctionRule,
    "Mixture": rules.Mixture,
    "Shifted": rules.Shifted,
    "Table": rules.Table,
    "AcceptorFit": AcceptorFit,
    "AcceptorFit.Attempt": Attempt,
    "DecisionListFit": DecisionListFit,
    "DecisionListFit.Among": terms.Among,
    "DecisionListFit.Between": terms.Between,
    "DecisionListFit.Column": columns.Column,
    "FiniteFit": FiniteFit,
    "MixtureFit": MixtureFit,
    "OnlineFit": OnlineFit,
    "PacFit": PacFit,
    "ReductionFit": ReductionFit,
    "RuleFit": RuleFit,
    "Bootstrap": Bootstrap,
    "Certificate": Certificate,
    "Comparison": Comparison,
    "Curve": Curve,
    "DFA": DFA,
    "History": History,
    "Influence": Influence,
    "PairedCertificate": PairedCertificate,
    "Status": Status,
    "Trials": Trials,
}
NAMES = {cls: name for name, cls in CLASSES.items()}


class Scalar(NamedTuple):
    """A type that JSON lacks, with the way to JSON and the way back."""

    cls: type
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


SCALARS = {
    "bytes": Scalar(bytes, bytes.hex, bytes.fromhex),
    "complex": Scalar(complex, repr, complex),
    "date": Scalar(datetime.date, str, datetime.date.fromisoformat),
    "datetime": Scalar(datetime.datetime, str, datetime.datetime.fromisoformat),
    "decimal": Scalar(decimal.Decimal, str, decimal.Decimal),
    "float": Scalar(float, repr, float),
    "fraction": Scalar(
        fractions.Fraction,
        fractions.Fraction.as_integer_ratio,
        lambda ratio: fractions.Fraction(ratio[0], ratio[1]),
    ),
    "time": Scalar(datetime.time, str, datetime.time.fromisoformat),
    "timedelta": Scalar(
        datetime.timedelta,
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    "uuid": Scalar(uuid.UUID, str, uuid.UUID),
}
COLLECTIONS: dict[str, type] = {"list": list, "frozenset": frozenset}
MAPPINGS: dict[str, type] = {"dict": dict, "ordered": collections.OrderedDict}


def own_name(code: Any) -> str:
    """What a file calls a user's function or class."""
    return getattr(code, "__name__", type(code).__name__)


def field_names(cls: Any) -> list[str] | None:
    """The fields of a dataclass or named tuple type; None for anything else."""
    if not isinstance(cls, type):
        return None
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return list(cls._fields) if issubclass(cls, tuple) and hasattr(cls, "_fields") else None
