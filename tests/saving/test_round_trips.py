import dataclasses
import datetime
import enum
import functools
import zoneinfo
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxrules
from jaxrules import FunctionRule, Mixture, archive
from jaxrules.saving import files
from tests.saving import examples
from tests.saving.examples import COIN, describe, linear, predict


class Side(enum.Enum):
    HEADS = "h"
    TAILS = "t"


class Layer(NamedTuple):
    w: Any


class Doubled(jaxrules.Rule):
    """Its constructor would change the field a second time."""

    p: Any

    def __post_init__(self):
        self._set(p=2 * self.p)

    def probs(self, x):
        return jnp.array([[1 - self.p, self.p]])


@pytest.fixture
def again(tmp_path):
    def round_trip(model, code=()):
        jaxrules.save(model, tmp_path / "model")
        loaded = jaxrules.load(tmp_path / "model", code)
        assert describe(loaded) == describe(model)
        return loaded

    return round_trip


@pytest.fixture(scope="module")
def models():
    return examples.models()


@pytest.mark.parametrize("name", examples.INPUTS)
def test_every_rule_and_fit_predicts_the_same_bits(name, models, again):
    loaded = again(models[name], linear)
    assert describe(predict(name, loaded)) == describe(predict(name, models[name]))


def test_every_kind_of_value_keeps_its_type(again):
    arrays = [np.zeros((0, 2)), np.arange(6, dtype=">i2").reshape(2, 3).T, np.zeros(1, "i1,f4")]
    with jax.enable_x64(True):
        arrays += [jnp.arange(2) / 3, jnp.full(2, 1 / 3), jnp.ones(2, jnp.float8_e5m2)]
    arrays += [jnp.full(2, 1 / 3), jnp.asarray(3), jnp.asarray(1j), np.empty((0, 2), object)]
    again(FunctionRule(linear, [*examples.VALUES, *arrays]), linear)


def test_pandas_values_keep_their_type(again):
    days = pd.date_range("2020-03-28", periods=4, tz="Europe/Paris")
    values = [*pd.cut([0.5, 2], 2), pd.Interval(0, 1, "both"), *pd.cut(days, 2).categories]
    values += [pd.Period("2020Q1"), pd.Period("2020-01-05", "W"), pd.Timedelta(1, "ns")]
    again(FunctionRule(linear, [*values, pd.Timestamp("2020-01-01 00:00:00.000000001")]), linear)


@pytest.mark.parametrize(
    "pair",
    [
        [1, "1"],
        [("a", 1), ("a", 2)],
        [b"a", b"b"],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        pd.Series(["a", "b"], dtype="category"),
        pd.Series(pd.to_datetime(["2020-01-01", "2021-01-01"])),
        list(Side),
    ],
    ids=repr,
)
def test_labels_of_any_type(pair, again):
    fit = again(jaxrules.fit_decision_list({("x", 1): [0, 1]}, pair, exact=True), Side)
    assert list(fit.predict({("x", 1): [0, 1]})) == list(pair)


def test_own_functions_and_classes_are_handed_in_again(again):
    first, second = (lambda params, x: params.w), (lambda params, x: params.w[:, ::-1])
    layer = Layer(jnp.array([[0.25, 0.75]]))
    rules = [FunctionRule(first, layer), FunctionRule(second, layer), Doubled(0.125)]
    code = {"<lambda>": first, "<lambda>#2": second, "Layer": Layer, "Doubled": Doubled}
    assert again(Mixture(rules, [0.5, 0.25, 0.25]), code).probs(0).tolist() == [[0.5, 0.5]]
    with pytest.raises(ValueError, match=r"Pass code={'<lambda>#2': \.\.\., 'Doubled': \.\.\.}"):
        again(rules, [first, Layer])
    with pytest.raises(ValueError, match="two entries named '<lambda>'"):
        again(rules, [first, second])
    with pytest.raises(ValueError, match=r"its Layer is a class with the fields \['w'\]"):
        again(rules, code | {"Layer": Doubled})
    with pytest.raises(ValueError, match="its Side is an enum with the member 'TAILS'"):
        again(FunctionRule(linear, Side.TAILS), [linear, enum.Enum("Side", ["HEADS"])])
    with pytest.raises(ValueError, match="code must hold functions and classes; got 3"):
        again(COIN, 3)


def test_wrapped_functions_are_functions(again):
    rules = [FunctionRule(jax.jit(linear)), FunctionRule(functools.partial(linear))]
    again(rules, [rule.apply for rule in rules])


@pytest.mark.parametrize(
    "value",
    [
        object(),
        pd.Timestamp("2020-01-01", tz=datetime.timezone(datetime.timedelta(hours=1), "Home")),
        datetime.datetime(2020, 1, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
        type("Text", (str,), {})("a"),
        np.ma.masked_array([1.0], [True]),
        np.zeros(1, "i1,O"),
        jax.random.key(0),
        jax.tree_util.Partial(linear, np.ones(2)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_would_not_come_back_exactly_is_refused_and_the_old_file_kept(value, tmp_path):
    jaxrules.save(COIN, tmp_path / "model")
    with pytest.raises(ValueError, match=r"Cannot save model\.rules\[0\]\.params\['w'\]"):
        jaxrules.save(Mixture([FunctionRule(linear, {"w": value})], [1.0]), tmp_path / "model")
    assert describe(jaxrules.load(tmp_path / "model")) == describe(COIN)


def test_undeclared_state_is_refused(again):
    layer = dataclasses.make_dataclass("Layer", ["w"])(1.0)
    layer.bias = 2.0
    with pytest.raises(ValueError, match="'bias' is not a declared field"):
        again(FunctionRule(linear, layer))


def test_only_finished_models_are_saved(tmp_path):
    with pytest.raises(ValueError, match="must be a rule, a fit or another result; got str"):
        jaxrules.save("swapped.npz", COIN)
    with pytest.raises(ValueError, match=r"model\.table is being traced"):
        jax.jit(lambda rule: jaxrules.save(rule, tmp_path / "model"))(COIN)


@pytest.mark.parametrize(
    "column", [pd.cut(np.arange(60), 3), pd.period_range("2020", periods=3, freq="M").repeat(20)]
)
@pytest.mark.parametrize("declared", [False, True])
def test_a_list_on_intervals_or_periods(column, declared, again):
    table = pd.DataFrame({"f": column}).astype("category" if declared else column.dtype)
    labels = np.arange(60) // 20 == 1
    assert (again(jaxrules.fit_decision_list(table, labels)).predict(table) == labels).all()


@pytest.mark.parametrize(
    "name", ["AcceptorFit", "DecisionListFit", "FiniteFit", "MixtureFit", "PacFit", "RuleFit"]
)
@pytest.mark.parametrize(
    "damage",
    [lambda p: p[..., :1], lambda p: p[None], lambda p: 7 * p, lambda p: np.repeat(p, 2, -1) / 2],
)
def test_a_sound_archive_of_an_unsound_fit_is_damaged(name, damage, models, tmp_path):
    jaxrules.save(models[name], path := tmp_path / "model")
    header, arrays = archive.read(path, files.KIND, files.VERSION)
    key = next(
        key for key, a in arrays.items() if a.dtype.kind == "f" and np.allclose(a.sum(-1), 1)
    )
    archive.write(path, files.KIND, files.VERSION, header, arrays | {key: damage(arrays[key])})
    with pytest.raises(jaxrules.DamagedFileError, match=r"model\.\w+"):
        jaxrules.load(path)


def test_a_rule_may_be_a_batch_or_a_gradient_but_its_shapes_must_agree(again, tmp_path):
    rule = jaxrules.DecisionList([(0, True)], [[0.1, 0.9], [0.6, 0.4]])
    again([jax.tree.map(lambda leaf: np.stack([leaf, -leaf]), rule), COIN.trainable()])
    with pytest.raises(ValueError, match=r"model\.leaves has shape \(1, 2\)"):
        jaxrules.save(rule.replace(leaves=np.full((1, 2), 0.5)), tmp_path / "model")


def test_a_model_goes_to_bytes_unless_it_needs_code():
    assert describe(files.loads(files.dumps(COIN))) == describe(COIN)
    with pytest.raises(ValueError, match="needs your own code"):
        files.dumps(FunctionRule(linear))
