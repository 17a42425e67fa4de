"""The learners as scikit-learn estimators. They need the `sklearn` extra."""

from jaxrules import checks

checks.extra("sklearn", "sklearn")

from jaxrules.sklearn.acceptor import AcceptorClassifier  # noqa: E402
from jaxrules.sklearn.decision_list import DecisionListClassifier  # noqa: E402
from jaxrules.sklearn.mixture import MixtureClassifier, MixtureRegressor  # noqa: E402
from jaxrules.sklearn.stack import StackClassifier  # noqa: E402

__all__ = [
    "AcceptorClassifier",
    "DecisionListClassifier",
    "MixtureClassifier",
    "MixtureRegressor",
    "StackClassifier",
]
