"""Every number that steers discovery, with its reason."""

from __future__ import annotations

from typing import NamedTuple


class Settings(NamedTuple):
    # The model.
    test_cost: float = 2.0  # nats for each test of a rule, so that chance patterns in noise do not pay for one
    suspicion: float = 2.0  # nats by which a rule must pay while exploring; it is then tried until proved or cleared
    proof: float = 6.0  # the same for the final model, where a false rule would make a false exit
    most_rules: int = 64  # for one variable and action: a world that needs more is better kept as plain counts
    reward_classes: int = 8  # noisy rewards with more values than this are compared in so many bins
    most_outcomes: int = 4_000_000  # listed for all states and actions together, which take about 500 MB
    likely: float = 0.2  # the chance at which a predicted state of a new kind is worth walking towards

    # Exploration.
    most_steps: int = 300_000  # by default: several times what any world that decomposes has needed
    starts: int = 1000  # resets that show where episodes begin
    least_round: int = 200  # steps between two fits of the model...
    round_share: float = 0.2  # ...and their share of all steps so far, so that fitting takes a steady share of time
    greedy_share: float = 0.25  # of the steps: the best policy tests the very rules that it relies on
    noisy_tries: int = 8  # of a noisy action in each context: enough to tell a wall from bad luck
    most_tries: int = 48  # for a doubt: a difference that so many leave open is too small to matter
    most_contexts: int = 150  # sets of variables of one size, which would otherwise grow as a power of their number
    ending_cost: float = 30.0  # steps that a walk should give to avoid ending its episode
    futile_resets: int = 300  # in a row, after which the contexts that are left count as out of reach
    cheap_steps: int = 3000  # spent even when all looks settled, as they cost little and may find a rare exit
    noisy_steps: int = 5500  # the same in a noisy world, where a rare exception takes several tries to show
    persistence: int = 150_000  # steps after which the search for a way to win is given up
    regret: float = 0.035  # a policy stands until the best one is better by this share of the value...
    holding: float = 1.5  # ...and discovery stops when the steps have grown by this factor since it was found

    # Choosing a program.
    rounding: float = 0.001  # a program that loses less than this share of the value loses nothing...
    loss: float = 0.015  # ...and failing one, this much is allowed, which leaves room for error in the model
    delay: float = 0.03  # ...or this much with no noise and free steps, where all that is lost is a step or two
    most_growth: float = 1.5  # values of a hierarchy for each of the flat table's: reuse is worth some, but no more
    unpacking_saves: float = 1 / 3  # of the values, or the digits of an integer are not worth naming
    common: float = 0.25  # an action that changes a variable in this share of the states is a move
    most_exits: int = 40  # in a program of subgoals: nobody would read one with more
    most_options: int = 50_000  # abstract states times actions in one level: a larger one saves nothing
    most_decompositions: int = 8  # to try: those that merge still more levels are nearly flat
    shattered: float = 0.75  # regions for each state, above which a level saves nothing
    least_episodes: int = 5  # to evaluate the result with no model: about as many steps as exploring took...
    most_episodes: int = 1000  # ...within these bounds

    # The paper's method.
    paper_steps: int = 200_000  # by default: over three times what its taxi needs
    ordering_steps: int = 2000  # Table 1
    level_steps: int = 20_000  # the paper gives no time; this finds the taxi's exits
    learning_rate: float = 0.25  # section 7
    window: int = 20  # successive tries that are compared with the long-term average (section 6.1)
    confidence: float = 1e-6  # the paper gives none; at 0.01, most moves of the noisy taxi become exits
    remembered: int = 200  # tries of each state and action whose order in time is kept: ten windows


SETTINGS = Settings()
