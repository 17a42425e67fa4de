import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxrules import Descent, LogProblem, Status, solve
from tests import oracles

pytestmark = pytest.mark.usefixtures("x64")
both_steps = pytest.mark.parametrize("step", ["paper", "adaptive"])
CORNER = np.array([[0.9, 0.7, 0.1]])

# Steps of an independent implementation, by (labels, rules, optimum) and then by epsilon.
EPSILONS = (0.5, 0.2, 0.1, 0.05)
STEPS = {
    (2, 3, "interior"): (1252, 21991, 124783, 640526),
    (2, 3, "boundary"): (1948, 24953, 130821, 634610),
    (2, 10, "interior"): (0, 6994, 131149, 949656),
    (2, 10, "boundary"): (5262, 77493, 414492, 2034040),
    (3, 3, "interior"): (2747, 39317, 217347, 1103363),
    (3, 3, "boundary"): (3707, 46199, 240061, 1162139),
    (3, 10, "interior"): (0, 22382, 209209, 1323588),
    (3, 10, "boundary"): (10082, 142623, 757464, 3713385),
}


def typed_examples(num_labels, s, optimum):
    """Rule i gives 0.9 to the examples of type i."""
    interior = [6, 2, 2] if s == 3 else [3] + [2] * (s - 1)
    counts = interior if optimum == "interior" else [4, 1] + [0] * (s - 2)
    return np.where(np.eye(s), 0.9, 0.1 / (num_labels - 1)), np.array(counts)


def promised_excess(epsilon, round_off=True):
    return epsilon - np.log((1 - epsilon / 8) * (1 - epsilon / 4) * (1 - round_off * epsilon / 2))


def test_the_table_on_which_the_printed_algorithm_leaves_the_simplex():
    paper = solve(LogProblem(CORNER), Descent(0.2, 2, round_off=False))
    assert (paper.steps, paper.converged, paper.shift) == (79_840, True, 0.05)
    assert_allclose(paper.weights, [0.9833, 0.0083, 0.0083], atol=5e-5)
    assert paper.loss + np.log(0.9) == pytest.approx(0.0315, abs=5e-5)

    adaptive = solve(LogProblem(CORNER), Descent(0.2, 2, step="adaptive"))
    assert adaptive.converged
    assert 100 * adaptive.steps <= 79_840
    assert adaptive.loss + np.log(0.9) <= promised_excess(0.2)


@pytest.mark.parametrize("cell", STEPS, ids=str)
def test_step_counts_and_the_adaptive_steps_saving(cell):
    table, counts = typed_examples(*cell)
    problem = LogProblem(table, counts)
    least = oracles.least_log_loss(np.repeat(table, counts, 0))
    for epsilon, steps in zip(EPSILONS, STEPS[cell], strict=True):
        paper, adaptive = (
            solve(problem, Descent(epsilon, cell[0], s)) for s in ("paper", "adaptive")
        )
        assert paper.steps == steps
        assert epsilon > 0.2 or 100 * adaptive.steps <= steps
        for solution in paper, adaptive:
            assert solution.converged
            assert solution.loss - least <= min(solution.gap + 1e-12, promised_excess(epsilon))


@both_steps
def test_lemmas_hold_at_every_step(step):
    rng = np.random.default_rng(0)
    s, num_labels, slots, checked = 4, 2, 8000, 0
    for _ in range(12):
        epsilon = rng.uniform(0.5, 1) if step == "paper" else 10 ** rng.uniform(-2.5, -0.3)
        table = rng.random((6, s)) ** [0.1, 2, 8, 30]
        shifted = (1 - epsilon / 4) * table + epsilon / 4 / num_labels
        solver = Descent(epsilon, num_labels, step)
        solution = jax.device_get(solve(LogProblem(table), solver, history=slots))
        history = jax.tree.map(lambda leaf, on=solution.history.valid: leaf[on], solution.history)
        assert solution.converged
        assert history.step.tolist() == list(range(solution.steps + 1))

        # Lemma 5.1: the weights stay on the simplex, away from its boundary.
        assert history.weights.min() >= 0.75 * epsilon / (8 * s) * (1 - 1e-12)
        assert_allclose(history.weights.sum(1), 1, rtol=1e-12)
        # Lemma 5.3: each step gains in proportion to the square of the excess.
        losses = -np.log(history.weights @ shifted.T).mean(1)
        excess = np.maximum(losses - oracles.least_log_loss(shifted) - epsilon / 4, 0)
        length = epsilon**2 / (64 * s * num_labels**2)
        assert (-np.diff(losses) >= 7 / 8 * length * history.slope[:-1] ** 2).all()
        assert (history.slope**2 >= excess**2 / 2).all()
        # Lemma 5.4: so the steps are bounded.
        assert solution.steps <= 330 * s * num_labels**2 / epsilon**3
        checked += (excess > 0).sum()
    assert checked > 10


def test_the_excess_can_pass_the_papers_three_quarters_of_epsilon():
    solution = solve(LogProblem([[1.0] + [0.93] * 9]), Descent(0.1, 2))
    assert solution.steps == 0
    assert solution.loss == pytest.approx(0.0768, abs=5e-5)


def test_round_off_gives_powers():
    weights = np.asarray(solve(LogProblem(CORNER), Descent(0.2, 2)).weights)
    exponents = np.log(weights / weights[0]) / np.log(0.9)
    assert_allclose(exponents, [0, 45, 45], atol=1e-9)


def test_a_step_that_float32_loses_ends_in_a_status():
    table = np.float32([[0.9, 0.85] + [0.1] * 8])
    init = np.array([0.7, 0.295] + [0.000625] * 8)
    solution = solve(LogProblem(table), Descent(0.05, 3), init=init)
    assert solution.status == Status.STALLED.value
    assert solution.steps < 10


def test_an_accuracy_beyond_float32_ends_the_adaptive_search():
    tables = np.random.default_rng(0).random((16, 20, 5), np.float32)
    solver = Descent(1e-9, 2, step="adaptive")
    batch = jax.vmap(solve, (0, None))(LogProblem(tables), solver)
    assert Status.STALLED in batch.status.tolist()
    assert batch.steps.max() < 100_000


def test_entries_above_one_void_the_guarantee():
    assert solve(LogProblem(2 * CORNER), Descent(0.2, 2)).status == Status.INVALID.value


@pytest.mark.parametrize(
    ("arguments", "name"),
    [((0, 2), "epsilon"), ((1.5, 2), "epsilon"), ((0.1, 1), "num_labels"), ((0.1, 2, "x"), "step")],
)
def test_bad_settings_are_refused(arguments, name):
    with pytest.raises(ValueError, match=name):
        Descent(*arguments)
