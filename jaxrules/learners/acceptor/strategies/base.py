"""What a fit asks of each strategy."""

import abc

from jaxrules.learners.acceptor.context import Context
from jaxrules.learners.acceptor.selection import Candidate


class Strategy(abc.ABC):
    """One way to learn. It decides for itself whether a sample is worth its work."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @abc.abstractmethod
    def compete(self) -> Candidate | None:
        """Enters in the contest what it learns from the training words.

        It returns a candidate only to end the fit with it.
        """

    def finish(self, best: Candidate) -> Candidate:
        """Goes on with the held-out words too, and returns `best` or what should do better."""
        return best
