"""Slow, plain versions of what the learners compute."""

import functools
import re

import numpy as np


def leaf_loss(y, weights, loss):
    counts = np.bincount(y, weights)
    counts = counts[counts > 0]
    p = counts / counts.sum() if len(counts) else counts
    return -counts @ np.log(p) if loss == "log" else counts.sum() - counts @ p


def least_loss(masks, y, weights, loss, max_rules):
    """Tries every list of the literals that hold on `masks`, or their negations."""
    masks = [*masks, *(~mask for mask in masks)]

    @functools.cache
    def best(remaining, rules):
        rows = np.frombuffer(remaining, bool)
        options = [leaf_loss(y[rows], weights[rows], loss)]
        for mask in masks if rules else []:
            if (taken := rows & mask).any():
                rest = best((rows & ~mask).tobytes(), rules - 1)
                options.append(leaf_loss(y[taken], weights[taken], loss) + rest)
        return min(options)

    return best(np.ones(len(y), bool).tobytes(), max_rules) / weights.sum()


def read_summary(summary, frame):
    """Each row's probabilities, by running the printed rules as Python."""
    rules = []
    for line in summary.splitlines()[3:]:
        numbers, test = re.fullmatch(r"([\d. ]+)(?:else if |if |else|always)(.*)", line).groups()
        test = re.sub(r"(\w+) is not missing", r"\1 == \1", test.replace(" = ", " == "))
        test = re.sub(r"(\w+) (!=|not in)", r"\1 == \1 and \1 \2", test)
        test = re.sub(r"(\w+) is missing", r"\1 != \1", test)
        rules.append((compile(test or "True", "rule", "eval"), numbers.split()[2:]))
    rows = frame.to_dict("records")
    return np.array([next(p for test, p in rules if eval(test, row)) for row in rows], float)
