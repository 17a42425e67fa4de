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


def machine(states, letters, seed=0):
    """Three moves from each state, by letter; and the states in which a walk may end."""
    rng = np.random.default_rng(seed)
    moves = []
    for state in range(states):
        targets = [(state + 1) % states, *rng.integers(states, size=2)]
        moves.append(dict(zip(rng.permutation(letters).tolist(), targets, strict=False)))
    return moves, set(range(1, states, 2))


def walks(target, count, seed=0):
    (moves, finals), rng, drawn = target, np.random.default_rng(seed), []
    for _ in range(count):
        state, word = 0, []
        while state not in finals or rng.random() > 0.25:
            word.append(list(moves[state])[rng.integers(3)])
            state = moves[state][word[-1]]
        drawn.append(tuple(word))
    return drawn


def edited(words, letters, seed=0):
    """Each word with one letter replaced."""
    rng = np.random.default_rng(seed)
    places = [rng.integers(len(word)) for word in words]
    return [
        (*w[:i], int(rng.integers(letters)), *w[i + 1 :])
        for w, i in zip(words, places, strict=True)
    ]


def is_walk(target, word):
    state = 0
    for letter in word:
        if (state := target[0][state].get(letter)) is None:
            return False
    return state in target[1]
