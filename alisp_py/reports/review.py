"""After training: what the program earned before it, and warnings about mistakes that training would not report."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from alisp_py.diagnostics import ALispError, Diagnostic, warning
from alisp_py.joint.policy import Policy
from alisp_py.joint.task import Task
from alisp_py.language.runtime import deep_stack
from alisp_py.learning.agent import Agent
from alisp_py.learning.episodes import Episode
from alisp_py.learning.evaluation import Evaluation
from alisp_py.learning.training import Training
from alisp_py.learning.tuning.space import SearchPoint, Space
from alisp_py.learning.tuning.trials import episode_within
from alisp_py.reports.coverage import Coverage

LEAST_STEPS = 1000  # in fewer, it means nothing that something has not happened
MOST_WARNINGS = 5  # of one kind
UNTRAINED_SHARE = 0.02  # of the training's steps, for the untrained program's episodes
UNTRAINED_STEPS = 500, 4000  # the least and the most of them
TRIAL_SHARE = 0.1  # for episodes that must end if there is to be a figure at all, and for those that test a warning
TRIAL_STEPS = 3000, 50_000
DRAWS = 30  # of the open constants, so that each element of a list has its turn


@deep_stack
def reviewed(task: Task, training: Training) -> Training:
    """The training, with the untrained program's return and any further warnings added."""
    if training.interrupted or training.policy.steps < LEAST_STEPS:
        return training
    trial, steps = task.copy({}), training.steps
    wanted = np.clip(UNTRAINED_SHARE * steps, *UNTRAINED_STEPS)
    can_wait = task.environment.model or task.episode_limit <= steps / 4
    most = max(wanted, task.episode_limit if can_wait else TRIAL_SHARE * steps)
    untrained = _episodes(trial, None, wanted, most)
    warnings = [*_reward_warnings(task, training), *_coverage_warnings(task, trial, training)]
    evaluation = Evaluation.of(untrained) if untrained else None
    return replace(training, untrained=evaluation, diagnostics=warnings + training.diagnostics)


def _reward_warnings(task: Task, training: Training) -> list[Diagnostic]:
    if training.reward_seen or training.mean_return:
        return []
    message = f"no reward was seen in {training.policy.steps:,} steps, so nothing tells one option from another"
    hint = "check that the environment pays, and that the program can get there; or train for longer"
    return [warning(message, hint, span=task.linked.root.span if task.linked.root else None)]


def _coverage_warnings(task: Task, trial: Task, training: Training) -> list[Diagnostic]:
    """Earlier trainings and other constants ran in other code, so a warning must then outlast further episodes."""
    policy, scheme = training.policy, training.policy.scheme
    if scheme.flat:
        return []
    if policy.steps == training.steps and not task.tunable:
        coverage = Coverage([task], "in training")
    else:
        coverage = Coverage([task, trial], "in trial episodes")
        steps = np.clip(TRIAL_SHARE * policy.steps, *TRIAL_STEPS)
        if any(chain(*coverage.warnings())):
            trial.linked.set_constants(policy.constants)
            _episodes(trial, policy, steps, steps)
        if any(chain(*coverage.warnings())):
            _explore(trial, steps)
    kinds = coverage.warnings()
    if scheme.decomposed and not scheme.neural and training.best_at is None and not task.threaded:
        kinds.append(coverage.untaken_options(policy))
    return [each for kind in kinds for each in islice(kind, MOST_WARNINGS)]


def _explore(trial: Task, steps: float) -> None:
    """Plays with random choices, and with random values for any open constants."""
    space, random, draws = Space.of(trial), np.random.default_rng(0), DRAWS if trial.tunable else 1
    for _ in range(draws):
        picks = [int(random.integers(len(each))) for each in space.unordered.values()]
        with suppress(ALispError):
            trial.linked.set_constants(space.constants_at(SearchPoint(random.random(len(space.ordered)), picks)))
            _episodes(trial, None, steps / draws, steps / draws)


def _episodes(task: Task, policy: Policy | None, steps: float, most: float) -> list[Episode]:
    """Plays episodes until they have taken so many steps. One that runs past `most` steps is given up."""
    played: list[Episode] = []
    # Random choices may lead where training never went, and a fault there must not cost the user the result.
    with suppress(ALispError):
        agent = Agent(task, policy)
        while steps > 0 and (episode := episode_within(agent, len(played), int(most))):
            played.append(episode)
            steps -= episode.steps
    return played
