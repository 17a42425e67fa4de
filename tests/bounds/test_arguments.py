import inspect

import jax
import numpy as np
import pytest

from jaxrules import bounds

GOOD = {
    **dict.fromkeys(["epsilon", "delta", "mean", "threshold", "variance", "p", "q"], 0.1),
    **dict.fromkeys(["rules", "labels", "variables", "states", "letters", "length", "events"], 2),
    **dict.fromkeys(["shift", "quadratic_distance"], 0.01),
    **dict.fromkeys(["m", "steps"], 10**7),
}
BAD = {"epsilon": [-0.1, np.inf], "delta": [0, 1, -0.1], "m": [0, 2.5, np.inf], "labels": [1]}
NOT_OF_NUMBERS = {"Cover", "Reduction", "betting_upper", "entropy", "relative_entropy"}
FUNCTIONS = [getattr(bounds, name) for name in bounds.__all__ if name not in NOT_OF_NUMBERS]


def required(function):
    parameters = inspect.signature(function).parameters.values()
    return {p.name: GOOD[p.name] for p in parameters if p.default is p.empty}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_bad_argument_is_named(function):
    good = required(function)
    for name in good:
        for value in [np.nan, "many", None, *BAD.get(name, [])]:
            with pytest.raises(ValueError, match=f"^{name} must"):
                function(**good | {name: value})


@pytest.mark.parametrize("function", FUNCTIONS)
def test_an_array_gives_what_its_entries_give(function):
    good = required(function)
    name, value = next(iter(good.items()))
    entries = [value, 2 * value]
    together = jax.tree.leaves(function(**good | {name: entries}))
    for i, entry in enumerate(entries):
        alone = jax.tree.leaves(function(**good | {name: entry}))
        assert all(isinstance(number, int | float) for number in alone)
        assert [array[i] for array in together] == pytest.approx(alone, rel=1e-14)


@pytest.mark.parametrize(
    "function", [f for f in FUNCTIONS if {"rules", "states"} & required(f).keys()]
)
def test_counts_broadcast_with_the_other_arguments(function):
    good = required(function)
    name, count = next(iter(good)), "rules" if "rules" in good else "states"
    values, counts = [good[name], 2 * good[name]], [5, 2, 5]
    together = jax.tree.leaves(function(**good | {name: np.c_[values], count: counts}))
    for i, j in np.ndindex(2, 3):
        alone = jax.tree.leaves(function(**good | {name: values[i], count: counts[j]}))
        assert [array[i, j] for array in together] == pytest.approx(alone, rel=1e-14)
    for bad in [2, 2.5], [-1, 2], [2, np.nan]:
        with pytest.raises(ValueError, match=f"^{count} must"):
            function(**good | {count: bad})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.hoeffding_sample_size(0, 0.1), "epsilon must be positive"),
        (lambda: bounds.hoeffding_sample_size(1.5, 0.1), r"epsilon must lie in \(0, loss_range"),
        (lambda: bounds.hoeffding_sample_size(0.1, 0.1, -1), "log_size must"),
        (lambda: bounds.hoeffding_sample_size(0.1, 0.1, 0, np.inf), "loss_range must"),
        (lambda: bounds.hoeffding_sample_size(1e-200, 0.1), "overflows"),
        (lambda: bounds.hoeffding_epsilon([1, 2], [0.1] * 3), r"m \(2,\), delta \(3,\)"),
        (lambda: bounds.decision_list_sample_size(1.5, 0.1, 2, 2, 2), "epsilon must lie"),
        (lambda: bounds.decision_list_epsilon(9, 0.1, 2, 2, 2, "hinge"), "loss must be one of"),
        (lambda: bounds.acceptor_cover(0.1, 1, 2, 2, proper=True), "states must"),
        (lambda: bounds.acceptor_cover(0.1, 2, 2, 2, labels=3, proper=True), "takes no labels"),
        (lambda: bounds.mixture_sample_size([0.1] * 3, 0.1, [1, 2], 2), r"rules \(2,\)"),
        (lambda: bounds.mixture_sample_size(0.1, 0.1, [], 2), "rules must not be empty"),
        (lambda: bounds.mixture_sample_size(0.1, 0.1, [[1], [1, 2]], 2), "rules must be rect"),
        (lambda: bounds.betting_upper([0.5, 2], 0.1), r"values must lie in \[0, 1\]"),
        (lambda: bounds.betting_upper([], 0.1), "values must be a list of at least one"),
        (lambda: bounds.betting_upper([0.5], 1), "delta must lie"),
        (lambda: bounds.chernoff_upper(1.2, 10, 0.1), r"mean must lie in \[0, 1\]"),
        (lambda: bounds.clopper_pearson([3, 11], 10, 0.1), "at most m; got 11.0 at row 1"),
        (lambda: bounds.reduction_settings(0.1, 2, "best"), "constants must be one of"),
        (lambda: jax.jit(bounds.hoeffding_epsilon)(10, 0.1), "cannot run under jit"),
    ],
)
def test_other_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
