"""The settings of `complete`. Budgets count work rather than seconds, so that a seed fixes the result."""

from __future__ import annotations

from typing import NamedTuple


class Settings(NamedTuple):
    tolerance: float = 0.02  # the share of the gain, or of an episode's absolute return, that may be lost
    most_rules: int = 200  # a longer program would be a table in disguise

    # Fitting
    thresholds: int = 24  # for each number: finer ones are left to the search on the return
    categories: int = 100  # the commonest values of a term that it may be compared with
    paired_terms: int = 12  # the plainest terms, which are also compared with each other
    results: int = 32  # of a `choose`, the most that rules may give
    beam: int = 5  # partial tests kept under each weighting of their mistakes
    insertions: int = 8  # the most promising places and results for a new rule, which are searched in full
    plainness: float = 0.002  # the share of the cost that a comparison must save for each unit of its complexity
    samples: int = 4000  # for each choice; the lightest are dropped
    memory: float = 0.75  # what is left of the visits of earlier programs when the next one's are added

    # Search
    attempts: int = 12  # changes without progress after which a size is given up
    exact_attempts: int = 20  # the same with a model, where a trial costs little
    proposal_work: float = 3000  # of fitting, for each program that is then tried
    work: int = 500_000  # for the whole search, in steps of one effector; fitting is converted to these

    # Returns
    nodes: int = 60_000  # of a chain that is evaluated exactly; beyond them, episodes are cheaper
    least_episodes: int = 50  # before a program passes, as rare failures show no variance until they happen
    least_steps: int = 3000  # likewise, where episodes are short
    labelled_share: float = 1 / 3  # of the steps in a round, where no state repeats and neighbours tell the same
    comparison_share: float = 0.2  # of the work, the most that one comparison takes, however large its error still is
    rough_episodes: int = 400  # for the tolerance and for a round of samples, where episodes are short
    visit_share: float = 0.006  # of the work, for the episodes on which one round of samples is drawn
    patience: int = 20  # a trial episode is cut at this multiple of the trained program's mean length


SETTINGS = Settings()
