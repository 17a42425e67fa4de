import tracemalloc

import jax
import numpy as np
import pandas as pd
import pytest

import jaxrules
from jaxrules import Column, Table, bounds
from jaxrules.bounds import excess
from jaxrules.certificates.oracle import sample, streaming

RULES = [Column(i) for i in range(3)]


class Oracle:
    """No two examples are alike, and the target is no mixture. It records what it gives."""

    def __init__(self, seed=0, record=True):
        self.rng, self.given, self.record = np.random.default_rng(seed), [], record

    def __call__(self, n):
        bias = self.rng.random(n)
        x, y = np.c_[bias.round(), bias**3, 1 - bias], self.rng.random(n) < bias
        if self.record:
            self.given.append((x, y))
        return x, y

    def sample(self):
        return map(np.concatenate, zip(*self.given, strict=True))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(sample, "_BATCH_ROWS", 1000)
    monkeypatch.setattr(streaming, "_BLOCK_ENTRIES", 3 * 48)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("loss", "solver"),
    [
        ("log", None),
        ("log", "descent-adaptive"),
        ("quadratic", None),
        ("quadratic", "find-nearest"),
    ],
)
def test_the_loss_and_gap_are_those_of_the_whole_sample(loss, solver):
    oracle = Oracle()
    fit = jaxrules.learn_mixture(oracle, RULES, 0.1, 0.05, loss=loss, solver=solver)
    x, y = oracle.sample()
    assert len(y) == fit.sample_size
    assert len(y) == bounds.mixture_sample_size(0.1, 0.05, 3, 2, loss, shift=fit.shift)
    misses = np.abs(fit.predict_proba(x)[:, 1] - y)
    expected = -np.log(1 - misses) if loss == "log" else 2 * misses**2
    assert fit.loss == pytest.approx(expected.mean(), rel=1e-10)
    least = jaxrules.fit_mixture((1 - fit.shift) * x + fit.shift / 2, y, loss=loss).loss
    assert fit.loss - least <= fit.gap + 1e-10
    assert fit.gap <= bounds.mixture_allowed_gap(0.1, loss, shift=fit.shift)
    assert "within 0.1 of the best mixture's" in repr(fit)


@pytest.mark.usefixtures("small_blocks")
def test_the_passes_recover_from_a_first_block_that_misleads():
    drawn = 0

    def oracle(n):
        nonlocal drawn
        index, drawn = drawn + np.arange(n), drawn + n
        return np.tile([0.0, 1.0, 0.999], (n, 1)), (index > 100) & (index % 50 > 0)

    fit = jaxrules.learn_mixture(oracle, RULES, 0.1, 0.05)
    share = 0.98 * (1 - 100 / drawn)
    assert fit.guaranteed
    assert fit.predict_proba([[0, 1, 0.999]])[0, 1] == pytest.approx(share, abs=0.002)


@pytest.mark.parametrize(
    ("loss", "solver"), [("log", None), ("log", "descent"), ("quadratic", "find-nearest")]
)
def test_it_keeps_the_promise_with_the_settings_of_a_sweep(loss, solver):
    rng = np.random.default_rng(0)
    tables, target = np.eye(2)[[[0, 0], [0, 1], [1, 1]]], np.array([[0.9, 0.1], [0.8, 0.2]])

    def oracle(n):
        x = rng.integers(2, size=n)
        return x, np.where(rng.random(n) < target[x, 1], "b", "a")

    rules = dict(zip("pqr", map(Table, tables), strict=True))
    fit = jaxrules.learn_mixture(
        oracle, rules, 0.9, 0.1, loss=loss, solver=solver, classes=["a", "b"]
    )
    # The target is the mixture (0.8, 0.1, 0.1), and equal weights are much further from it.
    distance = jaxrules.kl_divergence if loss == "log" else jaxrules.quadratic_distance
    assert distance(Table(target), fit.rule, [0, 1]) < 0.05
    assert (fit.names, fit.predict([0]).tolist()) == (("p", "q", "r"), ["a"])
    plan = jaxrules.certificates.pac.plan(0.9, 0.1, 3, 2, loss, solver)
    assert fit.sample_size == plan.sample_size
    assert fit.shift == {None: 0.9 / 8, "descent": 0.9 / 32, "find-nearest": 0}[solver]


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_memory_does_not_grow_with_the_sample(loss, monkeypatch):
    monkeypatch.setattr(sample, "_BATCH_ROWS", 1000)
    monkeypatch.setattr(streaming, "_BLOCK_ENTRIES", 3 * 1024)

    def learn():
        return jaxrules.learn_mixture(Oracle(record=False), RULES, 0.008, 0.05, loss=loss)

    learn()  # Compilation takes memory of its own.
    tracemalloc.start()
    fit = learn()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert fit.guaranteed
    assert peak < 8 * fit.sample_size  # Less than one number for each example.


def test_the_gap_is_the_problems_own_with_its_term_for_rounding(monkeypatch):
    monkeypatch.setattr(streaming, "_BLOCK_ENTRIES", 3 * 48)
    x, y = Oracle()(500)
    recipe = jaxrules.certificates.pac.plan(0.1, 0.05, 3, 2, "log", None)
    stream, probs = streaming.STREAMS["log"](recipe, 3, 2), np.stack([1 - x, x], -1)
    stream.add(sample.Batch(probs, y.astype(int)))
    weights = np.array([0.2, 0.7, 0.1])
    with jax.enable_x64(True):
        whole = jaxrules.LogProblem.from_probs(probs, y).shift(recipe.shift, 2).prepare()
        assert np.array(streaming.certify(stream.problem(), weights)) == pytest.approx(
            np.array(whole.certify(weights)), rel=1e-12
        )
        assert type(stream.problem()).gap is jaxrules.LogProblem.gap
    stream.close()


@pytest.mark.parametrize("loss", ["log", "quadratic"])
def test_a_certified_stop_keeps_the_promise_with_few_examples(loss, monkeypatch):
    monkeypatch.setattr(streaming, "_BLOCK_ENTRIES", 3 * 48)
    oracle = Oracle()
    fit = jaxrules.learn_mixture(oracle, RULES, 0.05, 0.05, loss=loss, stop="certified")
    x, y = oracle.sample()
    assert len(y) == fit.sample_size < bounds.mixture_sample_size(0.05, 0.05, 3, 2, loss) / 8
    assert fit.guaranteed
    assert "within 0.05 of the best mixture's" in repr(fit)

    def mean_loss(x, y, weights=None):
        misses = np.abs(fit.predict_proba(x)[:, 1] - y)
        return np.average(-np.log(1 - misses) if loss == "log" else 2 * misses**2, weights=weights)

    assert fit.loss == pytest.approx(mean_loss(x, y), rel=1e-10)
    bias = np.tile(np.arange(0.5, 500) / 500, 2)  # The population, by the midpoint rule.
    x, y = np.c_[bias.round(), bias**3, 1 - bias], np.arange(1000) < 500
    chances = np.where(y, bias, 1 - bias)
    best = jaxrules.fit_mixture(x, y, loss=loss, sample_weight=chances)
    assert mean_loss(x, y, chances) - best.loss < fit.excess_bound <= 0.05


def test_a_run_that_proves_nothing_falls_back_on_the_theorem(monkeypatch):
    monkeypatch.setattr(excess, "best_rate", lambda *_: 1e-4)  # Valid, but useless.
    fit = jaxrules.learn_mixture(Oracle(), RULES, 0.1, 0.05, stop="certified")
    theorem = bounds.mixture_sample_size(0.1, 0.05, 3, 2)
    assert theorem < fit.sample_size < 1.12 * theorem
    assert fit.guaranteed
    assert fit.gap <= fit.allowed_gap


def test_max_examples_ends_a_certified_run_with_what_it_has_proved():
    with pytest.warns(jaxrules.ConvergenceWarning, match="Raise max_examples"):
        fit = jaxrules.learn_mixture(
            Oracle(), RULES, 0.05, 0.05, stop="certified", max_examples=512
        )
    assert (fit.sample_size, fit.guaranteed) == (512, False)
    assert f"not shown to be within 0.05, but within {fit.excess_bound:.3g}" in fit.summary()


def test_the_columns_of_frames_are_matched_by_name(tmp_path):
    oracle, names = Oracle(), ["a", "b", "c"]

    def framed(n):
        x, y = oracle(n)
        frame = pd.DataFrame(x, columns=names)
        return frame[names[:: -1 if len(oracle.given) % 2 == 0 else 1]], y

    plain = jaxrules.learn_mixture(Oracle(), RULES, 0.05, 0.05, stop="certified")
    named = jaxrules.learn_mixture(framed, RULES, 0.05, 0.05, stop="certified")
    jaxrules.save(named, tmp_path / "fit")
    fit, x = jaxrules.load(tmp_path / "fit"), oracle(5)[0]
    assert fit.excess_bound == pytest.approx(plain.excess_bound)
    swapped = pd.DataFrame(x, columns=names)[names[::-1]]
    assert fit.predict_proba(swapped) == pytest.approx(plain.predict_proba(x))


def test_an_inaccurate_solver_voids_the_promise():
    with pytest.warns(jaxrules.ConvergenceWarning, match="the promise needs 0.01"):
        fit = jaxrules.learn_mixture(
            Oracle(), RULES, 0.1, 0.05, loss="quadratic", solver=jaxrules.FindNearest(10.0)
        )
    assert not fit.guaranteed
    assert "Nothing is promised" in fit.summary()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epsilon": 0}, "epsilon must lie"),
        ({"epsilon": [0.1, 0.2]}, "epsilon must be a single number"),
        ({"delta": np.nan}, "delta must lie"),
        ({"epsilon": 1e-6}, "max_examples is 1e"),
        ({"epsilon": 1e-8, "stop": "certified"}, "max_examples is 1e"),
        ({"stop": "early"}, "stop must be one of"),
        ({"stop": "certified", "solver": "em"}, "takes no other solver"),
        ({"oracle": lambda n: (pd.DataFrame(np.eye(3)), pd.Series(0, [2, 1, 0]))}, "indexes"),
        ({"loss": "zero-one"}, "loss must be one of"),
        ({"solver": "find-nearest"}, "quadratic loss only"),
        ({"solver": "descent", "loss": "quadratic"}, "log loss only"),
        ({"solver": jaxrules.Descent(0.01, 3)}, "num_labels=3"),
        ({"solver": jaxrules.Descent(0.5, 2)}, "costs more of epsilon"),
        ({"oracle": ([0], [0])}, "oracle must be a function"),
        ({"oracle": np.zeros}, r"must return a pair \(x, y\)"),
        ({"oracle": lambda n: Oracle()(1)}, r"On oracle\(15461\)"),
        ({"oracle": lambda n: (np.full((n, 3), np.nan), [0] * n)}, r"rules\[0\].*got nan"),
        ({"classes": [True, False]}, "positive class"),
        ({"classes": ["a", "b"]}, "among the classes"),
    ],
)
def test_bad_input_is_named_before_the_sample_is_drawn(change, message):
    oracle = Oracle()
    with pytest.raises(ValueError, match=message):
        jaxrules.learn_mixture(
            **{"oracle": oracle, "rules": RULES, "epsilon": 0.1, "delta": 0.05} | change
        )
    assert len(oracle.given) <= 1


def test_a_fit_is_not_a_rule():
    fit = jaxrules.fit_finite_class(RULES, *Oracle()(1))
    with pytest.raises(ValueError, match=r"rules\[0\] is a fit"):
        jaxrules.learn_mixture(Oracle(), [fit], 0.1, 0.05)
