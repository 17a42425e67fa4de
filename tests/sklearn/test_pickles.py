import pickle

import pytest
from numpy.testing import assert_allclose

from tests.saving.examples import FIXTURES

pytest.importorskip("sklearn")


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")  # Another scikit-learn's.
@pytest.mark.parametrize("name", ["list", "acceptor", "mixture"])
def test_classifiers_that_0_2_0_pickled_predict_as_they_did(name):
    model, x, expected = pickle.loads((FIXTURES / "classifiers-0.2.0.pickle").read_bytes())[name]
    for copy in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(copy.predict_proba(x), expected, rtol=1e-12)
        assert copy.fit_.summary()
