import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxrules import Outcome, Plan, Task, plot, sweep
from tests.plot.reading import legend, lines, ticks

# Out of order, as a user may give them.
EPSILONS, DELTAS, SIZES = [0.02, 0.5, 0.0001, 0.002], [0.5, 0.1], [100, 10, 1000]


class Exact(Task):
    """Every trial's excess is 1/m, and the theorem asks for 1/(epsilon delta) examples."""

    def plan(self, epsilon, delta, options):
        return Plan(options.loss, round(1 / epsilon / delta))

    def trial(self, key, plan):
        return Outcome(excess=1 / plan.sample_size)


@pytest.fixture(scope="module")
def trials():
    return sweep(Exact(), EPSILONS, DELTAS, 2, sample_sizes=SIZES)


@pytest.fixture(scope="module")
def promised():
    return sweep(Exact(), 0.1, 0.1, 2)


def test_the_map_over_delta_is_sorted_and_outlines_broken_promises(trials):
    ax = plot.failure_by_delta(trials, sample_size=100)
    assert (ticks(ax.xaxis), ticks(ax.yaxis)) == (
        ["0.0001", "0.002", "0.02", "0.5"],
        ["0.1", "0.5"],
    )
    assert_array_equal(ax.collections[0].get_array(), [[1, 1, 0, 0]] * 2)
    assert [text.get_text() for text in ax.texts] == list("11001100")
    assert_allclose(
        [box.get_center() for box in ax.patches], [[0, 0], [1, 0], [0, 1], [1, 1]], atol=1e-12
    )
    assert legend(ax) == ["above δ"]


def test_a_kept_promise_has_no_outline(promised):
    ax = plot.failure_by_delta(promised)
    assert (ax.collections[0].get_array().tolist(), len(ax.patches)) == ([[0]], 0)


def test_the_map_over_sizes_lies_under_the_theorems_curve(trials):
    ax = plot.failure_by_size(trials, delta=0.1)
    mesh = ax.collections[0]
    assert_array_equal(mesh.get_array(), [[1, 1, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0]])
    assert_allclose(mesh.get_coordinates()[:, 0, 1], 10 ** np.array([0.5, 1.5, 2.5, 3.5]))
    assert_allclose(lines(ax)["theorem"].get_data(), [sorted(EPSILONS), [100_000, 5000, 500, 20]])
    assert ax.get_ylim()[1] > 100_000


def test_sizes_beyond_those_tried_are_not_drawn_as_measured(trials):
    drawn = lines(plot.sample_complexity(trials))
    assert_allclose(drawn["theorem, δ = 0.5"].get_ydata(), [20_000, 1000, 100, 4])
    assert_allclose(drawn["experiment, δ = 0.5"].get_ydata(), [np.nan, 1000, 100, np.nan])
    assert_allclose(drawn["more than tried"].get_xydata(), [[0.0001, 1000]])
    assert_allclose(drawn["the least tried"].get_xydata(), [[0.5, 10]])


def test_two_seeds_give_no_confidence(trials):
    drawn = lines(plot.sample_complexity(trials, confidence=0.95))
    assert_allclose(drawn["more than tried"].get_ydata(), [1000] * 4)


def test_a_task_without_a_theorem_has_no_curve_for_one():
    class Unproved(Exact):
        plan = Task.plan

    ax = plot.failure_by_size(sweep(Unproved(), 0.02, 0.1, 2, sample_sizes=[10, 100]))
    assert legend(ax) == ["experiment"]


def test_an_estimate_is_drawn_beside_the_theorem_and_labelled_as_no_guarantee():
    class Estimated(Exact):
        def sample_estimate(self, epsilon, delta):
            return 2 / epsilon

    trials = sweep(Estimated(), [0.5, 0.02], 0.1, 2, sample_sizes=[10, 100])
    drawn = lines(plot.failure_by_size(trials))
    assert_allclose(drawn["estimate (no guarantee)"].get_xydata(), [[0.02, 100], [0.5, 4]])


def test_bad_input(trials, promised):
    for draw, arguments, cause in [
        (plot.failure_by_delta, [trials], "sample_size must be one of"),
        (plot.failure_by_delta, [promised, 100], "sample_sizes="),
        (plot.failure_by_size, [trials, 0.2], "delta must be one of"),
        (plot.failure_by_size, [promised], "sample_sizes="),
        (plot.sample_complexity, [trials.excess], "what sweep returns"),
    ]:
        with pytest.raises(ValueError, match=cause):
            draw(*arguments)
