"""A stand-in model for an environment that publishes none, from steps toward the actions that were tried least."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import scipy

from alisp_py.diagnostics import ALispError
from alisp_py.environments.model import Outcome
from alisp_py.environments.observations import Observation
from alisp_py.exact.solver.enumeration import Enumerator
from alisp_py.exact.solver.limits import TooLargeError
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.task import Task
from alisp_py.mdp.arrays import Floats

SAMPLES = 200_000
NOVELTY_DISCOUNT = 0.95  # on the count bonus of states further on
LONGEST_EPISODE = 1000  # lengths are log-uniform up to this, to see many starts and still get far
REDRAWS = 24  # of the model, to measure its sampling error
RISK = 0.01  # that sampling error alone gives any significant difference


class SampledSteps(NamedTuple):
    """Observations are as the environment gave them, with their masks, so any program may number them."""

    starts: Counter[Any]
    steps: Counter[tuple[Any, Any, Any, float, bool]]  # observation, action, next observation, reward, terminated


def sample(task: Task, count: int, seed: int) -> SampledSteps:
    """Q-learning, with a learning rate of 1, on a bonus of 1/n for an action that has been tried n times."""
    try:
        actions = task.environment.actions
    except ALispError as error:
        raise TooLargeError.of(error.diagnostics) from None
    environment, states, found = task.environment.twin(), task.states, SampledSteps(Counter(), Counter())
    ties, tries = random.Random(seed), Counter[tuple[int, Any]]()
    novelty: dict[int, dict[Any, float]] = {}

    def scores(state: int) -> dict[Any, float]:
        if state not in novelty:
            legal = [each for each in actions if each not in states.illegal_in(state)]
            novelty[state] = {action: 2 + ties.random() for action in legal or actions}
        return novelty[state]

    try:
        while count:
            observation = environment.reset(None if found.starts else seed)
            found.starts[observation] += 1
            for _ in range(min(count, task.episode_limit, round(LONGEST_EPISODE ** ties.random()))):
                here = scores(state := states.number(observation))
                action = max(here, key=here.__getitem__)
                following, reward, terminated, truncated = environment.step(action)
                found.steps[observation, action, following, reward, terminated] += 1
                tries[state, action] += 1
                onward = 0.0 if terminated else NOVELTY_DISCOUNT * max(scores(states.number(following)).values())
                here[action], observation, count = max(1 / tries[state, action], onward), following, count - 1
                if terminated or truncated:
                    break
    finally:
        environment.close()
    return found


@dataclass(slots=True)
class _Tries:
    """What one action did in one state."""

    times: Counter[tuple[Any, bool]] = field(default_factory=Counter)  # by next observation, and whether it ended
    total: float = 0.0  # of the rewards
    squares: float = 0.0


class SampledModel:
    """A `Model`. An action that was never tried ends the episode; `untried` holds those that were asked for."""

    def __init__(self, task: Task, samples: SampledSteps) -> None:
        self.task, self.samples, self.start_count = task, samples, len(samples.starts)
        self.untried: set[tuple[Observation, Any]] = set()
        self._results: defaultdict[tuple[Observation, Any], _Tries] = defaultdict(_Tries)
        self._noise: np.random.Generator | None = None
        self._unseen_reward = 0.0
        states = task.states
        for (observation, action, following, reward, terminated), times in samples.steps.items():
            results = self._results[states.observations[states.number(observation)], action]
            results.times[following, terminated] += times
            results.total += times * reward
            results.squares += times * reward**2

    @property
    def coverage(self) -> float:
        """The pairs of a state and an action that were tried, as a share of those and the `untried` ones."""
        return len(self._results) / (len(self._results) + len(self.untried))

    def starts(self) -> Iterable[tuple[float, Observation]]:
        total = self.samples.starts.total()
        return [(times / total, observation) for observation, times in self.samples.starts.items()]

    def outcomes(self, observation: Observation, action: Any) -> Sequence[Outcome]:
        results = self._results.get((observation, action))
        if results is None:
            self.untried.add((observation, action))
            results = _Tries(Counter([(observation, True)]))
        weights, tries = [float(times) for times in results.times.values()], results.times.total()
        reward = mean = results.total / tries
        if self._noise:
            spread = max(results.squares - tries * mean**2, 0.0) + self._unseen_reward**2
            reward += self._noise.normal() * spread**0.5 / tries
            if self.task.discount == 1 and mean <= 0 and not any(ends for _, ends in results.times):
                reward = -abs(reward)  # a loop that gained would leave no value to compare
            weights = [self._noise.gamma(weight) for weight in weights]
        total = sum(weights)
        return [(each / total, to, reward, ends) for (to, ends), each in zip(results.times, weights, strict=True)]

    def margins(
        self, solved: Solved, measure: Callable[[Solved], list[Floats]], seed: int, *, rare_rewards: bool
    ) -> list[Floats]:
        """How far sampling may have put each measure of the solution off, by a Bayesian bootstrap.

        The level is Student's, with Bonferroni's correction, since any option might be picked for a comparison. With
        `rare_rewards`, each action's rewards may hide a rare one, as far off as half the range of all that were seen.
        """
        rewards, redrawn, centres = [step[3] for step in self.samples.steps], copy(self), measure(solved)
        redrawn._noise = np.random.default_rng(seed)
        redrawn._unseen_reward = (max(rewards) - min(rewards)) / 2 if rare_rewards else 0.0
        squares = [np.zeros_like(each) for each in centres]
        for _ in range(REDRAWS):
            other = Solved(Enumerator(solved.process.menus, redrawn).run()).discounted(solved.process.discount)
            other.entries = solved.entries  # the same outcomes are possible, so the joint states are the same
            measures = zip(squares, measure(other), centres, strict=True)
            squares = [total + (each - centre) ** 2 for total, each, centre in measures]
        tails = 2 * sum(map(np.size, centres))
        return [-scipy.special.stdtrit(REDRAWS, RISK / tails) * np.sqrt(total / REDRAWS) for total in squares]
