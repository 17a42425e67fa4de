import dataclasses

import jax
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose, assert_array_equal

from jaxrules import (
    Comparison,
    Curve,
    Descent,
    LogProblem,
    Table,
    Training,
    fit_online,
    fit_rule,
    plot,
    solve,
)
from jaxrules.plot.paths import CORNERS
from tests.plot.reading import legend, lines

# Each rule alone explains one row, so the best weights are the rows' shares.
SHARES = np.array([0.6, 0.3, 0.1])
PROBLEM = LogProblem(np.eye(3), SHARES)
LEAST_LOSS = -SHARES @ np.log(SHARES)
DESCENT = Descent(0.2, 2)


def curve(name, step, gap, floor=0.0):
    step, gap = np.array(step), np.array(gap, float)
    costs = step, 2 * step + 1, (step + 1) / 100
    weights, ending = np.full((*step.shape, 3), 1 / 3), np.zeros(step.shape[:-1], int)
    return Curve(name, *costs, gap, gap / 2, weights, ending > 0, ending, floor, 0.0, None)


RACE = Comparison(
    (curve("fast", [0, 1, 2], [1, 1e-3, 1e-7]), curve("slow", [0, 10], [1, 0.1], floor=0.05)),
    1e-6,
    np.ones(1),
)


@pytest.fixture(scope="module")
def solution():
    with jax.enable_x64(True):
        return jax.device_get(solve(PROBLEM, DESCENT, history=100))


@pytest.mark.parametrize(
    ("against", "costs"),
    [("steps", [0, 1, 2]), ("passes", [1, 3, 5]), ("seconds", [0.01, 0.02, 0.03])],
)
def test_a_race_shows_each_gap_the_floor_and_the_tolerance(against, costs):
    ax = plot.convergence(RACE, against)
    drawn = lines(ax)
    assert_allclose(drawn["fast"].get_data(), [costs, [1, 1e-3, 1e-7]])
    assert_allclose(drawn["floor of slow"].get_ydata(), 0.05)
    assert_allclose(drawn["tolerance"].get_ydata(), 1e-6)
    assert drawn["fast"].get_marker() != drawn["slow"].get_marker()
    assert (ax.get_yscale(), ax.get_xlim()[0] < costs[0]) == ("log", True)


def test_the_excess_replaces_the_gap():
    drawn = lines(plot.convergence(RACE, measure="excess"))
    assert_allclose(drawn["slow"].get_ydata(), [0.5, 0.05])
    assert "tolerance" not in drawn


def test_a_batch_gives_a_band_and_a_median_that_end_with_most_runs():
    steps = [[0, 1, 1, 1], [0, 1, 2, 2], [0, 1, 2, 3]]
    ax = plot.convergence(curve("a", steps, [[9, 1, 1, 1], [8, 4, 2, 2], [7, 6, 5, 3]]))
    assert_array_equal(lines(ax)["a"].get_data(), [[0, 1, 2], [8, 4, 2]])
    corners = set(map(tuple, ax.collections[0].get_paths()[0].vertices))
    assert corners == {(0, 7), (0, 9), (1, 1), (1, 6), (2, 1), (2, 5)}


def test_divergence_is_marked_and_a_zero_gap_stays_in_view():
    runs = {"wild": curve("", [0, 1, 2], [1, 5, np.inf]), "exact": curve("", [0, 1], [1, 0.0])}
    ax = plot.convergence(runs)
    wild, exact = lines(ax)["wild (diverged)"], lines(ax)["exact"]
    assert (wild.get_marker(), list(wild.get_ydata())) == ("x", [1, 5])
    assert ax.get_ylim()[0] < exact.get_ydata()[-1] < 1e-15


def test_descent_stays_under_its_bound(solution):
    ax = plot.convergence(solution, measure="excess", least_loss=LEAST_LOSS, bound=DESCENT)
    (steps, excess), drawn = lines(ax)["solver"].get_data(), lines(ax)
    assert (steps[0], steps[-1]) == (0, solution.steps)
    assert excess[0] == pytest.approx(-np.log(0.95 / 3 + 0.025) - LEAST_LOSS)

    reach, bound = drawn["bound of Lemma 5.3"].get_data()
    assert (excess < np.interp(steps, reach, bound)).all()
    assert reach[-1] == drawn["step cap of Lemma 5.4"].get_xdata()[0] == 495_000
    # The lemma's recurrence, taken step by step.
    left = np.log(40)
    for _ in range(495_000):
        left -= 7 * 0.2**2 / (1024 * 3 * 2**2) * left**2
    assert bound[-1] == pytest.approx(left - np.log(0.975 * 0.95), rel=1e-4)


def test_the_simplex_shows_paths_the_optimum_and_true_contours(solution):
    stray = [[0, 0, 1], [1, 1, -1], [np.nan] * 3]
    ax = plot.simplex(PROBLEM, {"descent": solution, "stray": stray}, names="abc")
    drawn, height = lines(ax), 3**0.5 / 2
    assert_allclose(drawn["optimum"].get_xydata(), [[0.35, 0.1 * height]])
    assert_allclose(drawn["stray"].get_xydata(), [[0.5, height], [0.5, -height]])
    path = solution.history.weights[solution.history.valid]
    assert_allclose(drawn["descent"].get_xydata(), path @ CORNERS)
    assert ax.get_ylim()[0] < -height
    assert [tuple(text.xy) for text in ax.texts if text.get_text() == "b"] == [(1, 0)]

    (contours,) = (artist for artist in ax.collections if isinstance(artist, ContourSet))
    assert len(contours.levels) >= 5
    for level, line in zip(contours.levels[:4], contours.get_paths(), strict=False):
        points = np.c_[line.vertices, np.ones(len(line))]
        weights = points @ np.linalg.inv(np.c_[CORNERS, np.ones(3)])
        assert np.median(-np.log(weights) @ SHARES - LEAST_LOSS) == pytest.approx(level, rel=0.05)


def test_a_flat_loss_has_no_contours():
    ax = plot.simplex(LogProblem(np.full((3, 3), 0.5)), RACE)
    assert legend(ax) == ["fast", "slow", "optimum"]


def test_the_given_axes_are_used_and_the_legend_is_off_them():
    figure, (ax, other) = pyplot.subplots(2)
    assert plot.convergence(RACE, ax=ax) is ax
    assert (pyplot.get_fignums(), other.has_data()) == ([figure.number], False)
    assert not ax.get_legend().get_window_extent().overlaps(ax.get_window_extent())


def test_a_solution_counts_its_passes(solution):
    passes, _ = lines(plot.convergence(solution, "passes"))["solver"].get_data()
    assert (passes[0], passes[-1]) == (1, solution.steps + 1)


def test_overlaid_runs_keep_their_labels_and_differ_in_look():
    ax = plot.convergence(RACE, label="easy")
    plot.convergence(RACE.runs[0], label="again", ax=ax)
    plot.convergence(RACE.runs[0], label="again", ax=ax)
    names = ["easy, fast", "easy, slow", "floor of easy, slow", "again", "again (2)", "tolerance"]
    assert legend(ax) == names
    curves = [line for line in ax.lines if line.get_marker() != "None"]
    assert (
        len({line.get_color() for line in curves})
        == len({line.get_marker() for line in curves})
        == 4
    )


def test_training_is_drawn_from_its_losses():
    losses = np.array([[3, 2, 1, np.nan], [5, 4, np.nan, np.nan], [7, 6, 5, 4]])
    batch = Training(None, *[None] * 2, np.array([20, 10, 30]), None, losses)
    assert_array_equal(
        lines(plot.convergence(batch))["training"].get_data(), [[0, 10, 20], [5, 4, 4]]
    )
    fit = fit_rule(Table([[0.5, 0.5]]), [0] * 4, [0, 0, 0, 1])
    ax = plot.convergence(fit, least_loss=0.5)
    assert_allclose(lines(ax)["training"].get_data(), [fit.loss_steps, fit.losses - 0.5])
    with pytest.raises(ValueError, match=r"has no gap\. It has loss"):
        plot.convergence(fit, measure="gap")


def test_optimizers_are_drawn_to_their_excess_or_their_held_out_loss():
    trained = RACE.runs[0].replace(weights=np.zeros((3, 0)), held_out=np.array([3.0, 1, 2]))
    race = Comparison((trained,), 1e-4, np.ones(1), "excess", 0.5)
    assert_allclose(lines(plot.convergence(race))["fast"].get_ydata(), trained.excess)
    assert_allclose(
        lines(plot.convergence(race, measure="held_out"))["fast"].get_ydata(), [3, 1, 2]
    )
    assert plot.convergence(race, measure="residual").get_ylabel() == "residual"
    with pytest.raises(ValueError, match="has no gap"):
        plot.convergence(race, measure="gap")


def test_an_online_learner_shows_its_regret_under_its_bound_and_its_mean_loss():
    table = np.array([[0.8, 0.2], [0.8, 0.2], [0.2, 0.8]] * 100)
    fit, seen = fit_online(table), np.arange(1, 301)
    losses = -np.log((fit.path * table).sum(1))
    regret = np.cumsum(losses + np.log(table @ [7 / 9, 2 / 9]))
    drawn = lines(plot.regret({"a": fit}))
    assert_allclose(drawn["a"].get_data(), [seen, regret], atol=1e-6)
    assert (drawn["proved bound"].get_ydata() > regret).all()
    assert_allclose(lines(plot.convergence(fit))["online"].get_ydata(), losses.cumsum() / seen)
    with pytest.raises(ValueError, match="what fit_online returns"):
        plot.regret(RACE)


def test_names_stay_text():
    runs = {name: dataclasses.replace(RACE.runs[0], name=name) for name in (r"$\bad$", "_own")}
    assert legend(plot.convergence(runs)) == [r"\$\bad\$", " _own"]
    ax = plot.simplex(PROBLEM, runs, names=[r"$\bad$", "$_$", 3])
    assert r"\$_\$" in [text.get_text() for text in ax.texts]


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda run: plot.convergence(run, "seconds"), "Use compare"),
        (lambda run: plot.convergence(run, measure="excess"), "least_loss="),
        (lambda run: plot.convergence(run, bound=DESCENT), "measure='excess'"),
        (lambda run: plot.convergence(run, bound=0.2), "must be a Descent"),
        (lambda run: plot.convergence(run.replace(history=None)), "history=200"),
        (lambda run: plot.convergence(jax.tree.map(lambda x: x[None], run)), "is a batch"),
        (lambda run: plot.convergence([run]), "must be a Curve or a Solution"),
        (lambda run: plot.convergence({}), "empty"),
        (lambda run: plot.convergence(run, ax=[None]), "one matplotlib Axes"),
        (lambda run: plot.simplex(LogProblem(np.eye(4))), "3 rules"),
        (lambda run: plot.simplex([PROBLEM]), "is a batch"),
        (lambda run: plot.simplex(PROBLEM, names="ab"), "3 entries"),
        (lambda run: plot.simplex(PROBLEM, np.eye(2)), r"\(steps, 3\)"),
    ],
)
def test_bad_input_is_refused_before_a_figure_opens(solution, draw, cause):
    with pytest.raises(ValueError, match=cause):
        draw(solution)
    assert not pyplot.get_fignums()
