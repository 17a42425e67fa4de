import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrules
from jaxrules import EM, LogProblem, solve
from tests.oracles import A


@pytest.fixture(scope="module")
def solution():
    return solve(LogProblem(A), EM(), history=200)


def rows(result):
    return result._repr_html_().count("<tr>") - 1


def test_a_solution_is_one_line_and_its_history_a_row_per_step(solution):
    assert repr(solution).startswith("Solution(weights=[0.666")
    assert "status=CONVERGED" in repr(solution)
    assert "weights=float32[200, 2]" in repr(solution)
    assert len(repr(solution)) < 300
    assert rows(solution) == 7
    assert rows(solution.history) == solution.steps + 1


def test_a_batch_shows_shapes_ranges_and_a_count_of_each_status(solution):
    batch = jax.tree.map(lambda leaf: np.stack([leaf] * 10), solution)
    batch = batch.replace(status=np.arange(10) // 9, loss=np.append(np.arange(9), np.nan))
    assert "status=9 CONVERGED + 1 MAX_STEPS" in repr(batch)
    assert "float64[10]" in repr(batch)
    assert "0 to 8" in batch._repr_html_()
    assert rows(batch.history) == 7


@pytest.mark.parametrize(
    "stand_in",
    [None, 0, "<b>", object(), np.float32(0.5), np.zeros(0), jax.ShapeDtypeStruct((3,), int)],
)
def test_any_placeholder_can_be_shown(solution, stand_in):
    blank = jax.tree.map(lambda _: stand_in, solution)
    for result in blank, blank.history:
        assert "\n" not in repr(result)
        assert "<b>" not in result._repr_html_()


def test_traced_results_can_be_shown():
    def show(table):
        training = jaxrules.train(jaxrules.Table(table), [0], [0], max_steps=1)
        solution = solve(LogProblem(table), EM(), history=3)
        for result in training, solution, solution.history, jaxrules.run_online(LogProblem(table)):
            assert "=float32[" in repr(result)
            assert "float32[" in result._repr_html_()

    jax.eval_shape(show, A)


def test_rules_and_tasks_are_short_whatever_they_hold():
    gone = jnp.ones(2)
    gone.delete()
    rule = jaxrules.FunctionRule(np.add, {"gone": gone, "key": jax.random.key(0)})
    assert "{'gone': float32[2], 'key': key<fry>[]}" in repr(rule)
    assert len(repr(jaxrules.make_task("interior"))) < 200


def test_a_notebook_shows_the_heaviest_of_many_rules_and_the_summary_all():
    per_rule = dict.fromkeys(("weights", "own_losses", "gradient"), np.eye(100)[50])
    names = tuple(f"rule {i}" for i in range(100))
    fit = dataclasses.replace(jaxrules.fit_mixture(A), names=names, **per_rule)
    assert (rows(fit), rows(fit.summary())) == (21, 100)
    assert ">rule 50<" in fit._repr_html_()
