"""The settings of `complete`, and its budget."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class CompletionSettings(NamedTuple):
    tolerance: float = 0.02  # the share of the gain, or of an episode's absolute return, that may be lost
    most_rules: int = 200  # a longer program would be a table in disguise

    # Fitting
    thresholds: int = 24  # for each number; a sum of two gets a third as many
    categories: int = 100  # the commonest values of a term that it may be compared with
    paired_terms: int = 12  # the simplest terms, which are also compared with each other
    results: int = 32  # of a `choose`, the most that rules may give
    beam: int = 5  # partial tests kept under each weighting of their mistakes, and places tried for a new rule
    complexity_price: float = 0.02  # the share of the cost that a comparison must save for each unit of complexity
    samples: int = 4000  # for each choice; the least visited are dropped
    memory: float = 0.75  # what is left of the visits of earlier programs when the next one's are added

    # Search
    attempts: int = 24  # changes without progress after which a size is given up
    first_rule_share: float = 0.3  # of the budget, for programs with one test; the nth size gets 1/n² of that
    simplify_share: float = 0.15  # for making the tests of the final program simpler

    # Returns
    nodes: int = 60_000  # of a chain that is evaluated exactly; beyond them, episodes are cheaper
    test_share: float = 0.15  # of the budget, the most for a program's fresh episodes, whatever their error is
    round_share: float = 0.005  # for the episodes of one round of samples
    patience: int = 20  # a trial episode is cut at this multiple of the trained program's mean length

    # Work is counted in the microseconds that it usually takes, and never timed, so that a seed fixes the result.
    work: float = 25e6
    step_work: float = 25  # in a state that comes again, so that the program's moves are remembered
    new_step_work: float = 100  # in any other, for each effector; a reset costs as much
    sample_work: float = 300
    node_work: float = 8  # of a chain
    product_work: float = 1e-4  # for each multiplication in a product of matrices


SETTINGS = CompletionSettings()


@dataclass
class Budget:
    total: float
    step_work: float
    spent: float = 0.0  # as a share of the total

    @property
    def round_share(self) -> float:
        """A budget beyond ten times the usual one buys more rounds of samples, and not longer ones."""
        return SETTINGS.round_share * min(1, 10 * SETTINGS.work / self.total)

    def spend(self, work: float) -> None:
        self.spent += work / self.total

    def episode_work(self, steps: int) -> float:
        return SETTINGS.new_step_work + self.step_work * steps
