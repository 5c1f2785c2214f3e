"""The jobs that a search hands out. A result follows from the job's arguments alone, in any process."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from alisp_py.diagnostics import ALispError
from alisp_py.environments.seeds import reproducibly
from alisp_py.joint.fingerprint import Fingerprint
from alisp_py.joint.policy import Policy
from alisp_py.joint.task import Task
from alisp_py.language.display import assignments
from alisp_py.language.runtime import deep_stack
from alisp_py.learning.agent import Agent
from alisp_py.learning.episodes import Episode
from alisp_py.learning.evaluation import Evaluation
from alisp_py.learning.learner import Learner
from alisp_py.learning.settings import Settings
from alisp_py.learning.tuning.space import Constants


@dataclass(frozen=True, eq=False)
class Candidate:
    """Values for the constants, and a policy for any choices. That may have been learnt with other constants."""

    constants: Constants
    policy: Policy | None = None


class _OutOfStepsError(Exception):
    pass


class Trials:
    """It has the program compiled for itself, so that setting the constants changes no other task."""

    def __init__(self, task: Task) -> None:
        self.task = task.copy()
        self._pinned = dict(task.overrides.constants or {})

    @deep_stack
    def play(self, candidate: Candidate, seeds: Sequence[int], most: int) -> list[Episode | None]:
        """An episode for each seed, or None where it would take more than `most` steps."""
        with self._trying(candidate) as task, reproducibly(0):
            agent = Agent(task, fitted(candidate.policy, task) if candidate.policy else None)
            played: list[Episode | None] = []
            for seed in seeds:
                random.seed(seed)  # for environments that draw from the global generators
                np.random.seed(seed)
                played.append(episode_within(agent, seed, most))
            return played

    def train(self, candidate: Candidate, settings: Settings, seed: int, steps: int) -> Candidate:
        with self._trying(candidate) as task, reproducibly(seed):
            task = task.copy()  # a learner numbers the states in the order met, which must not depend on earlier jobs
            learner = Learner(task, settings, seed=seed, resume=candidate.policy and fitted(candidate.policy, task))
            return replace(candidate, policy=learner.practise(steps))

    def evaluate(self, candidate: Candidate) -> Evaluation | None:
        """From the model, if the policy's chain can be listed."""
        with self._trying(candidate) as task:
            return Agent(task, candidate.policy and fitted(candidate.policy, task)).evaluate_exactly()

    @contextmanager
    def _trying(self, candidate: Candidate) -> Iterator[Task]:
        try:
            self.task.linked.set_constants(candidate.constants | self._pinned)
            yield self.task
        except ALispError as error:
            hint = f"this was with {assignments(candidate.constants)}"
            raise ALispError.of(replace(each, hints=(*each.hints, hint)) for each in error.diagnostics) from None


Job: TypeAlias = Callable[[Trials], Any]
Executor: TypeAlias = Callable[[Sequence[Job]], Iterable[list[Any]]]  # gives the results in order, some at a time


def episode_within(agent: Agent, seed: int, most: int) -> Episode | None:
    """An episode that would take more than `most` steps is given up then, and is None."""

    def give_up(steps: int, _total: float, is_over: bool) -> None:
        if steps >= most and not is_over:
            raise _OutOfStepsError

    try:
        return agent.episode(seed, give_up)
    except _OutOfStepsError:
        return None


def fitted(policy: Policy, task: Task) -> Policy:
    """The policy for a task that may have other constants. Its values are then only a first guess.

    A network keeps its replay memory, without which it would unlearn what it knows.
    """
    if policy.constants == task.constants:
        return policy
    kept = policy.memory.keys() - {"bookmark"} if policy.scheme.neural else policy.memory.keys() & {"settings"}
    return replace(
        policy,
        fingerprint=Fingerprint.of(task, policy.scheme),
        tables={name: each._replace(counts=np.minimum(each.counts, 1)) for name, each in policy.tables.items()},
        memory={key: each for key, each in policy.memory.items() if key in kept},
    )
