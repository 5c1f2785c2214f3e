"""Every number that steers discovery, with its reason."""

from __future__ import annotations

from typing import NamedTuple


class DiscoverySettings(NamedTuple):
    # Shares that the heuristics have in common.
    common: float = 0.25  # of the states: an action that changes a variable in so many is a move
    minor: float = 0.1  # of the steps or the starts: too few to put off a stop, or to make a variable fast

    # Rules.
    test_cost: float = 2.0  # nats for each test of a rule, so that chance patterns in noise do not pay for one
    tentative_gain: float = 2.0  # nats that a rule must gain while exploring; it is then retested
    final_gain: float = 6.0  # the same for the final model, where a false rule would make a false exit
    range_preference: float = 0.9  # for a threshold, so that a test for one value wins a tie
    unlikely: float = 0.5  # the same for a difference of two variables, or for one that changes by itself
    related: int = 4  # of the fastest variables are compared with the others, as a position is with an object's
    rare_outcome: float = 0.05  # the share below which an outcome may be an exception that is still to be explained...
    repeatable: float = 0.3  # ...and its chance on a second try, from which it is taken for one
    grown_outcomes: int = 2  # the commonest and the rarest for which a rule is grown, as a die may have many
    most_rules: int = 64  # for one variable and action: a world that needs more is better kept as plain counts
    high_reward: float = 0.9  # deviations from the mean: under 1, so that both sides of a fair coin count

    # Listing the states.
    likely: float = 0.2  # the chance at which a predicted state of a new kind is worth walking towards
    many_states: int = 40_000  # beyond which a round takes seconds, so that levels alone are tried first
    most_outcomes: int = 2_000_000  # listed for all states and actions together, which take about 500 MB
    free_discount: float = 0.999  # where none is declared and steps are free: it tells a short path from a long one

    # Exploration.
    most_steps: int = 300_000  # by default: several times what any world that decomposes has needed
    starts: int = 1000  # resets that show where episodes begin
    futile_resets: int = 30  # in a row, after which the contexts that are left count as out of reach
    least_round: int = 200  # steps between two fits of the model...
    round_share: float = 0.2  # ...and their share of all steps so far, so that fitting takes a steady share of time
    rule_tests: int = 150  # of one rule in one state take about as long as a step, so large models get longer rounds
    retest_share: float = 0.3  # of a round: to retest an ending costs an episode for each try
    greedy_share: float = 0.25  # of a round: the best policy tests the very rules that it relies on
    rare_rule: float = 0.4  # the most of the states in which an exit may apply: broader rules are covered by pairs
    most_contexts: int = 150  # sets of variables of one size, which would otherwise grow as a power of their number
    few_pairs: int = 4000  # of a state and an action that may be an exit: so few are all tried, which takes a second
    missed: float = 0.002  # the chance of so many failures in a row that an exit or an edge is no longer believed in
    noisy_tries: int = 8  # of a noisy action in each context: enough to tell a wall from bad luck
    exit_tries: int = 4  # of an action that may be an exit, in a world where exits sometimes fail
    most_tries: int = 48  # for a retest: a difference that so many leave open is too small to matter

    # Stopping.
    least_steps: int = 3000  # spent even when all looks settled, as they cost little and may find a rare exit
    noisy_steps: int = 28_000  # the same, times the chance of a slip, as an exception takes more tries to show in noise
    sweeps: int = 3  # steps for each state and action, in search of a way to win from the starts that have none
    search_steps: int = 150_000  # steps after which the search for a way to win is given up
    regret: float = 0.035  # a policy stands until the best one is better by this share of the value
    holding: float = 2.0  # contexts that stay open are given up once a policy has held while the steps grew so much...
    open_steps: int = 9000  # ...but not before so many steps, within which a small world's can all be tried
    least_yield: float = 0.01  # ...nor while the sweeps make so many tries a step, as each may take an episode
    deviations: float = 5.0  # by which an episode must fall behind the model to be abandoned: luck seldom does that
    trial_share: float = 0.04  # of all steps: the final model's policy is played too, as no round has tested it
    endless_trial: int = 10_000  # steps for a policy that never ends: few undeclared time limits are longer
    trials: int = 4  # each of which mends what the last one met; a world that is not Markov would fail them all

    # Choosing a program.
    rounding: float = 0.001  # a program that loses less than this share of the value loses nothing...
    loss: float = 0.015  # ...and one that loses this much counts as twice its size; levels may lose no more
    subgoal_loss: float = 0.035  # subgoals may, as each is finished before the next is chosen; this leaves room in 5%
    most_growth: float = 1.5  # values of a hierarchy for each of the flat table's: reuse is worth some, but no more
    unpacking_saves: float = 1 / 3  # of the values, or the digits of an integer are not worth naming
    alike: float = 1e-4  # values that differ by less than this share may have one entry
    most_exits: int = 40  # in a program of subgoals: nobody would read one with more
    most_words: int = 2000  # the same for a program of levels
    most_pairs: int = 50_000  # abstract states times actions in one level: a larger one saves nothing
    most_decompositions: int = 8  # to try: those that merge still more levels are nearly flat
    most_regions: float = 0.75  # for each state, above which a level saves nothing
    least_episodes: int = 5  # to evaluate the result with no model: about as many steps as exploring took...
    most_episodes: int = 1000  # ...within these bounds

    # The paper's method.
    paper_steps: int = 200_000  # by default: over three times what its taxi needs
    ordering_steps: int = 2000  # Table 1
    level_steps: int = 20_000  # the paper gives no time; this finds the taxi's exits
    learning_rate: float = 0.25  # section 7
    window: int = 20  # successive tries that are compared with the long-term average (section 6.1)
    significance: float = 1e-6  # the paper gives none; at 0.01, most steps of the noisy taxi become exits
    remembered: int = 200  # tries of each state and action whose order in time is kept: ten windows


SETTINGS = DiscoverySettings()
