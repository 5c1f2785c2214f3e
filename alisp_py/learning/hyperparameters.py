"""The constants of the two kinds of tabular learner. `benchmarks/constants.py` varies each of them tenfold."""

from __future__ import annotations

from typing import NamedTuple


class ModelBased(NamedTuple):
    """Work is counted in the situations, slots and edges that sweeps pass, so that a seed decides everything."""

    greedy_calls: float = 0.3  # the share of calls that do not explore, and so teach their caller
    off_policy_weight: float = 1e-6  # of a call whose callee explored: it counts only while there are no others
    bonus_share: float = 0.01  # 1 less novelty's discount; it falls as it is used, so a longer horizon would be stale
    standard_errors: float = 2.0  # of the upper confidence bound, which finds a near rival that was unlucky
    evidence: float = 4.0  # standard errors by which a mean reward must stand out; thousands of them are tested
    max_imbalance: float = 0.25  # of all steps: an episode that only explores, or never does, changes over past this
    repeats_from: float = 8  # visits: an action that seems to change nothing is repeated about visits / 8 times
    growth: float = 0.02  # of the experience, between two plans; values may be as far off, so it is the margin too
    tolerance: float = 1e-3  # for a plan, which the next one goes on from
    final_tolerance: float = 1e-7
    least_sweeps: int = 8  # a plan waits until it can afford so many, or the experience has doubled
    most_sweeps: int = 5_000  # values that are unbounded never settle
    early_steps: int = 20_000  # while samples are few, each is worth much work
    early_work: int = 2_000  # for each of those steps
    real_work: int = 60  # for any other real step: a small share of what the step costs
    simulated_work: int = 12  # and for one that is drawn from a model
    final_work: int = 200_000_000  # about a second
    longest_horizon: float = 2.0  # of the discounts that are tried under a time limit, as multiples of the limit
    shortest_horizon: float = 1 / 8
    least_gain: float = 1e-4  # that a discount must bring, as a share of the return
    trusted_visits: int = 100  # at most, for a value from elsewhere; it stays until it has as many samples,
    contradiction: float = 4.0  # or the squared errors of such values are so many times what noise explains,
    enough_samples: int = 20  # or, if it was resumed, its table has so many for each entry
    fewest_samples: int = 3  # that it then needs itself; with fewer, luck would replace a good value


class TemporalDifference(NamedTuple):
    greedy_calls: float = 0.3  # as above; only these calls update their caller
    exploration: float = 0.2  # epsilon
    curiosity: float = 8  # an option that has been tried n times, and least of its menu, has the chance 8 / (8 + n)
    # Where the state hides something, values depend on the behaviour that taught them, so it must come near greedy.
    well_tried: float = 200  # epsilon falls once every option has been tried so often
    least_share: float = 0.25  # of epsilon, to which it falls


MODEL_BASED, TEMPORAL_DIFFERENCE = ModelBased(), TemporalDifference()
