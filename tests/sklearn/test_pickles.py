import dataclasses
import pathlib
import pickle

import pytest
from numpy.testing import assert_allclose

import jaxrules
from jaxrules.sklearn import MixtureClassifier
from tests.saving.examples import FIXTURES, describe
from tests.sklearn.test_mixture import PAIR, X, Y


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")  # Another scikit-learn's.
@pytest.mark.parametrize("name", ["list", "acceptor", "mixture"])
def test_classifiers_that_0_2_0_pickled_predict_as_they_did(name):
    model, x, expected = pickle.loads((FIXTURES / "classifiers-0.2.0.pickle").read_bytes())[name]
    for copy in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(copy.predict_proba(x), expected, rtol=1e-12)
        assert copy.fit_.summary()


def test_new_pickles_hold_the_fit_as_save_writes_it(tmp_path):
    model = MixtureClassifier(PAIR).fit(X, Y)
    jaxrules.save(model.fit_, tmp_path / "fit")
    content = pickle.dumps(model)
    assert (tmp_path / "fit").read_bytes() in content
    assert b"jaxrules.learners" not in content
    assert describe(pickle.loads(content).fit_) == describe(model.fit_)
    assert not hasattr(pickle.loads(pickle.dumps(MixtureClassifier(PAIR))), "fit_")


def test_a_fit_that_save_refuses_still_pickles(tmp_path):
    model = MixtureClassifier(PAIR).fit(X, Y)
    model.fit_ = dataclasses.replace(model.fit_, names=tuple(map(pathlib.PurePath, "abc")))
    with pytest.raises(ValueError, match="Cannot save"):
        jaxrules.save(model.fit_, tmp_path / "fit")
    assert pickle.loads(pickle.dumps(model)).fit_.names == model.fit_.names
