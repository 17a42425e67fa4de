import subprocess
import sys

import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import estimator_checks

from jaxrules.sklearn import (
    DecisionListClassifier,
    MixtureClassifier,
    MixtureRegressor,
    StackClassifier,
)

MEMBERS = [("linear", LogisticRegression()), ("tree", DecisionTreeClassifier(random_state=0))]
REGRESSORS = [("linear", Ridge(0.1)), ("tree", DecisionTreeRegressor(random_state=0))]
ESTIMATORS = [
    MixtureClassifier(MEMBERS),
    StackClassifier(MEMBERS, cv=2),
    MixtureRegressor(REGRESSORS, cv=2),
    DecisionListClassifier(),
]


def expected_failures(estimator):
    reason = "sample_weight is relative; repeats go in counts="
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
@pytest.mark.filterwarnings("ignore:sample_weight holds whole numbers")
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda model: type(model).__name__)
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_without_scikit_learn_the_error_names_the_extra():
    program = "import sys; sys.modules['sklearn'] = None; import jaxrules.sklearn"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "install jaxrules' 'sklearn' extra" in result.stderr
