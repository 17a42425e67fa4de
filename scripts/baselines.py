"""What the speed ratios are ratios to: the ways that a careful user would do without jaxrules."""

import pathlib
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, minimize

_MIXSQP = """
given <- commandArgs(TRUE); rows <- as.integer(given[2])
table <- matrix(readBin(given[1], "double", file.size(given[1]) / 8), rows)
for (svd in c(0, 1e-6)) {
  time <- system.time(fit <- mixsqp::mixsqp(table, control = list(verbose = FALSE, tol.svd = svd)))
  cat(time[["elapsed"]], sprintf("%.17g", fit$x), "\\n")
}"""


def slsqp(
    table: np.ndarray,
    shares: np.ndarray | None = None,
    ftol: float = 1e-14,
    on_step: Callable[[np.ndarray], None] | None = None,
) -> np.ndarray:
    """SciPy's SLSQP with the analytic gradient."""
    m, s = table.shape
    shares = np.full(m, 1 / m) if shares is None else shares

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixed = np.maximum(table @ weights, 1e-300)
        return -shares @ np.log(mixed), -(shares / mixed) @ table

    return minimize(
        loss,
        np.full(s, 1 / s),
        jac=True,
        method="SLSQP",
        bounds=Bounds(0, 1),
        constraints=LinearConstraint(np.ones(s), 1, 1),
        callback=on_step,
        options={"ftol": ftol, "maxiter": 1000},
    ).x


def mixsqp(table: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """R's own seconds and the weights, without and with its SVD; nothing if it is not installed."""
    probe = ["Rscript", "-e", "library(mixsqp)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        return []
    with tempfile.TemporaryDirectory() as directory:
        path, script = pathlib.Path(directory, "table"), pathlib.Path(directory, "fit.R")
        table.T.tofile(path)
        script.write_text(_MIXSQP)
        command = ["Rscript", script, path, str(len(table))]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [(row[0], row[1:]) for row in np.loadtxt(printed.splitlines())]


def gram(probs: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """G and b such that the quadratic loss is w'Gw - 2b'w + 1."""
    table = probs.transpose(0, 2, 1).reshape(-1, probs.shape[1])
    seen = np.eye(probs.shape[2])[labels].ravel()
    return table.T @ table / len(probs), seen @ table / len(probs)


def quadprog_weights(quadprog: Any, matrix: np.ndarray, linear: np.ndarray) -> np.ndarray:
    s = len(linear)
    definite = matrix + 1e-12 * np.eye(s)
    return quadprog.solve_qp(definite, linear, np.c_[np.ones(s), np.eye(s)], np.eye(s + 1)[0], 1)[0]


def clarabel_weights(clarabel: Any, matrix: np.ndarray, linear: np.ndarray) -> np.ndarray:
    s, settings = len(linear), clarabel.DefaultSettings()
    settings.verbose = False
    upper, limits = (
        sparse.csc_matrix(np.triu(matrix)),
        sparse.csc_matrix(np.c_[np.ones(s), -np.eye(s)].T),
    )
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(s)]
    solver = clarabel.DefaultSolver(upper, -linear, limits, np.eye(s + 1)[0], cones, settings)
    return np.array(solver.solve().x)


def nesterov(table: Array, rate: Array, momentum: Array) -> tuple[Array, Array]:
    """optax's projected Nesterov SGD on the centred gradient, to a gap of 1e-6; and its gap."""
    optimizer = optax.sgd(rate, momentum, nesterov=True)

    def ratios(weights: Array) -> Array:
        return (1 / (table @ weights)) @ table / len(table)

    def step(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        weights, pull, state, count = carry
        updates, state = optimizer.update(1 - pull, state)
        weights = optax.projections.projection_simplex(weights + updates)
        return weights, ratios(weights), state, count + 1

    start = jnp.full(table.shape[1], 1 / table.shape[1])
    weights, pull, _, _ = jax.lax.while_loop(
        lambda carry: (jnp.log(carry[1].max()) > 1e-6) & (carry[3] < 1000),
        step,
        (start, ratios(start), optimizer.init(start), 0),
    )
    return weights, jnp.log(pull.max())


def looped_trials(task: tuple[np.ndarray, ...], m: int, trials: int) -> list[np.ndarray]:
    """A Python loop that draws counts, and fits them at SciPy's default accuracy."""
    joint, table = pairs(task)
    rng = np.random.default_rng(0)
    return [slsqp(table, rng.multinomial(m, joint) / m, ftol=1e-6) for _ in range(trials)]


def pairs(task: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each (x, y), and its row of likelihoods."""
    domain, target, rules = task
    return (domain[:, None] * target).ravel(), rules.transpose(0, 2, 1).reshape(target.size, -1)


def plain_descent(
    table: Array, shares: Array, epsilon: Array, labels: int = 2
) -> tuple[Array, Array]:
    """The repaired Fig. 2, untuned, without round-off. Needs float64."""
    s = table.shape[1]
    shifted = (1 - epsilon / 4) * table + epsilon / 4 / labels
    slack, step = epsilon / (8 * s), epsilon**2 / (64 * s * labels**2)

    def direction(weights: Array) -> Array:
        pull = (shares / (shifted @ weights)) @ shifted
        frozen = jnp.zeros(s, bool)
        for _ in range(s):
            level = jnp.where(frozen, 0, pull).sum() / (~frozen).sum()
            frozen |= (weights <= slack) & (pull < level)
        return jnp.where(frozen, 0, pull - level)

    def advance(state: tuple[Array, ...]) -> tuple[Array, ...]:
        weights = state[0] + step * state[1]
        return weights, direction(weights), state[2] + 1

    start = jnp.full(s, 1 / s)
    weights, _, steps = jax.lax.while_loop(
        lambda state: jnp.linalg.norm(state[1]) >= epsilon / 2**0.5,
        advance,
        (start, direction(start), 0),
    )
    return weights, steps
