"""Known languages, and seeded samples of them."""

import itertools
import re

import numpy as np

LANGUAGES = {
    "no aaa": (lambda s: "aaa" not in s, 4),
    "even a and even b": (lambda s: s.count("a") % 2 == s.count("b") % 2 == 0, 4),
    "a*b*a*b*": (lambda s: bool(re.fullmatch("a*b*a*b*", s)), 5),
}


def random_strings(count, shortest, longest, letters="ab", seed=0):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(shortest, longest + 1, count)
    return ["".join(rng.choice(list(letters), length)) for length in lengths]


def all_strings(longest, letters="ab"):
    return ["".join(s) for n in range(longest + 1) for s in itertools.product(letters, repeat=n)]


def flipped(labels, rate):
    return np.array(labels) ^ (np.random.default_rng(1).random(len(labels)) < rate)


def run(table, string):
    state = 0
    for letter in string:
        state = table[state][ord(letter) - ord("a")]
    return state
