"""All that the environment has shown, as counts."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import Any

from alisp_py.environments.action_masks import unmasked
from alisp_py.environments.observations import Observation
from alisp_py.joint.task import Task


class Tally(dict[Observation | None, list[float]]):
    """For each result of an action, its count and the sum of its rewards. The result None is the end."""

    def add(self, result: Observation | None, count: float, rewards: float) -> None:
        sums = self.setdefault(result, [0, 0.0])
        sums[0] += count
        sums[1] += rewards

    @property
    def count(self) -> float:
        return sum(count for count, _ in self.values())


class Experience:
    """Stands between a run and the environment. The first observation that it saw of a state stands for them all."""

    def __init__(self, task: Task) -> None:
        self.environment = task.environment
        self.states = task.states
        self.starts: Counter[Observation] = Counter()
        self.tallies: defaultdict[tuple[Observation, int], Tally] = defaultdict(Tally)
        self.standing: dict[int, Observation] = {}  # by state
        self.here: Observation = 0
        self.steps = 0

    def reset(self, seed: int | None = None) -> Observation:
        self.here = self._standing_for(observation := self.environment.reset(seed))
        self.starts[self.here] += 1
        return observation

    def step(self, action: int) -> tuple[Observation, float, bool, bool]:
        observation, reward, terminated, truncated = self.environment.step(action)
        after = observation if terminated else self._standing_for(observation)
        self.tallies[self.here, action].add(None if terminated else after, 1, reward)
        self.here = after
        self.steps += 1
        return observation, reward, terminated, truncated

    def stand_in(self, state: int) -> None:
        """For an episode that has come this far without it."""
        self.here = self._standing_for(self.states.observations[state])

    @property
    def typical_reward(self) -> float:
        """The mean size of a step's reward."""
        sums = [each for tally in self.tallies.values() for each in tally.values()]
        return sum(abs(rewards) for _, rewards in sums) / max(self.steps, 1)

    def to_json(self) -> dict[str, Any]:
        steps = [[*pair, after, *sums] for pair, tally in self.tallies.items() for after, sums in tally.items()]
        return {"starts": list(self.starts.items()), "steps": steps}

    def add_json(self, saved: dict[str, Any]) -> None:
        for start, count in saved["starts"]:
            self.starts[self._restored(start)] += _positive(count)
        for observation, action, after, count, rewards in saved["steps"]:
            result = None if after is None else self._restored(after)
            self.tallies[self._restored(observation), int(action)].add(result, _positive(count), _finite(rewards))
            self.steps += count

    def _standing_for(self, observation: Observation) -> Observation:
        return self.standing.setdefault(self.states.number(unmasked(observation)), unmasked(observation))

    def _restored(self, saved: Any) -> Observation:
        def as_tuples(value: Any) -> Any:
            return tuple(map(as_tuples, value)) if isinstance(value, list | tuple) else value

        if not self.environment.layout.contains(observation := as_tuples(saved)):
            raise ValueError(f"{saved!r:.40} is not an observation")
        return self._standing_for(observation)


def _positive(count: Any) -> int:
    if type(count) is not int or count < 1:
        raise ValueError(f"{count!r} is not a count")
    return count


def _finite(rewards: Any) -> float:
    if not math.isfinite(rewards):
        raise ValueError(f"{rewards!r} is not a sum of rewards")
    return float(rewards)
