"""A small model of every class. As a program, it writes the fixture of the current version."""

import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import json
import pathlib
import uuid

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import jaxrules
from jaxrules import Acceptor, BayesRule, Column, DecisionList, FunctionRule, Mixture, Table
from jaxrules.saving.files import VERSION

FIXTURES = pathlib.Path(__file__).parents[1] / "fixtures"

COIN, BENT = Table([[0.9, 0.1]]), Table(np.float32([[0.3, 0.7]]))
POINTS, FLIPS, SIDES = [0] * 10, list("hhhhhhhttt"), ["h", "t"]
OUTPUTS = {"bold": [0.2] * 6 + [0.8] * 4, "shy": [0.8] * 6 + [0.2] * 4}
TABLE = {"age": [*range(58), None, None], "colour": ["red", "green", "blue"] * 20}
STRINGS = [format(n, "b") for n in range(100)]
ROWS = np.array([[0.0, 30.0], [1.0, 70.0]])

INPUTS = {
    "Acceptor": [[0, 1, -1], [1, 1, 0]],
    "BayesRule": [0],
    "Column": [[0.1, 0.7]],
    "DecisionList": ROWS,
    "FunctionRule": ROWS,
    "Gated": [0],
    "GeometricMean": [0],
    "LogLinearPool": [[0.1, 0.7]],
    "Mixture": [0],
    "NextLetter": [[0, -1]],
    "Shifted": [0],
    "Table": [0],
    "TemperedMixture": [[0.1, 0.7]],
    "AcceptorFit": ["", "110", "1000"],
    "DecisionListFit": {"colour": ["red", "pink", "blue"], "age": [40, None, 3]},
    "FiniteFit": [0],
    "ListAverageFit": {"colour": ["red", "pink", "blue"], "age": [40, None, 3]},
    "MixtureFit": {"shy": [0.1], "bold": [0.7]},
    "OnlineFit": {"shy": [0.1], "bold": [0.7]},
    "PacFit": [0],
    "ReductionFit": [0],
    "RegressionFit": {"shy": [0.1], "bold": [0.7]},
    "RuleFit": [0],
    "SequenceFit": ["", "or"],
    "StackFit": {"shy": [0.1], "bold": [0.7]},
}

VALUES = [
    *(None, True, 1, -(2**70), -0.0, 0.1, np.inf, np.nan, 1 - 2j, "", "naïve\0", b"\xff\0"),
    *((1, ("a",)), [1], frozenset([2]), {3: "c", "3": "d"}, uuid.UUID(int=7)),
    *(decimal.Decimal("1.10"), fractions.Fraction(1, 3), datetime.timedelta(-1, 2, 3)),
    *(datetime.date(2020, 2, 29), datetime.time(1, 2, 3, 4)),
    datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC),
    *(np.float32(0.1), np.str_("a"), np.datetime64("2020-01", "M"), np.bool_(True)),
    collections.OrderedDict(b=1, a=2),
    np.array([["a", 1]], object),
    np.array(["a", "bc"], np.dtypes.StringDType()),
    np.array(1.5, jnp.bfloat16),
]
PANDAS_VALUES = [
    pd.Interval(0, 1),
    pd.Period("2020-02"),
    pd.Timedelta(5),
    pd.Timestamp(2020, 2, 29),
]


def linear(params, x):
    return jax.nn.softmax(x @ params["w"] * params["scale"])


@functools.cache
def models():
    """Rules and fits, by the names of their classes."""
    params = {"w": jnp.array([[0.3, -0.1], [0.01, 0.02]]), "scale": jnp.asarray(0.7)}
    pairs = zip(*TABLE.values(), strict=True)
    kinds = [colour if age is None or age > 17 else "young" for age, colour in pairs]
    stack = jaxrules.fit_stack(OUTPUTS, list("hhhhhthttt"), classes=SIDES)
    parts = jax.tree.leaves(stack.rule, lambda node: isinstance(node, jaxrules.LogLinearPool))
    found = [
        next(part for part in parts if isinstance(part, jaxrules.LogLinearPool)),
        stack,
        jaxrules.NextLetter([[1], [1]], [[1.0, 0.0], [0.5, 0.5]]),
        jaxrules.fit_sequences(["oc", "orc", "orrc"], effort=0.01),
        jaxrules.Gated([COIN, BENT], gate=COIN),
        jaxrules.GeometricMean([COIN, COIN.shift(0.5)], [0.5, 0.5]),
        jaxrules.TemperedMixture([[0.25], [0.75]], powers=[2.0], epsilon=0.001),
        jaxrules.fit_decision_list(TABLE, kinds, lists=2),
        jaxrules.fit_mixture(OUTPUTS, [0.0] * 10, loss="squared"),
        Acceptor.from_dfa([[1, 0], [0, 1]], [0.9, 0.2]),
        BayesRule(COIN),
        Column(1),
        DecisionList([[(0, False), (1, 18, 65)]], [[0.1, 0.9], [0.6, 0.4]]),
        FunctionRule(linear, params),
        Mixture([COIN, Mixture([COIN.shift(0.1)], [1.0])], [0.3, 0.7]),
        COIN.shift(0.2),
        BENT,
        jaxrules.fit_acceptor(STRINGS, [n % 3 == 0 for n in range(100)], method="merging"),
        jaxrules.fit_decision_list(TABLE, kinds, exact=True),
        jaxrules.fit_finite_class({"coin": COIN, "bent": BENT}, POINTS, FLIPS, classes=SIDES),
        jaxrules.fit_mixture(OUTPUTS, ["h"] * 10, classes=SIDES),
        jaxrules.fit_online(OUTPUTS, ["h"] * 10, classes=SIDES),
        jaxrules.learn_mixture(lambda n: ([0] * n, np.arange(n) % 2), [COIN, BENT], 0.5, 0.1),
        jaxrules.quadratic_to_kl(lambda epsilon, delta: COIN, 2)(epsilon=0.1, delta=0.1),
        jaxrules.fit_rule(COIN, POINTS, FLIPS, classes=SIDES),
    ]
    return {type(model).__name__: model for model in found}


def results():
    """The other results. They take too long to compile for every run of the tests."""
    likelihoods = [[0.8, 0.2], [0.3, 0.8]]
    fit = jaxrules.fit_mixture(likelihoods, prior=1)
    task = jaxrules.MixtureTask([1.0], [[0.5, 0.5]], [[[0.9, 0.1], [0.3, 0.7]]])
    return [
        jaxrules.bootstrap(likelihoods, resamples=40),
        jaxrules.certify(COIN, POINTS, FLIPS, classes=SIDES),
        jaxrules.certify_difference(COIN, BENT, POINTS, FLIPS, classes=SIDES),
        jaxrules.compare(jaxrules.LogProblem(likelihoods), {"newton": "newton"}),
        jaxrules.certify_excess(fit, np.array([[0.7, 0.2], [0.3, 0.9]])),
        jaxrules.fit_online(likelihoods, learner="exponentiated-gradient"),
        jaxrules.fit_online(likelihoods, learner="tracking"),
        jaxrules.influence(likelihoods),
        jaxrules.sweep(task, 0.2, 0.1, 2, history=2),
    ]


def predict(name, model):
    if isinstance(model, jaxrules.RegressionFit):
        return model.predict(INPUTS[name])
    is_fit = isinstance(model, jaxrules.Fit)
    return np.asarray((model.predict_proba if is_fit else model.probs)(INPUTS[name]))


def describe(value):
    """Lists that are equal only for values of the same types and bits."""
    if isinstance(value, np.ndarray | jax.Array):
        array = np.asarray(value)
        content = describe(array.tolist()) if array.dtype.hasobject else array.tobytes()
        parts = [str(array.dtype), array.shape, getattr(value, "weak_type", None), content]
    elif dataclasses.is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        parts = describe(parts)
    elif isinstance(value, tuple | list | dict):
        parts = list(map(describe, value.items() if isinstance(value, dict) else value))
    else:
        parts = value if callable(value) or isinstance(value, enum.Enum) else repr(value)
    return [type(value), parts]


if __name__ == "__main__":
    made = models()
    saved = {
        "models": made,
        "results": results(),
        "solutions": [
            jaxrules.solve(jaxrules.LogProblem([[0.8, 0.2], [0.3, 0.8]]), history=3),
            jaxrules.train(COIN, [0, 0], [0, 1], max_steps=2),
            jaxrules.run_trial(jaxrules.make_task("interior", 2, 2), jax.random.key(0), 100),
        ],
        "pandas": FunctionRule(linear, PANDAS_VALUES),
        "deviation": jaxrules.Deviation(1, "r", ("c",)),
        "dfa": made["AcceptorFit"].nearest_dfa(),
        "values": FunctionRule(linear, VALUES),
    }
    path = FIXTURES / f"model-v{VERSION}.npz"
    jaxrules.save(saved, path)
    assert describe(jaxrules.load(path, linear)) == describe(saved)
    predictions = {name: predict(name, model).tolist() for name, model in made.items()}
    path.with_suffix(".json").write_text(json.dumps(predictions) + "\n")
