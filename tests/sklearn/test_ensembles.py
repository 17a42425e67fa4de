"""What the three ensembles share, and what the stack and the regressor add."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import optimize, special
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    RepeatedStratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from jaxrules import certify, fit_stack
from jaxrules.sklearn import MixtureClassifier, MixtureRegressor, StackClassifier
from tests.sklearn.test_mixture import NAMES, NEIGHBOUR, PAIR, ROWS, TREE, X, Y, held_out

WEIGHTS = np.random.default_rng(1).uniform(0.1, 3, 150)


class Recorder(DummyClassifier):
    """Keeps the arguments of `fit`, and fails without the row whose `tag` is `needs`."""

    def __init__(self, needs=None):
        super().__init__()
        self.needs = needs

    def fit(self, X, y, sample_weight=None, tag=None):
        if self.needs is not None and not (self.needs == X).all(1).any():
            raise FloatingPointError("It diverged.")
        self.seen_ = sample_weight, tag
        return super().fit(X, y)


@pytest.mark.parametrize(
    "model", [MixtureClassifier([]), MixtureClassifier([], loss="quadratic"), StackClassifier([])]
)
def test_no_label_gets_probability_zero_even_if_no_member_erred(model):
    model.set_params(estimators=[("tree", TREE), ("neighbour", NEIGHBOUR)]).fit(Y[:, None], Y)
    probs = model.predict_proba(Y[:, None])
    assert probs.min() > 1e-5
    assert probs.max(1).min() > 0.99
    assert certify(model, Y[:50, None], Y[:50]).upper < 2
    with pytest.raises(ValueError, match="trained on"):
        certify(model.fit(X, Y), X[::-1], Y[::-1])


def test_the_stack_is_fit_stack_of_out_of_fold_probabilities_and_margins():
    model = StackClassifier([("ridge", RidgeClassifier()), PAIR[0]]).fit(X, NAMES)
    margins = cross_val_predict(RidgeClassifier(), X, Y, method="decision_function")
    fit = fit_stack(np.stack([special.softmax(margins, 1), held_out(GaussianNB())], 1), Y)
    new = RidgeClassifier().fit(X, Y).decision_function(X), GaussianNB().fit(X, Y).predict_proba(X)
    expected = fit.predict_proba(np.stack([special.softmax(new[0], 1), new[1]], 1))
    assert_allclose(model.predict_proba(X), expected, atol=1e-6)


def test_the_regressor_has_the_least_out_of_fold_squared_error():
    members = [("line", LinearRegression()), ("near", KNeighborsRegressor())]
    target, groups = X[:, 0] + np.sin(3 * X[:, 1]) + Y, ROWS // 3
    options = {"cv": GroupKFold(), "groups": groups}
    a, b = (cross_val_predict(member, X, target, **options) for _, member in members)
    best = optimize.minimize_scalar(lambda w: ((w * a + (1 - w) * b - target) ** 2).mean())
    model = MixtureRegressor(members).fit(X, target, groups=groups)
    assert 0.05 < best.x < 0.95
    assert (model.weights_[0], model.fit_.loss) == pytest.approx((best.x, best.fun))
    whole = np.transpose([clone(member).fit(X, target).predict(X) for _, member in members])
    assert_allclose(model.predict(X), whole @ model.weights_)


def test_metadata_goes_to_those_who_request_it():
    with sklearn.config_context(enable_metadata_routing=True):
        members = [
            ("asks", Recorder().set_fit_request(sample_weight=True, tag="marks")),
            ("declines", Recorder().set_fit_request(sample_weight=False)),
        ]
        model = MixtureClassifier(members, cv=GroupKFold(3))
        model.fit(X, Y, sample_weight=7 * WEIGHTS, groups=ROWS % 6, marks=list(ROWS))
        assert_allclose(model.estimators_[0].seen_, [WEIGHTS / WEIGHTS.mean(), ROWS])
        assert model.estimators_[1].seen_ == (None, None)
        with pytest.raises(UnsetMetadataPassedError):
            MixtureClassifier([("a", Recorder()), ("b", Recorder())]).fit(X, Y, tag=ROWS)
        if not sklearn.get_config().get("enable_metadata_auto_requests"):  # From version 1.10.
            with pytest.raises(UnsetMetadataPassedError):
                MixtureClassifier(PAIR).fit(X, Y, sample_weight=WEIGHTS)
        with pytest.raises(TypeError, match="colour"):
            model.fit(X, Y, groups=ROWS % 6, colour=ROWS)
    model.fit(X, Y, counts=WEIGHTS, groups=ROWS % 6)
    assert_allclose(model.estimators_[0].seen_[0], WEIGHTS)
    assert model.estimators_[1].seen_ == (None, None)
    with pytest.raises(ValueError, match=r"\['marks'\].*enable_metadata_routing=True"):
        model.fit(X, Y, marks=ROWS)


@pytest.mark.filterwarnings("ignore:.*cannot take sample_weight")
@pytest.mark.parametrize("weights", [None, ROWS >= 10])
def test_precomputed_members_match_those_on_features(weights):
    points = X + np.random.default_rng(0).normal(0, 0.01, X.shape)  # No ties.
    plain, precomputed = (
        MixtureClassifier([(f"k{k}", KNeighborsClassifier(k, metric=metric)) for k in (3, 15)])
        for metric in ("euclidean", "precomputed")
    )
    distances = pairwise_distances(points)
    expected = plain.fit(points, Y, weights).predict_proba(points[:9])
    assert_allclose(precomputed.fit(distances, Y, weights).predict_proba(distances[:9]), expected)
    scores = cross_val_score(precomputed, distances, Y, cv=2)
    assert_allclose(scores, cross_val_score(plain, points, Y, cv=2))
    with pytest.raises(ValueError, match="square"):
        precomputed.fit(points, Y)


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_over_groups_gets_its_groups(routing):
    grouped, plain = (
        GridSearchCV(LogisticRegression(), {"tol": [1e-4]}, cv=cv) for cv in (GroupKFold(2), 2)
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        model = MixtureClassifier([("grouped", grouped), ("plain", plain)], cv=2)
        assert model.fit(X, Y, groups=ROWS % 8).score(X, Y) > 0.7


def test_a_member_that_fails_is_named_with_its_fold():
    inputs = np.c_[ROWS, ROWS]
    with pytest.raises(FloatingPointError) as caught:
        MixtureClassifier([PAIR[0], ("frail", Recorder(needs=149))]).fit(inputs, Y)
    assert str(caught.value) == "It diverged.\nThis is from the member 'frail', in fold 5."


def test_repeated_folds_are_no_more_evidence():
    cv = RepeatedStratifiedKFold(n_splits=2, n_repeats=3, random_state=0)
    model = MixtureClassifier([("a", TREE), ("b", NEIGHBOUR)], cv=cv).fit(Y[:, None], Y)
    assert model.shift_ == pytest.approx(1 / 151)
