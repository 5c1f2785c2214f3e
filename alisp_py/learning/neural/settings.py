"""The neural learner's one setting, which serves every task."""

from __future__ import annotations

from typing import NamedTuple


class Hyperparameters(NamedTuple):
    batch: int = 64  # transitions in the one update that follows each step
    learning_rate: float = 2e-3  # Adam's
    weight_decay: float = 0.05  # as in AdamW; without it, some runs never unlearn their first, poor policy
    polyak: float = 0.01  # how far the averaged weights follow at each update; they give the targets and the policy
    discount: float = 0.99  # a step, unless the program declares one below 1
    lookahead: int = 3  # choices that a return sums before it bootstraps, unless one of them explored
    longest_return: int = 50  # in options, since those with no rival do not count as choices
    lower_weight: float = 0.1  # in the loss, of the running sums before a network's last, which ranks the options
    reward_size: float = 0.05  # rewards are scaled to this mean size, so their own scale does not matter
    recency: float = 2.0  # the chance that a transition is replayed grows with its position to this power, less one
    # Until rewards have something to teach, familiar inputs cost up to `familiarity_cost` a step, and that drives
    # exploration. The cost fades with each surprise: a step that ends an episode, or pays other than its action did.
    surprises: int = 12
    familiarity_cost: float = 0.3  # in scaled rewards
    patience: int = 20_000  # steps, after which the cost fades even with no surprise
    unsurprised_epsilon: float = 0.2  # at least, until the last surprise
    epsilon_halves: float = 500.0  # after so many choices, the chance of exploring has halved
    least_epsilon: float = 0.02
    longest_burst: int = 100  # a random option is held for n choices with chance about 1 / n² (Dabney and others 2021)
    greedy_calls: float = 0.1  # the share of calls that never explore, so that even long ones teach their callers
    replay_transitions: int = 250_000  # replay memory is capped at so many, about 25 MB,
    replay_numbers: int = 1 << 24  # and at so many numbers for their inputs, 64 MB
    divergence: float = 10.0  # a value that is so many times what rewards could add up to has diverged


HYPERPARAMETERS = Hyperparameters()
