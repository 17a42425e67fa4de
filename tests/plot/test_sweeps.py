import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

from jaxrules import History, Outcome, Plan, Task, plot, sweep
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
    assert_allclose(drawn["experiment, δ = 0.5"].get_ydata(), [np.nan, 500, 50, np.nan])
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


class Spread(Exact):
    """The excess is scale / m times a uniform draw, and a history halves its gap twice."""

    scale: float

    def trial(self, key, plan):
        excess, steps = self.scale * jax.random.uniform(key) / plan.sample_size, jnp.arange(4)
        gaps = jnp.array([4, 2, 1, jnp.nan]) * self.scale
        history = History(steps % 3, gaps, gaps, gaps, jnp.ones((4, 2)), steps < 3)
        return Outcome(excess, history=history, metrics={"twice": 2 * excess})

    def no_data_excess(self, options):
        return self.scale


@pytest.fixture(scope="module")
def labelled():
    tasks = {8: Spread(8.0), 2: Spread(2.0)}
    return sweep(tasks, [0.1, 0.01], 0.1, 40, sample_sizes=[1000, 10, 100, 10_000])


def test_a_learning_curve_has_medians_in_a_band_and_the_theorems_curve(labelled):
    ax = plot.learning_curve(labelled, quantiles=(0, 1))
    excess, drawn = labelled.excess[1, 1, 0, [1, 2, 0, 3]], lines(ax)
    assert_allclose(drawn["task 2"].get_data(), [[10, 100, 1000, 10_000], np.sort(excess)[:, 19]])
    assert set(ax.collections[1].get_paths()[0].vertices[:, 1]) == {*excess.min(1), *excess.max(1)}
    sizes, epsilons = drawn["theorem"].get_data()
    assert (epsilons[0], epsilons[-1]) == (1, 0.01)
    assert_allclose(sizes, 10 / epsilons, atol=0.5)
    assert drawn["no data"].get_ydata()[0] == 2
    assert legend(ax) == ["task 8", "task 2", "no data", "theorem"]
    twice = lines(plot.learning_curve(labelled.select(task=2), metric="twice", label="b"))
    assert_allclose(twice["b"].get_ydata(), 2 * drawn["task 2"].get_ydata())


def test_capped_trials_are_hollow_and_an_excess_of_zero_stays_in_view(labelled):
    part = labelled.select(task=2)
    excess = np.where(part.sample_size[..., None] > 1000, 0, part.excess)
    ax = plot.learning_curve(dataclasses.replace(part, excess=excess, capped=excess == 0))
    assert lines(ax)["capped"].get_xydata().tolist() == [[10_000, 0]]
    assert ax.get_ylim()[0] <= 0


def test_the_sample_complexity_against_the_task(labelled):
    ax = plot.sample_complexity(labelled, against="task")
    found = labelled.sample_complexity()[::-1, 1, 0]
    assert_allclose(lines(ax)["ε = 0.01"].get_data(), [[2, 8], found])
    limits = np.array(labelled.sample_complexity_interval())[:, ::-1, 1, 0]
    assert_allclose(np.array(ax.collections[1].get_segments())[..., 1], limits.T)
    assert legend(plot.sample_complexity(labelled)) == ["task 8", "task 2", "theorem"]


def test_a_sweeps_histories_are_drawn_by_cell(labelled):
    drawn = lines(plot.convergence(labelled))
    assert len(drawn) == 16
    assert_array_equal(drawn["task 2, ε = 0.1, m = 1,000"].get_data(), [[0, 1, 2], [8, 4, 2]])


@pytest.mark.parametrize("draw", [plot.learning_curve, plot.sample_complexity])
def test_in_one_column_the_legend_fits_below_the_axes(labelled, draw):
    figure, ax = pyplot.subplots(figsize=(3.3, 3), layout="constrained")
    draw(labelled, label="a rather long name for what is shown", ax=ax)
    figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert (figure.bbox.contains(*box.min), figure.bbox.contains(*box.max)) == (True, True)
    assert box.y1 <= ax.xaxis.label.get_window_extent().y0 + 1
    assert ax.bbox.width > 0.7 * figure.bbox.width


def test_bad_input(trials, promised, labelled):
    for draw, arguments, cause in [
        (plot.failure_by_delta, [trials], "sample_size must be one of"),
        (plot.failure_by_delta, [promised, 100], "sample_sizes="),
        (plot.failure_by_size, [trials, 0.2], "delta must be one of"),
        (plot.failure_by_size, [promised], "sample_sizes="),
        (plot.sample_complexity, [trials.excess], "what sweep returns"),
        (plot.failure_by_size, [labelled], r"trials.select\(task=8\)"),
        (plot.learning_curve, [promised], "sample_sizes="),
        (plot.learning_curve, [trials, 0.3], "epsilon must be one of"),
        (plot.convergence, [trials], "history=50"),
    ]:
        with pytest.raises(ValueError, match=cause):
            draw(*arguments)
