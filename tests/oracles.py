"""Inputs, and reference answers that share no code with jaxrules."""

import itertools

import numpy as np
from scipy.special import softmax

from scripts import baselines, workloads

A = np.array([[0.8, 0.2]] * 6 + [[0.2, 0.8]] * 4)
# The strains 00, 01, 10 and 11, in reads that show one site. Only the sites' shares are known.
STRAINS = np.array([[1.0, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0], [0, 1, 0, 1]]) / 2
A_WEIGHTS = [2 / 3, 1 / 3]
A_LOSS = 0.6730116670092565


def binary(p):
    """Both labels' probabilities, from that of label 1."""
    p = np.asarray(p, float)
    return np.stack([1 - p, p], -1)


def log_loss(table, weights, shares=None):
    return -np.average(np.log(table @ np.asarray(weights, float)), weights=shares)


def log_gap(table, weights, shares=None):
    ratios = table / (table @ np.asarray(weights, float))[:, None]
    return np.log(np.average(ratios, 0, shares).max())


def least_log_loss(table):
    weights = baselines.slsqp(table)
    return log_loss(table, weights / weights.sum())


def quadratic_loss(probs, labels, weights, shares=None):
    mixed = np.einsum("msk,s->mk", probs, np.asarray(weights, float))
    return np.average(1 - 2 * mixed[np.arange(len(mixed)), labels] + (mixed**2).sum(1), 0, shares)


def quadratic_gap(probs, labels, weights):
    weights = np.asarray(weights, float)
    errors = np.einsum("msk,s->mk", probs, weights) - np.eye(probs.shape[2])[labels]
    gradient = 2 * np.einsum("mk,msk->s", errors, probs) / len(probs)
    return gradient @ weights - gradient.min()


def least_quadratic_loss(probs, labels):
    """By least squares on every face of the simplex."""
    s = probs.shape[1]
    errors = (probs - np.eye(probs.shape[2])[labels][:, None]).swapaxes(0, 1).reshape(s, -1)
    best = np.inf
    for size in range(1, s + 1):
        for first, *rest in itertools.combinations(range(s), size):
            edges = (errors[rest] - errors[first]).T
            moved = np.linalg.lstsq(edges, -errors[first])[0]
            if (moved >= 0).all() and moved.sum() <= 1:
                best = min(best, ((errors[first] + edges @ moved) ** 2).sum() / len(probs))
    return best


def classifiers(rng, m, s, num_labels=3):
    """Correlated logistic models on three shared features, and labels that follow the first."""
    logits = np.einsum("mf,fsk->msk", rng.normal(size=(m, 3)), rng.normal(size=(3, s, num_labels)))
    labels = (logits[:, 0] / 2 + rng.gumbel(size=(m, num_labels))).argmax(1)
    return softmax(logits, 2), labels


def seen(probs, labels):
    return probs[np.arange(len(probs)), :, labels]


def hard_tables(rng, m, s):
    """Likelihood tables of the kinds that trouble solvers, by name."""
    few = rng.random((m, 3))
    copies = few[:, rng.integers(3, size=s)]
    sparse = rng.random((m, s)) * (rng.random((m, s)) < 1.5 / s)
    sparse[np.arange(m), rng.integers(s, size=m)] += 0.1
    rare = rng.random((m, s))
    rare[:, 0] /= 1000
    rare[-1] = np.eye(s)[0]
    return {
        "uniform": rng.random((m, s)),
        "stacking": workloads.stacking(m, s, rng.integers(1000)),
        "collinear": workloads.location_grid(m, s, rng.integers(1000)),
        "overconfident": softmax(40 * rng.normal(size=(m, s)), 1),
        "sparse": sparse,
        "one rare row": rare,
        "low rank": few @ rng.dirichlet([0.5] * 3, s).T,
        "copies": copies,
        "near copies": copies * (1 + 1e-8 * rng.random((m, s))),
        "nearly flat": np.exp(0.01 * rng.normal(size=(m, s))),
        "flat": np.ones((m, s)),
        "column scales": rng.random((m, s)) * 10 ** rng.uniform(-12, 0, s),
    }
