"""The course of a fit: its strategies compete in order, and then finish in the reverse order."""

from jaxrules.learners.acceptor.context import Context
from jaxrules.learners.acceptor.selection import Candidate
from jaxrules.learners.acceptor.strategies.base import Strategy
from jaxrules.learners.acceptor.strategies.constant import Constant
from jaxrules.learners.acceptor.strategies.exact import ExactPass
from jaxrules.learners.acceptor.strategies.gradient import ByDescent, ByPositions
from jaxrules.learners.acceptor.strategies.labels import ByLabels, Tidying
from jaxrules.learners.acceptor.strategies.walks import ByWalks


def learn(context: Context) -> Candidate:
    """The chosen acceptor. `context.contest` then holds its rivals."""
    method = context.settings.method
    # Only a DFA can be held to the labels, or be judged with no words held out.
    if method == "auto" and (context.settings.exact or not context.is_split):
        method = "merging"
    strategies = [kind(context) for kind in STRATEGIES[method]]
    for strategy in strategies:
        if answer := strategy.compete():
            return answer
    best = context.contest.winner()
    for strategy in reversed(strategies):
        best = strategy.finish(best)
    return best


class Pooling(Strategy):
    """Starts the fit again with one letter for all of a large alphabet's rare ones."""

    def compete(self) -> Candidate | None:
        context = self.context
        pooled, letters = context.sample.pool_rare_letters()
        if pooled.num_letters == context.sample.num_letters or context.settings.exact:
            return None
        smaller = Context(pooled, context.settings, context.rng, context.tick)
        smaller.max_states = context.max_states
        best, context.contest = learn(smaller), smaller.contest
        return best._replace(rule=best.rule.replace(transitions=best.rule.transitions[:, letters]))


STRATEGIES: dict[str, tuple[type[Strategy], ...]] = {
    "auto": (Constant, ExactPass, Pooling, ByLabels, ByWalks, ByPositions, ByDescent, Tidying),
    "merging": (Constant, ExactPass, Pooling, ByLabels, ByWalks),
    "gradient": (Constant, Pooling, ByPositions, ByDescent),
}
