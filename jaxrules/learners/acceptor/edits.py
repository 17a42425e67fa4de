"""Acceptors made from others, in NumPy."""

import numpy as np

from jaxrules.learners.acceptor import tables
from jaxrules.rules.acceptor import Acceptor


def nearest_table(acceptor: Acceptor) -> np.ndarray:
    """Each state's likeliest move on each letter."""
    return acceptor.transitions.argmax(-1)


def prune(acceptor: Acceptor, faint: float = 0.0) -> Acceptor:
    """Drops the states that only transitions of probability at most `faint` lead to."""
    strong = acceptor.transitions.max(1, initial=0) > faint
    states = tables.reachable(np.where(strong, np.arange(len(strong)), tables.OPEN))
    transitions = acceptor.transitions[states][..., states]
    return Acceptor(transitions / transitions.sum(-1, keepdims=True), acceptor.outputs[states])


def enlarge(acceptor: Acceptor, size: int) -> Acceptor:
    """Adds unreachable copies of the last state, so that acceptors can share one shape."""
    extra = size - acceptor.num_states
    rows = np.arange(size).clip(max=acceptor.num_states - 1)
    transitions = np.pad(acceptor.transitions[rows], [(0, 0), (0, 0), (0, extra)])
    return Acceptor(transitions, acceptor.outputs[rows])


def unroll(acceptor: Acceptor, num_letters: int) -> Acceptor:
    """From an acceptor of the letters `position * A + letter`, one whose states know the position.

    It ignores any letters past the last position.
    """
    width, length = acceptor.num_states, acceptor.num_letters // num_letters
    transitions = np.zeros((length + 1, width, num_letters, length + 1, width))
    for position, moves in enumerate(np.split(acceptor.transitions, length, 1)):
        transitions[position, :, :, position + 1] = moves
    transitions[length, :, :, length] = np.eye(width)[:, None]
    size = (length + 1) * width
    outputs = np.tile(acceptor.outputs, (length + 1, 1))
    return prune(Acceptor(transitions.reshape(size, num_letters, size), outputs))


def round_outputs(acceptor: Acceptor) -> Acceptor:
    """Makes each state certain of its likeliest label."""
    outputs = acceptor.outputs
    return acceptor.replace(outputs=np.eye(outputs.shape[1])[outputs.argmax(1)])


def split_outputs(acceptor: Acceptor, first_label: int) -> Acceptor:
    """An acceptor of K times the states, each certain of its label, that draws it on entry.

    It agrees with `acceptor` except on the empty string, to which it gives `first_label`.
    """
    size, num_labels = acceptor.outputs.shape
    order = np.roll(np.arange(num_labels), -first_label)
    moves = acceptor.transitions[..., None] * acceptor.outputs[:, order]
    transitions = moves.reshape(size, acceptor.num_letters, size * num_labels).repeat(num_labels, 0)
    return prune(Acceptor(transitions, np.tile(np.eye(num_labels)[order], (size, 1))))
