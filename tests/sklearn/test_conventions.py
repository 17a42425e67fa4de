import subprocess
import sys

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from jaxrules.sklearn import DecisionListClassifier, MixtureClassifier

MEMBERS = [("linear", LogisticRegression()), ("tree", DecisionTreeClassifier(random_state=0))]
ESTIMATORS = [MixtureClassifier(MEMBERS), DecisionListClassifier()]


def expected_failures(estimator):
    if not isinstance(estimator, DecisionListClassifier):
        return {}
    reason = "sample_weight is relative; repeats go in counts="
    return {"check_sample_weight_equivalence_on_dense_data": reason}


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
