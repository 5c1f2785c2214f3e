"""A stand-in model for an environment that publishes none, gathered by trying what has been tried least."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alisp_py.environments.model import Outcome
from alisp_py.environments.observations import Observation
from alisp_py.joint.task import Task

CURIOSITY = 0.95  # the discount on novelty that lies further on
ENDED = -1


@dataclass(slots=True)
class Tally:
    """What one action did in one state."""

    results: Counter[int]  # next states, or ENDED
    total: float = 0.0  # of the rewards
    squares: float = 0.0


@dataclass(eq=False)
class Gathered:
    """A `Model`. An action that was never tried ends the episode; `untried` holds those that were asked for."""

    task: Task
    firsts: Counter[int]
    tallies: dict[tuple[int, int], Tally]
    reward_range: float
    untried: set[tuple[int, int]]
    noise: np.random.Generator | None = None

    def __post_init__(self) -> None:
        self.start_count = len(self.firsts)

    def starts(self) -> Iterable[tuple[float, Observation]]:
        observations, total = self.task.states.observations, self.firsts.total()
        return [(count / total, observations[state]) for state, count in self.firsts.items()]

    def outcomes(self, observation: Observation, action: int) -> Sequence[Outcome]:
        states = self.task.states
        tally = self.tallies.get(key := (states.number(observation), action))
        if tally is None:
            self.untried.add(key)
            tally = Tally(Counter([ENDED]))
        weights, tries = [float(count) for count in tally.results.values()], tally.results.total()
        reward = mean = tally.total / tries
        if self.noise:
            # The rewards seen may hide one rare reward, as far off as half of their whole range.
            spread = max(tally.squares - tries * mean**2, 0.0) + (self.reward_range / 2) ** 2
            reward += self.noise.normal() * spread**0.5 / tries
            if self.task.discount == 1 and ENDED not in tally.results and mean <= 0:
                reward = -abs(reward)  # a loop that gained would leave no value to compare
            weights = [self.noise.gamma(weight) for weight in weights]
        return [
            (
                weight / sum(weights),
                observation if state == ENDED else states.observations[state],
                reward,
                state == ENDED,
            )
            for state, weight in zip(tally.results, weights, strict=True)
        ]

    def redrawn(self, noise: np.random.Generator) -> Gathered:
        """Another model that could have given the same samples: a Bayesian bootstrap."""
        return replace(self, noise=noise)


def gather(task: Task, samples: int, seed: int) -> Gathered:
    environment, number = task.environment.twin(), task.states.number
    actions, ties = environment.actions, random.Random(seed)
    tallies: dict[tuple[int, int], Tally] = {}
    firsts: Counter[int] = Counter()
    novelty: defaultdict[int, list[float]] = defaultdict(lambda: [2 + ties.random() for _ in actions])
    lowest, highest = np.inf, -np.inf
    state, steps = ENDED, 0
    try:
        for _ in range(samples):
            if state == ENDED:
                state, steps = number(environment.reset(None if firsts else seed)), 0
                firsts[state] += 1
            scores = novelty[state]
            index = scores.index(max(scores))
            observation, reward, terminated, truncated = environment.step(actions[index])
            following = ENDED if terminated else number(observation)
            key = state, actions[index]
            tally = tallies.get(key) or tallies.setdefault(key, Tally(Counter()))
            tally.results[following] += 1
            tally.total += reward
            tally.squares += reward * reward
            lowest, highest = min(lowest, reward), max(highest, reward)
            onward = 0.0 if terminated else CURIOSITY * max(novelty[following])
            scores[index] = max(1 / tally.results.total(), onward)
            steps += 1
            state = ENDED if truncated or steps >= min(task.episode_limit, 1000) else following
    finally:
        environment.close()
    return Gathered(task, firsts, tallies, highest - lowest, set())
