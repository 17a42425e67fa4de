import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB

import jaxrules
from jaxrules.sklearn import (
    AcceptorClassifier,
    DecisionListClassifier,
    MixtureClassifier,
    StackClassifier,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 2))
Y = np.where(X[:, 0] + RNG.logistic(size=600) / 3 > 0, "yes", "no")
STRINGS = np.array(["".join("ab"[int(value > 0)] for value in row) for row in X])
TRAIN, TEST = slice(300), slice(300, None)


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (DecisionListClassifier(), X),
        (AcceptorClassifier(method="merging"), STRINGS),
        (MixtureClassifier([("bayes", GaussianNB())], shift=0.02), X),
        (StackClassifier([("bayes", GaussianNB())]), X),
    ],
)
def test_our_classifiers_are_certified_with_their_own_floor(model, x):
    model.fit(x[TRAIN], Y[TRAIN])
    certificate = jaxrules.certify(model, x[TEST], Y[TEST])
    probs = model.predict_proba(x[TEST])
    assert certificate.mean == pytest.approx(log_loss(Y[TEST], probs))
    assert -np.log(probs.min()) <= certificate.value_range[1] + 1e-9
    assert certificate.mean < certificate.upper < np.log(2)
    assert certificate.classes.tolist() == ["no", "yes"]


def test_an_ensemble_knows_the_rows_that_its_members_saw():
    model = MixtureClassifier([("bayes", GaussianNB())]).fit(X[TRAIN], Y[TRAIN])
    with pytest.raises(ValueError, match="trained on"):
        jaxrules.certify(model, X[TRAIN][::-1], Y[TRAIN][::-1], loss="zero-one")


def test_any_other_classifier_needs_a_shift_for_log_loss():
    model = LogisticRegression().fit(X[TRAIN], Y[TRAIN])
    with pytest.raises(ValueError, match="unbounded"):
        jaxrules.certify(model, X[TEST], Y[TEST])
    errors = jaxrules.certify(model, X[TEST], Y[TEST], loss="zero-one")
    assert errors.mean == pytest.approx(1 - model.score(X[TEST], Y[TEST]))
    blind = DummyClassifier().fit(X[TRAIN], Y[TRAIN])
    assert jaxrules.certify_difference(model, blind, X[TEST], Y[TEST], shift=0.01).better
    with pytest.raises(ValueError, match="baseline has no classes_"):
        jaxrules.certify_difference(model, GaussianNB(), X[TEST], Y[TEST], shift=0.01)
