import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from jaxrules.sklearn import MixtureClassifier

# Sepals alone leave the classes mixed. Most tests have two members, and so share a compilation.
ORDER = np.random.default_rng(0).permutation(150)
X, Y = load_iris().data[ORDER, :2], load_iris().target[ORDER]
NAMES = np.array(["setosa", "versicolor", "virginica"])[Y]
ROWS = np.arange(150)
TREE, NEIGHBOUR = DecisionTreeClassifier(random_state=0), KNeighborsClassifier(1)
PAIR = [("bayes", GaussianNB()), ("neighbours", KNeighborsClassifier(7))]


class Hopeless(ClassifierMixin, BaseEstimator):
    """Always names the first class, and fails if asked once `closed`."""

    closed = False

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        assert not self.closed
        return self.classes_[np.zeros(len(X), int)]


def best_share(first, second, y, loss="log", weights=None):
    """The weight of `first` and the least loss, by a search along the line."""

    def mean_loss(share):
        probs = share * first + (1 - share) * second
        if loss == "log":
            return np.average(-np.log(probs[np.arange(len(y)), y]), weights=weights)
        return np.average(((probs - np.eye(3)[y]) ** 2).sum(1), weights=weights)

    best = optimize.minimize_scalar(mean_loss, bounds=(0, 1), options={"xatol": 1e-9})
    return best.x, best.fun


def held_out(model, **options):
    return cross_val_predict(model, X, Y, method="predict_proba", **options)


@pytest.mark.parametrize(("loss", "shift"), [("log", 0), ("log", 0.1), ("quadratic", 0)])
def test_the_weights_minimise_the_out_of_fold_loss(loss, shift):
    def shifted(probs):
        return (1 - shift) * probs + shift / 3

    model = MixtureClassifier(PAIR, loss=loss, shift=shift).fit(X, NAMES)
    share, least = best_share(*(shifted(held_out(member)) for _, member in PAIR), Y, loss)
    assert 0.05 < share < 0.95
    assert_allclose(model.weights_, [share, 1 - share], atol=1e-6)
    assert model.fit_.loss == pytest.approx(least, abs=1e-10)
    assert model.fit_.gap < 1e-9
    first, second = (clone(member).fit(X, Y).predict_proba(X) for _, member in PAIR)
    assert_allclose(model.predict_proba(X), shifted(share * first + (1 - share) * second), 0, 1e-6)
    assert model.classes_.tolist() == ["setosa", "versicolor", "virginica"]
    assert not hasattr(PAIR[0][1], "classes_")


def test_a_label_that_every_member_calls_impossible_teaches_the_shift():
    members = [("tree", TREE), ("neighbour", NEIGHBOUR)]
    model = MixtureClassifier(members).fit(X, Y)
    probs = np.stack([held_out(TREE), held_out(NEIGHBOUR)], -1) @ model.weights_
    shift, least = best_share(np.full((150, 3), 1 / 3), probs, Y)
    assert (model.shift_, model.fit_.loss) == pytest.approx((shift, least), abs=1e-6)
    assert model.predict_proba(X).min() == pytest.approx(shift / 3)
    with pytest.raises(ValueError, match="probability zero"):
        MixtureClassifier(members, shift=0).fit(X, Y)


def test_members_that_never_beat_a_guess_leave_the_guess():
    swapped = [(name, clone(NEIGHBOUR).fit(X, (Y + k) % 3)) for name, k in [("a", 1), ("b", 2)]]
    model = MixtureClassifier(swapped, cv="prefit").fit(X, Y)
    assert (model.shift_, model.weights_.tolist()) == (1, [0.5, 0.5])
    assert_allclose(model.predict_proba(X), 1 / 3)


def test_a_member_of_weight_zero_is_never_called():
    model = MixtureClassifier([("hopeless", Hopeless()), PAIR[0]]).fit(X, Y)
    model.named_estimators_.hopeless.closed = True
    assert model.weights_.tolist() == [0, 1]
    assert model.score(X, Y) > 0.7


def test_nan_is_refused_only_if_some_member_would_refuse_it():
    blind, gappy = GaussianNB(priors=[0.98, 0.01, 0.01], var_smoothing=1e9), [[np.nan, 3.0]]
    stump = DecisionTreeClassifier(max_depth=2, random_state=0)
    members = [("blind", make_pipeline(SimpleImputer(), blind)), ("stump", stump)]
    model = MixtureClassifier(members, shift=0.3).fit(X, Y)
    assert model.weights_[0] == 0
    assert model.predict_proba(gappy).sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="GaussianNB does not accept missing"):
        model.set_params(blind=blind).fit(X, Y).predict(gappy)


def test_a_member_without_probabilities_votes():
    model = MixtureClassifier([("ridge", RidgeClassifier()), PAIR[0]], shift=0.1).fit(X, NAMES)
    right = cross_val_predict(RidgeClassifier(), X, Y) == Y
    assert model.fit_.own_losses[0] == pytest.approx(-np.log(0.9 * right + 0.1 / 3).mean())


def test_single_precision_members_give_rows_that_sum_to_one():
    members = [("linear", LogisticRegression()), PAIR[0]]
    probs = MixtureClassifier(members).fit(X.astype("f4"), Y).predict_proba(X.astype("f4"))
    assert_allclose(probs.sum(1), 1, rtol=1e-15)
    assert log_loss(Y, probs) < 0.6


def test_frames_and_texts_reach_pipelines_unconverted():
    words = [f"length{round(a)} width{round(2 * b)}" for a, b in X]
    frame = pd.DataFrame({"words": words, "length": X[:, 0]}, index=ORDER)
    encode = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["words"]))
    pick = make_column_transformer(("passthrough", ["length"]))
    pipelines = [make_pipeline(encode, MultinomialNB()), make_pipeline(pick, GaussianNB())]
    model = MixtureClassifier(list(zip("ab", pipelines, strict=True)))
    model.fit(frame, pd.Series(NAMES, index=ROWS, dtype="category"))
    assert model.feature_names_in_.tolist() == ["words", "length"]
    assert model.score(frame[["length", "words"]], NAMES) > 0.7
    model.set_params(a=make_pipeline(CountVectorizer(), MultinomialNB()), b=DummyClassifier())
    assert model.fit(words, NAMES).score(words, NAMES) > 0.7


@pytest.mark.parametrize("cv", [3, None, GroupKFold(3)])
def test_groups_keep_copies_of_a_row_from_flattering_a_memory(cv):
    copies, members = np.tile(ROWS[:30], 5), [("memory", NEIGHBOUR), PAIR[0]]
    assert MixtureClassifier(members).fit(X[copies], Y[copies]).fit_.loss < 0.1
    model = MixtureClassifier(members, cv=cv).fit(X[copies], Y[copies], groups=copies)
    assert model.fit_.loss > 0.4


def test_time_ordered_folds_that_lack_classes():
    # The first fold trains on one class, and the second lacks the first column.
    y = np.array([2] * 15 + [1, 2] * 20 + [0, 1, 2] * 31 + [0, 0])
    prior = DummyClassifier()
    model = MixtureClassifier([("a", prior), ("b", prior)], cv=TimeSeriesSplit(14), shift=0.3)
    seen = [np.mean(y[: row // 10 * 10] == y[row]) for row in range(20, 150)]
    expected = -np.log(0.7 * np.array(seen) + 0.1).mean()
    assert model.fit(X, y).fit_.loss == pytest.approx(expected)


def test_prefit_members_may_know_different_classes():
    narrow = GaussianNB().fit(X[Y > 0], NAMES[Y > 0])
    wide = GaussianNB().fit(X[:20], NAMES[:20])
    model = MixtureClassifier([("narrow", narrow), ("wide", wide)], cv="prefit", shift=0)
    padded = np.pad(narrow.predict_proba(X), [(0, 0), (1, 0)])
    share, _ = best_share(padded, wide.predict_proba(X), Y)
    assert model.fit(X, NAMES).weights_[0] == pytest.approx(share, abs=1e-6)
    assert model.estimators_ == [narrow, wide]
    frozen = clone(model.set_params(narrow=FrozenEstimator(narrow), wide=FrozenEstimator(wide)))
    assert_array_equal(frozen.fit(X, NAMES).weights_, model.weights_)
    with pytest.raises(ValueError, match="y has none of the classes of 'narrow'"):
        model.fit(X, Y)


def test_sample_weights_reach_the_members_and_the_mixing():
    weights = np.random.default_rng(1).uniform(0.1, 3, 150)
    plain = [GaussianNB(), DecisionTreeClassifier(min_samples_leaf=12, random_state=0)]
    probs = [held_out(member, params={"sample_weight": weights}) for member in plain]
    _, least = best_share(*probs, Y, weights=weights)
    search = GridSearchCV(plain[1], {"min_samples_leaf": [12]}, cv=2)
    nested = [("bayes", make_pipeline("passthrough", make_pipeline(plain[0]))), ("tree", search)]
    model = MixtureClassifier(nested, shift=0).fit(X, Y, sample_weight=weights)
    assert model.fit_.loss == pytest.approx(least, abs=1e-7)

    with sklearn.config_context(enable_metadata_routing=True):
        asking = make_pipeline(GaussianNB().set_fit_request(sample_weight=True))
        model.set_params(bayes=asking, tree=plain[1].set_fit_request(sample_weight=True))
        model.set_fit_request(sample_weight=True)
        make_pipeline(model).fit(X, Y, sample_weight=weights)
    assert model.fit_.loss == pytest.approx(least, abs=1e-7)


def test_a_member_that_takes_no_weights_is_named_and_spared_the_rows_of_weight_zero():
    with pytest.warns(UserWarning, match=r"\['neighbours'\] cannot take sample_weight"):
        model = MixtureClassifier(PAIR).fit(X, Y, sample_weight=ROWS >= 10)
    assert model.named_estimators_["neighbours"].n_samples_fit_ == 140


def test_a_grid_search_reaches_members_through_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), MixtureClassifier([*PAIR, ("off", "drop")]))
    grid = {
        "mixtureclassifier__bayes": [DummyClassifier()],
        "mixtureclassifier__neighbours__n_neighbors": [1, 15],
    }
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=KFold(2)).fit(X, Y)
    prior, neighbours = search.best_estimator_[-1].estimators_
    assert (type(prior), neighbours.n_neighbors) == (DummyClassifier, 15)


def test_parallel_training_changes_nothing():
    serial, parallel = (MixtureClassifier(PAIR, n_jobs=jobs).fit(X, Y) for jobs in (None, 2))
    assert_array_equal(parallel.predict_proba(X), serial.predict_proba(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": []}, r"list of \(name, classifier\) pairs"),
        ({"estimators": [GaussianNB()]}, r"list of \(name, classifier\) pairs"),
        ({"estimators": [PAIR[0], PAIR[0]]}, "'bayes' occurs 2 times"),
        ({"estimators": [("cv", TREE)]}, "'cv' in estimators would clash"),
        ({"estimators": [("a", LinearRegression())]}, "'a' must be a scikit-learn classifier"),
        ({"estimators": [("a", GaussianNB)]}, "'a' must be a scikit-learn classifier"),
        ({"loss": "hinge"}, "loss must be one of"),
        ({"shift": 1}, r"shift must be None or lie in \[0, 1\)"),
        ({"cv": "loo"}, "must be one of 'prefit'"),
        ({"cv": "prefit"}, "needs trained classifiers, but 'bayes' is not"),
        ({"cv": [(ROWS, ROWS[:5])]}, "trains on a row which it also holds out"),
        ({"cv": [(Y == 0, Y > 0)]}, "no fold that trains on more than one class"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        MixtureClassifier(PAIR).set_params(**options).fit(X, Y)


def test_a_member_that_gives_nan_is_named():
    broken = DummyClassifier().fit(X, Y)
    broken.class_prior_[1] = np.nan
    with pytest.raises(ValueError, match="probabilities of 'broken' must be finite"):
        MixtureClassifier([("broken", broken)], cv="prefit").fit(X, Y)
