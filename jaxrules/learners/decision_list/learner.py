"""The default learner, in which a forest's out-of-bag predictions steer the search.

The forest's loss says how noisy the labels are, and so sets the price of a test. If the forest
predicts better than a first list, the labels follow no short list, and one is distilled from it.
"""

import dataclasses
from typing import Self

import numpy as np
from tqdm import tqdm

from jaxrules.learners.decision_list import distillation, tidy
from jaxrules.learners.decision_list.draft import Draft, Objective
from jaxrules.learners.decision_list.forest import Forest
from jaxrules.learners.decision_list.leaves import Leaves
from jaxrules.learners.decision_list.literals import Literals
from jaxrules.learners.decision_list.sample import TableSample
from jaxrules.learners.decision_list.search import Limits, ListSearch
from jaxrules.learners.decision_list.terms import Conditions

# Noise is the forest's loss over that of the labels' frequencies. A price scales code lengths.
_LEAST_PRICE, _NOISE_AT_FULL_PRICE, _PRICE_WHEN_DISTILLING = 0.33, 0.43, 0.115
_OPTIMISM = 0.75  # What a list's leave-one-out loss owes to the search, per nat of code length.
_MARGIN = 4.0  # The nats by which the forest must win.
_MANY_ROWS = 3000
_TEMPERING = 0.7  # The rules were chosen where the forest is surest, so it is toned down.
_LEAST_STRENGTH, _EVEN_STRENGTH, _MOST_STRENGTH = 0.5, 8.0, 100.0  # In rows, as is the next.
_PRIOR_STRENGTH = 0.3


@dataclasses.dataclass(frozen=True, eq=False)
class ListLearner:
    """What all lists of one table share."""

    sample: TableSample
    literals: Literals
    limits: Limits
    leaves: Leaves
    forest: Forest

    @classmethod
    def build(cls, sample: TableSample, literals: Literals, limits: Limits, loss: str) -> Self:
        leaves = Leaves.for_table(sample.totals, loss)
        forest = Forest(sample, list(literals.bins), leaves.prior)
        return cls(sample, literals, limits, leaves, forest)

    def learn(
        self, weights: np.ndarray, rng: np.random.Generator, bar: tqdm
    ) -> tuple[Conditions, np.ndarray]:
        """Chooses conditions on the rows with these (n,) weights, and their leaves on all rows."""
        rows = weights.nonzero()[0]
        sample = self.sample.select(rows, self.sample.labels[rows], weights[rows])
        out_of_bag = self.forest.out_of_bag[rows]
        forest_loss = sample.log_loss(out_of_bag)
        noise = (forest_loss + 1) / -(sample.totals @ np.log(self.leaves.prior))
        price = float(np.clip(noise / _NOISE_AT_FULL_PRICE, _LEAST_PRICE, 1))
        search = ListSearch(Objective(sample, self.literals, self.leaves, price), self.limits, bar)
        draft = search.first()
        # A list that is full has no room for the weak rules that distilling would add.
        if len(draft) == self.limits.rules or not _is_beaten(draft, forest_loss, noise):
            draft = search.settle(search.restart(draft))
            # The further the list is behind the forest, the more its leaves lean on the forest.
            behind = _expected_loss(draft) / (forest_loss + _MARGIN)
            strength = np.clip(_EVEN_STRENGTH * price * behind**8, _LEAST_STRENGTH, _MOST_STRENGTH)
        else:
            sample = distillation.soft_sample(sample, out_of_bag, self.forest, rng)
            plug_in = self.leaves.replace(held_out=0.0)
            objective = Objective(sample, self.literals, plug_in, _PRICE_WHEN_DISTILLING)
            draft, strength = ListSearch(objective, self.limits, bar).first(), _MOST_STRENGTH
        conditions = tidy.without_idle(tidy.round_thresholds(draft.conditions, sample), self.sample)
        conditions = tidy.plainer_last(conditions, self.literals)
        return conditions, self._smooth(conditions, strength)

    def _smooth(self, conditions: Conditions, strength: float) -> np.ndarray:
        """Each leaf gets `strength` more rows, labelled as the forest predicts for its own."""
        sample, prior = self.sample, self.leaves.prior
        fired = sample.fired(conditions)
        counts = sample.tally(fired, len(conditions) + 1)
        tempered = np.exp(self.forest.scale(self.forest.out_of_bag - np.log(prior), _TEMPERING))
        expected = np.zeros_like(counts)
        np.add.at(expected, fired, sample.weights[:, None] * tempered)
        expected /= expected.sum(1, keepdims=True)
        padded = counts + strength * expected + _PRIOR_STRENGTH * prior
        return padded / padded.sum(1, keepdims=True)


def _is_beaten(draft: Draft, forest_loss: float, noise: float) -> bool:
    """Whether the forest's labels would make better targets than the real ones.

    The cleaner and the more the real ones are, the more it must win by. Clean labels that
    few-valued columns set are a matter of logic, which a forest only blurs.
    """
    objective, cleanness = draft.objective, max(_NOISE_AT_FULL_PRICE / noise - 1, 0)
    tests = [term for condition in draft.conditions for term in condition]
    if cleanness and tests and all(map(objective.literals.is_discrete, tests)):
        return False
    tolerance = 1 + cleanness * objective.sample.weights.sum() / _MANY_ROWS
    return _expected_loss(draft) > tolerance * (forest_loss + _MARGIN)


def _expected_loss(draft: Draft) -> float:
    """An estimate of the list's total log loss on as many new rows."""
    objective, literals = draft.objective, draft.objective.literals
    # On clean labels a test of few values is either right or wrong, but a threshold is always off.
    code_length = sum(
        literals.cost(term) * (objective.price if literals.is_discrete(term) else 1)
        for condition in draft.conditions
        for term in condition
    )
    return objective.leaves.replace(loss="log").cost(draft.counts).sum() + _OPTIMISM * code_length
