"""The neural learner's one setting, which serves every task."""

from __future__ import annotations

from typing import NamedTuple


class Hyperparameters(NamedTuple):
    batch: int = 64  # transitions in the one update that follows each step
    learning_rate: float = 2e-3  # Adam's
    weight_decay: float = 0.05  # as in AdamW; without it, some runs never unlearn their first, poor policy
    polyak: float = 0.04  # how far the averaged weights follow at each update; they give the targets and the policy
    lookahead: int = 3  # choices that a return sums before it bootstraps, unless one of them explored
    longest_return: int = 50  # in options, since those with no rival do not count as choices
    lower_weight: float = 0.1  # in the loss, of the running sums before a network's last, which ranks the options
    return_size: float = 2.5  # rewards are rescaled so that this is the root mean square of the returns so far
    offset_deviations: float = 3.0  # standard deviations; a larger mean reward would drown the options' differences
    spread_samples: int = 500  # rewards, before that is judged; one short episode shows too little of their spread
    recency: float = 2.0  # 1 replays all transitions alike; at 2, the chance grows linearly from oldest to newest

    # A surprise is a step that ends an episode, or that pays other than its action first did.
    # Unless a discount below 1 is declared, the horizon 1 / (1 - discount) is the longest of these three.
    least_horizon: float = 100.0  # steps; where every step pays, a longer one mostly adds up errors
    delays_per_horizon: float = 6.0  # times the mean steps since a large surprise, so that rare rewards count
    steps_per_horizon: float = 300.0  # it grows by a step for so many taken, so that in the end every reward counts
    # Values spread back slowly, so the second of those grows by at most one choice for so many choices made.
    choices_per_horizon: float = 10.0

    # Until rewards have something to teach, familiar inputs have a cost, which drives exploration.
    surprises: int = 12  # the cost fades with each, and is gone after so many
    familiarity_cost: float = 30.0  # of staying among the most familiar for ever, in the networks' units
    patience: int = 20_000  # steps, after which the cost fades even with no surprise
    unsurprised_epsilon: float = 0.2  # the least epsilon while the cost lasts, as the cost alone misses some states
    epsilon_halves: float = 500.0  # after so many choices, the chance of exploring has halved
    least_epsilon: float = 0.02  # so that no option is given up for good
    longest_burst: int = 1000  # a random option is held for n choices with chance about 1 / n² (Dabney and others 2021)
    greedy_calls: float = 0.1  # the share of calls that never explore, so that even long ones teach their callers

    replay_transitions: int = 250_000  # replay memory is capped at so many, which take about 25 MB
    replay_numbers: int = 1 << 24  # the cap on the numbers of their inputs, which take 64 MB
    divergence: float = 10.0  # a value that is so many times what rewards could add up to has diverged


HYPERPARAMETERS = Hyperparameters()
