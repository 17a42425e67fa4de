import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import jaxrules
from jaxrules.sklearn import AcceptorClassifier, MixtureClassifier

NUMBERS = np.random.default_rng(0).permutation(200)
STRINGS = [format(n, "b") for n in NUMBERS]
LABELS = np.where(NUMBERS % 3, "other", "triple")


# The rest of scikit-learn's checks feed tables of numbers.
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_mixin_order,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ],
)
def test_scikit_learns_checks_of_the_interface(check):
    check("AcceptorClassifier", AcceptorClassifier())


def test_it_is_the_learner_and_survives_a_pickle():
    options = {"method": "merging", "loss": "quadratic", "states": 5, "alphabet": "102"}
    model, weights = AcceptorClassifier(random_state=3, **options), NUMBERS % 4 / 3
    with pytest.raises(NotFittedError):
        model.predict(STRINGS)
    model = pickle.loads(pickle.dumps(model.fit(pd.Series(STRINGS), LABELS, weights)))
    fit = jaxrules.fit_acceptor(STRINGS, LABELS, seed=3, sample_weight=weights, **options)
    assert model.fit_.summary() == fit.summary()
    assert_array_equal(model.predict_proba([*STRINGS, "2"]), fit.predict_proba([*STRINGS, "2"]))


def test_a_grid_search_finds_that_two_states_are_too_few():
    binary = FunctionTransformer(lambda numbers: [format(n, "b") for n in numbers])
    source = np.random.RandomState(0)
    pipeline = make_pipeline(binary, AcceptorClassifier(method="merging", random_state=source))
    search = GridSearchCV(pipeline, {"acceptorclassifier__states": [2, 3]}, cv=2)
    assert search.fit(NUMBERS, LABELS).best_params_ == {"acceptorclassifier__states": 3}
    assert search.predict([3**30, 2**30]).tolist() == ["triple", "other"]


def test_it_can_be_a_member_of_a_mixture():
    members = [("prior", DummyClassifier()), ("acceptor", AcceptorClassifier(method="merging"))]
    assert MixtureClassifier(members, cv=2).fit(STRINGS, LABELS).score(STRINGS, LABELS) == 1
